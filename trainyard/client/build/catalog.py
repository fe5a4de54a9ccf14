"""The one table of what trainyard builds. Hashes are in the lock files of `images/`."""

import functools
from pathlib import Path

from trainyard.client.build.conda import CondaEnvironment
from trainyard.client.build.debian import DebianRoot, TrixieRoot
from trainyard.client.build.golang import PURE_GO_TAGS, GoProgram, OperatorManifests
from trainyard.client.build.host_archives import ImageArchive, ProgramArchive, TopLayer
from trainyard.client.build.image import Image
from trainyard.client.build.maven import JarArchive
from trainyard.client.build.recipe import Recipe
from trainyard.client.build.releases import VERSIONS
from trainyard.client.build.simple_recipes import (
    PythonPackages,
    SharedLibrary,
    SourceFiles,
    StaticProgram,
    StrippedProgram,
)
from trainyard.common.api.run import REPOSITORY
from trainyard.spec.platform.cluster import PlatformSpec
from trainyard.spec.platform.yarn import own_yarn
from trainyard.spec.project import PACKAGE, SHIPPED

IMAGES = SHIPPED / "images"


def reference(image: Image) -> str:
    """Returns the image's reference in the cluster's registry. Its tag is the recipe's key."""
    return f"{REPOSITORY}/{image.repository}:{image.key}"


def _conda(folder: Path) -> CondaEnvironment:
    return CondaEnvironment(f"{folder.name}-packages", folder / "conda.lock")


def _jars(name: str, folder: Path) -> JarArchive:
    return JarArchive(f"{name}-jars", folder / "maven.lock", _conda(IMAGES / "maven"))


def inputs_in(folder: Path) -> dict[str, Recipe]:
    """Returns the inputs of an image's folder: `conda` for a `conda.lock`, and NAME for each `NAME/maven.lock`."""
    conda: dict[str, Recipe] = {"conda": _conda(folder)} if (folder / "conda.lock").is_file() else {}
    below = (lock.parent for lock in sorted(folder.glob("*/maven.lock")))
    return conda | {each.name: _jars(f"{folder.name}-{each.name}", each) for each in below}


GO = _conda(IMAGES / "go")


def _go(name: str, programs: dict[str, str], link_flags: str = "", tags: str = "", cgo: bool = False) -> GoProgram:
    return GoProgram(name, IMAGES / name, GO, programs, tags, link_flags, cgo)


DEBIAN_ROOT = DebianRoot("debian-root", ("ca-certificates", "catatonit", "iptables"))
DEBIAN = Image("debian-image", IMAGES / "debian", inputs={"debian": DEBIAN_ROOT})


def _image(name: str, **inputs: Recipe) -> Image:
    return Image(f"{name}-image", IMAGES / name, DEBIAN, inputs)


# This machine

KUBERNETES = _conda(IMAGES / "kubernetes")
PULUMI_LANGUAGE_HOST = _conda(IMAGES / "pulumi")
PULUMI = _go(
    "pulumi",
    {"pulumi": "github.com/pulumi/pulumi/pkg/v3/cmd/pulumi"},
    f"-X github.com/pulumi/pulumi/sdk/v3/go/common/version.Version=v{VERSIONS['pulumi']}",
)
HELM = _conda(IMAGES / "helm")
TOOLS = (PULUMI, PULUMI_LANGUAGE_HOST, KUBERNETES, HELM)
KUBERNETES_PROVIDER = _go("pulumi-kubernetes", {"pulumi-resource-kubernetes": "."})

# The lab

_SERVER_PACKAGES = ("dbus", "iproute2", "openssh-server", "procps", "python3", "sudo", "systemd", "systemd-sysv")
LAB_ROOT = DebianRoot("lab-root", (*_SERVER_PACKAGES, "needrestart", "systemd-resolved", "systemd-timesyncd"))
LAB_ROOTS = {"debian-12": LAB_ROOT, "debian-13": TrixieRoot("lab-root-13", LAB_ROOT.packages)}
SIMULATED_NVML = SharedLibrary("simulated-nvml", IMAGES / "simulated-gpu/nvml.c", "libnvidia-ml.so.1")
SIMULATED_CUDA = SharedLibrary("simulated-cuda", IMAGES / "simulated-gpu/cuda.c", "libcuda.so.1")
SIMULATED_DRIVER = (SIMULATED_NVML, SIMULATED_CUDA)

# Hosts

_CONTAINERD_PROGRAMS = ("containerd", "containerd-shim-runc-v2", "ctr")
_CONTAINERD = _go(
    "containerd",
    {name: f"github.com/containerd/containerd/v2/cmd/{name}" for name in _CONTAINERD_PROGRAMS},
    f"-X github.com/containerd/containerd/v2/version.Version=v{VERSIONS['containerd']}",
    tags="no_btrfs",
)
_ETCD_TOOLS = _go("etcd-tools", {name: f"go.etcd.io/etcd/{name}/v3" for name in ("etcdctl", "etcdutl")})
_TOOLKIT_MODULE = "github.com/NVIDIA/nvidia-container-toolkit"
_NVIDIA_TOOLKIT = _go(
    "nvidia-toolkit",
    {name: f"{_TOOLKIT_MODULE}/cmd/{name}" for name in ("nvidia-container-runtime", "nvidia-ctk")},
    f"-X {_TOOLKIT_MODULE}/internal/info.version={VERSIONS['nvidia-toolkit']}",
    cgo=True,
)
PAUSE_REFERENCE = f"{REPOSITORY}/pause:3.10.1"  # the tag that the newest kubeadm expects
_PAUSE = Image("pause-image", IMAGES / "pause", inputs={"debian": DEBIAN_ROOT})
_COREDNS = _image("coredns", program=_go("coredns", {"coredns": "."}))
_ETCD = _image("etcd", program=_go("etcd", {"etcd": "go.etcd.io/etcd/server/v3"}))
_NODE_PROGRAMS = ("kubeadm", "kubectl", "kubelet")
_CONTROL_PROGRAMS = ("kube-apiserver", "kube-controller-manager", "kube-scheduler")
HADOOP = _jars("hadoop", IMAGES / "hadoop")
HostArchive = ProgramArchive | ImageArchive | JarArchive | TopLayer


def kubernetes_version(minor: str) -> str:
    """Returns the full version that is pinned for a minor version of Kubernetes."""
    return VERSIONS[_kubernetes_folder(minor)]


def _kubernetes_folder(minor: str) -> str:
    return "kubernetes" if minor == "1.34" else f"kubernetes-{minor}"


@functools.cache
def _kubernetes_programs(minor: str) -> Recipe:
    """Returns conda-forge's build of the version, or where it has none, one from the Go module."""
    name = _kubernetes_folder(minor)
    if (IMAGES / name / "conda.lock").exists():
        return _conda(IMAGES / name)
    stamps = {"gitVersion": f"v{VERSIONS[name]}", "gitMajor": "1", "gitMinor": minor[2:], "gitTreeState": "clean"}
    packages = ("k8s.io/component-base/version", "k8s.io/client-go/pkg/version")
    return _go(
        name,
        {each: f"k8s.io/kubernetes/cmd/{each}" for each in (*_NODE_PROGRAMS, *_CONTROL_PROGRAMS, "kube-proxy")},
        " ".join(f"-X {package}.{key}={value}" for package in packages for key, value in stamps.items()),
        tags="selinux,notest,grpcnotrace",
    )


def kubernetes_image(program: str, minor: str) -> Image:
    """Returns the image of one of Kubernetes' programs, such as kube-proxy."""
    built = _kubernetes_programs(minor)
    folder = built.module if isinstance(built, GoProgram) else IMAGES / "kubernetes"
    return Image(f"{program}-image", folder, DEBIAN, {"kubernetes": built}, {"PROGRAM": program})


@functools.cache
def host_archives(minor: str, with_gpus: bool) -> dict[str, HostArchive]:
    """Returns the archives of programs and images that make a host a Kubernetes node, by name."""

    def images(*programs: str) -> dict[str, Image]:
        return {f"{REPOSITORY}/{name}:v{kubernetes_version(minor)}": kubernetes_image(name, minor) for name in programs}

    def programs(built: GoProgram) -> ProgramArchive:
        return ProgramArchive(f"{built.name}-programs", built, "bin", tuple(built.programs))

    kubernetes = _kubernetes_programs(minor)
    bin_folder = "bin" if isinstance(kubernetes, GoProgram) else "env/bin"
    node = {PAUSE_REFERENCE: _PAUSE, f"{REPOSITORY}/coredns:v{VERSIONS['coredns']}": _COREDNS, **images("kube-proxy")}
    etcd = {f"{REPOSITORY}/etcd:{VERSIONS['etcd']}": _ETCD}
    control = node | etcd | images(*_CONTROL_PROGRAMS)
    return {
        "containerd": programs(_CONTAINERD),
        "kubernetes": ProgramArchive("kubernetes-programs", kubernetes, bin_folder, _NODE_PROGRAMS),
        "worker_images": ImageArchive("worker-images", node),
        "control_images": ImageArchive("control-images", control),
        "etcd_tools": programs(_ETCD_TOOLS),
        **({"nvidia_toolkit": programs(_NVIDIA_TOOLKIT)} if with_gpus else {}),
    }


def archives_of(platform: PlatformSpec) -> dict[str, HostArchive]:
    """Returns every archive that the platform's hosts need, by name."""
    archives = host_archives(platform.cluster.kubernetes, any(host.gpus for host in platform.hosts.values()))
    has_hdfs = any(volume.kind == "hdfs" for volume in platform.deployed_volumes().values())
    return archives | ({"hadoop": HADOOP} if has_hdfs else {}) | (yarn_archives() if own_yarn(platform) else {})


@functools.cache
def yarn_archives() -> dict[str, HostArchive]:
    """Returns the archives that YARN's hosts need, by name."""
    spark = _image("spark", **inputs_in(IMAGES / "spark"))
    return {"yarn": _jars("yarn", IMAGES / "yarn"), "spark": TopLayer("spark-layer", spark)}


# Add-ons

FLANNEL = _image(
    "flannel",
    program=_go(
        "flannel",
        {"flanneld": "github.com/flannel-io/flannel"},
        f"-X github.com/flannel-io/flannel/pkg/version.Version=v{VERSIONS['flannel']}",
        tags=PURE_GO_TAGS,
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
_KUEUE_MODULE, _TRAINER_MODULE, _JOBSET_MODULE = (
    "sigs.k8s.io/kueue",
    "github.com/kubeflow/trainer/v2",
    "sigs.k8s.io/jobset",
)


def _manifests(name: str, folder: str, module: str, *packages: str) -> OperatorManifests:
    paths = ";".join(f"{module}/{package}/..." for package in packages)
    return OperatorManifests(f"{name}-manifests", IMAGES / folder, GO, paths)


OPERATOR_MANIFESTS = _manifests("training-operator", "training-operator", _OPERATOR_MODULE, "pkg")
KUEUE = _image("kueue", program=_go("kueue", {"kueue": f"{_KUEUE_MODULE}/cmd/kueue"}))
KUEUE_MANIFESTS = _manifests(
    "kueue", "kueue", _KUEUE_MODULE, "apis/kueue", "pkg/controller", "pkg/webhooks", "pkg/util/cert"
)
_TRAINER_PROGRAMS = {"trainer": f"{_TRAINER_MODULE}/cmd/trainer-controller-manager", "jobset": _JOBSET_MODULE}
TRAINER = _image("trainer", program=_go("trainer", _TRAINER_PROGRAMS))
TRAINER_MANIFESTS = _manifests(
    *("trainer", "trainer", _TRAINER_MODULE),
    *("pkg/apis/trainer", "pkg/controller", "pkg/runtime", "pkg/webhooks", "pkg/util/cert"),
)
JOBSET_MANIFESTS = _manifests(
    "jobset", "trainer", _JOBSET_MODULE, "api/jobset", "pkg/controllers", "pkg/webhooks", "pkg/util/cert"
)
KUBECTL_DELIVERY = _image("kubectl-delivery", kubernetes=KUBERNETES)
CONTROLLER = _image(
    "controller",
    conda=_conda(IMAGES / "controller"),
    wheels=PythonPackages("controller-wheels", IMAGES / "controller/requirements.txt"),
    source=SourceFiles("controller-source", PACKAGE, ("__init__.py", "common", "controller", "pod/api.py")),
)
_SUPERVISOR_FILES = ("pod/api.py", "pod/supervisor", "pod/ranks/rendezvous.py", "pod/volumes/written.py")
SUPERVISOR = _image(
    "supervisor",
    conda=_conda(IMAGES / "controller"),
    python=StrippedProgram("supervisor-python", _conda(IMAGES / "controller"), "env/bin/python3.11"),
    starter=StaticProgram("supervisor-starter", IMAGES / "supervisor/start.c", "trainyard"),
    source=SourceFiles("supervisor-source", PACKAGE, _SUPERVISOR_FILES),
)
ADDON_IMAGES = {
    image.repository: image
    for image in (DEBIAN, FLANNEL, DEVICE_PLUGIN, OPERATOR, KUBECTL_DELIVERY, CONTROLLER, SUPERVISOR, KUEUE, TRAINER)
}
