"""Gives Ansible the hosts of a trainyard stack file."""

from typing import Any

from ansible.errors import AnsibleParserError
from ansible.plugins.inventory import BaseInventoryPlugin
from ansible.plugins.loader import filter_loader, lookup_loader, test_loader
from ansible.utils.vars import load_extra_vars

from trainyard.client.hosts.inventory import inventory_for_ansible
from trainyard.client.system.startup import tune_gc
from trainyard.common.errors import TrainyardError

DOCUMENTATION = """
name: trainyard
short_description: Hosts of a trainyard stack
description: Reads C(stacks/Pulumi.NAME.yaml) beside C(Pulumi.yaml). C(-e stack=NAME) picks the stack.
"""


def _prepare_for_workers() -> None:
    """Ansible forks a worker for each task and host. Each would load these plugins anew, a quarter of its work."""
    tune_gc()
    filter_loader.get("default")
    test_loader.get("match")
    for name in ("file", "template"):
        lookup_loader.get(name, class_only=True)


class InventoryModule(BaseInventoryPlugin):
    NAME = "trainyard"

    def verify_file(self, path: str) -> bool:
        return path.endswith("Pulumi.yaml")

    def parse(self, inventory: Any, loader: Any, path: str, cache: bool = True) -> None:
        super().parse(inventory, loader, path, cache)
        _prepare_for_workers()
        try:
            given = load_extra_vars(loader)
            found = inventory_for_ansible(path, given.get("stack"), given.get("control_host"))
        except TrainyardError as error:
            self.display.display(str(error), color="red", stderr=True)
            raise AnsibleParserError("The stack cannot be used: see above.") from None
        # Ansible does not trust text that a plugin sets, so nothing in the stack file is run as a template.
        for name, value in found.shared.items():
            inventory.set_variable("all", name, value)
        for group, members in found.groups.items():
            inventory.add_group(group)
            for host in members:
                inventory.add_host(host, group)
        for host, variables in found.hosts.items():
            for name, value in variables.items():
                inventory.set_variable(host, name, value)
