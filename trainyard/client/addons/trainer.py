"""Kubeflow Trainer v2 and JobSet, the alternative to the training-operator."""

from trainyard.client.addons.managers import Manager
from trainyard.client.addons.parts import OPERATOR_ADDON, Addon
from trainyard.client.build.catalog import DEBIAN, JOBSET_MANIFESTS, TRAINER, TRAINER_MANIFESTS
from trainyard.spec.platform.cluster import PlatformSpec

TRAINER_MANAGERS = (
    Manager(
        name="jobset",
        namespace="jobset-system",
        image=TRAINER,
        manifests=JOBSET_MANIFESTS,
        group="jobset.x-k8s.io",
        settings={"apiVersion": "config.jobset.x-k8s.io/v1alpha1"},
        service="jobset-webhook-service",
        secret="jobset-webhook-server-cert",
        validating="jobset-validating-webhook-configuration",
        mutating="jobset-mutating-webhook-configuration",
    ),
    Manager(
        name="trainer",
        namespace="kubeflow-system",
        image=TRAINER,
        manifests=TRAINER_MANIFESTS,
        group="trainer.kubeflow.org",
        settings={"apiVersion": "config.trainer.kubeflow.org/v1alpha1"},
        service="kubeflow-trainer-controller-manager",
        secret="kubeflow-trainer-webhook-cert",
        validating="validator.trainer.kubeflow.org",
        mutating="defaulter.trainer.kubeflow.org",
    ),
)


def trainer(platform: PlatformSpec) -> Addon:
    """Returns the add-on that runs the managers of Trainer and JobSet."""
    objects = [value for manager in TRAINER_MANAGERS for value in manager.objects(platform)]
    return Addon(OPERATOR_ADDON, [TRAINER, DEBIAN], objects, " ".join(each.manifests.key for each in TRAINER_MANAGERS))
