"""An image in the cluster's registry. It stays there when the resource goes, for the runs that still use it."""

from trainyard.artifacts.catalog import run_image
from trainyard.provider.handler import Handler, Properties, Saved, changed_keys, connection_of
from trainyard.spec.cluster import Mirrors
from trainyard.spec.project import Project


class ImageHandler(Handler):
    def changes(self, saved: Saved, inputs: Properties) -> list[str]:
        changed = [key for key in changed_keys(saved.inputs, inputs) if key != "mirrors"]
        return changed or (["reference"] if saved.outputs.get("missing") else [])

    def converge(self, saved: Saved | None, inputs: Properties) -> Properties:
        if registry := connection_of(inputs).registry():
            registry.publish(run_image(Project.current(), inputs["name"]), Mirrors(**inputs["mirrors"]), self.progress)
        else:
            self.warn("Not pushed: there is no registry.json beside the kubeconfig. The cluster must have it already.")
        return {}

    def refresh(self, saved: Saved) -> Properties:
        connection = connection_of(saved.inputs)
        registry = None if connection.obstacle() else connection.registry()
        if registry is None:
            return saved.outputs
        return {} if registry.has(saved.inputs["reference"]) else {"missing": True}
