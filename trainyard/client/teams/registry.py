"""A team's part of the cluster's registry, which a member reaches through the API server and the controller."""

from contextlib import AbstractContextManager, nullcontext

import httpx2

from trainyard.client.build.registry import Registry
from trainyard.common.api.run import CONTROLLER_NAME, SYSTEM_NAMESPACE
from trainyard.common.api.team import QUEUE, images_path, rules_of
from trainyard.common.kube.client import Kube, KubeError
from trainyard.common.kube.kinds import LOCAL_QUEUE, SERVICE


def team_registry(kube: Kube) -> Registry | None:
    """Returns the registry of the team whose namespace the kubeconfig names, or None if that is not a team's."""
    try:
        queue = kube.get(LOCAL_QUEUE, QUEUE, kube.namespace) if kube.namespace else None
    except KubeError as error:
        if error.is_transient:
            raise
        return None
    if not (queue and rules_of(queue).get("isTeam")):
        return None

    class ThroughController(Registry):
        def _client(self) -> AbstractContextManager[httpx2.Client]:
            return nullcontext(kube.http)

    top = f"{SERVICE.path(SYSTEM_NAMESPACE, CONTROLLER_NAME)}/proxy{images_path(queue)}"
    return ThroughController(str(kube.http.base_url), "", "", "", top=top)
