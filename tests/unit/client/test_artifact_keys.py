"""A new key rebuilds an artifact, restarts its pods and reinstalls it on every host."""

import json
from dataclasses import fields, replace

import pytest

from tests.workspace import CHECKOUT
from trainyard.client.build import catalog
from trainyard.client.build.conda import SolvedEnvironment
from trainyard.client.build.recipe import Recipe, with_needs

SHIPPED = with_needs(
    [
        *(value for value in vars(catalog).values() if isinstance(value, Recipe)),
        *catalog.LAB_ROOTS.values(),
        *catalog.yarn_archives().values(),
        *(archive for minor in ("1.33", "1.34") for archive in catalog.host_archives(minor, True).values()),
    ]
)
ONE_OF_EACH_KIND = {type(each): each for each in [*SHIPPED, SolvedEnvironment("own", ("numpy",), (), False)]}


def test_artifacts_whose_pins_are_unchanged_have_the_keys_of_276991b():
    released = json.loads((CHECKOUT / "tests/fixtures/276991b/artifacts.json").read_text())
    assert set(released) - {recipe.folder.name for recipe in SHIPPED} == set()


@pytest.mark.parametrize("recipe", ONE_OF_EACH_KIND.values(), ids=lambda recipe: type(recipe).__name__)
def test_every_field_is_part_of_the_key(recipe):
    marks = {field.name: object() for field in fields(recipe) if field.name != "name"}
    assert set(replace(recipe, **marks).key_inputs().values()) == set(marks.values())


def test_a_new_revision_gives_a_new_key(monkeypatch):
    before = catalog.PULUMI.key
    monkeypatch.setattr(type(catalog.PULUMI), "revision", 1)
    assert replace(catalog.PULUMI).key != before
