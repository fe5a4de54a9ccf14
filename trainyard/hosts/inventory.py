"""Model -> the groups and variables that the roles read."""

import os
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trainyard.artifacts import catalog
from trainyard.errors import TrainyardError
from trainyard.hosts.access import Access
from trainyard.lab.record import Lab
from trainyard.lab.settings import with_lab_settings
from trainyard.spec.cluster import Site, Ssh
from trainyard.spec.project import Project
from trainyard.spec.stack import load_named
from trainyard.spec.volumes import HostPathVolume, MooseFsVolume, files_folder, mount_point

SITE_VARIABLE = "TRAINYARD_SITE"
"""Names a file that stands in for the stack file, so that `destroy` acts on the hosts that were built."""


@dataclass(frozen=True)
class Inventory:
    groups: dict[str, list[str]]
    shared: dict[str, Any]
    hosts: dict[str, dict[str, Any]]


def inventory_for_ansible(project_file: str, stack: str | None) -> Inventory:
    project = Project(Path(project_file).resolve().parent)
    if stack is None and len(names := project.stack_names()) != 1:
        raise TrainyardError(f"Say which stack, with `-e stack=NAME`. There are: {', '.join(names) or 'none'}.")
    name = project.choose_stack(stack and str(stack))
    given = os.environ.get(SITE_VARIABLE)
    site = Site.model_validate_json(Path(given).read_text()) if given else load_named(project, name).site
    if not site.hosts:
        raise TrainyardError(f"The stack {name} declares no hosts, so Ansible has nothing to do.")
    if site.cluster.lab:
        site = with_lab_settings(site, Lab.of(project, name), name)
    project.private.mkdir(mode=0o700, exist_ok=True)  # or ssh could not record host keys
    return inventory_of(site, project, name)


def inventory_of(site: Site, project: Project, stack: str) -> Inventory:
    ssh = _with_full_paths(site.cluster.ssh, project)
    shared = {
        **_connection(ssh, reads_users_keys=site.cluster.ssh.known_hosts is None),
        "stack_name": stack,
        "cluster": site.cluster.model_copy(update={"ssh": ssh}).model_dump(),
        "control_host": site.control_host,
        "control_address": site.hosts[site.control_host].address,
        "volume_names": list(site.volumes_of(MooseFsVolume)),
        "access_folder": str(Access.of(project, stack, site.cluster.lab).folder),
        "versions": catalog.VERSIONS,
        "archives": {name: {"file": str(each.file), "key": each.key} for name, each in catalog.HOST_ARCHIVES.items()},
        "registry_name": catalog.REGISTRY,
        "registry_ports": {"pull": 5000, "push": 5001},
        "image_repository": catalog.REPOSITORY,
        "pause_image": catalog.PAUSE_REFERENCE,
        "kubectl": ["kubectl", "--kubeconfig=/etc/kubernetes/admin.conf", "--request-timeout=30s"],
    }
    groups = {"control": site.hosts_with("control"), "workers": site.hosts_with("worker")}
    return Inventory(groups, shared, {name: host_variables(site, name) for name in site.hosts})


def host_variables(site: Site, name: str) -> dict[str, Any]:
    host, volumes = site.hosts[name], site.volumes_of(MooseFsVolume).items()
    is_worker = "worker" in host.roles
    return {
        "ansible_host": host.address,
        "is_control": "control" in host.roles,
        "is_worker": is_worker,
        "gpus": host.gpus,
        "identity": {
            "name": name,
            "address": host.address,
            "control_address": site.hosts[site.control_host].address,
            "pod_subnet": site.cluster.pod_subnet,
            "service_subnet": site.cluster.service_subnet,
            "size_conntrack": site.cluster.kube_proxy.size_conntrack,
        },
        "host_paths": [
            {"path": each.path, "mount_point": mount_point(key), "files_folder": files_folder(key)}
            for key, each in site.volumes_of(HostPathVolume).items()
            if name in each.hosts
        ],
        "moosefs": {
            "masters": [_volume(site, key) for key, each in volumes if name == each.master],
            "chunkservers": [_volume(site, key) for key, each in volumes if name in each.data_hosts],
            "mounts": [_volume(site, key) for key, each in volumes if is_worker or name == each.master],
        },
    }


def _volume(site: Site, name: str) -> dict[str, Any]:
    volume = site.volumes_of(MooseFsVolume)[name]
    return {
        "name": name,
        "master_address": site.hosts[volume.master].address,
        "port": volume.port,
        "goal": volume.copies,
        "folder": volume.storage_folder(name),
        "mount_point": mount_point(name),
        "files_folder": files_folder(name),
    }


def _with_full_paths(ssh: Ssh, project: Project) -> Ssh:
    key = ssh.key and project.root / Path(ssh.key).expanduser()
    if key and not key.is_file():
        raise TrainyardError(f"The SSH key {key} does not exist. Correct `key` under `ssh`.")
    known_hosts = project.root / Path(ssh.known_hosts or project.private / "known_hosts").expanduser()
    return ssh.model_copy(update={"key": key and str(key), "known_hosts": str(known_hosts)})


def _connection(ssh: Ssh, reads_users_keys: bool) -> dict[str, Any]:
    known_hosts = f'"{ssh.known_hosts}"'.replace("%", "%%") + (" ~/.ssh/known_hosts" if reads_users_keys else "")
    options = [
        f"StrictHostKeyChecking={'yes' if ssh.host_keys == 'strict' else 'accept-new'}",
        f"UserKnownHostsFile={known_hosts}",
        "BatchMode=yes",
        "ServerAliveInterval=15",
        *(["IdentitiesOnly=yes"] if ssh.key else []),
    ]
    optional = {"ansible_user": ssh.user, "ansible_port": ssh.port, "ansible_ssh_private_key_file": ssh.key}
    return {name: value for name, value in optional.items() if value} | {
        # Ansible's default adds compression, which only slows the copying of compressed archives.
        "ansible_ssh_args": "-o ControlMaster=auto -o ControlPersist=30s",
        "ansible_ssh_common_args": shlex.join(word for option in options for word in ("-o", option)),
        "ansible_ssh_host_key_checking": True,  # ansible-runner's default is off
        "ansible_become": True,
        "ansible_python_interpreter": "/usr/bin/python3",
    }
