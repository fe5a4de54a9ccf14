"""Turns a Kubespray or DeepOps inventory into a draft. Ansible reads it, with its group_vars and host_vars."""

import json
import sys
from pathlib import Path
from typing import Any

from trainyard.client.project.init.draft import Draft, address_of
from trainyard.client.system.commands import CommandError, run
from trainyard.common.errors import TrainyardError

_Variables = dict[str, Any]
_ROLES = {"control": ("kube_control_plane", "kube_master"), "worker": ("kube_node",)}
_SSH = {
    "user": ("ansible_user", "ansible_ssh_user"),
    "key": ("ansible_ssh_private_key_file", "ansible_private_key_file"),
    "port": ("ansible_port", "ansible_ssh_port"),
}
_PASSWORDS = {"ansible_password", "ansible_ssh_pass", "ansible_become_password", "ansible_become_pass"}
_ANSIBLE_ENVIRONMENT = {"ANSIBLE_CONFIG": str(Path(__file__).with_name("ansible.cfg"))}


def from_inventory(file: Path) -> Draft:
    """Returns a draft with the inventory's Kubernetes nodes, their SSH settings and the bastion."""
    listed, draft = _read_inventory(file), Draft()
    variables: dict[str, _Variables] = listed.get("_meta", {}).get("hostvars", {})
    members = {role: _members(listed, *groups) for role, groups in _ROLES.items()}
    if not members["control"]:
        raise TrainyardError(f"{file} has no host in the group kube_control_plane or kube-master.")
    nodes = list(dict.fromkeys([*members["control"], *members["worker"]]))
    for name in nodes:
        roles = [role for role in _ROLES if name in members[role]]
        settings = _host(name, variables.get(name, {}), draft.notes)
        draft.add(name if name == settings["address"] else name.partition(".")[0], **settings | {"roles": roles})
    _share_ssh(draft)

    bastions = _members(listed, "bastion") or [name for name in variables if name == "bastion"]
    for name in bastions[:1]:
        ssh = _ssh(own := variables.get(name, {}))
        place = f"{ssh.get('user', '')}@{_ssh_host(name, own)}:{ssh.get('port', '')}"
        draft.cluster.setdefault("ssh", {})["jump"] = place.strip("@:")
    first = variables.get(nodes[0], {})
    if len(members["control"]) > 1 and (endpoint := _literal_value(first, "kube_vip_address")):
        draft.cluster["endpoint"] = endpoint
    if others := [name for name in _members(listed, "all") if name not in (*nodes, *bastions)]:
        draft.notes.append(f"Left out, since they are no Kubernetes nodes: {', '.join(others)}.")
    if any(_PASSWORDS & variables.get(name, {}).keys() for name in nodes):
        draft.notes.append("No password was copied. SSH needs a key; for sudo, set `sudo_password` under `ssh`.")
    return draft


def _read_inventory(file: Path) -> dict[str, Any]:
    if not file.is_file():
        raise TrainyardError(f"There is no file {file}.")
    words = [sys.executable, "-m", "ansible.cli.inventory", "--list", f"--inventory={file.resolve()}"]
    try:
        return dict(
            json.loads(run(*words, cwd=file.resolve().parent, env=_ANSIBLE_ENVIRONMENT), object_hook=_unwrapped)
        )
    except CommandError as error:
        # Ansible's message quotes lines of the file, which may hold passwords.
        to_paste = str(error).splitlines()[-1]
        raise TrainyardError(f"Ansible cannot read {file} as INI or YAML. This says why:\n{to_paste}") from None


def _unwrapped(value: dict[str, Any]) -> Any:
    return value.get("__ansible_unsafe", value)


def _members(listed: dict[str, Any], *groups: str) -> list[str]:
    found = []
    for group in (each for name, each in listed.items() if name.replace("-", "_") in groups):
        children = (name.replace("-", "_") for name in group.get("children", []))
        found += [*group.get("hosts", []), *_members(listed, *children)]
    return list(dict.fromkeys(found))


def _literal_value(variables: _Variables, *names: str) -> Any:
    """Returns the value of the first of these variables that is set. Raises if it is a template or is encrypted."""
    value = next((variables[name] for name in names if variables.get(name)), None)
    if any(mark in json.dumps(value) for mark in ("{{", "{%", "__ansible_vault")):
        raise TrainyardError(f"The inventory's `{names[0]}` is a template or is encrypted. Write its value out.")
    return value


def _ssh_host(name: str, variables: _Variables) -> str:
    return str(_literal_value(variables, "ansible_host", "ansible_ssh_host") or name)


def _ssh(variables: _Variables) -> dict[str, Any]:
    given = {key: value for key, names in _SSH.items() if (value := _literal_value(variables, *names))}
    return given | ({"port": int(given["port"])} if str(given.get("port")).isdecimal() else {})


def _host(name: str, variables: _Variables, notes: list[str]) -> dict[str, Any]:
    place, own = _ssh_host(name, variables), _literal_value(variables, "ip")
    if own and place not in (own, name):
        notes.append(f"{name} has its `ip` as its address, and not {place}. If SSH cannot reach that, set `jump`.")
    labels = _literal_value(variables, "node_labels") or {}
    if not isinstance(labels, dict):
        raise TrainyardError(f"The `node_labels` of {name} are no mapping.")
    settings = {
        "address": address_of(str(own or place)),
        "ssh": _ssh(variables),
        "labels": labels,
        "taints": _literal_value(variables, "node_taints"),
    }
    return {key: value for key, value in settings.items() if value}


def _share_ssh(draft: Draft) -> None:
    each = [host.pop("ssh", {}) for host in draft.hosts.values()]
    shared = {key: value for key, value in each[0].items() if all(other.get(key) == value for other in each)}
    draft.cluster |= {"ssh": shared} if shared else {}
    for host, ssh in zip(draft.hosts.values(), each, strict=True):
        host |= {"ssh": own} if (own := {key: value for key, value in ssh.items() if key not in shared}) else {}
