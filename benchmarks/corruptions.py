"""Damage a state folder at random, start the daemon's outbox on it, and see what a new subscriber gets.

    python -m benchmarks.corruptions SCRATCH_FOLDER [--count 1000]

Half the folders were closed in order. The others were left by a kill, with rows still in SQLite's log.
"""

import argparse
import logging
import random
import shutil
import time
from collections import Counter
from pathlib import Path

from edge_summarizer.delivery.outbox import Outbox
from edge_summarizer.delivery.subscriber import Keyframe, Subscriber
from edge_summarizer.store.catalog import Period, read_catalog
from tests.support.keyframes import SimulatedClocks, make_config, make_keyframe

KEYFRAMES = 12
TARGETS = ["index.sqlite*"] * 5 + ["pictures/*/*.jpg"] * 2 + ["headers/*/*.json", "ledger"]
HARMS = ["bit", "bit", "byte", "byte", "zeroed block", "noise block", "cut", "emptied", "zeroed", "deleted"]
PATIENCE_S = 20


def make_folders(scratch):
    """Returns the two, and the keyframes that each holds."""
    closed, killed, clocks, sent = scratch / "closed", scratch / "killed", SimulatedClocks(), []
    for life in range(2):
        with Outbox(make_config(closed, publish={"endpoint": None}), clocks) as outbox:
            for seed in range(life * KEYFRAMES // 2, (life + 1) * KEYFRAMES // 2):
                clocks.passed_s += 10
                outbox.report(camera_up=seed % 3 > 0, frozen=False, activity=True)
                picked = make_keyframe(seed, kinds=["person"] * (seed % 3), time=outbox.status.time)
                sent.append(Keyframe(outbox.send(picked), picked.jpeg))
            if life:
                shutil.copytree(closed, killed, ignore=shutil.ignore_patterns("socket*"))
    return [closed, killed], sent


def damage(folder, chance):
    """Returns the file, and what was done to it."""
    path = chance.choice(sorted(folder.glob(chance.choice(TARGETS))))
    harm, content = chance.choice(HARMS), bytearray(path.read_bytes())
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
    path.unlink() if harm == "deleted" else path.write_bytes(content)
    return path, f"{path.name}: {harm} at {at}"


def try_folder(folder, intact):
    """Returns what went wrong, or None, and how much damage the daemon counted."""
    clocks = SimulatedClocks()
    clocks.changed_ns = lambda path: clocks.last_read_ns + KEYFRAMES * 10 * 10**9
    with Outbox(make_config(folder, publish={"endpoint": None}), clocks) as outbox:
        picked = make_keyframe(KEYFRAMES, time=outbox.status.time)
        expected = [*intact, Keyframe(outbox.send(picked), picked.jpeg)]
        received, deadline_s = [], time.monotonic() + PATIENCE_S
        with Subscriber([folder]) as subscriber:
            while expected[-1] not in received and time.monotonic() < deadline_s:
                if isinstance(event := subscriber.receive(0.1), Keyframe):
                    received.append(event)
        counts = outbox.counts
    if received != expected:
        return f"received {[each.header.sequence for each in received]}", counts.damaged
    with read_catalog(folder) as catalog:
        day = Period("gate", 0, 2**33)
        shown = {picture.header for picture in catalog.pictures(catalog.contents(day).ids.tolist())}
        list(catalog.states(day))
    if counts.store_failing or not shown >= {each.header for each in expected}:
        return "the index is not whole", counts.damaged
    return None, counts.damaged


def run_corruptions(scratch, seeds):
    """Returns the faults, and a tally."""
    folders, sent = make_folders(scratch)
    faults, tally = [], Counter()
    for seed in seeds:
        chance = random.Random(seed)
        folder = shutil.copytree(chance.choice(folders), scratch / str(seed))
        path, story = damage(folder, chance)
        intact = [each for each in sent if path.name != f"{each.header.sequence:06d}.jpg"]
        try:
            fault, counted = try_folder(folder, intact)
        except Exception as error:
            fault, counted = repr(error), 0
        if fault:
            faults.append(f"seed {seed}, {story}: {fault}")
        kind = path.suffix or path.name
        tally.update({kind: 1, f"{kind}, counted": counted > 0})
        tally["rebuilt"] += (folder / "damaged-index.sqlite").exists()
        shutil.rmtree(folder)
    return faults, tally


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0, help="the first")
    arguments = parser.parse_args()
    logging.disable()
    found, seen = run_corruptions(arguments.scratch, range(arguments.seed, arguments.seed + arguments.count))
    print(
        *found, f"{arguments.count} corruptions, {len(found)} faults: {dict(sorted(seen.items()))}", sep="\n"
    )
    raise SystemExit(bool(found))
