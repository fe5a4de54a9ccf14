"""Which add-ons a site gets."""

from dataclasses import replace

from trainyard.client.addons.ascend_plugin import ascend_plugin
from trainyard.client.addons.device_plugin import device_plugin
from trainyard.client.addons.flannel import flannel
from trainyard.client.addons.kueue import kueue
from trainyard.client.addons.parts import Addon
from trainyard.client.addons.run_controller import run_controller
from trainyard.client.addons.trainer import trainer
from trainyard.client.addons.training_operator import training_operator
from trainyard.common.api.settings import rehomed
from trainyard.common.kube.kinds import RUNTIME_CLASS, Kind
from trainyard.spec.platform.cluster import Site
from trainyard.spec.project import Project


def addons_of(site: Site, project: Project) -> list[Addon]:
    if site.hosts:
        has_gpus = any(host.gpus for host in site.hosts.values())
        return [
            flannel(site),
            *([device_plugin(site)] if has_gpus else []),
            *([ascend_plugin(site, project)] if any(host.npus for host in site.hosts.values()) else []),
            trainer(site) if site.cluster.operator == "trainer" else training_operator(site),
            *([kueue(site)] if site.teams else []),
            run_controller(site),
        ]
    if (wanted := site.cluster.addons) is None:
        return []
    addons = [*([device_plugin(site)] if wanted.gpus else []), training_operator(site), run_controller(site)]
    return [_as_guest(addon, str(site.cluster.repository)) for addon in addons]


def _as_guest(addon: Addon, repository: str) -> Addon:
    """How its nodes run containers is the cluster's own affair."""
    objects = [rehomed(value, repository) for value in addon.objects if Kind.of(value) != RUNTIME_CLASS]
    return replace(addon, objects=objects)
