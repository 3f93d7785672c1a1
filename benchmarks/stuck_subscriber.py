"""What a subscriber that never reads costs the daemon, and a healthy subscriber beside it.

    python -m benchmarks.stuck_subscriber SCRATCH_FOLDER [--sizes BYTES...] [--count 100] [--full-disk]

Prints a line of JSON for each picture size. Memory is the publisher's resident set, sockets' buffers aside.
"""

import argparse
import json
import multiprocessing
import os
import resource
import statistics
import tempfile
import time
from pathlib import Path

import psutil
import zmq

from edge_summarizer.delivery.outbox import Outbox
from tests.support.keyframes import make_config, make_keyframe


def listen(endpoint, reads, tell):
    client = zmq.Context().socket(zmq.SUB)
    client.rcvhwm, client.rcvbuf = (1000, -1) if reads else (1, 4096)
    client.subscribe(b"")
    client.connect(endpoint)
    client.recv_multipart()
    tell.send("joined")
    while reads:
        if client.recv_multipart()[0].startswith(b"keyframe/"):
            tell.send("keyframe")
    time.sleep(3600)


def join(outbox, endpoint, reads):
    ours, theirs = multiprocessing.Pipe()
    spawn = multiprocessing.get_context("spawn")
    process = spawn.Process(target=listen, args=(endpoint, reads, theirs), daemon=True)
    process.start()
    while not ours.poll(0.1):
        outbox.report(camera_up=not outbox.status.camera_up, frozen=False, activity=False)
    ours.recv()
    return process, ours


def send_all(outbox, healthy, size, count):
    """The delay of each keyframe that reached the healthy subscriber, and our greatest memory."""
    delays_seconds, peak = [], 0
    for seed in range(count):
        keyframe = make_keyframe(seed, jpeg=os.urandom(size))
        start_seconds = time.monotonic()
        outbox.send(keyframe)
        if healthy.poll(30) and healthy.recv():
            delays_seconds.append(time.monotonic() - start_seconds)
        peak = max(peak, psutil.Process().memory_info().rss)
    return delays_seconds, peak


def measure(folder, size, count):
    config = make_config(folder)
    with Outbox(config) as outbox:
        reader, healthy = join(outbox, config.publish.endpoint, reads=True)
        delays_before_seconds, memory_before = send_all(outbox, healthy, size, max(3, count // 5))
        sleeper, _ = join(outbox, config.publish.endpoint, reads=False)
        delays_seconds, memory = send_all(outbox, healthy, size, count)
        closing_seconds = time.monotonic()
    close_ms = round(1000 * (time.monotonic() - closing_seconds))
    reader.kill()
    sleeper.kill()
    return {
        "picture_bytes": size,
        "grown_mb": round((memory - memory_before) / 1e6, 1),
        "close_ms": close_ms,
        "healthy_received": len(delays_seconds),
        "median_delay_ms_without": round(1000 * statistics.median(delays_before_seconds), 1),
        "median_delay_ms_with": round(1000 * statistics.median(delays_seconds), 1),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--sizes", type=int, nargs="+", default=[490_000, 2_000_000, 8_000_000])
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--full-disk", action="store_true", help="no file may grow to a picture's size")
    arguments = parser.parse_args()
    if arguments.full_disk:
        resource.setrlimit(resource.RLIMIT_FSIZE, (min(arguments.sizes) - 1,) * 2)
    arguments.scratch.mkdir(parents=True, exist_ok=True)
    for picture_size in arguments.sizes:
        with tempfile.TemporaryDirectory(dir=arguments.scratch) as state:
            print(json.dumps(measure(Path(state), picture_size, arguments.count)), flush=True)
