"""OneFlow, as a PyTorchJob."""

from typing import Any

from trainyard.frameworks.meeting import after_meeting
from trainyard.frameworks.pytorch import as_pytorch_job
from trainyard.frameworks.setting import Setting
from trainyard.spec.run import RunSpec


def oneflow_spec(spec: RunSpec, setting: Setting) -> dict[str, Any]:
    return as_pytorch_job(spec, setting, lambda own, role: after_meeting(spec, own, role))
