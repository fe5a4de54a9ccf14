"""The first scripts/demo with empty caches, beside that of commit 276991b."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.measuring import Goal, Sample, comparison, sample
from tests.servers import registry_on_loopback
from tests.stand_in_releases import push_image, release_server
from tests.workspace import CHECKOUT, Workspace
from trainyard.client.build.catalog import KUBERNETES_PROVIDER, OPERATOR_MANIFESTS, PULUMI
from trainyard.client.build.golang import GoModule
from trainyard.client.build.official import LOCK, Release, ReleasedManifests, UpstreamImage
from trainyard.client.build.recipe import ensure_built, with_needs
from trainyard.client.build.releases import OFFICIAL
from trainyard.client.lab.record import require_root
from trainyard.client.project.prebuild import recipes_of
from trainyard.client.system.commands import run
from trainyard.spec.loading.stack import load_named
from trainyard.spec.platform.cluster import Sources
from trainyard.spec.project import Project

_RELEASED = "276991b"
_LONGEST_SECONDS = 3600


@dataclass(frozen=True)
class FreshClone(Workspace):
    """A checkout in which nothing has run, with empty caches of its own."""

    has_releases: bool = False

    @property
    def environment(self) -> dict[str, str]:
        cache = self.root.parent / "cache"
        caches = {"XDG_CACHE_HOME": cache, "TRAINYARD_CACHE": cache / "trainyard", "PIP_CACHE_DIR": cache / "pip"}
        # With releases, the stack names the local servers, and so no public one is asked.
        switch = {"TRAINYARD_RELEASES": "on" if self.has_releases else "off"}
        return super().environment | {name: str(path) for name, path in caches.items()} | switch

    def start(self, *words: str | Path, **options: Any) -> "subprocess.Popen[str]":
        """Starts a command without the virtual environment, which the demo has yet to make."""
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT} | options
        return subprocess.Popen(words, cwd=self.root, env=self.environment, text=True, **options)


Prepare = Callable[[Workspace], None]


def measure(rounds: int) -> list[Goal]:
    require_root()
    with stand_in_makers() as use_makers:
        turns = [(first_demo(_RELEASED), first_demo("HEAD"), first_demo("HEAD", use_makers)) for _ in range(rounds)]
    released, compiled, downloaded = zip(*turns, strict=True)
    return [
        comparison(f"cold demo with package mirrors only, over {_RELEASED}", compiled, released, 1),
        comparison(f"cold demo with official builds, over {_RELEASED}", downloaded, released, 0.35),
    ]


def first_demo(commit: str, use_makers: Prepare | None = None) -> Sample:
    with tempfile.TemporaryDirectory(prefix="trainyard-bench-") as name:
        clone = FreshClone(Path(name, "clone"), has_releases=use_makers is not None)
        run("git", "clone", "--quiet", "--no-checkout", CHECKOUT, clone.root)
        run("git", "checkout", "--quiet", commit, cwd=clone.root)
        if use_makers:
            use_makers(clone)
        try:
            result = sample(clone, "scripts/demo", longest=_LONGEST_SECONDS)
        finally:
            if (clone.root / ".venv/bin/trainyard").exists():
                clone.attempt(".venv/bin/trainyard", "lab", "down", "-s", "lab")
        cache = Path(clone.environment["TRAINYARD_CACHE"])
        taken = {mark.parent.name.rpartition("-")[0] for mark in cache.glob("artifacts/*/official")}
        if use_makers and (compiled := set(OFFICIAL) - taken):
            raise RuntimeError(f"The demo compiled {', '.join(sorted(compiled))}, although the server has them.")
    print(f"{commit}{', with official builds' * bool(use_makers)}: {result.seconds:.0f} s", file=sys.stderr)
    return result


@contextmanager
def stand_in_makers() -> Iterator[Prepare]:
    """Serves trainyard's own builds under the makers' names. Gives the function that points a clone at them."""
    wanted = with_needs([PULUMI, KUBERNETES_PROVIDER, *recipes_of(load_named(Project(CHECKOUT), "lab"))])
    files: dict[object, list[Path]] = {}
    for module in (each for each in wanted if isinstance(each, GoModule)):
        folder = ensure_built(module, Sources(), lambda line: print(line, file=sys.stderr))
        files.setdefault(OFFICIAL[module.name], []).extend(folder.glob("bin/*"))
    with (
        tempfile.TemporaryDirectory() as name,
        release_server(Path(name, "web")) as web,
        registry_on_loopback(Path(name), log={"level": "error", "accesslog": {"disabled": True}}) as registry,
    ):
        pins = []
        for build, programs in files.items():
            if isinstance(build, Release):
                pins.append(web.publish(build, {each.name: each.read_bytes() for each in programs}))
            elif isinstance(build, UpstreamImage):
                pins.append(push_image(build, registry, programs[0].read_bytes()))
            elif isinstance(build, ReleasedManifests):
                documents = json.loads((OPERATOR_MANIFESTS.folder / "manifests.json").read_text())
                pins.append(web.publish_manifests(build, documents))

        def use_makers(clone: Workspace) -> None:
            (clone.root / LOCK.relative_to(CHECKOUT)).write_text("".join(pins))
            clone.declare("cluster", mirrors={"releases": web.url, "images": f"http://{registry}"})

        yield use_makers
