"""A volume's `owner` and `source`. What they brought stays when they are taken out of the stack file."""

from trainyard.client.provider.handler import Handler, Properties, Saved, changed_keys, connection_of
from trainyard.client.volumes.fill import fill, hand_over
from trainyard.client.volumes.task_pod import Errand


class ContentsHandler(Handler):
    def changes(self, saved: Saved, inputs: Properties) -> list[str]:
        return [key for key in changed_keys(saved.inputs, inputs) if key not in ("image", "secrets", "settings")]

    def converge(self, saved: Saved | None, inputs: Properties) -> Properties:
        kube = connection_of(inputs).kube()
        for host in inputs["hosts"] or [None]:
            errand = Errand(kube, inputs["namespace"], inputs["name"], host, inputs["settings"], self.progress)
            if inputs["owner"]:
                hand_over(errand, inputs["owner"])
            if inputs["source"]:
                fill(errand, inputs["source"], inputs["image"], inputs["owner"], inputs.get("secrets", {}))
        return {}
