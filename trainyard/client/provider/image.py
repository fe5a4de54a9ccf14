"""An image in the cluster's registry. Deleting the resource leaves the image there, for the runs that still use it."""

from trainyard.client.build.run_images import ImageSource
from trainyard.client.provider.handler import Handler, PriorState, Properties, changed_or_missing, connection_of
from trainyard.client.runs.images import ImagePublisher
from trainyard.common.errors import TrainyardError
from trainyard.spec.platform.cluster import Sources


def _publisher(inputs: Properties, logins: str) -> ImagePublisher:
    return ImagePublisher(connection_of(inputs), inputs.get("repository"), Sources(**inputs.get("mirrors", {})), logins)


def publish(source: ImageSource, inputs: Properties, logins: str, handler: Handler) -> None:
    """Builds and pushes the image, or warns if there is no registry to push it to."""
    if not _publisher(inputs, logins).publish(source, handler.progress):
        handler.warn("Not pushed: there is no `repository`, and no registry.json beside the kubeconfig.")


class ImageHandler(Handler):
    """Builds and pushes an image, and pushes it again if a refresh finds it missing."""

    def diff(self, prior: PriorState, inputs: Properties) -> list[str]:
        return changed_or_missing(prior, inputs, "reference")

    def apply(self, prior: PriorState | None, inputs: Properties) -> Properties:
        source = ImageSource(inputs["name"], inputs.get("requirements", ""), inputs.get("needs", ""))
        publish(source, inputs, inputs.get("logins", ""), self)
        return {}

    def refresh(self, prior: PriorState) -> Properties:
        connection = connection_of(prior.inputs)
        registry = (
            None
            if connection.not_ready_reason()
            else _publisher(prior.inputs, prior.inputs.get("logins", "")).registry()
        )
        if registry is None:
            return prior.outputs
        try:
            return {} if registry.has(prior.inputs["reference"]) else {"missing": True}
        except TrainyardError:  # `up` repairs its host first, and then looks again
            return {"missing": True}
