"""`map --html`: writes one self-contained page. It has no script, and all users' text in it is escaped."""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import jinja2

from trainyard.client.federation.status import federation_status, other_results
from trainyard.client.observe import charts
from trainyard.client.observe.layout import Layout
from trainyard.client.runs.store import stored_lines
from trainyard.client.runs.target import Target
from trainyard.common.api.run import status_of
from trainyard.common.api.store import METRICS_FILE
from trainyard.common.diagnose.reports import Curve, curves
from trainyard.common.errors import TrainyardError
from trainyard.common.kube.client import KubeError

# From the Okabe-Ito palette, whose colours colour-blind readers can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7f7f7f")
_DASHES = ("none", "6 3", "2 3")


def write_page(target: Target, layout: Layout, file: Path) -> None:
    """Fetches the runs' metrics from the controller, and writes the page to a file."""
    metrics = {}
    for name, run in layout.runs.items():
        with suppress(KubeError):  # with the controller down, the page still shows the hosts
            metrics[name] = stored_lines(target.kube, run, run["spec"]["attempt"], METRICS_FILE)
    try:
        file.write_text(page(target.connection.stack or target.owner, layout, metrics), encoding="utf-8")
    except OSError as error:
        raise TrainyardError(f"Cannot write {file}: {error.strerror}.") from None


def page(title: str, layout: Layout, metric_lines: dict[str, list[str]]) -> str:
    """Returns the HTML page that shows the layout, with a chart for each metric."""
    by_metric: dict[tuple[str, str], dict[str, Curve]] = {}
    statuses = {name: status_of(run) for name, run in layout.runs.items()}
    federations = {name: federation for name, status in statuses.items() if (federation := federation_status(status))}
    for name, lines in metric_lines.items():
        for (metric, axis), curve in curves(lines).items():
            shared, _, site = metric.rpartition(".")
            is_of_a_site = name in federations and shared
            key, label = ((shared, "round"), f"{name}: {site}") if is_of_a_site else ((metric, axis), name)
            by_metric.setdefault(key, {})[label] = curve
    labels = dict.fromkeys([*layout.runs, *(label for each in by_metric.values() for label in each)])
    losses_first = sorted(by_metric, key=lambda key: ("loss" not in key[0], key))
    templates = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    return templates.from_string(Path(__file__).with_name("page.html").read_text(encoding="utf-8")).render(
        title=title,
        written=f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        layout=layout,
        statuses=statuses,
        federations=federations,
        other_results=other_results,
        colours={name: _COLOURS[index % len(_COLOURS)] for index, name in enumerate(labels)},
        dashes={name: _DASHES[index // len(_COLOURS) % len(_DASHES)] for index, name in enumerate(labels)},
        charts=[charts.chart(*key, by_metric[key]) for key in losses_first],
        frame=charts,
    )
