"""`check` and `render` of a thousand runs in included files."""

import yaml

from benchmarks.measuring import Goal, duration, sample
from tests.workspace import Workspace

_FILES, _RUNS_IN_EACH, _ROUNDS = 10, 100, 5


def measure(workspace: Workspace) -> list[Goal]:
    workspace.write("many/code/train.py", "print('training')\n")
    for part in range(_FILES):
        runs = {f"run-{part}-{number}": _run(part, number) for number in range(_RUNS_IN_EACH)}
        workspace.write(f"many/{part}.yaml", yaml.safe_dump({"trainyard:runs": runs}))
    workspace.write("Pulumi.many.yaml", "config:\n  trainyard:include: [many/*.yaml]\n")
    goals = []
    for verb in ("check", "render"):
        # The kernel's own count of the peak, since sampling would miss that of so short a command.
        timed = ("python", "-c", _WITH_PEAK, "trainyard", verb, "Pulumi.many.yaml")
        peak_mb = int(workspace.run(*timed)) * 1024 / 1e6
        samples = [sample(workspace, *timed[3:]) for _ in range(_ROUNDS)]
        goals.append(duration(f"{verb} of 1,000 runs, seconds", samples, 3))
        goals.append(Goal(f"{verb} of 1,000 runs, MB", round(peak_mb), 200, {}))
    return goals


_WITH_PEAK = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def _run(part: int, number: int) -> dict[str, object]:
    return {
        "image": "pytorch",
        "code": "many/code",
        "setup": "pip install -e .",
        "command": ["python", "train.py", "--seed", str(number)],
        "nodes": 2,
        "gpus": 8,
        "cpu": 32,
        "memory": "128Gi",
        "env": {"PROJECT": f"part-{part}"},
        "volumes": {"data": "/data"},
        "output": "data",
        "after": [f"run-{part}-{number - 1}"] if number else [],
        "retries": 3,
        "deadline": "48h",
    }
