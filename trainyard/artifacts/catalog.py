"""The one table of what trainyard builds. Hashes are in the lock files of `images/`."""

from pathlib import Path

from trainyard.artifacts.conda import CondaEnvironment
from trainyard.artifacts.debian import DebianRoot
from trainyard.artifacts.golang import GoProgram, OperatorManifests
from trainyard.artifacts.host_archives import ImageArchive, ProgramArchive
from trainyard.artifacts.image import Image
from trainyard.artifacts.recipe import Recipe
from trainyard.artifacts.simple_recipes import PythonPackages, SharedLibrary, SourceFiles
from trainyard.errors import TrainyardError
from trainyard.spec.project import PACKAGE, SHIPPED, Project

# A unit test holds these to the lock files.
VERSIONS = {
    "containerd": "2.3.7",
    "coredns": "1.14.7",
    "device-plugin": "0.20.2",
    "etcd": "3.6.17",
    "flannel": "0.27.4",
    "kubernetes": "1.34.3",
    "pulumi": "3.280.0",
    "training-operator": "1.9.4",
}

REGISTRY = "registry.trainyard.internal"
"""Never looked up: containerd maps it to the cluster's registry, so references survive a new address."""
REPOSITORY = f"{REGISTRY}/trainyard"

_IMAGES = SHIPPED / "images"


def reference(image: Image) -> str:
    return f"{REPOSITORY}/{image.repository}:{image.key}"


def _conda(folder: Path) -> CondaEnvironment:
    return CondaEnvironment(f"{folder.name}-packages", folder / "conda.lock")


GO = _conda(_IMAGES / "go")


def _go(name: str, programs: dict[str, str], link_flags: str = "", tags: str = "", cgo: bool = False) -> GoProgram:
    return GoProgram(name, _IMAGES / name, GO, programs, tags, link_flags, cgo)


DEBIAN_ROOT = DebianRoot("debian-root", ("ca-certificates", "catatonit", "iptables"))
DEBIAN = Image("debian-image", _IMAGES / "debian", inputs={"debian": DEBIAN_ROOT})
HELPER_TAG = "helper"
HELPER_REFERENCE = f"{REPOSITORY}/{DEBIAN.repository}:{HELPER_TAG}"
"""For init containers. Its tag is fixed, so that runs declared with any release find it."""


def _image(name: str, **inputs: Recipe) -> Image:
    return Image(f"{name}-image", _IMAGES / name, DEBIAN, inputs)


# This machine

KUBERNETES = _conda(_IMAGES / "kubernetes")
PULUMI_LANGUAGE_HOST = _conda(_IMAGES / "pulumi")
PULUMI = _go(
    "pulumi",
    {"pulumi": "github.com/pulumi/pulumi/pkg/v3/cmd/pulumi"},
    f"-X github.com/pulumi/pulumi/sdk/v3/go/common/version.Version=v{VERSIONS['pulumi']}",
)
TOOLS: list[Recipe] = [PULUMI, PULUMI_LANGUAGE_HOST, KUBERNETES]

# The lab

LAB_ROOT = DebianRoot(
    "lab-root", ("dbus", "iproute2", "openssh-server", "procps", "python3", "sudo", "systemd", "systemd-sysv")
)
SIMULATED_NVML = SharedLibrary("simulated-nvml", _IMAGES / "simulated-gpu/nvml.c", "libnvidia-ml.so.1")

# Hosts

_CONTAINERD_PROGRAMS = ("containerd", "containerd-shim-runc-v2", "ctr")
_CONTAINERD = _go(
    "containerd",
    {name: f"github.com/containerd/containerd/v2/cmd/{name}" for name in _CONTAINERD_PROGRAMS},
    f"-X github.com/containerd/containerd/v2/version.Version=v{VERSIONS['containerd']}",
    tags="no_btrfs",
)
PAUSE_REFERENCE = f"{REPOSITORY}/pause:3.10.1"  # the tag that this kubeadm expects


def _kubernetes_images(*programs: str) -> dict[str, Image]:
    return {
        f"{REPOSITORY}/{name}:v{VERSIONS['kubernetes']}": Image(
            f"{name}-image", _IMAGES / "kubernetes", DEBIAN, {"kubernetes": KUBERNETES}, {"PROGRAM": name}
        )
        for name in programs
    }


_PAUSE = Image("pause-image", _IMAGES / "pause", inputs={"debian": DEBIAN_ROOT})
_COREDNS = _image("coredns", program=_go("coredns", {"coredns": "."}))
_ETCD = _image("etcd", program=_go("etcd", {"etcd": "go.etcd.io/etcd/server/v3"}))
_NODE_IMAGES = {
    PAUSE_REFERENCE: _PAUSE,
    f"{REPOSITORY}/coredns:v{VERSIONS['coredns']}": _COREDNS,
    **_kubernetes_images("kube-proxy"),
}
_CONTROL_PLANE_IMAGES = {
    f"{REPOSITORY}/etcd:{VERSIONS['etcd']}": _ETCD,
    **_kubernetes_images("kube-apiserver", "kube-controller-manager", "kube-scheduler"),
}

HOST_ARCHIVES: dict[str, ProgramArchive | ImageArchive] = {
    "containerd": ProgramArchive("containerd-programs", _CONTAINERD, "bin", _CONTAINERD_PROGRAMS),
    "kubernetes": ProgramArchive("kubernetes-programs", KUBERNETES, "env/bin", ("kubeadm", "kubectl", "kubelet")),
    "worker_images": ImageArchive("worker-images", _NODE_IMAGES),
    "control_images": ImageArchive("control-images", _NODE_IMAGES | _CONTROL_PLANE_IMAGES),
}

# Add-ons

FLANNEL = _image(
    "flannel",
    program=_go(
        "flannel",
        {"flanneld": "github.com/flannel-io/flannel"},
        f"-X github.com/flannel-io/flannel/pkg/version.Version=v{VERSIONS['flannel']}",
        cgo=True,
    ),
)
DEVICE_PLUGIN = _image(
    "device-plugin",
    program=_go(
        "device-plugin",
        {"nvidia-device-plugin": "github.com/NVIDIA/k8s-device-plugin/cmd/nvidia-device-plugin"},
        f"-X github.com/NVIDIA/k8s-device-plugin/internal/info.version=v{VERSIONS['device-plugin']}",
        cgo=True,
    ),
)
_OPERATOR_MODULE = "github.com/kubeflow/training-operator"
OPERATOR = _image(
    "training-operator",
    program=_go("training-operator", {"training-operator": f"{_OPERATOR_MODULE}/cmd/training-operator.v1"}),
)
OPERATOR_MANIFESTS = OperatorManifests(
    "training-operator-manifests", _IMAGES / "training-operator", GO, f"{_OPERATOR_MODULE}/pkg/..."
)
KUBECTL_DELIVERY = _image("kubectl-delivery", kubernetes=KUBERNETES)
CONTROLLER = _image(
    "controller",
    conda=_conda(_IMAGES / "controller"),
    wheels=PythonPackages("controller-wheels", _IMAGES / "controller/requirements.txt"),
    source=SourceFiles(
        "controller-source",
        PACKAGE,
        ("__init__.py", "errors.py", "job_kinds.py", "run_api.py", "store_api.py", "controller", "diagnose", "kube"),
    ),
)
ADDON_IMAGES = {
    image.repository: image for image in (DEBIAN, FLANNEL, DEVICE_PLUGIN, OPERATOR, KUBECTL_DELIVERY, CONTROLLER)
}


def folder_image(project: Project, name: str) -> Image:
    """A run's image from `images/NAME`. A `conda.lock` beside the Containerfile is its input `conda`."""
    folder = project.find("images", name)
    if folder is None:
        raise TrainyardError(f"There is no folder images/{name}.")
    if name in ADDON_IMAGES:  # one name, one image: they share a registry
        return ADDON_IMAGES[name]
    inputs: dict[str, Recipe] = {"conda": _conda(folder)} if (folder / "conda.lock").is_file() else {}
    return Image(f"{name}-image", folder, DEBIAN, inputs)
