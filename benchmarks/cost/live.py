"""The cases that watch a stream from MediaMTX."""

import os
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from benchmarks.cost.contenders import Cost, Ours, baseline, measure, motion, ours, peak_mb
from benchmarks.cost.streams import CYCLE_SECONDS, SUB_STREAM_HEIGHT, VISIT_SECONDS, Streams
from edge_summarizer.config.schema import ModelConfig
from tests.support.daemons import Daemon, write_config
from tests.support.rtsp import MediaMtx, Publisher

USUAL_DELAY_SECONDS = 8
MEMORY_SECONDS = 25
RESTARTS = 5
MANY_CAMERAS = 20
OFFSET_SECONDS = 0.5


@dataclass(frozen=True)
class Setup:
    streams: Streams
    model: ModelConfig
    seconds: float
    dvr_scan: str


class Camera(NamedTuple):
    main: str
    sub: str
    started: float
    """The wall-clock time of the first frame."""


@contextmanager
def served(streams: Streams, kind: str):
    main, sub = streams.file(kind), streams.file(kind, SUB_STREAM_HEIGHT)
    with TemporaryDirectory() as folder, MediaMtx(Path(folder)) as server, Publisher(sub, server.url("sub")):
        started = time.time()
        time.sleep(OFFSET_SECONDS)
        with Publisher(main, server.url("main")):
            yield Camera(server.url("main"), server.url("sub"), started)


def side_by_side(setup: Setup, kind: str) -> None:
    with served(setup.streams, kind) as (main, sub, stream_start), ExitStack() as stack:
        starts = {
            "Decoding the main stream": baseline("decode_alone", main),
            "Motion, main stream": motion(main),
            "Motion, two streams": motion(sub, main),
            "Motion, two streams, passthrough": motion(sub, main, passthrough="on"),
            "Ours, main stream": ours(main, setup.model),
            "Ours, two streams": ours(sub, setup.model, main),
        }
        if kind == "busy":
            starts["Our detector on every sample of the sub-stream"] = baseline("detect_always", sub)
        contenders = {name: stack.enter_context(start) for name, start in starts.items()}
        costs = dict(zip(contenders, measure(list(contenders.values()), setup.seconds), strict=True))
        daemons = {name: each for name, each in contenders.items() if isinstance(each, Ours)}
        samples = {name: each.daemon.samples() for name, each in daemons.items()}
    print(
        "| Program | Cores | Of decoding | Of Motion | Peak MB | Pictures | Median s | Longest s | Dropped |"
    )
    print("|---" * 9 + "|")
    floor, rival = (each.cores for each in list(costs.values())[:2])
    for name, cost in costs.items():
        shares = f"{cost.cores / floor:.2f} | {cost.cores / rival:.2f}"
        print(f"| {name} | {cost.cores:.3f} | {shares} | {cost.peak_resident_mb:.0f} | {outcome(cost)} |")
    for name, daemon in daemons.items():
        stages = [each for each in samples[name] if each.name.endswith("stage_seconds_total")]
        print(f"\n{name}, seconds by stage:", ", ".join(f"{s.labels['stage']} {s.value:.1f}" for s in stages))
        if kind == "5% active":
            print("Visits caught: {} of {}".format(*visits_caught([daemon], stream_start)))


def many_cameras(setup: Setup) -> None:
    """All see the visitor at the same moment, which is the worst case. The server shares their cores."""
    with on_cores(2), served(setup.streams, "5% active") as (main, sub, stream_start), ExitStack() as stack:
        daemons = [stack.enter_context(ours(sub, setup.model, main)) for _ in range(MANY_CAMERAS)]
        for daemon in daemons:
            daemon.wait_until_watching()
        since = time.time()
        costs = measure(daemons, 3 * setup.seconds)
        caught, visits = visits_caught(daemons, stream_start, since)
        summed_mb = summed_pss_mb(daemons)
    delays = [delay for cost in costs for delay in cost.delays_seconds]
    sizes = sum((cost.sizes for cost in costs), Counter())
    total = Cost(sum(cost.cores for cost in costs), 0, delays, sum(cost.dropped for cost in costs), sizes)
    in_time = f"{sum(delay <= USUAL_DELAY_SECONDS for delay in delays)} of {len(delays)}"
    print("| Cores | Summed PSS MB | Visits caught | In 8 s | Pictures | Median s | Longest s | Dropped |")
    print("|---" * 8 + "|")
    print(f"| {total.cores:.2f} | {summed_mb:.0f} | {caught} of {visits} | {in_time} | {outcome(total)} |")


def memory(setup: Setup) -> None:
    print("| Scene | Streams | First camera, peak resident MB | A further one, in summed PSS MB |")
    print("|---" * 4 + "|")
    for kind, count in product(("quiet", "busy"), (1, 2)):
        with served(setup.streams, kind) as (main, sub, _):
            start = partial(ours, sub, setup.model, main) if count == 2 else partial(ours, main, setup.model)
            with start() as first:
                first.wait_until_watching()
                with start() as second:
                    measure([first, second], MEMORY_SECONDS)
                    both_mb = summed_pss_mb([first, second])
                    first.process.suspend()
                further_mb = both_mb - summed_pss_mb([first])
                print(f"| {kind} | {count} | {peak_mb(first.process):.0f} | {further_mb:.0f} |")


def restart(setup: Setup) -> None:
    """A camera need not start a session with an I-frame, and MediaMTX does not: that wait is up to 2 s."""
    ready, watching = [], []
    with served(setup.streams, "quiet") as (url, _, _), TemporaryDirectory() as folder:
        config = write_config(Path(folder), {"url": url}, setup.model, finetune={})
        for index in range(RESTARTS):
            started = time.monotonic()
            with Daemon(config) as daemon:
                daemon.wait_for(lambda: daemon.notices.count("READY=1"))
                ready.append(time.monotonic() - started)
                Ours(daemon).wait_until_watching()
                watching.append(time.monotonic() - started)
            # Spreads the starts over the I-frame interval.
            time.sleep(2 * (index + 0.5) / RESTARTS)
    print("| Seconds until | Least | Median | Most |\n|---|---|---|---|")
    for name, seconds in {"ready": ready, "the first picture": watching}.items():
        print(f"| {name} | {min(seconds):.1f} | {np.median(seconds):.1f} | {max(seconds):.1f} |")


@contextmanager
def on_cores(count: int):
    """Processes started in this block inherit the limit."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def visits_caught(daemons: list[Ours], stream_start: float, since: float = 0) -> tuple[int, int]:
    """Of those that began after `since`."""
    first, last = VISIT_SECONDS
    cycles = np.arange(stream_start, time.time() - last - USUAL_DELAY_SECONDS, CYCLE_SECONDS)
    caught = [
        any(first <= captured - cycle <= last + OFFSET_SECONDS for captured, _ in daemon.keyframes)
        for daemon in daemons
        for cycle in cycles[cycles + first > since]
    ]
    return sum(caught), len(caught)


def summed_pss_mb(daemons: list[Ours]) -> float:
    return sum(each.process.memory_full_info().pss for each in daemons) / 1e6


def outcome(cost: Cost) -> str:
    delays = cost.delays_seconds
    timing = f"{np.median(delays):.1f} | {max(delays):.1f}" if delays else " | "
    sizes = ", ".join(f"{count} of {size}" for size, count in cost.sizes.items())
    return f"{sizes} | {timing} | {'unknown' if cost.dropped is None else cost.dropped}"
