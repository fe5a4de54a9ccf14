"""A team's namespace, and what its members may do."""

from trainyard.client.addons.parts import binding, rule
from trainyard.client.teams.policy import policies
from trainyard.client.teams.queues import team_queue
from trainyard.common.api.run import CONTROLLER_NAME, DOMAIN, SYSTEM_NAMESPACE
from trainyard.common.api.team import members_namespace
from trainyard.common.kube import kinds
from trainyard.common.kube.kinds import Object
from trainyard.spec.platform.cluster import PlatformSpec

_WRITING = "create delete get list patch update watch"
_IN_NAMESPACE = [
    rule(DOMAIN, "runs", _WRITING),
    rule("", "configmaps secrets", _WRITING),
    rule("", "pods", "create delete get list watch"),  # for `data` and `tensorboard`
    rule("", "pods/attach pods/exec pods/portforward", "create get"),
    rule("", "events persistentvolumeclaims pods/log", "get list watch"),
    rule("kueue.x-k8s.io", "localqueues workloads", "get list"),
    # An admission policy limits `create` to dry runs, which the client uses to check a job.
    *(rule(kind.api_version.partition("/")[0], kind.plural, "create get list") for kind in kinds.OWN_JOBS),
]
_ANYWHERE = [
    rule("", "nodes", "get list"),
    rule("apps", "deployments", "get") | {"resourceNames": [CONTROLLER_NAME, "training-operator", "trainer"]},
]
_STORE = [rule("", "services/proxy", "create get update") | {"resourceNames": [CONTROLLER_NAME]}]


def team_objects(name: str, platform: PlatformSpec) -> list[Object]:
    """Returns a team's namespaces, policies, queue and RBAC objects, in the order in which to create them.

    The rights come last, so that they are deleted first.
    """
    group, title = f"system:serviceaccounts:{members_namespace(name)}", f"trainyard-team-{name}"
    members = {"apiGroup": "rbac.authorization.k8s.io", "kind": "Group", "name": group}
    roles = [
        kinds.ROLE.new(title, name, rules=_IN_NAMESPACE),
        kinds.ROLE.new(title, SYSTEM_NAMESPACE, rules=_STORE),
        kinds.CLUSTER_ROLE.new(title, rules=_ANYWHERE),
    ]
    return [
        kinds.NAMESPACE.new(name),
        kinds.NAMESPACE.new(members_namespace(name)),
        *policies(name, platform, group),
        *team_queue(name, platform),
        *roles,
        *(binding(role, members) for role in roles),
    ]
