"""Damage a state folder at random, start the daemon on it, and see what a new subscriber gets.

    python -m benchmarks.corruptions SCRATCH_FOLDER [--count 1000]

Some folders were closed in order. The others were left by a kill, with rows still in SQLite's logs.
Each trial calls what `run` calls, with ResNet-18 and a short clip, and stops it by SIGTERM. To save time, one
process makes many trials and loads the model once.
"""

import argparse
import logging
import multiprocessing
import os
import random
import shutil
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing
from functools import cache, partial
from pathlib import Path

from edge_summarizer.config.schema import Config, MetricsConfig
from edge_summarizer.daemon import service
from edge_summarizer.delivery.local import CATCH_UP_NAME, LIVE_NAME
from edge_summarizer.delivery.outbox import Outbox
from edge_summarizer.delivery.subscriber import Keyframe, Subscriber
from edge_summarizer.shipped.checkpoints import factory_policy, pack
from edge_summarizer.store.catalog import read_catalog
from edge_summarizer.store.clock import HOST_CLOCKS
from edge_summarizer.store.damage import damage_count
from edge_summarizer.store.period import Period
from edge_summarizer.tools.scene import Scene, Script
from edge_summarizer.tuning.folder import LearningFolder, TuningRun
from edge_summarizer.tuning.history import History
from edge_summarizer.tuning.history_file import pack as pack_rows
from edge_summarizer.tuning.history_file import read_visits
from edge_summarizer.tuning.idle import open_history
from tests.support.clips import write_clip
from tests.support.keyframes import SimulatedClocks, make_keyframe, spoil_inode
from tests.support.moments import trails, visit, yard_view

KEYFRAMES = 12
# Each kind of file, with its patterns and its share of the trials.
TARGETS = {
    "The index": ("index.sqlite", 5),
    "Its log, or its shared memory": ("index.sqlite-*", 2),
    "A picture": ("pictures/*/*.jpg", 3),
    "A row's copy": ("headers/*/*.json", 1),
    "The ledger": ("ledger", 2),
    "The history of visits, or its log": ("learning/visits.sqlite*", 5),
    "The tuned policy": ("learning/policy-*", 1),
    "The log of tuning runs": ("learning/history.json", 1),
    "A lock, a dead socket, or a trainer's progress": ("**/lock socket* learning/progress.pt", 1),
}
HARMS = [*["bit", "byte"] * 2, "zeroed block", "noise block", "cut", "emptied", "zeroed", "deleted", "inode"]
PATIENCE_SECONDS = 30
# A trial mostly waits.
PROCESSES = 4


def config_for(folder):
    camera = {"url": str(folder.parent / "clip.mp4"), "name": "gate"}
    any_port = MetricsConfig.model_construct(listen="127.0.0.1:0")
    model = {"backbone": "resnet18", "device": "cpu"}
    return Config(camera=camera, model=model, metrics=any_port, state_dir=folder)


def make_folders(scratch):
    """Returns the keyframes that `closed` and `killed` hold, and when their ledger was written."""
    closed, clocks, sent = scratch / "closed", SimulatedClocks(), []
    config, learning = config_for(closed), LearningFolder(closed)
    backbone = service.load_models(config.model).encoder.identity
    for life in range(2):
        with Outbox(config, clocks) as outbox, closing(open_history(learning, seed=0)) as history:
            history.recognise(yard_view(), 0)
            seeds = range(life * KEYFRAMES // 2, (life + 1) * KEYFRAMES // 2)
            for seed, trail in zip(seeds, trails(visit(seed, steps=3) for seed in seeds), strict=True):
                clocks.passed_seconds += 10
                outbox.report(camera_up=seed % 3 > 0, frozen=False, activity=True)
                picked = make_keyframe(seed, kinds=["person"] * (seed % 3), time=outbox.status.time)
                sent.append(Keyframe(outbox.send(picked), picked.jpeg))
                history.add(trail, outbox.status.time)
            learning.candidate_file.write_bytes(pack(factory_policy().weights))
            learning.record(TuningRun(outcome="accepted"), backbone, history.view)
            if life:
                shutil.copytree(closed, scratch / "killed", ignore=shutil.ignore_patterns("socket*"))
    # These stand in for files that nobody reads before replacing them.
    for name in (LIVE_NAME, CATCH_UP_NAME, "learning/progress.pt"):
        (scratch / "killed" / name).touch()
    write_clip(scratch / "clip.mp4", [Scene(Script(1), 0).render(0, 320, 176)] * 4)
    return sent, clocks.wall_ns()


def damage(path, chance):
    """Returns what was done."""
    harm, content = chance.choice(HARMS), bytearray(path.read_bytes() or b"empty")
    # Most of an index is padding, where damage would prove nothing.
    while content[at := chance.randrange(len(content))] in b"\0 " and chance.random() < 0.98:
        pass
    size = chance.choice([512, 4096])
    block = slice(at // size * size, at // size * size + size)
    match harm:
        case "bit":
            content[at] ^= 1 << chance.randrange(8)
        case "byte":
            content[at] ^= chance.randrange(1, 256)
        case "zeroed block":
            content[block] = bytes(len(content[block]))
        case "noise block":
            content[block] = chance.randbytes(len(content[block]))
        case "cut":
            del content[at:]
        case "emptied":
            content.clear()
        case "zeroed":
            content = bytes(len(content))
    path.write_bytes(content)
    if harm in ("deleted", "inode"):
        path.unlink() if harm == "deleted" else spoil_inode(path)
    return f"{path.name}: {harm} at {at}"


def prepare_process(written_ns):
    logging.disable()
    service.load_models = cache(service.load_models)
    # Rot leaves a file's change time alone.
    HOST_CLOCKS.changed_ns = lambda path: written_ns


def watch_daemon(folder):
    """Runs it until a subscriber has its first new keyframe. Returns all that the subscriber got."""
    has_ended = threading.Event()

    def subscribe():
        received, deadline_seconds = [], time.monotonic() + PATIENCE_SECONDS
        try:
            with Subscriber([folder]) as subscriber:
                while time.monotonic() < deadline_seconds and not has_ended.is_set():
                    if isinstance(event := subscriber.receive(0.1), Keyframe):
                        received.append(event)
                        if event.header.reason == "scene":
                            break
        finally:
            if not has_ended.is_set():
                os.kill(os.getpid(), signal.SIGTERM)
        return received

    with ThreadPoolExecutor() as threads:
        subscribing = threads.submit(subscribe)
        try:
            service.run_camera(config_for(folder))
        finally:
            has_ended.set()
    return subscribing.result()


def find_fault(folder, intact, keeps_policy):
    received = watch_daemon(folder)
    if not received or received[:-1] != intact or received[-1].header.reason != "scene":
        return f"received {[each.header.sequence for each in received]}"
    if keeps_policy and not received[-1].header.policy:
        return "the tuned policy is not in use"
    with read_catalog(folder) as catalog:
        day = Period("gate", 0, 2**33)
        shown = {picture.header for picture in catalog.pictures(catalog.contents(day).ids.tolist())}
        list(catalog.timeline.states(day))
    if not shown >= {each.header for each in received}:
        return "the index is not whole"
    return find_fault_in_learning(LearningFolder(folder))


def find_fault_in_learning(learning):
    """The history is taken as the daemon left it, and is not mended here."""
    with closing(History(learning.visits_file)) as history:
        history.recognise(yard_view(), 0)
        history.add(*trails([visit(KEYFRAMES, steps=3)]), None)
    learning.record(TuningRun(outcome="rejected"))
    memories, _ = read_visits(learning.visits_file, history.view)
    true = [pack_rows(visit(seed, steps=3)) for seed in range(KEYFRAMES + 1)]
    kept = [pack_rows(each.rows) for each in memories]
    return None if true[-1] in kept and set(kept) <= set(true) else "learning does not go on with true visits"


def run_trial(scratch, sent, seed):
    """Returns the kind of file, what went wrong or None, and whether the daemon counted damage."""
    chance = random.Random(seed)
    (kind,) = chance.choices(list(TARGETS), [share for _, share in TARGETS.values()])
    pattern = chance.choice(TARGETS[kind][0].split())
    originals = [each for each in (scratch / "closed", scratch / "killed") if any(each.glob(pattern))]
    folder = shutil.copytree(chance.choice(originals), scratch / str(seed))
    path = chance.choice(sorted(folder.glob(pattern)))
    story = damage(path, chance)
    intact = [each for each in sent if path.name != f"{each.header.sequence:06d}.jpg"]
    try:
        fault = find_fault(folder, intact, keeps_policy=path.parent.name != "learning")
    except (Exception, SystemExit) as error:
        fault = repr(error)
    shutil.rmtree(folder)
    return kind, fault and f"seed {seed}, {story}: {fault}", damage_count(folder) > 0


def run_corruptions(scratch, seeds, processes=PROCESSES):
    """Returns the faults, and for each kind of file a tally."""
    sent, written_ns = make_folders(scratch)
    faults, tallies = [], {kind: Counter() for kind in TARGETS}
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(processes, context, prepare_process, (written_ns,)) as pool:
        for kind, fault, is_counted in pool.map(partial(run_trial, scratch, sent), seeds):
            faults += [fault] if fault else []
            tallies[kind].update(trials=1, counted=int(is_counted), faults=int(bool(fault)))
    return faults, tallies


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0, help="the first")
    arguments = parser.parse_args()
    found, seen = run_corruptions(arguments.scratch, range(arguments.seed, arguments.seed + arguments.count))
    print(*found, "| Damaged file | Trials | Counted as damage | Faults |", "|---|---|---|---|", sep="\n")
    for name, tally in seen.items():
        print(f"| {name} | {tally['trials']} | {tally['counted']} | {tally['faults']} |")
    raise SystemExit(bool(found))
