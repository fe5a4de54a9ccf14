"""A volume's `owner` and `source`. The files stay as they are when these keys are removed from the stack file."""

from trainyard.client.provider.handler import Handler, PriorState, Properties, changed_keys, connection_of
from trainyard.client.volumes.fill import fill, set_owner
from trainyard.client.volumes.task_pod import VolumeTaskPod


class ContentsHandler(Handler):
    """Sets a volume's owner and fills it from its source, in pods that mount it."""

    def diff(self, prior: PriorState, inputs: Properties) -> list[str]:
        return [key for key in changed_keys(prior.inputs, inputs) if key not in ("image", "secrets", "settings")]

    def apply(self, prior: PriorState | None, inputs: Properties) -> Properties:
        kube = connection_of(inputs).kube()
        for host in inputs["hosts"] or [None]:
            task = VolumeTaskPod(kube, inputs["namespace"], inputs["name"], host, inputs["settings"], self.progress)
            if inputs["owner"]:
                set_owner(task, inputs["owner"])
            if inputs["source"]:
                fill(task, inputs["source"], inputs["image"], inputs["owner"], inputs.get("secrets", {}))
        return {}
