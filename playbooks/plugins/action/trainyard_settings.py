"""Checks the task's options here, and runs the module of this name on the host, unless that would do nothing."""

import hashlib
import json
from typing import Any

from trainyard.client.hosts.script_action import ScriptAction, script_of
from trainyard.client.hosts.untouched import settings_in_effect

_SCRIPT = script_of(__file__)
_UNGUESSABLE_LENGTH = 40  # the passwords that trainyard generates are longer
_FILE_OPTIONS = {
    "path": {"type": "str", "required": True},
    "content": {"type": "str", "required": True},
    "group": {"type": "str", "default": "root"},
    "executable": {"type": "bool", "default": False},
}
_OPTIONS = {
    "name": {"type": "str", "required": True},
    "files": {"type": "list", "elements": "dict", "default": [], "options": _FILE_OPTIONS},
    "secret": {"type": "str", "no_log": True},
    "services": {"type": "list", "elements": "str", "default": []},
    "start": {"type": "bool", "default": True},
    "restart": {"type": "bool", "default": True},
    "command": {"type": "list", "elements": "str"},
    "optional": {"type": "bool", "default": False},
    "remove": {"type": "bool", "default": False},
}


def _digest(given: dict[str, Any]) -> str:
    """Returns what the host records of a task. A secret short enough to be guessed from that gets no record."""
    if given["secret"] is not None and len(given["secret"]) < _UNGUESSABLE_LENGTH:
        return ""
    return hashlib.sha256(json.dumps([_SCRIPT, given], sort_keys=True).encode()).hexdigest()[:32]


class ActionModule(ScriptAction):
    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        _, given = self.validate_argument_spec(_OPTIONS)
        digest = _digest(given)
        if not self._task.delegate_to and digest in settings_in_effect.get(task_vars["inventory_hostname"], ()):
            return {"changed": False}
        result = self.outcome(_SCRIPT, given | {"digest": digest}, task_vars)
        if given["secret"] and "msg" in result:
            result["msg"] = result["msg"].replace(given["secret"], "@SECRET@")
        return result
