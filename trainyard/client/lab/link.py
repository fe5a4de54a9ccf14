"""A link from one lab's switch to another's, which carries connections to one port and nothing else."""

import json

from trainyard.client.lab.network import ip_in
from trainyard.client.lab.record import Lab
from trainyard.client.system.commands import run

_FILTER = """
table inet {link}
delete table inet {link}
table inet {link} {{
    chain forward {{
        type filter hook forward priority filter; policy accept;
        oifname "{link}" ip daddr {host} tcp dport {port} accept
        oifname "{link}" reject
        iifname "{link}" ct state != {{ established, related }} drop
    }}
    chain input {{
        type filter hook input priority filter; policy accept;
        iifname "{link}" drop
    }}
}}
"""


def link_to(lab: Lab) -> str:
    """Returns the name of the interface that leads to this lab from another lab's switch."""
    return f"to_{lab.name}"


def allow_port(platform: Lab, hub: Lab, address: str) -> None:
    """Links two labs so that the hosts of `platform` can connect to one ADDRESS:PORT in `hub`, and to no other."""
    host, _, port = address.rpartition(":")
    inside, link = ("nsenter", f"--net={platform.switch_namespace}"), link_to(hub)
    run(*inside, "nft", "--file", "-", stdin=_FILTER.format(link=link, host=host, port=port))
    if link not in (each["ifname"] for each in json.loads(run(*inside, "ip", "-json", "link"))):
        ip_in(
            platform.switch_namespace,
            f'link add {link} type veth peer name {link_to(platform)} netns "{hub.switch_namespace}"',
        )
    for here, there in ((platform, hub), (hub, platform)):
        route = f"route replace {there.subnet} via {there.gateway} dev {link_to(there)} onlink"
        ip_in(here.switch_namespace, f"link set {link_to(there)} up", route)
