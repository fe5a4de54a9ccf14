"""Container images, built with buildah into OCI layouts."""

import resource
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from trainyard.client.build.oci_layout import OciLayout
from trainyard.client.build.pip_settings import pip_mounts
from trainyard.client.build.proxy import SYSTEM_BUNDLE, ca_bundle
from trainyard.client.build.recipe import BUILD_SECONDS, Recipe, require_root
from trainyard.client.system.commands import CommandError, run
from trainyard.spec.platform.cluster import Sources

_login_files: ContextVar[tuple[str, ...]] = ContextVar("login_files", default=())


@contextmanager
def logged_in(logins: str) -> Iterator[None]:
    """Makes this thread's builds pull with these logins, given as Docker's config.json. If empty, with buildah's."""
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        file.write(logins)
        file.flush()
        before = _login_files.set((file.name,) if logins else ())
        try:
            yield
        finally:
            _login_files.reset(before)


def current_logins() -> str:
    """Returns the logins that `logged_in` has set, or ""."""
    return "".join(Path(file).read_text() for file in _login_files.get())


def login_options() -> list[str]:
    """Returns buildah's options for the logins that `logged_in` has set."""
    return [f"--authfile={file}" for file in _login_files.get()]


def _limit_options() -> list[str]:
    """Newer buildah raises these limits for each RUN, and fails where root may not, such as in a container."""
    files, processes = (resource.getrlimit(each)[1] for each in (resource.RLIMIT_NOFILE, resource.RLIMIT_NPROC))
    most_ids = int(Path("/proc/sys/kernel/pid_max").read_text())  # older buildah lowers its own limit to this
    processes = most_ids if processes == resource.RLIM_INFINITY else min(processes, most_ids)
    return [f"--ulimit=nofile={files}", f"--ulimit=nproc={processes}"]


def own_buildah(work: Path) -> list[str]:
    """Returns a buildah command that has its own store in `work`, and so leaves the user's images alone."""

    def using(driver: str) -> list[str]:
        return ["buildah", f"--storage-driver={driver}", f"--root={work}/{driver}", f"--runroot={work}/{driver}-run"]

    # In a mount namespace, so that a killed build leaves nothing mounted.
    overlay = ["unshare", "--mount", *using("overlay")]
    try:
        run(*overlay, "images")
    except CommandError:
        return using("vfs")  # copies every layer whole, but works on any file system
    return overlay


@dataclass(frozen=True)
class Image(Recipe):
    """Builds a Containerfile into an OCI layout in `oci/`."""

    context: Path
    """The folder that holds the Containerfile."""
    base: "Image | None" = None
    """The image that the Containerfile gets as its argument BASE."""
    inputs: dict[str, Recipe] = field(default_factory=dict)
    """Other artifacts, by the name that `COPY --from=` uses."""
    arguments: dict[str, str] = field(default_factory=dict)

    def key_inputs(self) -> dict[str, object]:
        return {"context": self.context, "base": self.base, "inputs": self.inputs, "arguments": self.arguments}

    def needs(self) -> list[Recipe]:
        return [*([self.base] if self.base else []), *self.inputs.values()]

    def sources(self) -> list[Path]:
        return [self.context]

    @property
    def repository(self) -> str:
        return self.name.removesuffix("-image")

    @property
    def layout(self) -> OciLayout:
        return OciLayout(self.folder / "oci")

    def build(self, out: Path, mirrors: Sources) -> None:
        # buildah passes the proxy's variables to the build by itself.
        bundle = mirrors.proxy and ca_bundle(mirrors.proxy)
        uses_pip = "pip" in (self.context / "Containerfile").read_text("utf-8", "replace")
        with pip_mounts(mirrors) if uses_pip else nullcontext(list[str]()) as mounts:
            self.build_with(out, [*mounts, *([f"--volume={bundle}:{SYSTEM_BUNDLE}:ro"] if bundle else [])])

    def build_with(self, out: Path, options: list[str]) -> None:
        """Builds the image into `out`, with these additional options for `buildah build`."""
        require_root("Building an image")
        work = out / "work"
        work.mkdir()
        buildah = own_buildah(work)
        arguments = dict(self.arguments)
        if self.base:  # through a link, since buildah wants the path to be a valid image name
            (work / "base").symlink_to(self.base.layout.folder)
            arguments["BASE"] = "oci:base"
        layout = OciLayout(out / "oci")
        (work / "image").symlink_to(layout.folder)
        layout.folder.mkdir()
        with layout.with_layers_of(self.base.layout) if self.base else nullcontext():
            run(
                # Straight into the layout: buildah's store would unpack the new layer, only to pack it again.
                *(*buildah, "build", "--isolation=chroot", "--identity-label=false"),
                *("--tag=oci:image", "--disable-compression", "--layers=false"),
                "--label=trainyard.internal/built=true",  # with nothing but FROM, buildah could only tag in its store
                *(f"--build-arg={name}={value}" for name, value in arguments.items()),
                *(f"--build-context={name}={recipe.folder}" for name, recipe in self.inputs.items()),
                *login_options(),
                *_limit_options(),
                *options,
                self.context,
                cwd=work,
                env={"TMPDIR": str(work)},
                timeout=BUILD_SECONDS,
            )
        shutil.rmtree(work)
        layout.compress_layers()
