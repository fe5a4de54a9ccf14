"""Ends a rank that has raised. While exiting, it may wait for ranks that wait for it: in OneFlow, for ever."""

from trainyard.pod.ranks.python_hook import add_hook

# The alarm covers a hang that begins after the interpreter has shut down.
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
    """Makes every Python that this process starts exit within about 20 s of an uncaught exception."""
    add_hook(_END_AFTER_RAISING)
