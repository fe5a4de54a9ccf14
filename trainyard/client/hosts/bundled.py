"""What a project has that was installed from a bundle."""

from trainyard.client.build.recipe import cache_folder
from trainyard.client.system.files import sha256_of
from trainyard.spec.project import BUNDLED, Project


def is_bundled() -> bool:
    return cache_folder().match(f"{BUNDLED}/cache")


def package_archives(project: Project) -> dict[str, dict[str, str]]:
    """As the role `archive` takes them, by their system."""
    indexes = sorted(project.root.glob(f"{BUNDLED}/packages/*/Packages"))
    return {each.parent.name: {"file": f"{each.parent}.tar", "key": sha256_of(each)[:16]} for each in indexes}
