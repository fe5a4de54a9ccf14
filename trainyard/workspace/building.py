"""`build`: all that a stack needs, ahead of `pulumi up`."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from trainyard.addons.generated import generating
from trainyard.addons.selection import addons_of
from trainyard.artifacts import catalog
from trainyard.artifacts.recipe import Recipe, cache_folder
from trainyard.artifacts.run_images import run_image
from trainyard.hosts.builder import build_for
from trainyard.lab.settings import systems_of
from trainyard.lab.startup import lab_recipes
from trainyard.runs.declaration import sources_of
from trainyard.spec.stack import Stack
from trainyard.system.progress import Report


def recipes_of(stack: Stack) -> list[Recipe]:
    site = stack.site
    return [
        *(lab_recipes(systems_of(site)) if site.cluster.lab else []),
        *(catalog.archives_of(site).values() if site.hosts else []),
        *(recipe for addon in addons_of(site, stack.project) for recipe in generating(addon.generated)),
        *(image for addon in addons_of(site, stack.project) for image in addon.images),
        *(run_image(stack.project, source) for source in sources_of(stack)),
    ]


def build_all(stack: Stack, report: Report) -> Path:
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(build_for(stack.name, stack.site.cluster.sources, report), recipes_of(stack)))
    return cache_folder()
