"""Which add-ons a site gets."""

from trainyard.addons.device_plugin import device_plugin
from trainyard.addons.flannel import flannel
from trainyard.addons.parts import Addon
from trainyard.addons.run_controller import run_controller
from trainyard.addons.training_operator import training_operator
from trainyard.spec.cluster import Site


def addons_of(site: Site) -> list[Addon]:
    if not site.hosts:
        return []
    has_gpus = any(host.gpus for host in site.hosts.values())
    return [flannel(site), *([device_plugin(site)] if has_gpus else []), training_operator(), run_controller(site)]
