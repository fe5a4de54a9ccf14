"""A framework's processes started from a shell, on an image's unpacked files and a loopback of their own."""

import shlex
import shutil
import subprocess
from pathlib import Path

from trainyard.client.build.image import Image

_MASTER = "MASTER_ADDR=127.0.0.1 MASTER_PORT=2000 WORLD_SIZE=2 RANK=@ LOCAL_RANK=@"
_HEARTBEAT = "MS_RETRY_INTERVAL_LOWER=1 MS_RETRY_INTERVAL_UPPER=1"  # as the launcher sets it
_SCHEDULER = f"MS_SCHED_HOST=127.0.0.1 MS_SCHED_PORT=2000 MS_WORKER_NUM=2 {_HEARTBEAT}"
_VARIABLES = {  # @ is the rank
    "oneflow": _MASTER,
    "xgboost": _MASTER,
    "paddle": "PADDLE_MASTER=127.0.0.1:2002 PADDLE_TRAINER_ENDPOINTS=127.0.0.1:2000,127.0.0.1:2001 "
    "PADDLE_TRAINERS_NUM=2 PADDLE_TRAINER_ID=@ PADDLE_CURRENT_ENDPOINT=127.0.0.1:200@ PADDLE_DISTRI_BACKEND=gloo",
    "mindspore": f"{_SCHEDULER} MS_ROLE=MS_WORKER MS_NODE_ID=@",
    "tensorflow": """TF_CONFIG='{"cluster": {"worker": ["127.0.0.1:2000", "127.0.0.1:2001"]}, """
    """"task": {"type": "worker", "index": @}}'""",
    "jax": "COORDINATOR_ADDRESS=127.0.0.1 COORDINATOR_PORT=2000 NUM_PROCESSES=2 PROCESS_ID=@",
}
_ENTER = """ip link set lo up; hostname localhost; mount --rbind /dev "$0/dev"; mount --rbind /sys "$0/sys"
mount -t proc proc "$0/proc"; exec chroot "$0" "$@"
"""


def unpack(image: Image, code: Path, root: Path) -> None:
    for layer in image.layout.parts()[:-1]:
        subprocess.run(["tar", "-xf", image.layout.blob(layer["digest"]), "-C", root], check=True, timeout=600)
    for folder in ("dev", "proc", "sys"):
        (root / folder).mkdir(exist_ok=True)
    (root / "etc/hosts").write_text("127.0.0.1 localhost\n")
    shutil.copytree(code, root / "code")


def command(image: Image, root: Path, framework: str, words: list[str]) -> list[str | Path]:
    processes = [_VARIABLES[framework].replace("@", str(rank)) for rank in range(2)]
    processes += [f"{_SCHEDULER} MS_ROLE=MS_SCHED"] if framework == "mindspore" else []
    script = "".join(["cd /code\n", *(f"{each} {shlex.join(words)} &\n" for each in processes), "wait"])
    variables = image.layout.configuration()["config"]["Env"]
    alone = ["unshare", "--mount", "--net", "--uts", "--pid", "--kill-child"]
    return [*alone, "sh", "-ec", _ENTER, root, "env", "-i", "HOME=/root", *variables, "sh", "-c", script]
