"""Measures all-reduce between neighbouring nodes. `trainyard doctor --all-reduce` runs it, and judges the figures."""

from trainyard.spec import RunSpec


def declare() -> RunSpec:
    return RunSpec(
        framework="pytorch",
        image="pytorch",
        code="code",
        command=["python", "measure.py"],
        nodes=2,
        processes=1,
        spread=True,
        deadline="15m",
    )
