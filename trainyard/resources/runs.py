"""The runs, and the roster that precedes them."""

import functools
import operator
from dataclasses import asdict
from typing import Any

import pulumi

from trainyard.frameworks.pod import secret_key
from trainyard.resources.scope import Scope
from trainyard.runs.declaration import declarations, owner_of
from trainyard.spec.job_modules import ResolvedRun


def add_roster(scope: Scope) -> Any:
    stack = scope.stack
    inputs = {
        "connection": scope.place["connection"],
        "namespace": stack.site.cluster.namespace,
        "owner": owner_of(stack.name),
        "runs": sorted(stack.runs),
    }
    return scope.add("Roster", "runs", inputs, outputs=["joined"])


def add_runs(
    scope: Scope, roster: Any, needs: list[pulumi.Resource], images: dict[str, pulumi.Resource]
) -> dict[str, Any]:
    resources: dict[str, Any] = {}
    for name, declared in declarations(scope.stack).items():
        run = scope.stack.runs[name]
        inputs = scope.place | asdict(declared) | {"joined": roster.joined[name]}
        if secrets := _secrets(run):
            inputs["secrets"] = pulumi.Output.secret(secrets)
        image = [images[run.spec.built_image]] if run.spec.built_image else []
        after = [*needs, *image, *(resources[earlier] for earlier in declared.after)]
        resources[name] = scope.add("Run", name, inputs, after, outputs=["submitted"])
    return resources


@functools.cache
def _decrypted_runs() -> Any:
    return pulumi.Config("trainyard").get_object("runs")


def _secrets(run: ResolvedRun) -> dict[str, str]:
    """Pulumi hands nested secrets over as plain text, so they are found by their place in the file."""
    return {
        secret_key(path): str(functools.reduce(operator.getitem, path, _decrypted_runs()[run.name]))
        for path in run.spec.secret_paths()
    }
