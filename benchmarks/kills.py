"""Kill a publishing process, and its subscriber, at random moments. Then look for anything lost.

    python -m benchmarks.kills SCRATCH_FOLDER [--kills 100] [--daemon]

The publisher is the daemon's outbox, fed without a pause, so nearly every kill lands inside a write.
With --daemon it is the whole daemon, which watches a drawn clip in real time with ResNet-18.
"""

import argparse
import multiprocessing
import random
import sqlite3
import time
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import zmq

from edge_summarizer.config.schema import Config
from edge_summarizer.daemon.service import run_camera
from edge_summarizer.delivery.outbox import Outbox
from edge_summarizer.delivery.subscriber import Subscriber
from edge_summarizer.messages.message import Header
from edge_summarizer.store.index import INDEX_NAME, read_index
from tests.support.clips import sliding_block, write_clip
from tests.support.keyframes import make_config, make_keyframe
from tests.support.rtsp import free_port

DAEMON_LIFE_SECONDS = 6


@dataclass
class Result:
    published: int = 0
    stored: int = 0
    received: int = 0
    faults: list[str] = field(default_factory=list)


def daemon_config(scratch, config):
    """A wall that is empty for a second, and then crossed by a block, so that a life has two keyframes."""
    clip = write_clip(scratch / "clip.mp4", [*sliding_block(1, moving=False), *sliding_block(2)])
    sections = {
        "camera": {"url": str(clip), "name": config.camera.name},
        "model": {"backbone": "resnet18"},
        "metrics": {"listen": f"127.0.0.1:{free_port()}"},
    }
    return Config(state_dir=config.state_dir, publish=config.publish, **sections)


def publish(config, first_seed, count, started):
    with Outbox(config) as outbox:
        started.set()
        for seed in range(first_seed, first_seed + count):
            outbox.send(make_keyframe(seed, jpeg=random.Random(seed).randbytes(40_000)))
            outbox.report(camera_up=seed % 4 > 0, frozen=False, activity=True)
        time.sleep(3600)


def subscribe(endpoint, folder):
    with Subscriber([endpoint], folder=folder) as subscriber:
        for _ in subscriber:
            pass


def contents(folder, faults):
    """Each stored header with its picture."""
    with read_index(folder) as index:
        rows = index.execute("SELECT header, path, size FROM keyframes ORDER BY id").fetchall()
    headers = [Header.model_validate_json(row["header"]) for row in rows]
    pictures = [(folder / row["path"]).read_bytes() for row in rows]
    for picture, row in zip(pictures, rows, strict=True):
        if len(picture) != row["size"]:
            faults.append(f"{folder / row['path']} is not whole")
    if [header.sequence for header in headers] != list(range(1, len(headers) + 1)):
        faults.append(f"the numbers in {folder} do not run from 1 without a gap or repeat")
    with closing(sqlite3.connect(folder / INDEX_NAME)) as index:
        if index.execute("PRAGMA integrity_check").fetchall() != [("ok",)]:
            faults.append(f"the index in {folder} is damaged")
    return set(zip(headers, pictures, strict=True))


def count_rows(folder):
    if not (folder / INDEX_NAME).exists():
        return 0
    with read_index(folder) as index:
        return index.execute("SELECT count(*) FROM keyframes").fetchone()[0]


def run_kills(scratch, kills, seed, whole_daemon=False):
    chance, result, heard = random.Random(seed), Result(), []
    config, inbox = make_config(scratch / "state"), scratch / "inbox"
    scratch.mkdir(parents=True, exist_ok=True)
    if whole_daemon:
        config = daemon_config(scratch, config)
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(
        ["edge_summarizer.daemon.service", "edge_summarizer.delivery.subscriber"]
    )

    def start(first_seed, count):
        started = processes.Event()
        job = partial(publish, config, first_seed, count, started)
        pair = [
            processes.Process(
                target=partial(run_camera, config) if whole_daemon and count else job, daemon=True
            ),
            processes.Process(target=subscribe, args=(config.publish.endpoint, inbox), daemon=True),
        ]
        for process in pair:
            process.start()
        return pair, started

    def kill(pair):
        for process in pair:
            process.kill()
            process.join()
            if process.exitcode != -9:
                result.faults.append(f"a process ended by itself, with status {process.exitcode}")

    with zmq.Context() as context, context.socket(zmq.SUB) as witness:
        witness.reconnect_ivl = 10
        witness.subscribe(b"keyframe/")
        witness.connect(config.publish.endpoint)
        for round_ in range(kills):
            pair, _started = start(round_ * 10**6, 10**6)
            # Every fifth kill does not wait for a keyframe, and so tends to land in start-up.
            if waits := round_ % 5 != 4:
                witness.poll(60_000)
            time.sleep(chance.uniform(0, DAEMON_LIFE_SECONDS if whole_daemon and waits else 0.3))
            kill(pair)
            while witness.poll(50):
                _, header, picture = witness.recv_multipart()
                heard.append((Header.model_validate_json(header), picture))
            count_rows(config.state_dir)  # It must open for a reader too, before any repair.

    pair, started = start(0, 0)
    started.wait(60)
    deadline_seconds = time.monotonic() + 60 + kills
    while count_rows(inbox) < count_rows(config.state_dir) and time.monotonic() < deadline_seconds:
        time.sleep(0.2)
    kill(pair)

    stored, received = contents(config.state_dir, result.faults), contents(inbox, result.faults)
    uses = Counter(header.sequence for header, _ in heard)
    result.faults += [f"{number} was published twice" for number, count in uses.items() if count > 1]
    result.faults += [
        f"{header.sequence} was published but is not stored" for header, _ in set(heard) - stored
    ]
    result.faults += [f"{header.sequence} differs at the subscriber" for header, _ in stored ^ received]
    result.published, result.stored, result.received = len(heard), len(stored), len(received)
    return result


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--daemon", action="store_true")
    arguments = parser.parse_args()
    outcome = run_kills(arguments.scratch, arguments.kills, arguments.seed, arguments.daemon)
    print(f"{arguments.kills} kills: {outcome}")
    raise SystemExit(bool(outcome.faults))
