"""In the pod: POSIX shell scripts around a run's command.

They stand in the job object itself, so an image needs only `sh`, and `render` shows all that will run.
"""

import functools
from pathlib import Path


@functools.cache
def script(name: str) -> str:
    """Without comments and indentation, since every pod carries it."""
    lines = (line.strip() for line in Path(__file__).with_name(f"{name}.sh").read_text().splitlines())
    return "\n".join(line for line in lines if line and not line.startswith("# "))


def under(name: str, *words: str) -> list[str]:
    return ["sh", "-c", script(name), name, *words]
