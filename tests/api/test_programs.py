"""Stacks that are declared in Python. The rules of a run's life hold for them as for a stack file."""

import json

from tests.api.project import SUCCEEDS, TRAINS
from tests.charts import SETTINGS, helm, write_chart
from tests.servers import files_on_loopback
from tests.workspace import UP
from trainyard.common.kube.kinds import CONFIG_MAP, RUN, SECRET, VOLUME_CLAIM

HEAD = """
import pulumi
from trainyard.resources import Addon, Cluster, Run, Volume, deploy
trains = {"image": "stand-in/trains", "command": "python train.py"}
succeeds = {"image": "stand-in/succeeds", "command": "python train.py", "wait": "finished"}
"""
CLUSTER = 'cluster = Cluster.existing("theirs", kubeconfig="kubeconfig", namespace=namespace)\n'
COMPONENTS = """
from pulumi_kubernetes.helm.v4 import Chart
from pulumi_kubernetes.yaml.v2 import ConfigGroup
here = pulumi.ResourceOptions(provider=cluster.kubernetes)
login = {"repo": repository, "username": "me", "password": pulumi.Config("my").require_secret("password")}
Chart(
    "web", chart="web", repository_opts=login, namespace=namespace, skip_await=True, opts=here,
    values={"token": "before", "replicaCount": 0}, post_renderer={"command": "sed", "args": ["s/before@/after@/"]},
)
def of_kind(kind, name, **fields):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": namespace}, **fields}
objects = [of_kind("ConfigMap", "plain", data={"colour": "blue"}), of_kind("Secret", "login", data={"key": "aGlkZGVu"})]
group = ConfigGroup("group", objs=objects, opts=here)
maps = group.resources.apply(lambda found: [each for each in found if type(each).__name__ == "ConfigMap"])
pulumi.export("colour", maps[0].data["colour"])
"""


def write(me, program):
    me.write("stacks/__main__.py", f"{HEAD}namespace = {me.namespace!r}\n{program}\n")


def test_runs_move_from_the_stack_file_into_python_and_keep_their_rules(me):
    me.submit(done=SUCCEEDS, long=TRAINS | {"after": ["done"]})
    me.reaches("long", "Running")
    started, done = me.started, 'done = Run("done", cluster=cluster, **succeeds)\n'
    me.declare("runs", "mine", done=None, long=None)
    waiting = 'long = Run("long", cluster=cluster, after=[done], wait="finished", **trains)'
    write(me, f'{CLUSTER}{done}{waiting}\npulumi.export("loss", long.results["loss"])')
    me.run("pulumi", "preview")
    write(me, CLUSTER + done + 'Run("long", cluster=cluster, after=[done], **trains)')
    me.up()
    me.run(*UP, "--expect-no-changes")
    assert (me.started, me.runs("mine").keys()) == (started, {"done", "long"})

    write(me, CLUSTER + done + 'Run("renamed", cluster=cluster, after=[done], **trains)')
    assert "`trainyard stop long -s mine`" in me.fails("pulumi", "preview")

    write(me, CLUSTER + 'raise ValueError("halfway")')
    said = me.fails(*UP)
    assert ("ValueError: halfway" in said, said.count("Traceback")) == (True, 1), said

    parent = 'opts=pulumi.ResourceOptions(parent=pulumi.ComponentResource("my:index:Group", "group"))'
    write(
        me,
        CLUSTER
        + done.replace("cluster,", f"cluster, {parent},")
        + 'Run("long", cluster=cluster, after=[done], **trains)',
    )
    me.up()
    assert (me.started, me.status("done")["state"]) == (started, "Succeeded")
    me.run("trainyard", "stop", "long")
    me.run("trainyard", "rerun", "long")
    assert me.reaches("long", "Running")["attempt"] == 2
    assert "stop --all" in me.fails("pulumi", "destroy", "--yes", "--skip-preview")


def test_any_value_may_be_an_output_of_a_resource_in_the_cluster(me):
    me.run("pulumi", "config", "set", "--secret", "my:kubeconfig", (me.root / "kubeconfig").read_text())
    program = """
from pulumi_kubernetes.core.v1 import ConfigMap
cluster = Cluster.existing("theirs", kubeconfig=pulumi.Config("my").require_secret("kubeconfig"), namespace=namespace)
own = ConfigMap("own", data={"size": "1Gi"}, opts=pulumi.ResourceOptions(provider=cluster.kubernetes))
Volume("scratch", cluster=cluster, kind="claim", size=own.data["size"])
Addon("login", cluster=cluster, namespace=namespace, secrets={"login": {"uid": own.metadata.uid}})
first = Run("first", cluster=cluster, env={"UID": own.metadata.uid}, **succeeds)
Run("second", cluster=cluster, env={"STATE": first.state}, **succeeds)
Addon("report", cluster=cluster, namespace=namespace, secrets={"report": {"state": first.state}})
pulumi.export("uid", own.metadata.uid)
"""
    write(me, program)
    me.run("pulumi", "up", "--yes")
    uid = me.run("pulumi", "stack", "output", "uid").strip()
    assert uid in {each["metadata"]["uid"] for each in me.kube.find(CONFIG_MAP, me.namespace)}
    assert uid in json.dumps(me.kube.get(RUN, "first", me.namespace)["spec"]["job"])
    assert '"Succeeded"' in json.dumps(me.kube.get(RUN, "second", me.namespace)["spec"]["job"])
    assert me.kube.get(SECRET, "report", me.namespace)["data"] == {"state": "U3VjY2VlZGVk"}
    assert me.kube.get(VOLUME_CLAIM, "scratch", me.namespace)["spec"]["resources"]["requests"] == {"storage": "1Gi"}
    me.run("pulumi", "up", "--yes", "--expect-no-changes")
    token = json.loads((me.root / "kubeconfig").read_text())["users"][0]["user"]["token"]
    assert token not in me.run("pulumi", "stack", "export") + (me.root / ".trainyard/programs/mine.json").read_text()


def test_a_program_adds_to_its_stack_file_and_the_commands_see_both(me):
    me.write_runs(declared=SUCCEEDS)
    write(me, 'cluster = deploy()\nRun("added", cluster=cluster, after=[cluster.runs["declared"]], **succeeds)')
    me.up()
    assert {name: run["state"] for name, run in me.runs("mine").items()} == dict.fromkeys(
        ["added", "declared"], "Succeeded"
    )
    me.run("trainyard", "rerun", "added")
    assert me.reaches("added", "Succeeded")["attempt"] == 2
    write(me, "deploy()")
    me.up()
    assert (list(me.runs("mine")), list(me.root.glob(".trainyard/programs/*"))) == (["declared"], [])


def test_a_run_with_no_cluster_is_not_removed_while_it_trains(me):
    write(me, 'Run("done", namespace=namespace, **succeeds)\nRun("long", namespace=namespace, **trains)')
    me.up()
    write(me, 'Run("done", namespace=namespace, **succeeds)')
    assert "long is training" in me.fails("pulumi", "preview")
    me.finish("long")
    me.up()
    assert [run["metadata"]["name"] for run in me.kube.find(RUN, me.namespace)] == ["done"]


def test_the_components_of_pulumi_kubernetes_work_in_trainyards_build_of_it(me, tmp_path):
    chart = write_chart(tmp_path / "web", settings=SETTINGS)
    helm("package", chart, f"--destination={tmp_path}/served")
    helm("repo", "index", tmp_path / "served")
    me.run("pulumi", "config", "set", "--secret", "my:password", "the-password")
    with files_on_loopback(tmp_path / "served", "me:the-password") as address:
        write(me, f"{CLUSTER}repository = 'http://{address}'{COMPONENTS}")
        me.run("pulumi", "up", "--yes")
        me.run("pulumi", "up", "--yes", "--expect-no-changes")
    assert me.kube.get(CONFIG_MAP, "settings", me.namespace)["data"]["url"] == "https://me:after@host"
    assert me.kube.get(SECRET, "login", me.namespace)["data"] == {"key": "aGlkZGVu"}
    assert me.run("pulumi", "stack", "output", "colour").strip() == "blue"
    state = me.run("pulumi", "stack", "export")
    assert ("kubernetes:apps/v1:Deployment" in state, "kubernetes:core/v1:Secret" in state) == (True, True)
    assert "the-password" not in state


def test_the_state_keeps_no_job_and_a_run_can_still_be_compared_frozen_and_changed(me):
    def declare(seed, options="None"):
        write(me, f'{CLUSTER}Run("a", cluster=cluster, env={{"SEED": "{seed}"}}, opts={options}, **succeeds)')

    declare("first")
    me.up()
    assert "restartPolicy" not in me.run("pulumi", "stack", "export")
    declare("second", 'pulumi.ResourceOptions(ignore_changes=["*"])')
    me.run(*UP, "--expect-no-changes")
    declare("second")
    assert '"first" => "second"' in me.run("pulumi", "preview", "--diff")
    me.run("pulumi", "up", "--yes")
    spec = me.kube.get(RUN, "a", me.namespace)["spec"]
    assert (spec["attempt"], "second" in json.dumps(spec["job"])) == (2, True)
