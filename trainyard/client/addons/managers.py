"""What Kueue, Trainer and JobSet have in common: a controller manager with webhooks that makes its own certificate."""

import json
from dataclasses import dataclass

from trainyard.client.addons.parts import (
    NAME_LABEL,
    UNPRIVILEGED,
    on_control_host,
    probes,
    rule,
    service_account,
    workload,
)
from trainyard.client.build.catalog import reference
from trainyard.client.build.golang import OperatorManifests
from trainyard.client.build.image import Image
from trainyard.common.kube import kinds
from trainyard.common.kube.kinds import Kind, Object
from trainyard.spec.platform.cluster import PlatformSpec

_SETTINGS = "/etc/manager"


@dataclass(frozen=True)
class Manager:
    """Describes how one controller manager is deployed."""

    name: str
    """The name of its Deployment, and of its program."""
    namespace: str
    image: Image
    manifests: OperatorManifests
    group: str
    """Only webhooks for this API group are installed. Those for pods and Jobs would affect every workload."""
    settings: Object
    # The program has these names built in.
    service: str
    secret: str
    validating: str
    mutating: str
    converted: tuple[str, ...] = ()
    """The plural names of the CRDs that need a conversion webhook: the manager waits to put its certificate there."""

    def objects(self, platform: PlatformSpec) -> list[Object]:
        """Returns the manager's Deployment, with its namespace, service account, Secret, settings and Service."""
        name, namespace = self.name, self.namespace
        # One replica needs no leader election, and a lost lease would stop it whenever the API server is down.
        text = json.dumps(
            {"kind": "Configuration", "leaderElection": {"leaderElect": False}, "metrics": {"bindAddress": "0"}}
            | self.settings
        )
        container = {
            "name": name,
            "image": reference(self.image),
            "command": [name, f"--config={_SETTINGS}/settings.json"],
            **probes({"httpGet": {"path": "/readyz", "port": 8081}}),
            "securityContext": UNPRIVILEGED,
            "volumeMounts": [
                {"name": "certificates", "mountPath": "/tmp/k8s-webhook-server/serving-certs", "readOnly": True},
                {"name": "settings", "mountPath": _SETTINGS},
            ],
        }
        pod = on_control_host(platform) | {
            "serviceAccountName": name,
            "containers": [container],
            "volumes": [
                {"name": "certificates", "secret": {"secretName": self.secret}},
                {"name": "settings", "configMap": {"name": name}},
            ],
        }
        ports = [{"name": "webhook", "port": 443, "targetPort": 9443}]
        return [
            kinds.NAMESPACE.new(namespace),
            *service_account(
                name, namespace, kinds.ROLE.new(name, namespace, rules=[rule("", "secrets", "get list watch update")])
            ),
            kinds.SECRET.new(self.secret, namespace),  # the manager fills it
            kinds.CONFIG_MAP.new(name, namespace, data={"settings.json": text}),
            kinds.SERVICE.new(self.service, namespace, spec={"selector": {NAME_LABEL: name}, "ports": ports}),
            workload(kinds.DEPLOYMENT, name, namespace, pod, replicas=1, strategy={"type": "Recreate"}),
        ]

    def generated_objects(self) -> list[Object]:
        """Returns the CRDs, the ClusterRole and the webhooks. `manifests` must have been built."""
        objects: list[Object] = json.loads((self.manifests.folder / "manifests.json").read_text())
        names = {kinds.CLUSTER_ROLE: self.name, kinds.WEBHOOKS: self.validating, kinds.MUTATING_WEBHOOKS: self.mutating}
        service = {"name": self.service, "namespace": self.namespace}
        for value in objects:
            value["metadata"]["name"] = names.get(Kind.of(value), value["metadata"]["name"])
            for each in value.get("rules", []):
                if "resourceNames" in each and each["apiGroups"] == ["admissionregistration.k8s.io"]:
                    each["resourceNames"] = [self.validating, self.mutating]
            if "webhooks" in value:
                value["webhooks"] = [hook for hook in value["webhooks"] if self.group in hook["rules"][0]["apiGroups"]]
                for hook in value["webhooks"]:
                    hook["clientConfig"]["service"] |= service
            if Kind.of(value) == kinds.DEFINITION and value["spec"]["names"]["plural"] in self.converted:
                hook = {"clientConfig": {"service": service | {"path": "/convert"}}, "conversionReviewVersions": ["v1"]}
                value["spec"]["conversion"] = {"strategy": "Webhook", "webhook": hook}
        return [value for value in objects if Kind.of(value) != kinds.ROLE]
