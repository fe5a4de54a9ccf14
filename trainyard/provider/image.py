"""An image in the cluster's registry. It stays there when the resource goes, for the runs that still use it."""

from trainyard.artifacts.image import logged_in
from trainyard.artifacts.registry import Registry
from trainyard.artifacts.run_images import ImageSource, run_image
from trainyard.errors import TrainyardError
from trainyard.provider.handler import Handler, Properties, Saved, changed_or_missing, connection_of
from trainyard.spec.cluster import Sources
from trainyard.spec.project import Project


def _registry(inputs: Properties, logins: str) -> Registry | None:
    return Registry.at(inputs["repository"], logins) if "repository" in inputs else connection_of(inputs).registry()


def publish(source: ImageSource, inputs: Properties, logins: str, handler: Handler) -> None:
    if registry := _registry(inputs, logins):
        with logged_in(logins):
            mirrors = Sources(**inputs.get("mirrors", {}))
            registry.publish(run_image(Project.current(), source), mirrors, handler.progress)
    else:
        handler.warn("Not pushed: there is no `repository`, and no registry.json beside the kubeconfig.")


class ImageHandler(Handler):
    def changes(self, saved: Saved, inputs: Properties) -> list[str]:
        return changed_or_missing(saved, inputs, "reference")

    def converge(self, saved: Saved | None, inputs: Properties) -> Properties:
        publish(ImageSource(inputs["name"], inputs.get("requirements", "")), inputs, inputs.get("logins", ""), self)
        return {}

    def refresh(self, saved: Saved) -> Properties:
        connection = connection_of(saved.inputs)
        registry = None if connection.obstacle() else _registry(saved.inputs, saved.inputs.get("logins", ""))
        if registry is None:
            return saved.outputs
        try:
            return {} if registry.has(saved.inputs["reference"]) else {"missing": True}
        except TrainyardError:  # `up` repairs its host first, and then looks again
            return {"missing": True}
