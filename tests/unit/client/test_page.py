import json
from html.parser import HTMLParser

from hypothesis import given
from hypothesis import strategies as st

from trainyard.client.observe import charts
from trainyard.client.observe.layout import Layout, RankPlacement
from trainyard.client.observe.page import page

MARKUP = '"><script src=x>{{ 7 * 7 }}'


class Tags(HTMLParser):
    def __init__(self, text: str) -> None:
        super().__init__()
        self.names: set[str] = set()
        self.text = ""
        self.feed(text)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.names |= {tag, *(name for name, _ in attrs)}

    def handle_data(self, data: str) -> None:
        self.text += data


def test_users_text_stays_text_and_nothing_is_loaded() -> None:
    status = {"attempt": 1, "state": "Failed", "message": MARKUP, "results": {MARKUP: MARKUP}}
    seat = RankPlacement("a", 0, "master", "host", "1 GPU", [MARKUP], {"data": MARKUP}, is_over=True)
    layout = Layout({"host": None}, {"a": {"spec": {"attempt": 1}, "status": status}}, [seat])
    line = f"2026-01-01T00:00:00.0Z trainyard-metric {json.dumps({MARKUP: 1})}"
    found = Tags(page(MARKUP, layout, {"a": [line]}))
    assert ("polyline" in found.names, found.names & {"script", "src", "href"}) == (True, set())
    assert found.text.count(MARKUP) == 8


@given(st.lists(st.floats(-1e299, 1e299), min_size=1, max_size=20))
def test_any_curve_lies_within_its_chart(values: list[float]) -> None:
    (points,) = charts.chart("loss", "step", {"a": list(enumerate(values))}).lines.values()
    assert all(charts.LEFT <= x <= charts.RIGHT and charts.TOP <= y <= charts.BOTTOM for x, y in points)


def test_a_long_curve_is_drawn_with_fewer_points_and_keeps_its_spike() -> None:
    curve = [(step, 10.0 if step == 7777 else 0.0) for step in range(20_000)]
    (points,) = charts.chart("loss", "step", {"a": curve}).lines.values()
    assert (len(points) < 700, min(y for _, y in points)) == (True, charts.TOP)
