"""A run as a resource. The cluster is the source of truth; the state only records that the run was submitted."""

import functools
import json
import time
from contextlib import suppress
from dataclasses import fields

from trainyard.client.build.run_images import ImageSource
from trainyard.client.provider.handler import (
    UNKNOWN,
    Handler,
    PriorState,
    Properties,
    changed_keys,
    connection_of,
    lab_was_deleted,
    recall_project_id,
)
from trainyard.client.provider.image import publish
from trainyard.client.runs.cuda.fit import fitted
from trainyard.client.runs.cuda.hosts import are_all_simulated, as_declared, gpu_nodes
from trainyard.client.runs.declaration import Declaration
from trainyard.client.runs.forecast import forecaster
from trainyard.client.runs.inputs import from_inputs
from trainyard.client.runs.listing import recent, recent_client
from trainyard.client.runs.plan import Action, Plan, plan
from trainyard.client.runs.stop import delete_run
from trainyard.client.runs.submission import Secrets, adjust, submit
from trainyard.client.system.waiting import wait_until
from trainyard.common.errors import TrainyardError
from trainyard.common.kube.client import Kube, KubeError, transient_as_reason
from trainyard.common.kube.kinds import RUN, Object
from trainyard.spec.loading.stack import load_named
from trainyard.spec.platform.host import Host
from trainyard.spec.project import Project
from trainyard.spec.project_id import own_id

_SUBMIT_SECONDS = 120
_FIELDS = {field.name for field in fields(Declaration)}
_declared: set[str] = set()
"""The runs that this update declares. When a program gives one another parent, Pulumi also deletes the old one."""


def _key(inputs: Properties) -> str:
    return json.dumps([inputs.get(key) for key in ("connection", "namespace", "name")], sort_keys=True)


def _declaration(inputs: Properties) -> Declaration:
    return Declaration(**{key: inputs[key] for key in _FIELDS & inputs.keys()})


def _live(inputs: Properties) -> Object | None:
    return connection_of(inputs).kube().get(RUN, inputs["name"], inputs["namespace"])


def _plan(prior: PriorState | None, inputs: Properties, live: Object | None) -> Plan:
    # A run that went missing stays missing, unless its lab was taken down or it was added to the file anew.
    is_same = prior and prior.has_same_lab(inputs) and prior.inputs["joined"] == inputs["joined"]
    before = prior.outputs["fingerprint"] if prior and is_same else None
    if (
        prior
        and live
        and before == inputs["fingerprint"] != live["spec"]["fingerprint"]
        and prior.outputs.get("attempt", 0) > live["spec"]["attempt"]
    ):
        note = "The cluster has been set back to an earlier attempt. To train this one again, remove it for one `up`."
        return Plan(Action.KEEP, note)
    return plan(_declaration(inputs), live, before, connection_of(inputs).stack)


def _reachable(inputs: Properties) -> Kube | None:
    if UNKNOWN in (inputs[key] for key in ("lab", "cluster", "connection", "fingerprint")):
        return None
    return recent_client(connection_of(inputs), inputs["lab"], inputs["cluster"])


@functools.cache
def _declared_hosts(stack: str) -> dict[str, Host]:
    return load_named(Project.current(), stack, only_platform=True).platform.hosts


class RunHandler(Handler):
    """Submits, updates and deletes a run. Its preview says whether the run would train again."""

    # It would be three quarters of the state, all of which Pulumi writes twice for each run that it creates.
    UNSTORED = ("job",)

    def diff(self, prior: PriorState, inputs: Properties) -> list[str]:
        recall_project_id(prior)
        if UNKNOWN in (inputs["connection"], inputs["fingerprint"]):
            self.note("It takes values that are not known yet. If they change its declaration, it trains again.")
            return ["declaration"]
        _declared.add(_key(decoded := from_inputs(inputs)))
        if "job" not in inputs:  # `ignore_changes` has put back the state's inputs, which lack it
            return []
        changed = self._changes(PriorState(from_inputs(prior.inputs), prior.outputs), decoded)
        packed = _FIELDS - inputs.keys()
        return list(dict.fromkeys("declaration" if key in packed else key for key in changed))

    def _changes(self, prior: PriorState, inputs: Properties) -> list[str]:
        changed = [key for key in changed_keys(prior.inputs, inputs) if key not in self.UNSTORED]
        if (inputs["name"], inputs["namespace"]) != (prior.inputs["name"], prior.inputs["namespace"]):
            raise TrainyardError("A run cannot move to another name or namespace. Remove it, and add a new one.")
        try:
            kube = _reachable(inputs)
            live = recent(kube, inputs["name"], inputs["namespace"]) if kube else None
            planned = _plan(prior, inputs, live)
        except KubeError as error:
            # An unchanged run must not block the `up` that repairs the cluster.
            if error.is_transient and not changed:
                return []
            raise
        if planned.note:
            self.note(planned.note)
        if planned.action is not Action.KEEP or prior.outputs["fingerprint"] != inputs["fingerprint"]:
            return changed or ["fingerprint"]
        if live and "project" not in live["spec"]:  # `adjust` adds it, so that no other project can adopt the run
            return ["owner"]
        # Its job may differ, after an upgrade or an edit of its code. The run keeps the one it has.
        return [key for key in changed if key in ("secrets", "logins", "lab")]

    def preview(self, prior: PriorState | None, inputs: Properties) -> Properties:
        if prior is None and _reachable(inputs) and (live := _live(inputs := from_inputs(inputs))):
            self.note(_plan(None, inputs, live).note or "The cluster has this run already. It does not train again.")
        if UNKNOWN not in (inputs["connection"], inputs["fingerprint"], inputs["job"]):
            decoded = prior and PriorState(from_inputs(prior.inputs), prior.outputs), from_inputs(inputs)
            self._preview_gpus(*decoded)
            self._preview_start(*decoded)
        return {}

    def _preview_start(self, prior: PriorState | None, inputs: Properties) -> None:
        """Notes when the run starts, if it is about to be submitted."""
        with suppress(TrainyardError):  # a preview never fails for lack of a forecast
            if kube := _reachable(inputs):
                is_new = _plan(prior, inputs, recent(kube, inputs["name"], inputs["namespace"])).action is Action.SUBMIT
                if is_new and (text := forecaster(kube).text(_declaration(inputs))):
                    self.note(text)

    def _preview_gpus(self, prior: PriorState | None, inputs: Properties) -> None:
        """Raises if the run is about to be submitted, and its image cannot work on the GPUs."""
        if not inputs.get("gpu_images") or (connection := connection_of(inputs)).source == "lab":
            return
        try:
            kube = _reachable(inputs)
            live = recent(kube, inputs["name"], inputs["namespace"]) if kube else None
            nodes = gpu_nodes(kube) if kube else {}
        except KubeError:  # this `up` may be the one that repairs the cluster, and a submission looks again
            return
        if connection.source == "hosts" and not are_all_simulated(nodes):
            nodes = as_declared(nodes, _declared_hosts(connection.stack))
        if _plan(prior, inputs, live).action is Action.SUBMIT:
            for note in fitted(_declaration(inputs), nodes).notes:
                self.note(note)

    def apply(self, prior: PriorState | None, inputs: Properties) -> Properties:
        inputs = from_inputs(inputs)
        _declared.add(_key(inputs))
        kube, declared = connection_of(inputs).kube(), _declaration(inputs)
        secrets = Secrets(inputs.get("secrets", {}), inputs.get("logins", ""))
        outputs = {"fingerprint": declared.fingerprint, "submitted": prior.outputs["submitted"] if prior else 0}
        outputs = (prior.outputs if prior else {}) | outputs | {"project": own_id(Project.current())}
        for source in inputs.get("images", []):  # a stack file's images are resources of their own
            publish(ImageSource(**source), inputs, inputs.get("build_logins", ""), self)

        def not_ready_reason() -> str | None:
            live = _live(inputs)
            if live and "deletionTimestamp" in live["metadata"]:
                return f"an earlier run named {declared.name} is still being removed"
            if _plan(prior, inputs, live).action is Action.SUBMIT:
                outputs["submitted"] = time.time()
                outputs["attempt"] = submit(kube, declared, live, secrets)["spec"]["attempt"]
            elif live:
                outputs.setdefault("attempt", adjust(kube, declared, live, secrets)["spec"]["attempt"])
            return None

        # A webhook may still be starting, or a status have been written meanwhile.
        wait_until(lambda: transient_as_reason(not_ready_reason), _SUBMIT_SECONDS)
        return outputs

    def delete(self, prior: PriorState) -> None:
        if not lab_was_deleted(inputs := from_inputs(prior.inputs)) and _key(inputs) not in _declared:
            recall_project_id(prior)
            delete_run(connection_of(inputs).kube(), inputs["name"], inputs["namespace"], inputs["owner"])
