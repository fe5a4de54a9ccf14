"""`trainyard build`: builds everything that a stack needs, ahead of `pulumi up`."""

import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

from trainyard.client.addons.generated import manifest_recipes
from trainyard.client.addons.selection import addons_of
from trainyard.client.build import catalog
from trainyard.client.build.builder import build_for, builds_here
from trainyard.client.build.image import logged_in
from trainyard.client.build.lanes import build_in_lanes, lacking
from trainyard.client.build.recipe import Recipe, cache_folder, ensure_built, is_bundled
from trainyard.client.build.run_images import ImageSource, run_image
from trainyard.client.charts.helm import RemoteChart
from trainyard.client.hosts.secrets import decrypt
from trainyard.client.lab.settings import systems_of
from trainyard.client.lab.startup import lab_recipes
from trainyard.client.project.kubernetes_provider import ensure_provider, is_available
from trainyard.client.project.tools import brings_own_tools, sources_of_tools
from trainyard.client.runs.declaration import sources_of
from trainyard.client.system.progress import Report
from trainyard.common.errors import TrainyardError
from trainyard.spec.loading.stack import Stack, load_named
from trainyard.spec.platform.cluster import Sources
from trainyard.spec.platform.registries import docker_config
from trainyard.spec.project import Project


def recipes_of(stack: Stack) -> list[Recipe]:
    """Returns the recipes of the stack's lab, hosts, add-ons and runs."""
    platform = stack.platform
    return [
        *(lab_recipes(systems_of(platform)) if platform.cluster.lab else []),
        *(catalog.archives_of(platform).values() if platform.hosts else []),
        *_for_cluster(stack),
        *(run_image(stack.project, each.on_real_gpus) for each in sources_of(stack) if depends_on_gpus(stack, each)),
    ]


def _for_cluster(stack: Stack) -> list[Recipe]:
    addons = addons_of(stack.platform, stack.project)
    return [
        *(recipe for addon in addons for recipe in manifest_recipes(addon.generated)),
        *(image for addon in addons for image in addon.images),
        *(run_image(stack.project, source) for source in sources_of(stack) if not depends_on_gpus(stack, source)),
    ]


def depends_on_gpus(stack: Stack, source: ImageSource) -> bool:
    """`up` builds such an image only once the hosts have said whether their GPUs are real."""
    return source.for_gpus and not stack.platform.cluster.lab


@dataclass(frozen=True)
class BuildPlan:
    """Lists what the cache lacks for a stack."""

    stack: Stack
    recipes: list[Recipe]
    tools: list[Recipe]
    """Those of `recipes` that run on this machine, and so are never left to a builder."""

    @classmethod
    def of(cls, stack: Stack, with_tools: bool = False) -> Self:
        """Returns the plan. With `with_tools`, it includes what scripts/setup builds."""
        provider = [catalog.KUBERNETES_PROVIDER] if needs_provider(stack) and not is_available() else []
        tools = lacking([*(catalog.TOOLS if with_tools else ()), *provider]) if brings_own_tools() else []
        # A builder sends back only what is asked for, and keeps the steps between.
        wanted = [each for each in recipes_of(stack) if not each.folder.is_dir()]
        own = lacking(wanted) if builds_here(stack.platform.cluster.sources) and not is_bundled() else wanted
        return cls(stack, list({each.key: each for each in (*tools, *own)}.values()), tools)

    def sources_for(self, recipe: Recipe) -> Sources:
        """Returns the mirrors that the recipe is built from."""
        return sources_of_tools(self.stack.project) if recipe in self.tools else self.stack.platform.cluster.sources

    def build(self, recipe: Recipe, report: Report) -> None:
        """Builds one of the recipes."""
        if recipe in self.tools:
            ensure_built(recipe, self.sources_for(recipe), report)
        else:
            build_for(self.stack.name, self.sources_for(recipe), report)(recipe)


def build_all(stack: Stack, report: Report) -> Path:
    """Builds all that the stack needs, and returns the cache's folder."""
    plan = BuildPlan.of(stack)
    build_in_lanes(plan.recipes, partial(plan.build, report=report))
    fetch_charts(stack, report)
    return cache_folder()


def fetch_charts(stack: Stack, report: Report) -> list[Recipe]:
    """Downloads the add-ons' charts that are in repositories and registries, and returns their recipes."""
    charts: list[Recipe] = [RemoteChart.of(addon) for addon in stack.addons.values() if addon.is_remote]
    for chart in (each for each in charts if not each.folder.is_dir()):
        with logged_in(docker_config(stack.registries, partial(decrypt, stack))):
            ensure_built(chart, stack.platform.cluster.sources, report)
    return charts


def needs_provider(stack: Stack) -> bool:
    """Returns whether the stack has resources of Pulumi's Kubernetes provider."""
    return bool(stack.platform.hosts or stack.addons)


def _build_provider(stack: Stack) -> None:
    if needs_provider(stack) and brings_own_tools():
        ensure_provider(stack.project, lambda _: None)


def prebuild(project: Project, stack_name: str) -> None:
    """Builds Pulumi's provider, the add-ons and the runs' images in the background, while the hosts are prepared."""

    def build(work: Callable[[Stack], None]) -> None:
        with suppress(TrainyardError):  # the resource that needs the artifact gets the same error, and reports it
            work(load_named(project, stack_name))

    def build_images(stack: Stack) -> None:
        sources = stack.platform.cluster.sources
        for recipe in _for_cluster(stack) if builds_here(sources) else []:
            build_for(stack_name, sources, lambda _: None)(recipe)

    for work in (_build_provider, build_images):
        threading.Thread(target=build, args=[work], daemon=True).start()
