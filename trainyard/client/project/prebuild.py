"""`trainyard build`: builds everything that a stack needs, ahead of `pulumi up`."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from trainyard.client.addons.generated import manifest_recipes
from trainyard.client.addons.selection import addons_of
from trainyard.client.build import catalog
from trainyard.client.build.builder import build_for, builds_here
from trainyard.client.build.recipe import Recipe, cache_folder
from trainyard.client.build.run_images import run_image
from trainyard.client.lab.settings import systems_of
from trainyard.client.lab.startup import lab_recipes
from trainyard.client.runs.declaration import sources_of
from trainyard.client.system.progress import Report
from trainyard.common.errors import TrainyardError
from trainyard.spec.loading.stack import Stack, load_named
from trainyard.spec.project import Project


def recipes_of(stack: Stack) -> list[Recipe]:
    """Returns the recipes of the stack's lab, hosts, add-ons and runs."""
    platform = stack.platform
    return [
        *(lab_recipes(systems_of(platform)) if platform.cluster.lab else []),
        *(catalog.archives_of(platform).values() if platform.hosts else []),
        *_for_cluster(stack),
    ]


def _for_cluster(stack: Stack) -> list[Recipe]:
    addons = addons_of(stack.platform, stack.project)
    return [
        *(recipe for addon in addons for recipe in manifest_recipes(addon.generated)),
        *(image for addon in addons for image in addon.images),
        *(run_image(stack.project, source) for source in sources_of(stack)),
    ]


def build_all(stack: Stack, report: Report) -> Path:
    """Builds all the stack's recipes, two at a time, and returns the cache's folder."""
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(build_for(stack.name, stack.platform.cluster.sources, report), recipes_of(stack)))
    return cache_folder()


def prebuild(project: Project, stack_name: str) -> None:
    """Builds the add-ons and the runs' images in the background, while a first `up` prepares the hosts."""

    def build() -> None:
        with suppress(TrainyardError):  # the resource that needs the artifact gets the same error, and reports it
            stack = load_named(project, stack_name)
            sources = stack.platform.cluster.sources
            for recipe in _for_cluster(stack) if builds_here(sources) else []:
                build_for(stack_name, sources, lambda _: None)(recipe)

    threading.Thread(target=build, daemon=True).start()
