"""Operators' CRDs, roles and webhooks. They are too large for Pulumi's state, which holds only their recipes' keys."""

from collections.abc import Callable

from trainyard.client.addons import training_operator
from trainyard.client.addons.kueue import KUEUE_MANAGER
from trainyard.client.addons.trainer import TRAINER_MANAGERS
from trainyard.client.build.catalog import OPERATOR_MANIFESTS
from trainyard.client.build.recipe import Build, Recipe
from trainyard.common.kube.kinds import Object

_READERS: list[tuple[Recipe, Callable[[], list[Object]]]] = [
    (OPERATOR_MANIFESTS, training_operator.generated_objects),
    *((each.manifests, each.generated_objects) for each in (KUEUE_MANAGER, *TRAINER_MANAGERS)),
]


def manifest_recipes(keys: str) -> list[Recipe]:
    """Returns the manifest recipes with these keys, which are separated by spaces."""
    return [recipe for recipe, _ in _READERS if keys and recipe.key in keys.split()]


def generated_objects(keys: str, build: Build) -> list[Object]:
    """Builds the manifest recipes with these keys, and returns their objects."""
    for recipe in (wanted := manifest_recipes(keys)):
        build(recipe)
    return [value for recipe, read in _READERS if recipe in wanted for value in read()]
