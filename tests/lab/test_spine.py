"""The demo, from a wheel, and all that must not happen after it."""

import base64
import json
import re
import shutil
import time

import pytest

from tests.lab import machine
from tests.lab.manual_pages import follow_first_run
from tests.workspace import CHECKOUT, UP, Workspace, eventually

HOSTS = ("node1", "node2")
SECRET = "a-secret-of-the-user-7f3a"
# A service account's token and kubeadm's. The word alone says nothing: a kubelet logs "failed to fetch token:".
TOKEN_SHAPES = r"eyJhbGciOi|token\W+[a-z0-9]{6}\.[a-z0-9]{16}"


@pytest.fixture(scope="module", autouse=True)
def kernel_before() -> dict[str, bytes]:
    return machine.kernel_settings()


def identity(project: Workspace) -> tuple[object, ...]:
    """It would differ had the run started again."""
    run = project.kubectl("get", "run", "digits")
    attempts = project.ssh("node1", "ls /mnt/trainyard/data/files/runs/digits")
    return run["metadata"]["uid"], run["spec"]["attempt"], run["status"], attempts


def test_preview_names_everything_and_changes_nothing(project: Workspace) -> None:
    planned = project.planned()
    addons = ("flannel", "nvidia-device-plugin", "training-operator", "run-controller")
    named = {*(("Host", each) for each in HOSTS), *(("Addon", each) for each in addons)}
    assert planned.keys() >= named | {("Volume", "data"), ("Run", "digits")}
    assert set(planned.values()) == {"create"}
    assert not machine.lab_of(project).folder.exists()
    assert not json.loads(project.run("pulumi", "stack", "export"))["deployment"].get("resources")


def test_demo_trains_and_says_what_came_of_it(project: Workspace) -> None:
    before = project.stack_file().read_text()
    said, log = project.run("scripts/demo"), (project.root / ".trainyard/demo.log").read_text()
    assert project.stack_file().read_text() == before
    assert len(said.splitlines()) < 60
    results = json.loads(project.run("pulumi", "stack", "output", "runs"))["digits"]["results"]
    assert results["accuracy"] >= 0.9
    for expected in (f"accuracy: {results['accuracy']}", results["checkpoint"], "trainyard logs digits"):
        assert expected in said
    assert not re.search(r"\d GPU", said + log), "GPUs are always called simulated"
    for progress in ("packages", "pushing pytorch", "running"):
        assert progress in log
    assert "warning" not in said + log
    assert len({project.ssh(host, f"sha256sum {results['checkpoint']}") for host in HOSTS}) == 1
    assert "fuse" in project.ssh("node2", f"stat --file-system --format=%T {results['checkpoint']}")


def test_the_first_up_did_not_wait_for_what_it_could_do_early(project: Workspace) -> None:
    # No pod here has this image, so only the pull beside kubeadm can have brought it.
    assert "/kubectl-delivery:" in project.ssh("node1", "sudo trainyard-ctr images list --quiet")
    said = project.run("kubectl", "logs", "--namespace=kubeflow", "deployment/training-operator")
    assert "no cert refresh needed" in said
    assert "refreshing" not in said


def test_ranks_on_different_nodes_held_gpus_and_ended_with_equal_weights(project: Workspace) -> None:
    (job,) = project.kubectl("get", "pytorchjobs")["items"]
    assert job["status"]["conditions"][-1]["type"] == "Succeeded"
    pods = project.kubectl("get", "pods")["items"]
    assert sorted(pod["spec"]["nodeName"] for pod in pods) == list(HOSTS)
    weights = set()
    for pod in pods:
        log = project.run("kubectl", "logs", pod["metadata"]["name"])
        assert re.search(r"of 2 computes on cpu, holding /dev/nvidia[01]\n", log)
        weights.add(re.findall(r"weights (\w{16})", log)[0])
    assert len(weights) == 1


def test_the_parts_are_the_real_ones(project: Workspace) -> None:
    node = project.kubectl("get", "node", "node2")["status"]
    assert node["nodeInfo"]["containerRuntimeVersion"].startswith("containerd://2.")
    assert node["allocatable"]["nvidia.com/gpu"] == "2"
    assert "etcd Version: 3.6." in project.run(
        "kubectl", "exec", "-n", "kube-system", "etcd-node1", "--", "etcd", "--version"
    )
    job = project.kubectl("get", "pytorchjob", "digits-1-0")
    job["metadata"] = {"name": "not.a.label"}
    project.write("refused.json", json.dumps(job))
    assert "admission webhook" in project.fails("kubectl", "create", "--dry-run=server", "-f", "refused.json")


def test_second_up_changes_nothing_and_opens_no_ssh(project: Workspace) -> None:
    before = identity(project)
    logins = [machine.ssh_logins(project, host) for host in HOSTS]
    project.run("pulumi", "up", "--yes", "--expect-no-changes")
    assert min(logins) > 0
    assert [machine.ssh_logins(project, host) for host in HOSTS] == logins
    assert identity(project) == before


def test_ansible_after_pulumi_changes_and_restarts_nothing(project: Workspace) -> None:
    units = "systemctl show --property=Id,InvocationID containerd kubelet chrony ssh 'trainyard-*' | sort"
    before = [project.ssh(host, units) for host in HOSTS]
    for options in ([], ["--check", "--diff"]):
        said = project.run("ansible-playbook", "site.yml", "-e", "stack=lab", *options)
        assert re.findall(r"changed=(\d+)", said) == ["0", "0"]
    assert [project.ssh(host, units) for host in HOSTS] == before


def test_refresh_and_a_deleted_job_train_nothing(project: Workspace) -> None:
    before = identity(project)
    project.run("kubectl", "delete", "pytorchjob", "--all", "--cascade=foreground", "--timeout=120s")
    project.run("pulumi", "refresh", "--yes", "--skip-preview")
    project.run(*UP, "--expect-no-changes")
    assert identity(project) == before
    assert project.kubectl("get", "pytorchjobs,pods")["items"] == []
    assert "[1] weights" in project.run("trainyard", "logs", "digits")


def test_lost_state_and_credentials_train_nothing(project: Workspace) -> None:
    before = identity(project)
    shutil.rmtree(project.root / ".trainyard")
    shutil.rmtree(machine.lab_of(project).folder / "access")
    project.run("scripts/demo")
    assert identity(project) == before
    assert project.kubectl("get", "pytorchjobs,pods")["items"] == []
    assert json.loads(project.run("pulumi", "stack", "output", "runs"))["digits"]["results"]["accuracy"] >= 0.9


def test_the_manuals_first_run_works_as_it_is_written(project: Workspace) -> None:
    follow_first_run(project, "lab")
    eventually(lambda: (run := project.runs()["bert"])["state"] == "Succeeded" and run["attempt"] == 2, pause=3)


def test_a_failed_run_fails_up_with_the_log_of_the_rank_that_failed_first(project: Workspace) -> None:
    shutil.copytree(CHECKOUT / "tests/lab/scripts", project.root / "code")
    command = ["python", "fail_on_rank_one.py"]
    project.declare(
        "runs", broken={"image": "pytorch", "code": "code", "command": command, "nodes": 2, "wait": "finished"}
    )
    project.run("pulumi", "config", "set", "--secret", "--path", "trainyard:runs.broken.env.TOKEN", SECRET)
    said = project.fails("pulumi", "up", "--yes", "--diff").partition("error: broken: Failed")[2]
    ended = time.time()

    assert "broken-1-0-worker-0 (node rank 1" in said
    assert f"RuntimeError: rank 1 gives up; its token has {len(SECRET)} characters" in said
    assert "closed by peer" not in said
    # The time is the script's own, since its pod may still be running when the run has failed.
    assert ended - float(re.search(r"time=(\S+)", project.attempt("trainyard", "logs", "broken")[1])[1]) < 30

    assert "broken failed earlier" in project.up()
    assert project.runs()["broken"]["attempt"] == 1


def test_no_secret_is_in_clear_text(project: Workspace) -> None:
    lab = machine.lab_of(project)
    key = json.loads((lab.folder / "access/kubeconfig").read_text())["users"][0]["user"]["client-key-data"]
    generated = project.ssh("node1", "sudo sh -c 'cd /etc/trainyard/secrets; grep -h . registry-p* moosefs-*'").split()
    assert len(generated) == 3
    secrets = [SECRET, key[100:160], base64.b64decode(key).decode().splitlines()[2], *generated]
    secrets += [base64.b64encode(f"pull:{each}".encode()).decode() for each in generated]
    secrets.append(lab.ssh_key.read_text().splitlines()[3])

    transcript = project.root.parent / "transcript"
    transcript.write_text(transcript.read_text().replace("\n".join(generated), "", 1))  # printed just above
    state = [file for file in (project.root / ".trainyard/state").rglob("*") if file.is_file()]
    for file in [transcript, project.stack_file(), *state]:
        assert not [each for each in secrets if each in file.read_text(errors="replace")], file
    for private in (project.root / ".trainyard", lab.folder):
        assert private.stat().st_mode & 0o077 == 0

    for host in HOSTS:
        (lab.folder / "hosts" / host / "root/home/lab/patterns").write_text("\n".join(secrets))
        readable = "grep -rlsF -f patterns /etc /run /tmp /var/log /var/tmp /var/lib/trainyard /proc/[0-9]*/cmdline"
        logged = f"sudo journalctl | grep -F -f patterns -e key-data; sudo journalctl | grep -E '{TOKEN_SHAPES}'"
        assert project.ssh(host, f"{readable}; {logged}; rm patterns") == ""


def test_destroy_keeps_the_volume_and_up_finds_it_again(project: Workspace) -> None:
    checkpoint = project.runs()["digits"]["results"]["checkpoint"]
    digest = project.ssh("node2", f"sha256sum {checkpoint}")
    project.run("pulumi", "destroy", "--yes", "--skip-preview")
    assert not json.loads(project.run("pulumi", "stack", "export"))["deployment"].get("resources")

    project.declare("runs", digits=None, broken=None, bert=None)
    project.up()
    assert project.ssh("node2", f"sha256sum {checkpoint}") == digest


def test_lab_down_leaves_nothing_and_the_kernel_is_as_it_was(
    project: Workspace, kernel_before: dict[str, bytes]
) -> None:
    lab = machine.lab_of(project)
    namespaces = machine.namespaces_of(lab)
    assert machine.traces_of(lab, namespaces)
    project.run("trainyard", "lab", "down")
    assert machine.traces_of(lab, namespaces) == []
    # A module that was loaded brings settings of its own.
    assert {key: value for key, value in machine.kernel_settings().items() if key in kernel_before} == kernel_before
    project.run("pulumi", "destroy", "--yes", "--skip-preview")
