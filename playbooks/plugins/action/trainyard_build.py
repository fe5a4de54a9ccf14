"""Puts the archives that hosts get into the cache of the machine that runs Ansible."""

from typing import Any

from ansible.plugins.action import ActionBase

from trainyard.client.build.builder import build_for, builds_here
from trainyard.client.build.catalog import HADOOP, host_archives, yarn_archives
from trainyard.client.hosts.events import PROGRESS_PREFIX
from trainyard.common.errors import TrainyardError
from trainyard.spec.platform.cluster import Sources


class ActionModule(ActionBase):
    _supports_check_mode = True  # only the cache on this machine changes
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        mirrors = Sources.model_validate(task_vars["sources"] | self._task.args.get("mirrors", {}))
        archives = host_archives(task_vars["cluster"]["kubernetes"], "nvidia_toolkit" in task_vars["archives"])
        archives = archives | ({"hadoop": HADOOP} if "hadoop" in task_vars["archives"] else {})
        archives |= yarn_archives() if "yarn" in task_vars["archives"] else {}
        if (
            self._task.check_mode
            and not builds_here(mirrors)
            and not all(each.file.exists() for each in archives.values())
        ):
            return {"failed": True, "msg": "Building would change a host. Run `trainyard build` before a check."}
        build = build_for(
            str(task_vars["stack_name"]), mirrors, lambda news: self._display.display(PROGRESS_PREFIX + news)
        )
        try:
            for archive in archives.values():
                build(archive)
        except TrainyardError as error:
            return {"failed": True, "msg": str(error)}
        return {"changed": False}
