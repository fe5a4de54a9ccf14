import re
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest
import yaml

from tests.workspace import CHECKOUT
from trainyard.client.build.releases import VERSIONS
from trainyard.client.observe.render import rendered
from trainyard.spec.frameworks import SHIPPED_JOBS
from trainyard.spec.loading.stack import load_stack
from trainyard.spec.rules.federation import NO_INVITATION, NO_KEY

PINS = {
    "kueue": "sigs.k8s.io/kueue v",
    "trainer": "kubeflow/trainer/v2 v",
    "containerd": "github.com/containerd/containerd/v2 v",
    "coredns": "github.com/coredns/coredns v",
    "device-plugin": "github.com/NVIDIA/k8s-device-plugin v",
    "etcd": "go.etcd.io/etcd/server/v3 v",
    "etcd-tools": "go.etcd.io/etcd/etcdctl/v3 v",
    "kubernetes-1.33": "kubernetes-server-",
    "kubernetes-1.35": "k8s.io/kubernetes v",
    "kubernetes-1.36": "k8s.io/kubernetes v",
    "nvidia-toolkit": "github.com/NVIDIA/nvidia-container-toolkit v",
    "flannel": "github.com/flannel-io/flannel v",
    "kubernetes": "kubernetes-server-",
    "pulumi": "github.com/pulumi/pulumi/pkg/v3 v",
    "training-operator": "github.com/kubeflow/training-operator v",
}


def git(*words):
    return subprocess.check_output(["git", *words], cwd=CHECKOUT, text=True, timeout=30)


def committed(pattern):
    return git("ls-files", pattern).split()


def test_the_kubernetes_provider_has_the_version_of_its_sdk():
    """Its Go module has no tags, so its lock file names a commit."""
    assert f'"{VERSIONS["pulumi-kubernetes"]}"' in (CHECKOUT / "images/pulumi-kubernetes/main.go").read_text()
    assert metadata.version("pulumi-kubernetes") == VERSIONS["pulumi-kubernetes"]


@pytest.mark.parametrize("name", sorted(VERSIONS.keys() - {"pulumi-kubernetes"}))
def test_the_table_of_versions_agrees_with_the_lock_files(name: str) -> None:
    lock = CHECKOUT / "images" / name / ("conda.lock" if PINS[name] == "kubernetes-server-" else "go.mod")
    assert re.search(rf"{re.escape(PINS[name] + VERSIONS[name])}\b", lock.read_text())


@pytest.mark.needs_history
def test_the_shipped_jobs_are_known_as_such() -> None:
    """A shipped job that no framework lists counts as the user's own, and an upgrade would train it again."""
    assert sorted(Path(file).parent.name for file in committed("jobs/*/job.py")) == sorted(SHIPPED_JOBS)


@pytest.mark.needs_history
def test_no_committed_stack_file_is_tied_to_one_passphrase() -> None:
    files = committed("stacks/Pulumi.*.yaml")
    assert files
    assert [file for file in files if "encryptionsalt" in git("show", f":{file}")] == []


def test_every_example_is_sound_and_renders(tmp_path: Path) -> None:
    pages = (page.read_text() for page in [CHECKOUT / "README.md", *CHECKOUT.glob("docs/**/*.md")])
    examples = [text for page in pages for text in re.findall(r"```yaml\n(config:.*?)```", page, re.DOTALL)]
    examples += [file.read_text() for file in CHECKOUT.glob("stacks/Pulumi.*.yaml")]
    assert len(examples) >= 3
    (tmp_path / "bert").mkdir()
    (tmp_path / "manifests").mkdir()
    for text in examples:
        (file := tmp_path / "Pulumi.example.yaml").write_text(text)
        stack = load_stack(file, excused=(NO_KEY, NO_INVITATION))
        jobs = [each for each in yaml.safe_load_all(rendered(stack)) if each["kind"].endswith("Job")]
        assert len(jobs) == len(stack.runs)
        assert jobs or stack.addons


def test_the_manual_has_the_models_keys() -> None:
    written = subprocess.check_output(
        [sys.executable, "scripts/write_reference.py"], cwd=CHECKOUT, text=True, timeout=60
    )
    assert (CHECKOUT / "docs/stack-file.md").read_text() == written, "Run scripts/write_reference.py --write."


@pytest.mark.parametrize("page", ["commands", "python-api"])
def test_the_reference_has_todays_commands_and_api(page):
    words = ["scripts/write_interfaces.py", page]
    written = subprocess.check_output([sys.executable, *words], cwd=CHECKOUT, text=True, timeout=60)
    assert (CHECKOUT / f"docs/{page}.md").read_text() == written, f"Run {' '.join(words)} --write."


def test_the_components_have_the_models_keys():
    written = subprocess.check_output([sys.executable, "scripts/write_args.py"], cwd=CHECKOUT, text=True, timeout=60)
    assert (CHECKOUT / "trainyard/resources/args.py").read_text() == written, "Run scripts/write_args.py --write."


@pytest.mark.parametrize("page", sorted([*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/**/*.md")]), ids=lambda p: p.stem)
def test_every_link_leads_somewhere(page: Path) -> None:
    def exists(link: str) -> bool:
        path, _, anchor = link.partition("#")
        if not (target := page.parent / (path or page.name)).exists() or not anchor:
            return target.exists()
        titles = re.findall(r"(?m)^#+ (.*)", target.read_text())
        return anchor in (re.sub(r"[^-\w ]", "", title).lower().replace(" ", "-") for title in titles)

    assert [link for link in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text()) if not exists(link)] == []
