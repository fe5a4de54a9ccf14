"""Hashes of all that the hosts' preparation depends on. Ansible runs only where one has changed."""

from trainyard.artifacts.catalog import HADOOP, archives_of, host_archives
from trainyard.hosts.variables import allow_list, host_variables, shared_variables
from trainyard.spec.cluster import Site
from trainyard.spec.project import SHIPPED, Project
from trainyard.system.files import digest_of, digest_of_files

_READ_BY_SERVICES = {"kubernetes": True, "proxy": True, "kubelet": True, "containerd": True, "etcd": {"restore"}}


def _software(site: Site, project: Project) -> list[object]:
    folders = dict.fromkeys([project.root / "playbooks", SHIPPED / "playbooks"])  # in a checkout the two are one
    archives = host_archives(site.cluster.kubernetes, with_gpus=True)
    return [digest_of_files([project.root / "site.yml", *folders]), [archive.key for archive in archives.values()]]


def fleet_digests(site: Site, project: Project) -> dict[str, object]:
    """`hosts` has one for each host. `services` changes with whatever restarts kubelets or the API."""
    software, variables = _software(site, project), shared_variables(site, project)
    shared = digest_of([software, variables, HADOOP.key, *(each.key for each in archives_of(site).values())])
    settings = site.cluster.model_dump(mode="json", include=_READ_BY_SERVICES)  # type: ignore[arg-type]
    return {
        "hosts": {name: digest_of([shared, host_variables(site, name, project)])[:16] for name in site.hosts},
        "services": digest_of([software, settings, variables["api_url"], variables["control_addresses"]])[:16],
        "allowed": digest_of(allow_list(site))[:16],
    }
