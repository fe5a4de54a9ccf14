"""Pre-trains LiBai's BERT or GPT-2 on the bytes of a text. The run's `parallel` says how its ranks divide the work."""

from typing import Literal

from pydantic import PositiveInt

from trainyard.spec import RunSpec

_TINY = {"layers": 2, "hidden": 32, "heads": 4, "length": 32, "batch": 8, "rate": 0.003}
_FULL = {"layers": 12, "hidden": 768, "heads": 12, "batch": 8, "rate": 0.0001}
_FULL_LENGTHS = {"bert": 512, "gpt2": 1024}


def declare(
    model: Literal["bert", "gpt2"] = "gpt2",
    size: Literal["tiny", "full"] = "tiny",
    text: str = "",
    steps: PositiveInt = 30,
) -> RunSpec:
    """`full` has the layers of BERT-base and of the smallest GPT-2. `text` is a file as the pod sees it."""
    sizes = _TINY if size == "tiny" else _FULL | {"length": _FULL_LENGTHS[model]}
    options = [f"--{key}={value}" for key, value in (sizes | {"model": model, "text": text, "steps": steps}).items()]
    return RunSpec(
        framework="oneflow", image="libai", code="../frameworks", command=["python", "train_libai.py", *options]
    )
