"""PaddlePaddle: workers, and parameter servers in the role `master`."""

from typing import Any

from trainyard.frameworks.commands import command_words, supervised
from trainyard.frameworks.meeting import after_meeting
from trainyard.frameworks.operator_job import operator_spec
from trainyard.frameworks.pod import Start
from trainyard.frameworks.setting import Setting
from trainyard.job_kinds import JOB_KINDS
from trainyard.spec.launch import pods_meet
from trainyard.spec.run import RoleName, RunSpec


def paddle_spec(spec: RunSpec, setting: Setting) -> dict[str, Any]:
    def start(own: RunSpec, role: RoleName) -> Start:
        if pods_meet(spec):
            return after_meeting(spec, own, role, npus=bool(own.npus))
        return Start(supervised(own, command_words(own)), port_name=JOB_KINDS["paddle"].port_name)

    return operator_spec(spec, setting, start)
