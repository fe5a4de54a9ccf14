"""Turns metric curves into the coordinates of SVG line charts."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from trainyard.common.diagnose.reports import Curve

WIDTH, HEIGHT = 480, 240
LEFT, RIGHT, TOP, BOTTOM = 56, WIDTH - 16, 12, HEIGHT - 40
_MOST_POINTS = 600


@dataclass(frozen=True)
class Chart:
    metric: str
    axis: str
    lines: dict[str, list[tuple[float, float]]]
    """The points of each run's line, in SVG coordinates."""
    last_values: dict[str, str]
    x_ticks: dict[float, str]
    y_ticks: dict[float, str]


@dataclass(frozen=True)
class _Scale:
    ticks: list[float]
    start: int
    end: int

    def place(self, value: float) -> float:
        """Returns the SVG coordinate of a value."""
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return round(self.start + share * (self.end - self.start), 1)

    def labels(self) -> dict[float, str]:
        """Returns the label of each tick, by its SVG coordinate."""
        return {self.place(tick): f"{tick:.6g}" for tick in self.ticks}


def chart(metric: str, axis: str, by_run: Mapping[str, Curve]) -> Chart:
    """Lays out the chart of one metric, with a line for each run."""
    points = [point for curve in by_run.values() for point in curve]
    x_scale = _Scale(_round_ticks([x for x, _ in points]), LEFT, RIGHT)
    y_scale = _Scale(_round_ticks([y for _, y in points]), BOTTOM, TOP)
    lines = {run: [(x_scale.place(x), y_scale.place(y)) for x, y in _sampled(curve)] for run, curve in by_run.items()}
    last_values = {run: f"{curve[-1][1]:.4g}" for run, curve in by_run.items()}
    return Chart(metric, axis, lines, last_values, x_scale.labels(), y_scale.labels())


def _sampled(curve: Curve) -> Curve:
    """Downsamples a curve. It keeps the lowest and highest point of each stretch, so that no spike is lost."""
    size = math.ceil(2 * len(curve) / _MOST_POINTS)
    stretches = (curve[start : start + size] for start in range(0, len(curve), size))
    extremes = {pick(each, key=lambda point: point[1]) for each in stretches for pick in (min, max)}
    return sorted({curve[0], *extremes, curve[-1]})


def _round_ticks(values: list[float]) -> list[float]:
    """Returns about five round numbers whose range encloses the values."""
    low, high = min(values), max(values)
    if math.isclose(low, high, abs_tol=1e-200):
        low, high = (
            low - (abs(low) / 2 if abs(low) > 1e-200 else 1),
            high + (abs(high) / 2 if abs(high) > 1e-200 else 1),
        )
    power = 10.0 ** math.floor(math.log10((high - low) / 5))
    step = next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor * 5 >= high - low)
    return [count * step for count in range(math.floor(low / step), math.ceil(high / step) + 1)]
