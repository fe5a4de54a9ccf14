"""First contact with a host: runs the module of this name, and explains a failure to reach it."""

from typing import Any

from ansible.errors import AnsibleError

from trainyard.client.hosts.runtimes import runtime_settings
from trainyard.client.hosts.script_action import ScriptAction, script_of
from trainyard.client.hosts.ssh.errors import explain_failure

_SCRIPT = script_of(__file__)


class ActionModule(ScriptAction):
    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        host = task_vars["hostvars"][self._task.delegate_to or task_vars["inventory_hostname"]]
        etcd = host.get("etcd", {})
        snapshot = f"{etcd['folder']}/{etcd['restore']}" if etcd.get("restore") else ""
        try:
            result = self.outcome(_SCRIPT, {"address": host["ansible_host"], "snapshot": snapshot}, task_vars)
        except AnsibleError as error:
            said = str(error)
        else:
            if not result.get("failed"):
                # Read here, since the host's Python may be too old for TOML.
                result["ansible_facts"]["found"]["runtimes"] = runtime_settings(result.pop("containerd_config"))
                return result
            said = result["msg"]
        return {"failed": True, "msg": explain_failure(said, host["ansible_ssh_host"], host["login"])}
