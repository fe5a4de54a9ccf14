"""MindSpore, as a PyTorchJob: its scheduler runs beside the ranks of the first pod."""

from dataclasses import replace
from typing import Any

from trainyard.frameworks.meeting import after_meeting
from trainyard.frameworks.pod import Start
from trainyard.frameworks.pytorch import as_pytorch_job
from trainyard.frameworks.setting import Setting
from trainyard.spec.run import RoleName, RunSpec


def mindspore_spec(spec: RunSpec, setting: Setting) -> dict[str, Any]:
    def start(own: RunSpec, role: RoleName) -> Start:
        found = after_meeting(spec, own, role, rank_table=spec.rank_table)
        return replace(found, host_files=["/etc/hccn.conf"]) if spec.rank_table else found

    return as_pytorch_job(spec, setting, start)
