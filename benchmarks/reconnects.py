"""Cuts the real daemon's connection again and again, and watches its descriptors, threads and memory.

python -m benchmarks.reconnects
"""

import tempfile
import time
from pathlib import Path

import click
import psutil

from edge_summarizer.config.schema import Backbone, ModelConfig
from edge_summarizer.daemon.retries import WORKING_SESSION_SECONDS
from edge_summarizer.tools.scene import Scene, Script, write_video
from tests.support.daemons import Daemon, write_config
from tests.support.relay import Relay
from tests.support.rtsp import MediaMtx, Publisher

REPORTS = 5
MEMORY_GROWTH_ALLOWED = 0.05


def read_usage(process: psutil.Process) -> tuple[int, int, float]:
    """The least of a few readings, since a scrape that is just ending still holds a thread and a socket."""
    counts = []
    for _ in range(5):
        time.sleep(0.1)
        counts.append((process.num_fds(), process.num_threads()))
    return (
        min(fds for fds, _ in counts),
        min(threads for _, threads in counts),
        process.memory_info().rss / 1e6,
    )


def reconnect(daemon: Daemon, relay: Relay) -> None:
    # After a shorter session, the daemon would pause for up to ten seconds.
    time.sleep(WORKING_SESSION_SECONDS + 0.3)
    before = daemon.metric("reconnects_total")
    relay.cut()
    daemon.wait_for(lambda: daemon.metric("reconnects_total") > before and daemon.metric("camera_up"))


@click.command(help=__doc__)
@click.option("--count", default=500)
@click.option("--backbone", default="resnet18")
def main(count: int, backbone: Backbone) -> None:
    rows = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        clip = write_video(Scene(Script(4)), folder / "yard.mp4", 1280, 720, i_frame_seconds=0.2)
        with (
            MediaMtx(folder) as server,
            Publisher(clip, server.url()),
            Relay(server.port) as relay,
            Daemon(write_config(folder, {"url": relay.url()}, ModelConfig(backbone=backbone))) as daemon,
        ):
            daemon.wait_for(lambda: daemon.metric("keyframes_total"), timeout_s=900)
            print("| Reconnects | Descriptors | Threads | Resident MB |\n|---|---|---|---|")
            for done in range(1, count + 1):
                reconnect(daemon, relay)
                if done == min(10, count) or done % max(1, count // REPORTS) == 0:
                    rows.append(read_usage(psutil.Process(daemon.process.pid)))
                    print("| {} | {} | {} | {:.1f} |".format(done, *rows[-1]), flush=True)
            print(f"Keyframes from the empty yard: {daemon.metric('keyframes_total'):.0f}")
    first, last = rows[0], rows[-1]
    if last[0] > first[0] or last[1] > first[1] or last[2] > first[2] * (1 + MEMORY_GROWTH_ALLOWED):
        raise click.ClickException("the daemon grew")


if __name__ == "__main__":
    main()
