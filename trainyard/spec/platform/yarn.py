"""Which hosts run YARN. YARN belongs to an `hdfs` volume, which holds its jars and logs."""

from collections.abc import Iterator

from trainyard.spec.loading.problems import Finding, suggestion
from trainyard.spec.platform.cluster import PlatformSpec
from trainyard.spec.platform.volumes import HdfsVolume


def resourcemanager_of(platform: PlatformSpec, volume: HdfsVolume) -> str | None:
    """Returns the host of the volume's ResourceManager, or None if the volume has no YARN."""
    is_the_only = list(platform.volumes_of(HdfsVolume).values()) == [volume]
    by_default = is_the_only and volume.is_deployed and platform.hosts_with("yarn")
    return volume.resourcemanager or (volume.namenode if by_default else None)


def own_yarn(platform: PlatformSpec) -> dict[str, str]:
    """Returns the declared host that is the ResourceManager, by volume name. A valid stack has at most one."""
    leads = {name: resourcemanager_of(platform, volume) for name, volume in platform.volumes_of(HdfsVolume).items()}
    return {name: lead for name, lead in leads.items() if lead and "." not in lead}


def yarn_hosts(platform: PlatformSpec) -> set[str]:
    """Returns the hosts that have the role `yarn`, and the declared host of the ResourceManager."""
    return {*platform.hosts_with("yarn"), *own_yarn(platform).values()}


def yarn_findings(platform: PlatformSpec) -> Iterator[Finding]:
    """Yields the problems in the stack's YARN settings."""
    managers, leads = platform.hosts_with("yarn"), own_yarn(platform)
    if managers and not leads:
        message = "YARN needs an `hdfs` volume. Declare one, and if there are several, give one a `resourcemanager`."
        yield ("hosts", managers[0], "roles"), message
    for number, (name, lead) in enumerate(leads.items()):
        path = ("volumes", name, "resourcemanager")
        if number:
            yield path, f"a stack has one YARN, and that is {next(iter(leads))}'s. Remove this."
        elif not managers:
            yield path, "has no host to run anything on. Give some the role `yarn`."
        elif lead not in platform.hosts and platform.volumes_of(HdfsVolume)[name].resourcemanager:
            yield path, f"there is no host {lead!r}. {suggestion(lead, platform.hosts)}"
    for name, host in platform.hosts.items():
        if host.yarn.model_fields_set and name not in managers:
            yield ("hosts", name, "yarn"), "is for hosts with the role `yarn`. Add that, or remove this."
