"""Add-ons and volumes: sets of Kubernetes objects that are applied together."""

from collections.abc import Callable
from functools import partial

from trainyard.client.addons.generated import generated_objects
from trainyard.client.addons.readiness import AWAITED_KINDS, devices_not_ready_reason, object_not_ready_reason
from trainyard.client.build.builder import build_for
from trainyard.client.provider.handler import (
    Handler,
    PriorState,
    Properties,
    changed_or_missing,
    connection_of,
    lab_was_deleted,
)
from trainyard.client.system.waiting import wait_until
from trainyard.common.api.run import GPU, has_ended, operator_of
from trainyard.common.errors import TrainyardError
from trainyard.common.kube.client import Kube, transient_as_reason
from trainyard.common.kube.kinds import (
    DEPLOYMENT,
    MUTATING_WEBHOOKS,
    NAMESPACE,
    RUN,
    SERVICE,
    VOLUME,
    WEBHOOKS,
    Kind,
    Object,
    path_of,
    title_of,
)
from trainyard.spec.platform.cluster import Sources

_READY_SECONDS = 600


class AddonHandler(Handler):
    """Applies an add-on's objects, waits until they are ready, and deletes those that it no longer has."""

    def diff(self, prior: PriorState, inputs: Properties) -> list[str]:
        return changed_or_missing(prior, inputs, "objects") or (["objects"] if _can_remove_old_operator(prior) else [])

    def apply(self, prior: PriorState | None, inputs: Properties) -> Properties:
        kube = connection_of(inputs).kube()
        objects = self._to_apply(kube, inputs)
        for value in objects:
            self._wait(partial(_apply, kube, value))
            if Kind.of(value) == VOLUME:  # a claim that comes too early is looked at again only after 15 s
                self._wait(partial(object_not_ready_reason, kube, value))
        for value in reversed(objects):  # a storage class may bind a claim only for its first pod
            if Kind.of(value) in AWAITED_KINDS:
                self._wait(partial(object_not_ready_reason, kube, value))
        self._wait(lambda: devices_not_ready_reason(kube, inputs.get("gpus", {}), inputs.get("resource", GPU)))
        kept = set(map(path_of, inputs["objects"]))
        left = [value for value in (_prior_objects(prior) if prior else []) if path_of(value) not in kept]
        if names := _runs_needing_operator(kube, left):
            self.note(f"The earlier operator stays for {', '.join(names)}. The first `up` after that removes it.")
            return {"retiring": left}
        _remove(kube, left)
        return {}

    def _to_apply(self, kube: Kube, inputs: Properties) -> list[Object]:
        if not inputs.get("generated"):
            return list(inputs["objects"])
        build = build_for(connection_of(inputs).stack, Sources(**inputs["mirrors"]), self.progress)
        return [*generated_objects(inputs["generated"], build), *inputs["objects"]]

    def refresh(self, prior: PriorState) -> Properties:
        connection = connection_of(prior.inputs)
        if connection.not_ready_reason():
            return prior.outputs
        retiring = {key: value for key, value in prior.outputs.items() if key == "retiring"}
        if connection.kube().not_ready_reason():  # `up` repairs the hosts first, and then waits for this too
            return retiring | {"missing": True}
        if missing := [title_of(value) for value in prior.inputs["objects"] if _differs(connection.kube(), value)]:
            self.warn(f"Missing or changed: {', '.join(missing)}. `pulumi up` repairs that.")
        return retiring | ({"missing": missing} if missing else {})

    def delete(self, prior: PriorState) -> None:
        if lab_was_deleted(prior.inputs):
            return
        kube = connection_of(prior.inputs).kube()
        self._require_unneeded(kube, prior.inputs)
        _remove(kube, _prior_objects(prior))

    def _require_unneeded(self, kube: Kube, inputs: Properties) -> None:
        needing = [run for run in kube.find(RUN) if not has_ended(run) and self._is_needed_by(run, inputs)]
        if needing:
            names = ", ".join(f"{run['metadata']['name']} (of {run['spec']['owner']})" for run in needing)
            raise TrainyardError(f"These runs have not ended, and need it: {names}. Let them finish, or stop them.")

    def _is_needed_by(self, run: Object, inputs: Properties) -> bool:
        return True

    def _wait(self, not_ready_reason: Callable[[], str | None]) -> None:
        reported: set[str] = set()

        def check() -> str | None:
            reason = transient_as_reason(not_ready_reason)
            if reason and reason not in reported:
                reported.add(reason)
                self.progress(reason)
            return reason

        wait_until(check, _READY_SECONDS, interval=0.5)


def _prior_objects(prior: PriorState) -> list[Object]:
    return [*prior.inputs["objects"], *prior.outputs.get("retiring", [])]


def _runs_needing_operator(kube: Kube, objects: list[Object]) -> list[str]:
    """Returns the runs whose jobs an operator among these objects has started, and that still need it."""
    operators = {value["metadata"]["name"] for value in objects if Kind.of(value) == DEPLOYMENT}
    runs = kube.find(RUN) if operators & {"trainer", "training-operator"} else []
    return sorted(run["metadata"]["name"] for run in runs if operator_of(run) in operators)


def _can_remove_old_operator(prior: PriorState) -> bool:
    connection, retiring = connection_of(prior.inputs), prior.outputs.get("retiring")
    return bool(retiring) and not (
        connection.server_not_ready_reason() or _runs_needing_operator(connection.kube(), prior.outputs["retiring"])
    )


def _apply(kube: Kube, value: Object) -> str | None:
    if "deletionTimestamp" in kube.apply(value)["metadata"]:
        return f"an earlier {title_of(value)} is still being deleted; pods that use it hold it up"
    return None


def _differs(kube: Kube, value: Object) -> bool:
    """Returns whether applying the object would change it. Fields that others have added do not count."""

    def content(live: Object) -> Object:
        return {key: part for key, part in live.items() if key not in ("metadata", "status")}

    return (live := kube.current(value)) is None or content(live) != content(kube.apply(value, dry_run=True))


def _webhooks_of(kube: Kube, objects: list[Object]) -> list[Object]:
    """Returns the webhook configurations that call these objects' Services.

    They are generated, and so not in the state. Left behind without a server, they would block the deletion of jobs.
    """
    services = {path_of(value) for value in objects if Kind.of(value) == SERVICE}

    def is_theirs(hook: Object) -> bool:
        called = hook["clientConfig"].get("service")
        return bool(called) and SERVICE.path(called["namespace"], called["name"]) in services

    found = [*kube.find(WEBHOOKS), *kube.find(MUTATING_WEBHOOKS)] if services else []
    return [each for each in found if each.get("webhooks") and all(map(is_theirs, each["webhooks"]))]


def _remove(kube: Kube, objects: list[Object]) -> None:
    for value in (*_webhooks_of(kube, objects), *reversed(objects)):
        if Kind.of(value) != NAMESPACE:  # it may hold what others put there
            kube.delete(value)
