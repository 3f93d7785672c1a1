"""The cases that watch a stream from MediaMTX."""

import os
import shutil
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.cost.contenders import Cost, Ours, measure, motion, ours, peak_mb, rival
from benchmarks.cost.streams import CYCLE_SECONDS, VISIT_SECONDS, Streams
from edge_summarizer.config.schema import ModelConfig
from tests.support.daemons import Daemon, write_config
from tests.support.rtsp import MediaMtx, Publisher

USUAL_DELAY_SECONDS = 8
MEMORY_SECONDS = 25
RESTARTS = 5


@dataclass(frozen=True)
class Setup:
    streams: Streams
    model: ModelConfig
    seconds: float
    dvr_scan: str


@contextmanager
def served(video: Path):
    """The stream's URL, and the wall-clock time of its first frame."""
    with TemporaryDirectory() as folder, MediaMtx(Path(folder)) as server, Publisher(video, server.url()):
        yield server.url(), time.time()


def side_by_side(setup: Setup, kind: str) -> None:
    with served(setup.streams.file(kind)) as (url, stream_start), ExitStack() as stack:
        starts = {"decoding alone": rival(url), "plain design": rival(url, setup.model.weights)}
        starts |= {"Motion": motion(url)} if shutil.which("motion") else {}
        contenders = {name: stack.enter_context(start) for name, start in starts.items()}
        # The daemon must keep up with a busy scene on one core, which the others may use too.
        with on_cores(1 if kind == "busy" else None):
            daemon = contenders["edge-summarizer"] = stack.enter_context(ours(url, setup.model))
        costs = dict(zip(contenders, measure(list(contenders.values()), setup.seconds), strict=True))
        stages = [each for each in daemon.daemon.samples() if each.name.endswith("stage_seconds_total")]
    print("| Program | Cores | Ours / this | Peak MB | Results | Median delay s | Longest s | Dropped |")
    print("|---" * 8 + "|")
    for name, cost in costs.items():
        ratio = costs["edge-summarizer"].cores / cost.cores
        print(f"| {name} | {cost.cores:.3f} | {ratio:.2f} | {cost.peak_resident_mb:.0f} | {outcome(cost)} |")
    print("\nOur seconds by stage:", ", ".join(f"{s.labels['stage']} {s.value:.1f}" for s in stages))
    if kind == "5% active":
        print("Visits caught: {} of {}".format(*visits_caught([daemon], stream_start)))


def eight_cameras(setup: Setup) -> None:
    """All see the visitor at the same moment, which is the worst case."""
    with served(setup.streams.file("5% active", 720)) as (url, stream_start), ExitStack() as stack:
        with on_cores(2):
            daemons = [stack.enter_context(ours(url, setup.model)) for _ in range(8)]
        costs = measure(daemons, 2 * setup.seconds)
        caught, visits = visits_caught(daemons, stream_start)
        summed_mb = summed_pss_mb(daemons)
    delays = [delay for cost in costs for delay in cost.delays_seconds]
    total = Cost(sum(cost.cores for cost in costs), 0, delays, sum(cost.dropped for cost in costs))
    in_time = sum(delay <= USUAL_DELAY_SECONDS for delay in delays)
    print("| Cores | Summed PSS MB | Visits caught | In 8 s | Keyframes | Median s | Longest s | Dropped |")
    print("|---" * 8 + "|")
    print(f"| {total.cores:.2f} | {summed_mb:.0f} | {caught} of {visits} | {in_time} | {outcome(total)} |")


def memory(setup: Setup) -> None:
    print("| Backbone | Stream | First camera, peak resident MB | A further one, in summed PSS MB |")
    print("|---" * 4 + "|")
    for model in (setup.model, ModelConfig(backbone="resnet50", device="cpu")):
        for kind, seconds in (("quiet", MEMORY_SECONDS / 3), ("busy", MEMORY_SECONDS)):
            with served(setup.streams.file(kind)) as (url, _), ours(url, model) as first:
                first.wait_until_watching()
                with ours(url, model) as second:
                    measure([first, second], seconds)
                    both_mb = summed_pss_mb([first, second])
                further_mb = both_mb - summed_pss_mb([first])
                print(f"| {model.backbone} | {kind} | {peak_mb(first.process):.0f} | {further_mb:.0f} |")


def restart(setup: Setup) -> None:
    """A camera need not start a session with an I-frame, and MediaMTX does not: that wait is up to 2 s."""
    ready, watching = [], []
    with served(setup.streams.file("quiet")) as (url, _), TemporaryDirectory() as folder:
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
def on_cores(count: int | None):
    """Processes started in this block inherit the limit."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def visits_caught(daemons: list[Ours], stream_start: float) -> tuple[int, int]:
    first, last = VISIT_SECONDS
    cycles = np.arange(stream_start, time.time() - last - USUAL_DELAY_SECONDS, CYCLE_SECONDS)
    caught = [
        any(first <= captured - cycle <= last for captured, _ in daemon.keyframes)
        for daemon in daemons
        for cycle in cycles
    ]
    return sum(caught), len(caught)


def summed_pss_mb(daemons: list[Ours]) -> float:
    return sum(each.process.memory_full_info().pss for each in daemons) / 1e6


def outcome(cost: Cost) -> str:
    delays = cost.delays_seconds
    timing = f"{np.median(delays):.1f} | {max(delays):.1f}" if delays else " | "
    return f"{len(delays)} | {timing} | {'unknown' if cost.dropped is None else cost.dropped}"
