"""Under CI, a test that is skipped has failed."""

import os
from collections.abc import Generator

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(config, items):
    """The public job files lie beside the checkout, and a fresh clone has none."""
    if not (config.rootpath.parent / "shared/manifests").is_dir():
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("needs_shared")])
        items[:] = [item for item in items if not item.get_closest_marker("needs_shared")]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport() -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"skipped under CI: {report.longrepr}"
    return report
