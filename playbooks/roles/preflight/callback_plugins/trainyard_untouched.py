"""Remembers which settings the facts found in effect on a host, until any task changes that host.

It lies in a role so that Ansible loads it without a line in ansible.cfg, of which each project has its own copy.
"""

from typing import Any

from ansible.plugins.callback import CallbackBase

from trainyard.client.hosts.untouched import settings_in_effect

DOCUMENTATION = """
name: trainyard_untouched
type: aggregate
short_description: Spares trainyard_settings the round trip to a host that has not changed
description: Prints nothing. Without it, every task asks the host.
"""


def _host_of(result: Any) -> str:
    return str(result.task.delegate_to or result.host.name)


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "trainyard_untouched"
    CALLBACK_NEEDS_ENABLED = False

    def v2_runner_on_ok(self, result: Any) -> None:
        if result.task.action == "trainyard_facts":
            settings_in_effect[_host_of(result)] = set(result.result.get("settings_in_effect", ()))
        elif result.is_changed():
            self._forget(result)

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        self._forget(result)

    def _forget(self, result: Any) -> None:
        if result.task.delegate_to:  # a loop may have gone to any host, and under any of its names
            settings_in_effect.clear()
        settings_in_effect.pop(result.host.name, None)
