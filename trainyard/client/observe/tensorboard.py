"""`tensorboard`: a pod that reads the runs' output folders, for as long as this command runs."""

import secrets
from collections.abc import Sequence

from trainyard.client.runs.exec import attached_kubectl
from trainyard.client.runs.target import Target
from trainyard.client.system.progress import Report
from trainyard.client.system.waiting import wait_until
from trainyard.common.api.job_kinds import pod_sets
from trainyard.common.api.run import Output, status_of
from trainyard.common.diagnose.logs import text_of
from trainyard.common.diagnose.pending import pending_reason
from trainyard.common.diagnose.pods import Pod
from trainyard.common.errors import TrainyardError
from trainyard.common.kube.kinds import POD, Object, condition, owner_reference

_PORT = 6006
_START_SECONDS = 600
# For when this command is killed, and cannot remove the pod.
_LIFE_SECONDS = 12 * 3600


def serve_tensorboard(target: Target, names: Sequence[str], port: int, image: str | None, report: Report) -> int:
    pod = target.kube.create(_pod([target.run(name) for name in dict.fromkeys(names)], target.namespace, image))
    try:
        report("Starting TensorBoard in the cluster.")
        wait_until(lambda: _obstacle(target, pod), _START_SECONDS, interval=0.5)
        report(f"TensorBoard is at http://localhost:{port} until you press Ctrl-C.")
        return attached_kubectl(target, "port-forward", pod["metadata"]["name"], f"{port}:{_PORT}")
    finally:
        target.kube.delete(pod)


def _pod(runs: list[Object], namespace: str, image: str | None) -> Object:
    """An image that writes TensorBoard's files has the program too, and is on the run's hosts already."""
    outputs: dict[str, Output] = {}
    for name, status in ((run["metadata"]["name"], status_of(run)) for run in runs):
        places = [each for each in (status.get("output"), status.get("files")) if each]
        if not places:
            raise TrainyardError(f"{name} has no files on a volume, which is where TensorBoard looks.")
        outputs |= zip([name, f"{name}-work"], places, strict=False)
    volumes = sorted({output["volume"] for output in outputs.values()})
    folders = ",".join(f"{name}:/volumes/{output['volume']}/{output['folder']}" for name, output in outputs.items())
    own = pod_sets(runs[0]["spec"]["job"])[0].template["spec"]
    # It asks for no password, so it listens only where a forwarded port leads.
    options = [f"--logdir_spec={folders}", "--host=127.0.0.1", f"--port={_PORT}", "--load_fast=false"]
    listens = f"import socket; socket.create_connection(('127.0.0.1', {_PORT}))"
    container = {
        "name": "tensorboard",
        "image": image or status_of(runs[0]).get("images", {}).get(built := own["containers"][0]["image"], built),
        "command": ["tensorboard", *options],
        "env": [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"}],
        "volumeMounts": [{"name": name, "mountPath": f"/volumes/{name}", "readOnly": True} for name in volumes],
        "startupProbe": {
            "exec": {"command": ["python3", "-c", listens]},
            "periodSeconds": 1,
            "timeoutSeconds": 5,
            "failureThreshold": 120,
        },
    }
    hosts = [place["node"] for place in status_of(runs[0]).get("pods", [])][:1]
    near = [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": [host]}]} for host in hosts]
    preferred = [{"weight": 100, "preference": each} for each in near]
    spec = {key: own[key] for key in ("imagePullSecrets", "securityContext", "tolerations") if key in own} | {
        "containers": [container],
        "volumes": [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in volumes],
        "affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}},
        "restartPolicy": "Never",
        "activeDeadlineSeconds": _LIFE_SECONDS,
        "terminationGracePeriodSeconds": 1,
        "automountServiceAccountToken": False,
    }
    metadata = {"ownerReferences": [owner_reference(runs[0])]}
    return POD.new(f"tensorboard-{secrets.token_hex(4)}", namespace, metadata=metadata, spec=spec)


def _obstacle(target: Target, created: Object) -> str | None:
    pod = Pod(target.kube.current(created) or created)
    if pod.failed_container:
        said = "\n".join(map(text_of, target.kube.log(pod.data, pod.main_container, last=10)))
        cause = said or pod.failed_container["state"]["terminated"].get("message")
        raise TrainyardError(f"TensorBoard did not start. If the run's image lacks it, give `--image`.\n{cause}")
    not_ready_reason = pending_reason([pod], {}, [])
    if not_ready_reason and not_ready_reason.lasting:
        raise TrainyardError(not_ready_reason.message)
    return (
        None
        if condition(pod.data, "Ready")
        else not_ready_reason.message
        if not_ready_reason
        else "TensorBoard does not answer"
    )
