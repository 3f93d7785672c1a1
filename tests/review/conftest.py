import os
import time

import pytest


@pytest.fixture(autouse=True, scope="module")
def berlin_time():
    """A zone that is not UTC and has summer time, spelt so that it needs no zone database."""
    before = os.environ.get("TZ")
    os.environ["TZ"] = "CET-1CEST,M3.5.0,M10.5.0/3"
    time.tzset()
    yield
    os.environ.pop("TZ")
    os.environ.update({"TZ": before} if before is not None else {})
    time.tzset()
