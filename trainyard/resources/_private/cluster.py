"""Declares the resources of the lab, the hosts, the images and the add-ons."""

from typing import Any

import pulumi

from trainyard.client.addons.parts import Addon
from trainyard.client.addons.selection import addons_of
from trainyard.client.build.catalog import SIMULATED_NVML, reference
from trainyard.client.build.run_images import ImageSource, run_image
from trainyard.client.hosts.digests import fleet_digests
from trainyard.client.lab.settings import systems_of
from trainyard.client.runs.declaration import owner_of, sources_of
from trainyard.common.api.run import GPU
from trainyard.common.diagnose.gpus import gpus_text
from trainyard.resources._private.scope import Scope
from trainyard.resources._private.secrets import decrypter
from trainyard.resources._private.teams import add_teams
from trainyard.resources._private.volumes import add_volumes
from trainyard.spec.platform.registries import docker_config


def add_hosts(scope: Scope, roster: pulumi.Resource) -> pulumi.Resource:
    """Declares the lab, if there is one, and the fleet of hosts. Returns the fleet."""
    platform = scope.stack.platform
    if platform.cluster.lab:
        gpus = {name: host.gpus for name, host in platform.hosts.items()}
        inputs: dict[str, Any] = {"stack": scope.stack.name, "gpus": gpus, "mirrors": scope.mirrors}
        inputs |= {"systems": systems_of(platform), "simulation": SIMULATED_NVML.key}
        scope.place["lab"] = scope.add("Lab", "lab", inputs, [roster], outputs=["identity"]).identity
    inputs = {
        "connection": scope.place["connection"],
        "lab": scope.place["lab"],
        "site": platform.model_dump(mode="json", exclude_unset=True),
        **fleet_digests(platform, scope.stack.project),
    }
    if password := platform.cluster.ssh.sudo_password:
        inputs["sudo_password"] = pulumi.Output.secret(decrypter(scope.stack)(password))
    fleet = scope.add("Fleet", "hosts", inputs, [roster], outputs=["cluster", "left"])
    scope.hosts_left = fleet.left.apply(lambda left: left or {})
    scope.place["cluster"] = fleet.cluster
    for name in sorted(platform.hosts):  # only so that a preview lists each host
        pulumi.ComponentResource("trainyard:index:Host", name, opts=pulumi.ResourceOptions(parent=fleet))
    pulumi.export("hosts", {name: _host_text(scope, name) for name in sorted(platform.hosts)})
    resource: pulumi.Resource = fleet
    return resource


def _host_text(scope: Scope, name: str) -> str:
    platform = scope.stack.platform
    host = platform.hosts[name]
    gpus = [gpus_text(host.gpus, platform.cluster.lab)] if host.gpus else []
    others = [*([f"{host.npus} NPU{'s' * (host.npus > 1)}"] if host.npus else []), *(["RDMA"] if host.rdma else [])]
    return ", ".join([*host.roles, *gpus, *others, *(["in maintenance"] if host.maintenance else [])])


def add_images(scope: Scope, after: pulumi.Resource) -> dict[str, pulumi.Resource]:
    """Declares the images of the add-ons and the runs, and returns them by title."""
    stack = scope.stack
    addon_images = [
        ImageSource(image.repository) for addon in addons_of(stack.platform, stack.project) for image in addon.images
    ]
    logins = docker_config(stack.registries, decrypter(stack))
    resources = {}
    for source in dict.fromkeys([*addon_images, *sources_of(stack)]):
        image = reference(run_image(stack.project, source))
        inputs = scope.place | {"name": source.name, "reference": image, "mirrors": scope.mirrors}
        if source.requirements:
            inputs["requirements"] = source.requirements
        if source.needs:
            inputs["needs"] = source.needs
        if repository := stack.platform.cluster.repository:
            inputs["repository"] = repository
        if logins and (repository or source not in addon_images):
            inputs["logins"] = pulumi.Output.secret(logins)
        resources[source.title] = scope.add("Image", source.title, inputs, [after])
    return resources


def add_services(scope: Scope, images: dict[str, pulumi.Resource]) -> list[pulumi.Resource]:
    """Declares and returns what runs need from the cluster: the add-ons, the volumes and the teams."""
    platform = scope.stack.platform
    addons = {addon.name: _add_addon(scope, addon, images) for addon in addons_of(platform, scope.stack.project)}
    return [
        *addons.values(),
        *add_volumes(scope, images, list(addons.values())),
        *add_teams(scope, list(addons.values())),
    ]


def _add_addon(scope: Scope, addon: Addon, images: dict[str, pulumi.Resource]) -> pulumi.Resource:
    gpus = scope.hosts_left.apply(lambda left: {host: count for host, count in addon.gpus.items() if host not in left})
    inputs: dict[str, Any] = {"objects": addon.objects, "generated": addon.generated, "mirrors": scope.mirrors}
    inputs["gpus"] = gpus if addon.gpus else {}
    inputs |= {"resource": addon.resource} if addon.resource != GPU else {}
    after = [images[image.repository] for image in addon.images]
    kind = "Addon" if scope.stack.platform.hosts else "GuestAddon"
    inputs |= {} if scope.stack.platform.hosts else {"name": addon.name, "owner": owner_of(scope.stack.name)}
    resource: pulumi.Resource = scope.add(kind, addon.name, scope.place | inputs, after)
    return resource
