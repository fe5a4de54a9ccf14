"""The lab, the hosts, the add-ons and the volumes."""

from typing import Any

import pulumi

from trainyard.addons.parts import Addon
from trainyard.addons.selection import addons_of
from trainyard.addons.volumes import volume_objects
from trainyard.artifacts.catalog import reference
from trainyard.artifacts.run_images import ImageSource, run_image
from trainyard.diagnose.gpus import gpus_text
from trainyard.hosts.digests import host_digests
from trainyard.resources.scope import Scope
from trainyard.resources.secrets import docker_config, revealer
from trainyard.runs.declaration import sources_of


def add_hosts(scope: Scope, roster: pulumi.Resource) -> pulumi.Resource:
    site = scope.stack.site
    if site.cluster.lab:
        gpus = {name: host.gpus for name, host in site.hosts.items()}
        inputs: dict[str, Any] = {"stack": scope.stack.name, "gpus": gpus, "mirrors": scope.mirrors}
        scope.place["lab"] = scope.add("Lab", "lab", inputs, [roster], outputs=["identity"]).identity
    inputs = {
        "connection": scope.place["connection"],
        "lab": scope.place["lab"],
        "site": site.model_dump(mode="json", exclude_unset=True),
        "hosts": host_digests(site, scope.stack.project),
    }
    fleet = scope.add("Fleet", "hosts", inputs, [roster], outputs=["cluster"])
    scope.place["cluster"] = fleet.cluster
    for name in sorted(site.hosts):  # only so that a preview names each
        pulumi.ComponentResource("trainyard:index:Host", name, opts=pulumi.ResourceOptions(parent=fleet))
    pulumi.export("hosts", {name: _host_text(scope, name) for name in sorted(site.hosts)})
    resource: pulumi.Resource = fleet
    return resource


def _host_text(scope: Scope, name: str) -> str:
    site = scope.stack.site
    host = site.hosts[name]
    return ", ".join([*host.roles, *([gpus_text(host.gpus, site.cluster.lab)] if host.gpus else [])])


def add_images(scope: Scope, after: pulumi.Resource) -> dict[str, pulumi.Resource]:
    """By their titles."""
    stack = scope.stack
    of_addons = [ImageSource(image.repository) for addon in addons_of(stack.site) for image in addon.images]
    logins = docker_config(stack.registries, revealer(stack))
    resources = {}
    for source in dict.fromkeys([*of_addons, *sources_of(stack)]):
        image = reference(run_image(stack.project, source))
        inputs = scope.place | {"name": source.name, "reference": image, "mirrors": scope.mirrors}
        if source.requirements:
            inputs["requirements"] = source.requirements
        if logins and source not in of_addons:
            inputs["logins"] = pulumi.Output.secret(logins)
        resources[source.title] = scope.add("Image", source.title, inputs, [after])
    return resources


def add_services(scope: Scope, images: dict[str, pulumi.Resource]) -> list[pulumi.Resource]:
    """All that a run needs of the cluster."""
    site = scope.stack.site
    addons = {addon.name: _add_addon(scope, addon, images) for addon in addons_of(site)}
    volumes = [
        scope.add("Volume", name, scope.place | {"name": name, "objects": volume_objects(name, site)})
        for name in sorted(site.volumes)
    ]
    return [*addons.values(), *volumes]


def _add_addon(scope: Scope, addon: Addon, images: dict[str, pulumi.Resource]) -> pulumi.Resource:
    inputs = {"objects": addon.objects, "generated": addon.generated, "gpus": addon.gpus, "mirrors": scope.mirrors}
    after = [images[image.repository] for image in addon.images]
    resource: pulumi.Resource = scope.add("Addon", addon.name, scope.place | inputs, after)
    return resource
