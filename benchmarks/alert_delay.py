"""How long it takes from a subject's first sight to its alert, with the real daemon and `notify` over RTSP.

    python -m benchmarks.alert_delay SCRATCH [--backbone resnet50] [--visits 12]

Drawn people, vehicles and animals cross the yard one at a time. The clock starts when the stream's publisher
sends the first frame that shows any part of one, and stops when a webhook has the alert.
"""

import statistics
import time
from itertools import cycle, islice
from pathlib import Path

import click

from edge_summarizer.config.schema import ModelConfig
from edge_summarizer.tools.scene import Scene, Script, ScriptedVisit, write_video
from tests.support.daemons import Daemon, write_config
from tests.support.rtsp import MediaMtx, Publisher
from tests.support.site import Notify, Webhook

# The daemon needs this long to connect and to learn the empty yard.
FIRST_SECONDS = 25
EVERY_SECONDS = 16


@click.command(help=__doc__)
@click.argument("scratch", type=Path)
@click.option("--backbone", default="resnet50")
@click.option("--visits", default=12)
def main(scratch: Path, backbone: str, visits: int) -> None:
    scratch.mkdir(parents=True)
    kinds = islice(cycle(["person", "car", "person", "dog"]), visits)
    cast = [
        ScriptedVisit(kind, FIRST_SECONDS + EVERY_SECONDS * n, seconds=8, leftward=n % 3 == 0)
        for n, kind in enumerate(kinds)
    ]
    scene = Scene(Script(FIRST_SECONDS + EVERY_SECONDS * visits, cast))
    clip, arrivals = write_video(scene, scratch / "yard.ts"), []
    with MediaMtx(scratch) as server, Webhook() as hook:
        config = write_config(scratch, {"url": server.url()}, ModelConfig(backbone=backbone))
        rule = {"to": hook.url, "cooldown_seconds": 0}
        with Daemon(config) as daemon, Notify(scratch, cameras=["state/"], rules=[rule]) as notify:
            daemon.wait_for(lambda: daemon.notices.count("READY=1"), 3600)
            notify.wait_for_cameras()
            with Publisher(clip, server.url(), loop=False) as publisher:
                while (
                    now_seconds := time.monotonic() - publisher.started_at
                ) < FIRST_SECONDS + EVERY_SECONDS * visits:
                    arrivals += [now_seconds] * (len(hook.posts) - len(arrivals))
                    daemon.notices.count("")
                    time.sleep(0.01)
    delays = []
    for event in scene.events:
        own = [
            each - event.visible_start
            for each in arrivals
            if 0 <= each - event.visible_start < EVERY_SECONDS - 1
        ]
        delays.append(own[0] if own else float("inf"))
        print(f"{event.visit.kind}: {', '.join(f'{each:.1f} s' for each in own) or 'no alert'}")
    pictures = sum(bool(post["attachments"]) for post in hook.posts)
    print(f"{len(delays)} visits, {len(arrivals)} alerts, {pictures} with a picture")
    print(f"Median {statistics.median(delays):.1f} s, longest {max(delays):.1f} s")


if __name__ == "__main__":
    main()
