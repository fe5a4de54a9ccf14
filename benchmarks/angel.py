"""Angel's DeepFM as a run, beside the same `spark-submit` typed on a host."""

import shlex

import yaml

from benchmarks.measuring import Goal, Sample, comparison, new_project, sample
from tests.lab import machine
from tests.workspace import CHECKOUT, UP
from trainyard.spec.loading.stack import load_stack

_SPARK = "/usr/local/lib/trainyard/spark"
_PREPARE = f"""cd /mnt/trainyard/lake/files && mkdir by-hand && cp {_SPARK}/angel/jars/*.jar by-hand/ &&
cd {_SPARK}/spark/jars && python3 -m zipfile -c /tmp/spark.zip *.jar && cp /tmp/spark.zip "$OLDPWD/by-hand/"
"""
_SUBMIT = f"""jars=$(cd /mnt/trainyard/lake/files && ls by-hand/*.jar | sed "s|^|$0/|" | paste -sd,)
exec trainyard-spark-submit --master yarn --deploy-mode cluster --class trainyard.DeepFm --jars "$jars" \
    --driver-memory 1g --executor-memory 1g --num-executors 2 --executor-cores 1 \
    --conf spark.yarn.archive=$0/by-hand/spark.zip --conf spark.ps.jars="$jars" --conf spark.ps.instances=1 \
    --conf spark.ps.cores=1 --conf spark.ps.memory=2g --conf spark.angel.master.memory=2g \
    --conf spark.angel.am.env=MAX_APP_ATTEMPTS=1 {_SPARK}/angel/deepfm.jar "$@"
"""


def measure(rounds: int) -> list[Goal]:
    with new_project() as workspace:
        example = yaml.safe_load((CHECKOUT / "stacks/Pulumi.angel.yaml").read_text())
        workspace.stack_file().write_text(yaml.safe_dump(yaml.safe_load(workspace.stack_file().read_text()) | example))
        workspace.up()
        train = load_stack(workspace.stack_file()).runs["clicks-train"].spec
        top = f"hdfs://{workspace.kubectl('get', 'node', 'node1')['status']['addresses'][0]['address']}:8020"
        data = f"{top}/{workspace.runs()['clicks-data']['output']['folder']}"
        workspace.ssh("node2", _PREPARE)
        workspace.run("cp", ".trainyard/ssh_config", "ssh_config")
        workspace.declare("cluster", "mine", kubeconfig=str(machine.lab_of(workspace).folder / "access/kubeconfig"))
        workspace.run("pulumi", "stack", "init", "mine")
        _, model, *settings = train.args or []
        run = train.written() | {"inputs": {}, "after": [], "args": [data, model, *settings]}
        run = {key: value for key, value in run.items() if key not in ("job", "params")}

        def typed(name: str) -> Sample:
            words = ["sh", "-c", _SUBMIT, top, data, f"{top}/by-hand/{name}", *settings]
            return sample(workspace, "ssh", "-F", "ssh_config", "node2", shlex.join(words))

        typed("warm-up")  # fills the hosts' caches, as the example's run has done for ours
        ours, by_hand = [], []
        for number in range(rounds):
            by_hand.append(typed(f"model-{number}"))
            workspace.declare("runs", "mine", **{f"round-{number}": run})
            ours.append(sample(workspace, *UP))
            if "uploading" in workspace.run("trainyard", "logs", f"round-{number}", "-s", "mine"):
                raise RuntimeError("A file was uploaded again.")
        return [comparison("submission to finish, over spark-submit by hand", ours, by_hand, 1.1)]
