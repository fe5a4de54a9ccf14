"""The images that runs have built: from a folder in `images/`, with pip requirements on top, or both."""

import functools
import tempfile
from dataclasses import dataclass
from pathlib import Path

from trainyard.artifacts.folder_images import folder_image
from trainyard.artifacts.image import Image
from trainyard.artifacts.pip_settings import pip_mounts
from trainyard.spec.cluster import Sources
from trainyard.spec.project import Project
from trainyard.spec.registries import registry_of
from trainyard.spec.requirements import requirements_text
from trainyard.spec.run import RunSpec, is_built
from trainyard.system.files import digest_of


@dataclass(frozen=True, order=True)
class ImageSource:
    """Its fields are a resource's inputs."""

    name: str
    """As the run has it."""
    requirements: str = ""

    @property
    def title(self) -> str:
        return f"requirements-{digest_of([self.name, self.requirements])[:8]}" if self.requirements else self.name


FETCHER = ImageSource("fetch")
"""Fills volumes from their sources."""


@dataclass(frozen=True)
class _WithRequirements(Image):
    requirements: str = ""

    def build(self, out: Path, mirrors: Sources) -> None:
        with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file, pip_mounts(mirrors) as mounts:
            file.write(self.requirements)
            file.flush()
            self.build_with(out, [*mounts, f"--secret=id=requirements,src={file.name}"])


def image_sources(spec: RunSpec, project: Project) -> list[ImageSource]:
    """`requirements` go into the run's own image, and not into one that a role names."""
    wanted = requirements_text(spec.requirements, project) if spec.requirements else ""
    sources = (ImageSource(name, wanted if name == spec.image else "") for name in spec.images)
    return [source for source in sources if source.requirements or is_built(source.name)]


@functools.cache
def run_image(project: Project, source: ImageSource) -> Image:
    base = folder_image(project, source.name) if is_built(source.name) else None
    if base and not source.requirements:
        return base
    context = Path(__file__).with_name("with_requirements")
    arguments = {} if base else {"BASE": _qualified(source.name)}
    return _WithRequirements("requirements-image", context, base, {}, arguments, source.requirements)


def _qualified(reference: str) -> str:
    """Unlike a node, buildah takes no registry for granted."""
    host = registry_of(reference)
    return reference if reference.startswith(f"{host}/") else f"{host}/{reference}"
