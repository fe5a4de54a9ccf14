"""PyTorch 2.10 wrote the fixture for TensorBoard: 450 losses, two scalars as tensors, text and a histogram."""

from tests.unit.controller.test_store import at
from tests.workspace import CHECKOUT
from trainyard.common.diagnose.reports import curves
from trainyard.pod.supervisor.event_files import EventFiles

EVENTS = (CHECKOUT / "tests/fixtures/events.out.tfevents.0").read_bytes()


def drawn(lines):
    return {name: points for (name, _), points in curves(at(n, line) for n, line in enumerate(lines)).items()}


def test_scalars_become_curves_and_many_steps_are_thinned(tmp_path):
    files = EventFiles([tmp_path], frozenset())
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs/events.out.tfevents.1").write_bytes(EVENTS)
    found = drawn(files.new_lines())
    losses = found.pop("train/loss")
    assert found == {"eval/accuracy": [(301, 0.5)], "eval/exact": [(301, 0.25)]}
    assert (100 < len(losses) <= 201, losses[-1][0], files.new_lines()) == (True, 449, [])
    assert all(abs(value * (step + 1) - 1) < 1e-5 for step, value in losses)


def test_a_file_is_followed_as_it_grows_and_what_an_earlier_try_wrote_is_skipped(tmp_path):
    (tmp_path / "events.out.tfevents.0").write_bytes(EVENTS)
    files, lines = EventFiles([tmp_path], frozenset()), []
    for end in range(0, len(EVENTS) + 999, 999):
        (tmp_path / "events.out.tfevents.1").write_bytes(EVENTS[:end])
        lines += files.new_lines()
    assert ([step for step, _ in drawn(lines)["train/loss"]], len(lines)) == (list(range(450)), 451)
