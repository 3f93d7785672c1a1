"""Reads the review page without a browser."""

import re
from datetime import UTC, datetime, timedelta

from edge_summarizer.review.pages import create_app


def at(hour):
    """That hour of 4 May in Berlin."""
    return datetime(2026, 5, 3, 22, tzinfo=UTC) + timedelta(hours=hour)


def get(folder, address="/"):
    return create_app([folder]).test_client().get(address)


def words(response):
    return " ".join(re.sub(r"<[^>]*>", " ", response.text).split())


def grid(response, style="", prefix="k"):
    """The row ids in the list of all keyframes, or in another."""
    return re.findall(rf'{style}" id="{prefix}\d+-(\d+)"', response.text)
