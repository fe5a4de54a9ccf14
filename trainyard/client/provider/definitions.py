"""What an operator needs before it starts, and Pulumi's state must not hold."""

from functools import partial

from trainyard.client.addons.generated import generated_objects
from trainyard.client.addons.readiness import object_not_ready_reason
from trainyard.client.addons.training_operator import CERTIFICATE_SECRET
from trainyard.client.build.builder import build_for
from trainyard.client.provider.handler import Handler, PriorState, Properties, changed_or_missing, connection_of
from trainyard.common.kube.client import Kube
from trainyard.common.kube.kinds import DEFINITION, SECRET, Kind, Object, reference_to, title_of
from trainyard.spec.platform.cluster import Sources


class DefinitionsHandler(Handler):
    """Applies an operator's generated CRDs, roles and webhooks, and the Secret into which it puts its private key."""

    def diff(self, prior: PriorState, inputs: Properties) -> list[str]:
        return changed_or_missing(prior, inputs, "generated")

    def apply(self, prior: PriorState | None, inputs: Properties) -> Properties:
        objects = [*generated_of(self, inputs), *inputs["objects"]]
        apply_objects(self, connection_of(inputs).kube(), objects)
        return {"applied": list(map(reference_to, objects))}

    def refresh(self, prior: PriorState) -> Properties:
        connection, outputs = connection_of(prior.inputs), dict(prior.outputs)
        if connection.server_not_ready_reason():
            return outputs
        outputs.pop("missing", None)
        if missing := [title_of(each) for each in outputs["applied"] if connection.kube().current(each) is None]:
            self.warn(f"Missing: {', '.join(missing)}. `pulumi up` repairs that.")
        return outputs | ({"missing": missing} if missing else {})


def generated_of(handler: Handler, inputs: Properties) -> list[Object]:
    """Builds and returns the objects whose recipes the input `generated` names."""
    build = build_for(connection_of(inputs).stack, Sources(**inputs["mirrors"]), handler.progress)
    return generated_objects(inputs["generated"], build)


def apply_objects(handler: Handler, kube: Kube, objects: list[Object]) -> None:
    """Applies the objects in order, and waits until the API server serves the kinds that they define."""
    for value in objects:
        handler.wait(partial(_apply, kube, value))
    for value in (each for each in objects if Kind.of(each) == DEFINITION):
        handler.wait(partial(object_not_ready_reason, kube, value))


def _apply(kube: Kube, value: Object) -> str | None:
    if "deletionTimestamp" in (live := kube.apply(value))["metadata"]:
        return f"an earlier {title_of(value)} is still being deleted"
    if (Kind.of(value), value["metadata"]["name"]) == (SECRET, CERTIFICATE_SECRET) and not live.get("data"):
        from trainyard.client.addons.webhook_certificate import certificate_data  # slow to import

        kube.merge(live, {"data": certificate_data()})
    return None
