"""From blank hosts to a finished run, `up` and `site.yml` with no change, and `check`."""

import shutil
from pathlib import Path

from benchmarks import one_object, shell_baseline
from benchmarks.measuring import Goal, Sample, comparison, duration, new_project, sample
from tests.workspace import UP, Workspace

_SHORT_ROUNDS = 9
_PLAYBOOK = ("ansible-playbook", "site.yml", "-e", "stack=lab")


def measure(rounds: int) -> list[Goal]:
    with new_project() as workspace:
        return _measure(workspace, rounds)


def _measure(workspace: Workspace, rounds: int) -> list[Goal]:
    print("Building what both sides use")
    workspace.run("trainyard", "build")
    script = shell_baseline.prepare(workspace)
    other_project = one_object.prepare(workspace)

    def from_blank_hosts(*command: str | Path) -> Sample:
        workspace.run("trainyard", "lab", "down")
        shutil.rmtree(workspace.root / ".trainyard/state/.pulumi/stacks/trainyard", ignore_errors=True)
        workspace.run("pulumi", "stack", "init", "lab")
        workspace.run("trainyard", "lab", "up")
        workspace.run("sync")
        print(f"{Path(command[0]).name}: {(result := sample(workspace, *command)).seconds:.1f} s")
        return result

    print("A round that is not counted, to fill the apt mirror")
    from_blank_hosts(*script)
    first, again = zip(
        *((from_blank_hosts(*_PLAYBOOK), sample(workspace, *_PLAYBOOK)) for _ in range(rounds)), strict=True
    )
    by_hand, ours = zip(*((from_blank_hosts(*script), from_blank_hosts(*UP)) for _ in range(rounds)), strict=True)

    other_up = (*UP, "--cwd", str(other_project))
    workspace.run(*other_up)
    unchanged, one = zip(
        *((sample(workspace, *UP), sample(workspace, *other_up)) for _ in range(_SHORT_ROUNDS)), strict=True
    )
    checks = [sample(workspace, "trainyard", "check", workspace.stack_file()) for _ in range(_SHORT_ROUNDS)]
    peaks = [round(each.peak_mb) for each in ours]
    return [
        comparison("blank hosts to finished run, over a shell script", ours, by_hand, 1),
        comparison("up with no change, over a stack of one Kubernetes object", unchanged, one, 1.5),
        comparison("site.yml with no change, over its first run", again, first, 0.15),
        duration("check, seconds", checks, 0.5),
        Goal("peak memory of Pulumi, provider and Ansible, MB", max(peaks), 1500, {"peak_mb": peaks}),
    ]
