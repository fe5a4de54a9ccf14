"""The names of a stack's runs, as a resource that comes before all others.

Pulumi asks no provider about a deletion in a preview, and deletes last. So this resource warns in a preview which
training would end, and deletes a renamed run so that its GPUs are free before the new name asks for them.
"""

from trainyard.client.provider.handler import Handler, PriorState, Properties, changed_keys, connection_of
from trainyard.client.runs.listing import MANY_RUNS, prefetch
from trainyard.client.runs.stop import delete_run
from trainyard.common.api.run import is_training, status_of
from trainyard.common.errors import TrainyardError
from trainyard.common.kube.kinds import RUN

_SOURCES = {"lab": "a lab", "hosts": "hosts of its own", "kubeconfig": "no hosts"}


def _removed(prior: PriorState, inputs: Properties) -> list[str]:
    if connection_of(prior.inputs).not_ready_reason():
        return []
    return sorted(set(prior.inputs["runs"]) - set(inputs["runs"]))


def _refuse_new_runs(prior: PriorState | None, inputs: Properties) -> None:
    """Raises for a refused new run before anything changes. An existing run is refused only if it would train again."""
    connection = connection_of(inputs)
    for name, refusal in inputs.get("refused", {}).items():
        is_known = prior and name in prior.inputs["runs"]
        if not is_known and (
            connection.not_ready_reason() or not connection.kube().get(RUN, name, inputs["namespace"])
        ):
            raise TrainyardError(refusal)


class RosterHandler(Handler):
    """Deletes the runs that were removed from the stack file, and records when each run was added."""

    def diff(self, prior: PriorState, inputs: Properties) -> list[str]:
        old, new = connection_of(prior.inputs), connection_of(inputs)
        if old.source != new.source:
            raise TrainyardError(
                f"The stack was built with {_SOURCES[old.source]}, and its file now has {_SOURCES[new.source]}. "
                "Put that back, or run `pulumi destroy` first."
            )
        if prior.inputs["runs"] and prior.inputs["namespace"] != inputs["namespace"]:
            raise TrainyardError(
                f"The stack's runs are in the namespace {prior.inputs['namespace']}, and would train again in "
                "another. Put `namespace` back."
            )
        if len(inputs["runs"]) > MANY_RUNS:
            prefetch(new, inputs["namespace"])
        for name in _removed(prior, inputs):
            run = old.kube().get(RUN, name, prior.inputs["namespace"])
            is_stored = run and status_of(run).get("filesInStore")
            if run and is_training(run):
                stays = "" if is_stored else " Its output stays."
                self.warn(f"{name} is training, and has left the stack file: this ends it.{stays}")
            if is_stored:
                self.warn(
                    f"The files of {name} are on no volume, and go with it. `trainyard get {name}` fetches them first."
                )
        return changed_keys(prior.inputs, inputs)

    def apply(self, prior: PriorState | None, inputs: Properties) -> Properties:
        outputs = self.preview(prior, inputs)
        if prior:
            for name in _removed(prior, inputs):
                self.progress(f"ending {name}")
                delete_run(connection_of(prior.inputs).kube(), name, prior.inputs["namespace"], inputs["owner"])
        return outputs

    def preview(self, prior: PriorState | None, inputs: Properties) -> Properties:
        """Returns the new revision and, as `joined`, the revision in which each run was added.

        After a failed `up`, a deleted run is still in the state. `joined` tells it that it was added again.
        """
        _refuse_new_runs(prior, inputs)
        revision, joined = (prior.outputs["revision"] + 1, prior.outputs["joined"]) if prior else (1, {})
        return {"revision": revision, "joined": {name: joined.get(name, revision) for name in inputs["runs"]}}
