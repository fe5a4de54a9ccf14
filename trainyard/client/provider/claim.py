"""A volume that is a PersistentVolumeClaim. The claim is never changed or deleted, since that could delete its data."""

from trainyard.client.provider.handler import Handler, PriorState, Properties, connection_of
from trainyard.common.errors import TrainyardError
from trainyard.common.kube.kinds import title_of


class ClaimHandler(Handler):
    """Creates the claim and its namespace if they are missing."""

    def apply(self, prior: PriorState | None, inputs: Properties) -> Properties:
        kube, (namespace, claim) = connection_of(inputs).kube(), inputs["objects"]
        if kube.current(claim):
            return {}
        if "spec" not in claim:
            place = claim["metadata"]["namespace"]
            raise TrainyardError(
                f"The namespace {place} has no {title_of(claim)}. Give the volume a `size` to make it."
            )
        if not kube.current(namespace):
            kube.create(namespace)
        kube.create(claim)
        return {}
