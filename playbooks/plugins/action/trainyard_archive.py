"""Sends an archive to the host, and gives it to a command there.

`copy` and `shell` would hash the archive three times and start three modules, which takes longer than most unpacking.
"""

from pathlib import PurePosixPath
from shlex import quote
from typing import Any

from ansible.plugins.action import ActionBase

_STAMPS, _PENDING = "/var/lib/trainyard/archives", "/var/lib/trainyard/pending"
_OPTIONS = {
    "name": {"type": "str", "required": True},
    "file": {"type": "str", "required": True},
    "key": {"type": "str", "required": True},
    "command": {"type": "str", "required": True},
    "restarts": {"type": "str"},
}


class ActionModule(ActionBase):
    _supports_check_mode = True

    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        _, given = self.validate_argument_spec(_OPTIONS)
        if self._task.check_mode:
            return {"changed": True}
        copy = str(PurePosixPath(self._make_tmp_path(), "archive"))  # Ansible removes the folder after the task
        self._transfer_file(given["file"], copy)
        # The stamp comes last, so an interrupted run does this again.
        steps = [
            f"{given['command']} < {quote(copy)}",
            *([f"install -D /dev/null {_PENDING}/{quote(given['restarts'])}"] if given["restarts"] else []),
            f"mkdir -p {_STAMPS}",
            f"echo {quote(given['key'])} > {_STAMPS}/{quote(given['name'])}.installed",
        ]
        # With input, Ansible opens no terminal, whose hang-up would leave a program half written.
        answer = self._low_level_execute_command("sh", in_data=f"{' && '.join(steps)}\n".encode())
        if answer["rc"] != 0:
            said = f"{answer['stdout']}\n{answer['stderr']}".strip()
            return {"failed": True, "msg": said or f"The command ended with the status {answer['rc']}."}
        return {"changed": True}
