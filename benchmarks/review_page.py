"""How fast `view` answers over a folder of 100,000 keyframes.

    python -m benchmarks.review_page SCRATCH_FOLDER [--keyframes 100000]

The rows are written straight into the index, and all point at one 1080p JPEG. No answer is cached.
"""

import argparse
import io
import tempfile
import time
from contextlib import closing
from datetime import UTC, date, datetime
from http.client import HTTPConnection
from pathlib import Path
from statistics import median
from urllib.parse import urlsplit

import numpy as np
import psutil
from PIL import Image

from edge_summarizer.messages.embedding import compact
from edge_summarizer.messages.message import Span, new_series_id
from edge_summarizer.review.cameras import midnight
from edge_summarizer.store.store import Store
from tests.support.browser import viewing
from tests.support.keyframes import make_embedding, make_keyframe

SPANS_PER_DAY = 4000
REQUESTS = 20


def build(folder, keyframes, days):
    series, start = new_series_id(), midnight(date(2026, 5, 1))
    embeddings = [compact(make_embedding(seed)) for seed in range(997)]
    jpeg = io.BytesIO()
    noise = np.random.default_rng(0).integers(0, 256, (135, 240, 3), np.uint8)
    Image.fromarray(noise).resize((1920, 1080)).save(jpeg, "JPEG", quality=85)
    header = make_keyframe(width=1920, height=1080, series=series).header

    def moment(share):
        return datetime.fromtimestamp(round(start + share * (days * 86400 - 1), 3), UTC)

    def row(number):
        when = moment(number / keyframes)
        changes = {"sequence": number, "time": when, "feature": embeddings[number % len(embeddings)]}
        return series, number, when.timestamp(), header.model_copy(update=changes).model_dump_json()

    count = days * SPANS_PER_DAY
    spans = (
        Span(number=n, state=("quiet", "active")[n % 2], start=moment(n / count), end=moment((n + 1) / count))
        for n in range(count)
    )
    with closing(Store(folder, "subscribe")) as store:
        (folder / "one.jpg").write_bytes(jpeg.getvalue())
        store.add_spans("gate", series, spans)
        with store.transaction() as index:
            insert = "INSERT INTO keyframes VALUES (NULL, 'gate', ?, ?, ?, 0, 0, 'one.jpg', ?, NULL, NULL)"
            index.executemany(insert, map(row, range(1, keyframes + 1)))


def milliseconds(address, path):
    with closing(HTTPConnection(urlsplit(address).netloc)) as connection:
        start_s = time.perf_counter()
        connection.request("GET", path)
        response = connection.getresponse()
        response.read()
        assert response.status == 200, (path, response.status)
        return 1000 * (time.perf_counter() - start_s)


def server_cpu_s():
    (server,) = psutil.Process().children()
    return sum(server.cpu_times()[:2])


def measure(scratch, keyframes, days):
    pages = {
        "day, with digest": "/",
        "large view": f"/keyframe/0/{keyframes - 1}",
        "thumbnail": "/thumbnail/0/1.jpg",
        "check for news": "/stamp",
    }
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        build(Path(folder), keyframes, days)
        with viewing(folder) as address:
            for name, path in pages.items():
                cpu_before_s = server_cpu_s()
                times = [milliseconds(address, path) for _ in range(REQUESTS)]
                cpu_ms = 1000 * (server_cpu_s() - cpu_before_s) / REQUESTS
                print(
                    f"{days:2} days  {name:17} median {median(times):4.0f} ms, slowest {max(times):4.0f} ms,"
                    f" server CPU {cpu_ms:4.0f} ms"
                )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--keyframes", type=int, default=100_000)
    arguments = parser.parse_args()
    arguments.scratch.mkdir(parents=True, exist_ok=True)
    for spread_over_days in (30, 1):
        measure(arguments.scratch, arguments.keyframes, spread_over_days)
