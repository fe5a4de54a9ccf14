"""Declares the runs, and the Roster resource that lists their names and precedes them."""

from typing import Any

import pulumi

from trainyard.client.build.run_images import image_sources
from trainyard.client.runs.declaration import declarations, owner_of
from trainyard.client.runs.inputs import to_inputs
from trainyard.resources._private.scope import Scope
from trainyard.resources._private.secrets import decrypter, run_secrets


def add_roster(scope: Scope) -> Any:
    """Declares the Roster, whose output `joined` gives the revision at which each run entered the stack."""
    stack = scope.stack
    inputs = {
        "connection": scope.place["connection"],
        "namespace": stack.platform.cluster.namespace,
        "owner": owner_of(stack.name),
        "runs": sorted(stack.runs),
    }
    if refused := {name: run.refusal for name, run in stack.runs.items() if run.refusal}:
        inputs["refused"] = refused
    return scope.add("Roster", "runs", inputs, outputs=["joined"])


def add_runs(
    scope: Scope, roster: Any, needs: list[pulumi.Resource], images: dict[str, pulumi.Resource]
) -> dict[str, Any]:
    """Declares a resource for each run, after its images and the runs that it waits for. Returns them by name."""
    stack, resources = scope.stack, dict[str, Any]()
    # A function, since each `apply` on the mapping itself would search all of it for unknown values.
    joined = roster.joined.apply(lambda numbers: numbers.get)
    for name, declared in declarations(stack).items():
        spec = stack.runs[name].spec
        inputs = scope.place | to_inputs(declared)
        inputs["joined"] = joined.apply(lambda number_of, name=name: number_of(name))
        secrets = run_secrets(spec, stack.registries, decrypter(stack))
        inputs |= {key: pulumi.Output.secret(value) for key, value in secrets.items() if value}
        built = [images[source.title] for source in image_sources(stack.runs[name], stack.project)]
        earlier = [resources[each] for each in (*declared.after, spec.resume_from) if each in resources]
        resources[name] = scope.add("Run", name, inputs, [*needs, *built, *earlier], outputs=["submitted"])
    return resources
