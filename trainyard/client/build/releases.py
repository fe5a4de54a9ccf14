"""The version of each upstream program, and where its official build is published."""

from trainyard.client.build.official import DebianPackage, Release, ReleasedManifests, UpstreamBuild, UpstreamImage

# A unit test checks that these match the lock files.
VERSIONS = {
    "containerd": "2.3.7",
    "coredns": "1.14.7",
    "device-plugin": "0.20.2",
    "etcd": "3.6.17",
    "etcd-tools": "3.6.17",
    "flannel": "0.27.4",
    "kubernetes": "1.34.3",
    "kubernetes-1.33": "1.33.4",
    "kubernetes-1.35": "1.35.12",
    "kubernetes-1.36": "1.36.8",
    "kueue": "0.19.2",
    "nvidia-toolkit": "1.20.2",
    "pulumi": "3.280.0",
    "pulumi-kubernetes": "4.25.0",
    "trainer": "2.4.0",
    "training-operator": "1.9.4",
}

# The official CLI has the version of the Python SDK.
PULUMI_RELEASE = "3.272.0"
# The training-operator's images are tagged with a commit.
_OPERATOR_TAG = {"1.9.4": "v1-93c5489"}[VERSIONS["training-operator"]]
_JOB_KINDS = ("jax", "mpi", "paddle", "pytorch", "tf", "xgboost")
_OPERATOR_FILES = (
    *(f"manifests/base/crds/kubeflow.org_{kind}jobs.yaml" for kind in _JOB_KINDS),
    "manifests/base/webhook/manifests.yaml",
    "manifests/base/rbac/role.yaml",
)
_GITHUB, _GHCR, _NVCR = "https://github.com", "https://ghcr.io", "https://nvcr.io"
_ETCD = Release(_GITHUB, "etcd-io/etcd", VERSIONS["etcd"], "etcd-v{}-linux-amd64.tar.gz")


def tool_releases(system: str) -> dict[str, Release]:
    """Returns the releases of the tools for the user's machine. `system` is in Go's words, such as darwin-arm64."""
    cli, provider = f"pulumi-v{{}}-{system.replace('amd64', 'x64')}", f"pulumi-resource-kubernetes-v{{}}-{system}"
    return {
        "pulumi": Release(_GITHUB, "pulumi/pulumi", PULUMI_RELEASE, f"{cli}.tar.gz"),
        "pulumi-kubernetes": Release(
            _GITHUB, "pulumi/pulumi-kubernetes", VERSIONS["pulumi-kubernetes"], f"{provider}.tar.gz"
        ),
    }


# releases.lock has their hashes.
OFFICIAL: dict[str, UpstreamBuild] = {
    "containerd": Release(_GITHUB, "containerd/containerd", VERSIONS["containerd"], "containerd-{}-linux-amd64.tar.gz"),
    "coredns": Release(_GITHUB, "coredns/coredns", VERSIONS["coredns"], "coredns_{}_linux_amd64.tgz"),
    "device-plugin": UpstreamImage(
        _NVCR, "nvidia/k8s-device-plugin", VERSIONS["device-plugin"], "v{}", "/usr/bin/nvidia-device-plugin"
    ),
    "etcd": _ETCD,
    "etcd-tools": _ETCD,
    "flannel": UpstreamImage(_GHCR, "flannel-io/flannel", VERSIONS["flannel"], "v{}", "/opt/bin/flanneld"),
    "nvidia-toolkit": DebianPackage(
        _GITHUB,
        "NVIDIA/libnvidia-container",
        VERSIONS["nvidia-toolkit"],
        "nvidia-container-toolkit-base_{}-1_amd64.deb",
        "gh-pages/stable/deb/amd64",
    ),
    "training-operator": UpstreamImage(
        _GHCR, "kubeflow/training-v1/training-operator", VERSIONS["training-operator"], _OPERATOR_TAG, "/manager"
    ),
    "training-operator-manifests": ReleasedManifests(
        _GITHUB, "kubeflow/trainer", VERSIONS["training-operator"], _OPERATOR_FILES
    ),
    **tool_releases("linux-amd64"),
}
