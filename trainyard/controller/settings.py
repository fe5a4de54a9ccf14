"""Reads the cluster's own settings, which the platform's stack puts in the controller's environment."""

import json
import os
import re

from trainyard.common.api.run import MARK_VARIABLE
from trainyard.common.api.settings import SITE_VARIABLE, SiteSettings
from trainyard.common.diagnose.nodes import Nodes
from trainyard.controller.tasks.yarn import own_mark


def own_settings(nodes: Nodes) -> SiteSettings:
    def address(host: re.Match[str]) -> str:
        known = nodes.get(host[1], {}).get("status", {}).get("addresses", [])
        return str(next((each["address"] for each in known if each["type"] == "InternalIP"), host[1]))

    site: SiteSettings = json.loads(re.sub(r"<([-\w]+)>", address, os.environ.get(SITE_VARIABLE, "{}")))
    for volume in site.get("volumes", {}).values():
        if "yarn" in volume:
            volume["variables"][MARK_VARIABLE] = own_mark()
    return site
