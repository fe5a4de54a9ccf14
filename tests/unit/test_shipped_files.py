import re
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.workspace import CHECKOUT
from trainyard.artifacts.releases import VERSIONS
from trainyard.observe.rendering import rendered
from trainyard.spec import cluster
from trainyard.spec.federation import Coordinate, Join, Rearranged
from trainyard.spec.federation_rules import NO_INVITATION, NO_KEY
from trainyard.spec.host import Host, Nvidia
from trainyard.spec.job_modules import SHIPPED_JOBS
from trainyard.spec.registries import Login
from trainyard.spec.run import RunSpec
from trainyard.spec.run_options import Containers, Elastic, Nccl, Parallel, Rdma
from trainyard.spec.ssh import Ssh
from trainyard.spec.stack import load_stack
from trainyard.spec.team import Team
from trainyard.spec.values import Section
from trainyard.spec.volumes import ClaimVolume, HostPathVolume, MooseFsVolume

PINS = {
    "kueue": "sigs.k8s.io/kueue v",
    "trainer": "kubeflow/trainer/v2 v",
    "containerd": "github.com/containerd/containerd/v2 v",
    "coredns": "github.com/coredns/coredns v",
    "device-plugin": "github.com/NVIDIA/k8s-device-plugin v",
    "etcd": "go.etcd.io/etcd/server/v3 v",
    "etcd-tools": "go.etcd.io/etcd/etcdctl/v3 v",
    "kubernetes-1.33": "kubernetes-server-",
    "nvidia-toolkit": "github.com/NVIDIA/nvidia-container-toolkit v",
    "flannel": "github.com/flannel-io/flannel v",
    "kubernetes": "kubernetes-server-",
    "pulumi": "github.com/pulumi/pulumi/pkg/v3 v",
    "training-operator": "github.com/kubeflow/training-operator v",
}


@pytest.mark.parametrize("name", VERSIONS)
def test_the_table_of_versions_agrees_with_the_lock_files(name: str) -> None:
    lock = CHECKOUT / "images" / name / ("conda.lock" if name.startswith("kubernetes") else "go.mod")
    assert re.search(rf"{re.escape(PINS[name] + VERSIONS[name])}\b", lock.read_text())


def test_the_shipped_jobs_are_known_as_such() -> None:
    assert all((CHECKOUT / "jobs" / name / "job.py").is_file() for name in SHIPPED_JOBS)


def test_no_committed_stack_file_is_tied_to_one_passphrase() -> None:
    salted = ["git", "grep", "--files-with-matches", "^encryptionsalt", "HEAD", "--", "stacks"]
    assert subprocess.run(salted, cwd=CHECKOUT, capture_output=True, text=True, timeout=30).stdout == ""


def test_every_example_is_sound_and_renders(tmp_path: Path) -> None:
    pages = (page.read_text() for page in [CHECKOUT / "README.md", *CHECKOUT.glob("docs/**/*.md")])
    examples = [text for page in pages for text in re.findall(r"```yaml\n(config:.*?)```", page, re.DOTALL)]
    examples += [file.read_text() for file in CHECKOUT.glob("stacks/Pulumi.*.yaml")]
    assert len(examples) >= 3
    (tmp_path / "bert").mkdir()
    for text in examples:
        (file := tmp_path / "Pulumi.example.yaml").write_text(text)
        stack = load_stack(file, excused=(NO_KEY, NO_INVITATION))
        jobs = [each for each in yaml.safe_load_all(rendered(stack)) if each["kind"].endswith("Job")]
        assert len(jobs) == len(stack.runs) > 0


@pytest.mark.parametrize(
    "section",
    [
        *(cluster.Cluster, cluster.Mirrors, cluster.User, cluster.Kubelet, cluster.Containerd, cluster.KubeProxy),
        *(cluster.Proxy, cluster.Firewall, cluster.Etcd, cluster.Certificates, cluster.Monitoring, cluster.Addons),
        Ssh,
        Host,
        Nvidia,
        ClaimVolume,
        MooseFsVolume,
        HostPathVolume,
        RunSpec,
        Containers,
        Elastic,
        Nccl,
        Parallel,
        Rdma,
        Login,
        Team,
        *(Coordinate, Join, Rearranged),
    ],
)
def test_the_manual_has_every_key(section: type[Section]) -> None:
    manual = (CHECKOUT / "docs/stack-file.md").read_text()
    keys = [field.validation_alias or key for key, field in section.model_fields.items()]
    assert [key for key in keys if not re.search(rf"[`.]{key}[`.]", manual)] == []


@pytest.mark.parametrize("page", [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/**/*.md"))], ids=lambda p: p.stem)
def test_every_link_leads_somewhere(page: Path) -> None:
    def exists(link: str) -> bool:
        path, _, anchor = link.partition("#")
        if not (target := page.parent / (path or page.name)).exists() or not anchor:
            return target.exists()
        titles = re.findall(r"(?m)^#+ (.*)", target.read_text())
        return anchor in (re.sub(r"[^-\w ]", "", title).lower().replace(" ", "-") for title in titles)

    assert [link for link in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text()) if not exists(link)] == []
