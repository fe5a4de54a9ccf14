"""A site that trains a small PanGu-style language model with others, on one of three made-up languages."""

from typing import Literal

from pydantic import NonNegativeInt

from trainyard.spec import RunSpec
from trainyard.spec.federation import Federation, Join, Rearranged

# The shared names are MindSpore's. A linear layer of PyTorch's keeps its matrix transposed.
_FROM_PYTORCH: dict[str, Rearranged | str | None] = {
    "blocks.*.weight": Rearranged(name="*", axes=[1, 0]),
    "*.weight": "*",
}


def declare(
    framework: Literal["pytorch", "mindspore"] = "pytorch",
    language: Literal[0, 1, 2] = 0,
    steps_alone: NonNegativeInt = 0,
) -> RunSpec:
    """With `steps_alone`, it afterwards trains a model by itself, and reports that one's loss too."""
    return RunSpec(
        framework=framework,
        image=framework,
        code="../frameworks",
        command=["python", f"federate_{framework}.py", f"--language={language}", f"--steps-alone={steps_alone}"],
        federation=Federation(join=Join(mapping=_FROM_PYTORCH if framework == "pytorch" else {})),
    )
