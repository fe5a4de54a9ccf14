"""For each host, a hash of all that its preparation depends on. Ansible runs only where it changed."""

from trainyard.artifacts.catalog import HOST_ARCHIVES
from trainyard.hosts.inventory import host_variables
from trainyard.spec.cluster import Site
from trainyard.spec.project import SHIPPED, Project
from trainyard.system.files import digest_of, digest_of_files


def host_digests(site: Site, project: Project) -> dict[str, str]:
    # In a checkout the two folders are one.
    folders = dict.fromkeys([project.root / "playbooks", SHIPPED / "playbooks"])
    shared = [
        site.cluster.model_dump(mode="json"),
        digest_of_files([project.root / "site.yml", *folders]),
        {name: archive.key for name, archive in HOST_ARCHIVES.items()},
    ]
    return {name: digest_of([shared, host_variables(site, name)])[:16] for name in site.hosts}
