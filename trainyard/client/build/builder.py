"""Where a stack's artifacts are built: on this machine if it can, else on a host or another machine."""

import functools
import json
import os
import re
import shlex
import shutil
import subprocess
import tempfile
import threading
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import IO

from trainyard.client.build import remote_build
from trainyard.client.build.catalog import reference
from trainyard.client.build.image import Image
from trainyard.client.build.proxy import proxy_variables
from trainyard.client.build.proxy_login import login_url, without_passwords
from trainyard.client.build.recipe import BUILD_SECONDS, Build, Recipe, cached, ensure_built, is_bundled, with_needs
from trainyard.client.build.registry import Registry, fixed_tags
from trainyard.client.build.release_access import SWITCH, are_switched_off
from trainyard.client.hosts.secrets import as_root, decrypt
from trainyard.client.hosts.ssh.route import SSH_FAILED, Route
from trainyard.client.system.commands import find_program, run
from trainyard.client.system.orphans import cancelled
from trainyard.client.system.progress import Report
from trainyard.common.api.run import PUSH_PORT
from trainyard.common.errors import TrainyardError
from trainyard.spec.loading.stack import Stack, load_named
from trainyard.spec.platform.cluster import PlatformSpec, Sources
from trainyard.spec.platform.host import Host
from trainyard.spec.platform.ssh import HostSsh, split_login
from trainyard.spec.project import Project

_STEPS = Path(__file__).with_name("build_steps.sh")
_LINES_SHOWN = 25
_LEAST_BUILDAH = [1, 27]  # for --build-context
# Images share bases, and a registry may refuse a manifest while another push writes the same files.
_pushing = threading.Lock()


def builds_here(sources: Sources) -> bool:
    """Returns whether this machine builds: no `builder` is set, and it is x86-64 Linux with root and the tools."""
    is_able = (os.uname().sysname, os.uname().machine, os.geteuid()) == ("Linux", "x86_64", 0)
    has_tools = all(map(find_program, ["buildah", "gcc", "mmdebstrap", "zstd"]))
    return not sources.builder and is_able and has_tools and not _has_old_buildah()


@functools.cache
def _has_old_buildah() -> bool:
    version = re.search(r"(\d+)\.(\d+)", run("buildah", "--version") if find_program("buildah") else "")
    return version is not None and list(map(int, version.groups())) < _LEAST_BUILDAH


def build_for(stack_name: str, sources: Sources, report: Report) -> Build:
    """Returns the function that builds the stack's artifacts, on this machine or on the stack's builder."""

    def build(recipe: Recipe) -> Path:
        if not (recipe.folder.is_dir() or sources.apt or sources.proxy) and is_bundled():
            raise TrainyardError(
                f"The bundle lacks this build of {recipe.name}. Make a new one from the project as it is now, "
                "or set `mirrors` to build here."
            )
        if recipe.folder.is_dir():
            return recipe.folder
        if builder := _builder_of(stack_name, sources, report):
            return cached(recipe, lambda out: builder.fetch(recipe, out), report, f" on {builder.host}")
        if any(isinstance(each, Image) for each in with_needs([recipe])) and _has_old_buildah():
            raise TrainyardError(
                f"This machine's buildah is too old for {recipe.name}: it needs 1.27. To build in a Debian system "
                "instead, set `builder: USER@HOST` under `trainyard:cluster`. HOST may be `localhost`."
            )
        return ensure_built(recipe, sources, report)

    return build


def publish_image(image: Image, registry: Registry, stack_name: str, sources: Sources, report: Report) -> None:
    """Makes sure that the registry has the image. A host that builds it pushes it too, so it never comes here."""
    if registry.has(reference(image)):
        return None
    builder = None if image.folder.is_dir() or is_bundled() else _builder_of(stack_name, sources, report)
    if not (builder and builder.stack.platform.hosts):
        return registry.publish(image, build_for(stack_name, sources, report), report)
    # This machine may know the registry only by the end of a tunnel.
    own = replace(registry, url=f"https://{builder.platform.api_address}:{PUSH_PORT}", known_tags=fixed_tags())
    try:
        with _pushing, tempfile.TemporaryDirectory() as unused:
            builder.fetch(image, Path(unused), {remote_build.REGISTRY: json.dumps(asdict(own))})
    except TrainyardError as error:
        cause = without_passwords(str(error))
        raise TrainyardError(f"Could not build {image.name} on {builder.host}.\n{cause}") from None
    return None


@dataclass(frozen=True)
class _Builder:
    stack: Stack
    platform: PlatformSpec
    """The stack's own, or one whose only host is the machine that builds."""
    host: str
    report: Report

    def fetch(self, recipe: Recipe, out: Path, more_texts: dict[str, str] | None = None) -> None:
        """Builds the recipe on the host, and unpacks the artifact into `out`."""
        platform, sources = self.platform, self.platform.cluster.sources
        (route := Route(platform, self.stack.project)).open([self.host])
        cache = f"{platform.hosts[self.host].data_root or '/var/cache/trainyard'}/builds"
        script = Path(__file__).with_name("build.sh").read_text()
        command, password = as_root(self.stack, "sh", "-c", script, "build", cache)
        proxy = login_url(sources.proxy, functools.partial(decrypt, self.stack)) if sources.proxy else ""
        texts = {"settings": _settings(sources), _STEPS.name: _STEPS.read_text()} | (more_texts or {})
        with tempfile.TemporaryFile() as sent, tempfile.NamedTemporaryFile(dir=out.parent) as built:
            remote_build.pack(recipe, sources, texts, sent)
            sent.seek(0)
            preamble = f"{password}parcel\n{proxy}\n"
            status, errors = self._run_ssh([*route.login(self.host), command], preamble, sent, built)
            if status == SSH_FAILED:
                raise TrainyardError(route.explain(self.host, f"Failed to connect to the host: {errors}"))
            if status != 0:
                raise TrainyardError(
                    route.explain(self.host, errors) if errors.startswith(("sudo", "Sorry")) else errors
                )
            run("tar", "-x", "-o", "-f", built.name, "-C", out, timeout=BUILD_SECONDS)

    def _run_ssh(self, words: list[str], preamble: str, sent: IO[bytes], built: IO[bytes]) -> tuple[int, str]:
        """Runs ssh, and returns its status and last error lines. Passwords go through a pipe, never to a disk."""
        errors = []
        with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=built, stderr=subprocess.PIPE) as ssh:
            assert ssh.stdin
            with suppress(BrokenPipeError), ssh.stdin:  # if ssh has ended, its stderr says why
                ssh.stdin.write(preamble.encode())
                shutil.copyfileobj(sent, ssh.stdin)
            # A build reports every 20 s, and ssh itself notices a host that has gone.
            for line in (raw.decode(errors="replace").rstrip() for raw in ssh.stderr or []):
                if cancelled.is_set():
                    ssh.terminate()
                    return 1, "It was interrupted."
                if line.startswith(remote_build.PROGRESS):
                    self.report(f"{self.host}: {line.removeprefix(remote_build.PROGRESS)}")
                else:
                    errors.append(line)
        return ssh.returncode, "\n".join(errors[-_LINES_SHOWN:])


def _builder_of(stack_name: str, sources: Sources, report: Report) -> _Builder | None:
    """Returns the host that builds, or None to build here. A `Run` in a user's own program has no stack file."""
    if builds_here(sources) or stack_name not in Project.current().stack_names():
        return None
    platform = (stack := load_named(Project.current(), stack_name, only_platform=True)).platform
    if not platform.hosts and platform.cluster.builder:
        user, name, port = split_login(platform.cluster.builder)
        machine = Host(ssh=HostSsh(host=name, user=user, port=port))
        return _Builder(stack, platform.model_copy(update={"hosts": {name: machine}}), name, report)
    if not platform.hosts or platform.cluster.lab:
        return None
    return _Builder(stack, platform, platform.cluster.builder or platform.in_service("control")[0], report)


def _settings(sources: Sources) -> str:
    mirrors = {"debian": sources.apt, "security": sources.apt_security, "ubuntu": sources.ubuntu}
    proxy = proxy_variables(sources.proxy, []) if sources.proxy else {}
    variables = mirrors | {"PIP_INDEX_URL": sources.pip} | {name: proxy.get(name) for name in ("no_proxy", "NO_PROXY")}
    # The other machine has neither this one's environment nor its bundle.
    variables[SWITCH] = "off" if are_switched_off() or (is_bundled() and not sources.are_named()) else None
    return "".join(f"export {name}={shlex.quote(value)}\n" for name, value in variables.items() if value)
