"""What the pods of runs are told of the site's proxy."""

from trainyard.client.build.proxy import BUNDLE_VARIABLES, SYSTEM_BUNDLE, proxy_variables
from trainyard.common.api.run import REGISTRY, SYSTEM_NAMESPACE
from trainyard.common.api.settings import SiteSettings
from trainyard.spec.platform.cluster import Site

_BUNDLE_IN_POD = "/etc/trainyard-authorities.pem"


def direct_places(site: Site, hosts: list[str]) -> list[str]:
    cluster = site.cluster
    addresses = [str(address) for name in hosts if (address := site.hosts[name].address)]
    names = [REGISTRY, ".svc", ".cluster.local", f".{SYSTEM_NAMESPACE}"]
    return [*names, cluster.pod_subnet, cluster.service_subnet, *filter(None, [cluster.endpoint]), *addresses]


def proxy_settings(site: Site) -> SiteSettings:
    if (proxy := site.cluster.proxy) is None:
        return {}
    # Ranks talk gRPC to each other, never to the outside.
    variables = proxy_variables(proxy, direct_places(site, sorted(site.hosts))) | {"grpc_proxy": ""}
    if not (proxy.ca and site.hosts):  # only our own hosts are known to trust it
        return {"variables": variables}
    trusting = dict.fromkeys(BUNDLE_VARIABLES, _BUNDLE_IN_POD)
    return {"variables": variables | trusting, "hostFiles": {_BUNDLE_IN_POD: SYSTEM_BUNDLE}}
