"""On its way out, a rank that has raised may wait for the others, which wait for it: in OneFlow for ever."""

from trainyard.pod.ranks.python_hook import add_hook

# The alarm is for a wait that begins when Python is gone.
_END_AFTER_RAISING = """
import faulthandler, os, signal, sys
def report(*error, earlier=sys.excepthook):
    earlier(*error)
    if not (sys.flags.interactive or hasattr(sys, "ps1")):
        faulthandler.dump_traceback_later(20, exit=True, file=os.open(os.devnull, os.O_WRONLY))
        signal.alarm(21)
sys.excepthook = report
"""


def exit_on_exception() -> None:
    """For the Pythons that this process starts."""
    add_hook(_END_AFTER_RAISING)
