"""raise_midway RANK SCRIPT [OPTION...]: runs a framework's example, in which that rank raises at its third step."""

import runpy
import sys

from common import Progress

failing, take_step = int(sys.argv[1]), Progress.step


def step(progress: Progress, number: int, loss: float) -> None:
    if progress.rank == failing and number == 3:
        raise ArithmeticError("on purpose")
    take_step(progress, number, loss)


Progress.step = step
sys.argv = sys.argv[2:]
runpy.run_path(sys.argv[0], run_name="__main__")
