"""Builds many artifacts side by side, so that downloads overlap compiling."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed

from trainyard.client.build.golang import GoModule
from trainyard.client.build.recipe import Recipe
from trainyard.client.build.unused_code import SHARING_PROGRAMS
from trainyard.client.system.orphans import cancelled


def lacking(recipes: Iterable[Recipe]) -> list[Recipe]:
    """Returns what has yet to be built for the recipes, each after its needs.

    Go itself is left out, since a program that is downloaded does without it.
    """
    found: dict[str, Recipe] = {}
    for recipe in (each for each in recipes if not each.folder.is_dir()):
        needs = [] if isinstance(recipe, GoModule) else lacking(recipe.needs())
        found |= {each.key: each for each in (*needs, recipe)}
    return list(found.values())


def build_in_lanes(recipes: list[Recipe], build: Callable[[Recipe], object]) -> None:
    """Calls `build` once for each recipe, in three threads. The first failure, or Ctrl-C, ends all of them."""
    taken, taking = set[str](), threading.Lock()

    def work_through(lane: list[Recipe]) -> None:
        for recipe in lane:
            with taking:
                if recipe.key in taken or cancelled.is_set():
                    continue
                taken.add(recipe.key)
            build(recipe)

    with ThreadPoolExecutor(3) as threads:
        try:
            for finished in as_completed([threads.submit(work_through, lane) for lane in _lanes(recipes)]):
                finished.result()
        except BaseException:
            cancelled.set()
            raise


def _lanes(recipes: list[Recipe]) -> list[list[Recipe]]:
    """Returns the order in which each thread looks for work.

    Two Go builds that run at once both compile the packages that they share. So one thread takes in turn the programs
    that share most, and the other fills the cores with the rest while the first downloads or links.
    """
    go = [each for each in recipes if isinstance(each, GoModule)]
    sharing = [each for each in go if each.name in SHARING_PROGRAMS]
    # Its manifests take a minute on one core, which must not be the build's last.
    operator = [each for each in reversed(go) if each.name.startswith("training-operator")]
    others = [each for each in go if each not in (*sharing, *operator)]
    after_go = [each for each in recipes if any(isinstance(need, GoModule) for need in lacking([each]))]
    without_go = [each for each in recipes if each not in after_go]
    return [
        [*others, *operator, *without_go, *after_go],
        [*sharing, *operator, *reversed(others), *without_go, *after_go],
        without_go[::-1],  # the runs' images come last, and take longest
    ]
