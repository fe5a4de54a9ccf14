"""What the number of runs costs, with suspended ones, and how soon a run trains again after losing a rank."""

import shutil
import time
from pathlib import Path

import yaml

from benchmarks import one_object
from benchmarks.measuring import Goal, Sample, comparison, duration, median, new_project, sample, side_by_side
from tests.lab import machine
from tests.workspace import CHECKOUT, UP, Workspace

_SHORT_ROUNDS = 5
_SUSPENDED = {"image": "debian", "command": ["sleep", "1"], "nodes": 2, "gpus": 1, "suspend": True}
_STEADY = {"image": "pytorch", "code": "code", "command": ["python", "checkpointed.py"], "nodes": 2, "gpus": 1}
_STEADY |= {"output": "data", "grace": "1s", "retries": 1, "wait": "submitted"}


def measure(rounds: int) -> list[Goal]:
    with new_project() as workspace:
        print("Bringing the lab up")
        workspace.up()
        return [recovery(workspace, rounds), *sizes(workspace)]


def _own_stack(workspace: Workspace, name: str) -> None:
    workspace.declare("cluster", name, kubeconfig=str(machine.lab_of(workspace).folder / "access/kubeconfig"))
    workspace.run("pulumi", "stack", "select", "--create", name)


def _empty_components(workspace: Workspace) -> Path:
    """Returns a project that shows what Pulumi itself costs for each resource."""
    project = shutil.copytree(Path(__file__).parent / "empty-components", workspace.root.parent / "empty-components")
    (project / ".venv").symlink_to(workspace.root / ".venv")
    return project


def sizes(workspace: Workspace) -> list[Goal]:
    workspace.run("pulumi", "stack", "select", "lab")
    baseline = (*UP, "--stack=one", f"--cwd={one_object.prepare(workspace)}")
    workspace.run(*baseline)
    empty = f"--cwd={_empty_components(workspace)}"
    goals, creating, creating_empty = [], {}, {}
    for count, target in ((100, 2), (1000, 2.5)):
        print(f"Creating {count} runs")
        _own_stack(workspace, stack := f"many{count}")
        runs = {f"{stack}-{number}": _SUSPENDED | {"env": {"NUMBER": number}} for number in range(count)}
        workspace.write(f"{stack}.yaml", yaml.safe_dump({"trainyard:runs": runs}))
        document = yaml.safe_load((file := workspace.stack_file(stack)).read_text())
        document["config"]["trainyard:include"] = [f"{stack}.yaml"]
        file.write_text(yaml.safe_dump(document))
        workspace.run("pulumi", "stack", "init", stack, empty)
        creating[count], creating_empty[count] = [sample(workspace, *UP)], sample(workspace, *UP, empty).seconds
        commands = (*UP, "--expect-no-changes"), baseline, (*UP, empty)
        rounds = [[sample(workspace, *command) for command in commands] for _ in range(_SHORT_ROUNDS)]
        ours, theirs, floor = zip(*rounds, strict=True)
        goals.append(comparison(f"up with no change at {count:,} runs, over one object", ours, theirs, target))
        goals[-1].raw["empty_components_seconds"] = [round(each.seconds, 2) for each in floor]
    goals.append(comparison("creating 1,000 runs, over creating 100", creating[1000], creating[100], 10))
    goals[-1].raw["empty_components_seconds"] = {count: round(each, 2) for count, each in creating_empty.items()}
    statuses = [sample(workspace, "trainyard", "status", "-s", "many1000") for _ in range(_SHORT_ROUNDS)]
    return [*goals, duration("status at 1,000 runs, seconds", statuses, 2)]


def recovery(workspace: Workspace, rounds: int) -> Goal:
    """A run's own start-up is the time from `rerun` to its first step."""
    shutil.copytree(CHECKOUT / "tests/lab/scripts", workspace.root / "code", dirs_exist_ok=True)
    _own_stack(workspace, "mine")
    workspace.declare("runs", "mine", steady=_STEADY)
    workspace.up()
    starts, recoveries = [], []
    for _ in range(rounds):
        workspace.run("trainyard", "stop", "steady", "-s", "mine")
        workspace.run("trainyard", "rerun", "steady", "-s", "mine")
        start, again = _start_and_recovery(workspace)
        starts.append(start)
        recoveries.append(again)
    workspace.run("trainyard", "stop", "steady", "-s", "mine")
    over = round(median(recoveries) - median(starts), 2)
    return Goal(
        "killed rank to the next step, seconds over the run's start-up", over, 10, side_by_side(recoveries, starts)
    )


def _start_and_recovery(workspace: Workspace) -> tuple[Sample, Sample]:
    with workspace.start("timeout", "300", "trainyard", "logs", "steady", "-f", "--rank=0", "-s", "mine") as log:

        def first_step(since: float) -> Sample:
            for text in ("began at", "step="):
                if not any(text in line for line in log.stdout or []):
                    raise RuntimeError(f"The run never printed {text!r}.")
            return Sample(time.perf_counter() - since, 0)

        try:
            start = first_step(time.perf_counter())
            pod = workspace.runs("mine")["steady"]["pods"][1]["pod"]
            workspace.attempt("kubectl", "exec", pod, "-c", "pytorch", "--", "sh", "-c", "kill -9 $(cat /tmp/pid)")
            return start, first_step(time.perf_counter())
        finally:
            log.terminate()
