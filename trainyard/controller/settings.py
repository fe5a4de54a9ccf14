"""Reads the cluster's own settings, which the platform's stack puts in the controller's environment."""

import json
import os
import re

from trainyard.common.api.run import YARN_TAG_VARIABLE
from trainyard.common.api.settings import SETTINGS_VARIABLE, ClusterSettings
from trainyard.common.diagnose.nodes import Nodes
from trainyard.controller.tasks.yarn import application_tag


def cluster_settings(nodes: Nodes) -> ClusterSettings:
    """Returns the settings, with each `<HOST>` replaced by that node's address, or by its name if it has none."""

    def address(host: re.Match[str]) -> str:
        known = nodes.get(host[1], {}).get("status", {}).get("addresses", [])
        return str(next((each["address"] for each in known if each["type"] == "InternalIP"), host[1]))

    cluster: ClusterSettings = json.loads(re.sub(r"<([-\w]+)>", address, os.environ.get(SETTINGS_VARIABLE, "{}")))
    for volume in cluster.get("volumes", {}).values():
        if "yarn" in volume:
            volume["variables"][YARN_TAG_VARIABLE] = application_tag()
    return cluster
