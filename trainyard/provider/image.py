"""An image in the cluster's registry. It stays there when the resource goes, for the runs that still use it."""

from trainyard.artifacts.image import logged_in
from trainyard.artifacts.run_images import ImageSource, run_image
from trainyard.provider.handler import Handler, Properties, Saved, changed_or_missing, connection_of
from trainyard.spec.cluster import Mirrors
from trainyard.spec.project import Project


def publish(source: ImageSource, inputs: Properties, logins: str, handler: Handler) -> None:
    if registry := connection_of(inputs).registry():
        with logged_in(logins):
            mirrors = Mirrors(**inputs.get("mirrors", {}))
            registry.publish(run_image(Project.current(), source), mirrors, handler.progress)
    else:
        handler.warn("Not pushed: there is no registry.json beside the kubeconfig. The cluster must have it already.")


class ImageHandler(Handler):
    def changes(self, saved: Saved, inputs: Properties) -> list[str]:
        return changed_or_missing(saved, inputs, "reference")

    def converge(self, saved: Saved | None, inputs: Properties) -> Properties:
        publish(ImageSource(inputs["name"], inputs.get("requirements", "")), inputs, inputs.get("logins", ""), self)
        return {}

    def refresh(self, saved: Saved) -> Properties:
        connection = connection_of(saved.inputs)
        registry = None if connection.obstacle() else connection.registry()
        if registry is None:
            return saved.outputs
        return {} if registry.has(saved.inputs["reference"]) else {"missing": True}
