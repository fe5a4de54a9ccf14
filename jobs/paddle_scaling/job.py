"""Trains one model on 1, 2 and 3 nodes in turn, and plots time and loss. It needs an `output`."""

from pydantic import PositiveInt

from trainyard.spec import RunSpec


def declare(most_nodes: PositiveInt = 3, steps: PositiveInt = 100, rows: PositiveInt = 196_608) -> dict[str, RunSpec]:
    runs: dict[str, RunSpec] = {}
    for nodes in range(1, most_nodes + 1):
        runs[f"on-{nodes}"] = RunSpec(
            framework="paddle",
            image="paddle",
            code="../frameworks",
            command=["python", "train_paddle.py", f"--steps={steps}", f"--rows={rows}"],
            nodes=nodes,
            spread=True,
            env={"OMP_NUM_THREADS": "1"},
            after=list(runs)[-1:],  # side by side they would slow each other
        )
    inputs = {f"CURVE_{nodes}": name for nodes, name in enumerate(runs, 1)}
    plot = RunSpec(
        framework="batch", image="plot", code="../frameworks", command=["python", "plot_scaling.py"], inputs=inputs
    )
    return runs | {"plot": plot}
