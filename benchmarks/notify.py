"""What `notify` costs and what it survives, with a real Mosquitto and webhook on loopback.

    python -m benchmarks.notify uplink|kills|fifty SCRATCH

The cameras are real outboxes, fed with made-up keyframes in place of video.
"""

import argparse
import io
import random
import re
import subprocess
import threading
import time
from collections import Counter
from contextlib import ExitStack
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import psutil
from PIL import Image

from edge_summarizer.messages.message import Keyframe
from edge_summarizer.store.index import read_index
from tests.support.daemons import COMMAND
from tests.support.keyframes import make_keyframe, make_subject, wait_for
from tests.support.site import Mosquitto, Notify, Process, Webhook, running_camera, shipped_mosquitto

MONTH_SECONDS = 30 * 86400
# IP and TCP with timestamps.
HEADER_BYTES = {"IPv4": 52, "IPv6": 72}


def uplink(scratch: Path, seconds: int = 1200) -> None:
    """One idle camera over TLS, with an office listening. The kernel counts both directions."""
    with shipped_mosquitto(scratch) as broker, running_camera(scratch / "gate") as camera:
        camera.send(make_keyframe(0))
        at, ca = f"127.0.0.1:{broker.port}", scratch / "certs/broker.crt"
        mqtt = {"url": f"mqtts://farm@{at}", "password_file": "farm.password", "ca_file": str(ca)}
        login = ["--password-file", scratch / "office.password", "--ca-file", ca]
        with (
            office_of(f"mqtts://office@{at}", scratch, *login),
            Notify(scratch, cameras=["gate"], mqtt=mqtt) as notify,
        ):
            notify.wait_for(lambda: received(scratch))
            time.sleep(10)
            port = port_towards(notify, broker)
            start = traffic(port, broker.port)
            time.sleep(seconds)
            idle = traffic(port, broker.port) - start
            broker.kill()
            broker.start()
            time.sleep(20)
            again = traffic(port_towards(notify, broker), broker.port)
    print(f"Idle for {seconds} s: {idle[0]} bytes of TLS in {idle[1]} packets")
    for name, size in HEADER_BYTES.items():
        print(f"{name}: {(idle @ [1, size]) * MONTH_SECONDS / seconds / 1e6:.1f} MB in 30 days")
    print(f"Connecting to a broker that has forgotten everything: {again @ [1, 52]} bytes, and one picture")


def port_towards(notify: Notify, broker: Mosquitto) -> int:
    connections = psutil.Process(notify.process.pid).net_connections()
    return next(each.laddr.port for each in connections if each.raddr and each.raddr.port == broker.port)


def traffic(port: int, broker_port: int) -> np.ndarray:
    """Bytes of payload, and packets."""
    text = subprocess.check_output(["ss", "-tin", f"sport = :{port} and dport = :{broker_port}"], text=True)
    counts = {name: int(count) for name, count in re.findall(r"(\w+):(\d+)", text)}
    return np.array([counts["bytes_sent"] + counts["bytes_received"], counts["segs_out"] + counts["segs_in"]])


def office_of(url: str, scratch: Path, *options) -> Process:
    return Process(
        [*COMMAND, "subscribe", url, "--out", scratch / "office", *options], scratch / "office.log"
    )


def received(scratch: Path) -> list[tuple[str, int, str]]:
    if not (scratch / "office/pictures").exists():
        return []
    with read_index(scratch / "office") as index:
        return list(map(tuple, index.execute("SELECT camera, sequence, path FROM keyframes ORDER BY id")))


def kills(scratch: Path, count: int = 100) -> None:
    """Each picture names a zone of its own, so it can be told apart in a summary too."""
    chance, done, sent = random.Random(0), threading.Event(), []

    def feed() -> None:
        while not done.wait(chance.expovariate(2)):
            keyframe = make_keyframe(len(sent), kinds=["person"], first_id=len(sent) + 1)
            subject = keyframe.header.subjects[0].model_copy(update={"zones": (f"z{len(sent)}",)})
            sent.append(keyframe.jpeg + chance.randbytes(50_000))
            camera.send(Keyframe(keyframe.header.model_copy(update={"subjects": (subject,)}), sent[-1]))

    def keep_killing(process: Process, seed: int) -> None:
        lives = random.Random(seed)
        for _ in range(count):
            time.sleep(lives.uniform(0.1, 10))
            process.kill()
            process.start()

    def told() -> Counter[str]:
        return Counter(zone for post in hook.posts for zone in {*re.findall(r"\bz\d+", post["message"])})

    with Mosquitto(scratch) as broker, Webhook() as hook, running_camera(scratch / "gate") as camera:
        rule = {"to": hook.url, "cooldown_seconds": 0}
        with (
            office_of(broker.url, scratch),
            Notify(scratch, cameras=["gate"], rules=[rule], mqtt={"url": broker.url}) as notify,
        ):
            notify.wait_for_cameras()
            (feeder := threading.Thread(target=feed)).start()
            (killer := threading.Thread(target=keep_killing, args=[broker, 1])).start()
            keep_killing(notify, 2)
            killer.join()
            done.set()
            feeder.join()
            notify.wait_for(lambda: len(received(scratch)) >= len(sent) and len(told()) == len(sent), 300)
    rows = received(scratch)
    assert [sequence for _, sequence, _ in rows] == list(range(1, len(sent) + 1))
    assert [(scratch / "office" / path).read_bytes() for _, _, path in rows] == sent
    print(f"{count} kills of each. {len(sent)} keyframes, all at the office, whole, once and in order")
    twice = sum(times > 1 for times in told().values())
    print(f"All told to the webhook in {len(hook.posts)} notifications, {twice} of them twice")


def fifty(scratch: Path, count: int = 50, rounds: int = 10) -> None:
    """Each camera sees someone every 10 s. Then come an outage's summary and the digest."""
    noise = np.random.default_rng(0).integers(0, 256, (135, 240, 3), np.uint8)
    Image.fromarray(noise).resize((1920, 1080)).save(jpeg := io.BytesIO(), "JPEG", quality=40)
    names = [f"camera-{number}" for number in range(count)]
    with ExitStack() as stack:
        broker, hook = stack.enter_context(Mosquitto(scratch)), stack.enter_context(Webhook())
        cameras = [stack.enter_context(running_camera(scratch / name, name)) for name in names]
        stack.enter_context(office_of(broker.url, scratch))
        digest = {
            "to": hook.url,
            "at": f"{datetime.now().astimezone() + timedelta(seconds=10 * rounds + 90):%H:%M}",
        }
        rules = [{"to": hook.url, "cooldown_seconds": 0, "report": ["subjects", "down", "blind"]}]
        notify = stack.enter_context(
            Notify(scratch, cameras=names, rules=rules, digest=digest, mqtt={"url": broker.url})
        )
        notify.wait_for_cameras(count)
        process = psutil.Process(notify.process.pid)
        process.cpu_percent()
        for seed in range(rounds * count):
            hook.status = 200 if seed < (rounds - 2) * count else 503
            cameras[seed % count].announce(make_subject("arrived", seed + 1))
            keyframe = make_keyframe(
                seed, jpeg.getvalue(), kinds=["person"], first_id=seed + 1, width=1920, height=1080
            )
            cameras[seed % count].send(keyframe)
            cameras[seed % count].announce(make_subject("left", seed + 1))
            time.sleep(10 / count)
        hook.status, cores = 200, process.cpu_percent() / 100
        wait_for(lambda: len(received(scratch)) == rounds * count, 300)
        notify.wait_for(lambda: any(title.startswith("The day") for title in hook.titles), 600)
        told = sum(
            int(each[1] or 1) for title in hook.titles if (each := re.match(r"(\d+) alerts|camera-", title))
        )
        peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
    print(f"{count} cameras, {rounds * count} pictures of {len(jpeg.getvalue()) // 1000} KB, {told} told")
    print(f"Peak resident {int(peak[1]) * 1024 / 1e6:.0f} MB, {cores:.2f} cores")


if __name__ == "__main__":
    runs = {each.__name__: each for each in (uplink, kills, fifty)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", choices=runs)
    parser.add_argument("scratch", type=Path, help="a folder that does not exist yet")
    arguments = parser.parse_args()
    arguments.scratch.mkdir(parents=True)
    runs[arguments.run](arguments.scratch.absolute())
