import os

# Before numpy and torch load. With several test workers, their threads would only spin.
os.environ.setdefault("OMP_NUM_THREADS", "1")

import pytest
from hypothesis import settings

import edge_summarizer  # noqa: F401  (turns telemetry off before a test can import onnxruntime)

pytest_plugins = ["tests.support.models", "tests.support.cameras"]

MAY_SKIP = {"gpu", "footage"}

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="count a skipped test as a failure")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if (
        report.skipped
        and item.config.getoption("--no-skips")
        and not MAY_SKIP & {mark.name for mark in item.iter_markers()}
    ):
        report.outcome = "failed"
        report.longrepr = f"skipped under --no-skips: {call.excinfo.value}"
    return report
