"""How fast `view` answers for a site whose keyframes all lie in one week.

    python -m benchmarks.review_page SCRATCH [--keyframes 100000 1000000] [--cameras 20] [--one-folder]

The rows are written straight into the index, and only a camera's first has its 1080p JPEG. A subject has two
pictures, and every fifth picture shows a second subject. The folders stay in SCRATCH for the next run.
Each kind of request gets a newly started `view`. The files are read once before, to be in the page cache.
"""

import argparse
import io
import random
import shutil
import time
from contextlib import closing
from datetime import UTC, date, datetime
from functools import cache
from http.client import HTTPConnection
from pathlib import Path
from statistics import median
from urllib.parse import urlsplit

import numpy as np
import psutil
from PIL import Image

from edge_summarizer.files import write_whole
from edge_summarizer.messages.embedding import compact
from edge_summarizer.messages.message import ListedSubject, Span, Visit, new_series_id
from edge_summarizer.review.cameras import midnight, read_cameras
from edge_summarizer.review.routes.listing import PAGE_SIZE
from edge_summarizer.store.index import INDEX_NAME
from edge_summarizer.store.records import PictureRecord, note_series, picture_path
from edge_summarizer.store.store import Store
from edge_summarizer.store.visits import add_visits
from tests.support.browser import viewing
from tests.support.keyframes import make_embedding, make_keyframe

REQUESTS, DAYS = 5, 7
START = midnight(date(2026, 5, 1))
KINDS = ("person", "vehicle", "person", "animal", "person", "vehicle", "other")
ZONES = ((), ("gate",), ("gate", "drive"))
PAGES = {
    "The site's day": "/?",
    "The site's week": "/?span=week",
    "The same, filtered and by score": "/?span=week&kind=person&zone=gate&hours=22:00-06:00&sort=score",
    "A bar of the week's timeline": f"/?span=week&mark={START + 3 * 3600}_{START + 6 * 3600}",
    "A camera's day, with its digest": "/?camera=camera0",
    "A camera's week, with its digest": "/?camera=camera0&span=week",
    "The large view": "/keyframe/0/1?",
    "A visit": "/visit/{series}/7?",
    "Its similar visits, which load afterwards": "/visit/{series}/7/similar?",
    "A thumbnail": "/thumbnail/0/1.jpg?",
    "The check for news": "/stamp?",
}


@cache
def feature(seed):
    return compact(make_embedding(seed))


@cache
def jpeg():
    encoded = io.BytesIO()
    noise = np.random.default_rng(0).integers(0, 256, (135, 240, 3), np.uint8)
    Image.fromarray(noise).resize((1920, 1080)).save(encoded, "JPEG", quality=85)
    return encoded.getvalue()


def subject(number):
    kind, zones = KINDS[number % len(KINDS)], ZONES[number % len(ZONES)]
    return ListedSubject(id=number, kind=kind, confidence=0.9, box=(0.4, 0.2, 0.5, 0.7), zones=zones)


def add_camera(store, camera, keyframes):
    """Its state changes once for each keyframe."""
    series, rng = new_series_id(), random.Random(camera)
    header = make_keyframe(camera=camera, width=1920, height=1080, series=series, feature_kind="any").header
    shares = sorted(rng.random() for _ in range(keyframes + 1))
    times = [datetime.fromtimestamp(round(START + share * (DAYS * 86400 - 1), 3), UTC) for share in shares]

    def row(place):
        subjects = (subject(place // 2), subject(place // 2 + 1))[: 1 + (place % 5 == 0)]
        changes = {"sequence": place + 1, "time": times[place], "feature": feature(place % 997)}
        text = header.model_copy(update=changes | {"subjects": subjects, "score": round(rng.random(), 4)})
        path = picture_path(text).as_posix()
        if not place:
            write_whole(store.folder / path, jpeg())
        record = PictureRecord(
            path=path, size=0, clock_s=0, picture_checksum=0, header=text.model_dump_json()
        )
        return camera, series, place + 1, times[place].timestamp(), record.header, record.checksum, path

    spans = (
        Span(number=n, state=("active", "quiet")[n % 2], start=times[n], end=times[n + 1])
        for n in range(keyframes)
    )
    visits = (
        Visit(id=n // 2, kind=subject(n // 2).kind, arrived=times[n], left=times[n + 1])
        for n in range(0, keyframes, 2)
    )
    store.add_spans(camera, series, spans)
    with store.transaction() as index:
        add_visits(index, series, 0, visits)
        index.executemany(
            "INSERT INTO keyframes"
            " (camera, series, sequence, time, header, checksum, path, size, clock_s, picture_checksum)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, 0, 0, 0)",
            map(row, range(keyframes)),
        )
        note_series(index, camera, series, "subscribe", keyframes)


def site_folders(scratch, keyframes, cameras, is_one_folder):
    """They are filled, unless an earlier run has done so."""
    site = scratch / f"{keyframes}-keyframes-{cameras}-cameras{'-one-folder' * is_one_folder}"
    if not site.exists():
        shutil.rmtree(draft := site.with_suffix(".partial"), ignore_errors=True)
        draft.mkdir(parents=True)
        for name in (f"camera{number}" for number in range(cameras)):
            with closing(Store(draft / ("camera0" if is_one_folder else name), "subscribe")) as store:
                add_camera(store, name, keyframes // cameras)
        draft.rename(site)
    for index in site.glob(f"*/{INDEX_NAME}"):
        with index.open("rb") as file:
            while file.read(2**20):
                pass
    return sorted(site.iterdir())


def milliseconds(link, path):
    with closing(HTTPConnection(urlsplit(link).netloc)) as connection:
        start_seconds = time.perf_counter()
        connection.request("GET", f"{path}&{urlsplit(link).query}")
        response = connection.getresponse()
        content = response.read()
        assert response.status == 200, (path, response.status)
        assert not path.startswith("/?") or content.count(b'<a class="tile') >= PAGE_SIZE, path
        return 1000 * (time.perf_counter() - start_seconds)


def server_cpu_seconds():
    (server,) = psutil.Process().children()
    return sum(server.cpu_times()[:2])


def measure(folders, path):
    """The first wait, the median and the slowest, and the server's CPU time for the first and on average."""
    with viewing(*folders) as link:
        waits, cpu_seconds = [], [server_cpu_seconds()]
        for _ in range(REQUESTS):
            waits.append(milliseconds(link, path))
            cpu_seconds.append(server_cpu_seconds())
    cpu_ms = 1000 * np.diff(cpu_seconds)
    return waits[0], median(waits), max(waits), cpu_ms[0], cpu_ms.mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--cameras", type=int, default=20)
    parser.add_argument("--keyframes", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--one-folder", action="store_true", help="for all cameras, as a subscriber has it")
    arguments = parser.parse_args()
    print("| Keyframes | Request | First ms | Median ms | Slowest ms | First CPU ms | Mean CPU ms |")
    print("|---|---|---|---|---|---|---|")
    for keyframes in arguments.keyframes:
        folders = site_folders(arguments.scratch, keyframes, arguments.cameras, arguments.one_folder)
        series = read_cameras(folders[0])[0].series[0]
        for title, path in PAGES.items():
            figures = measure(folders, path.format(series=series))
            print(f"| {keyframes:,} | {title} |", *(f"{each:.0f} |" for each in figures), flush=True)


if __name__ == "__main__":
    main()
