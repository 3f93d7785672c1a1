"""What is pruned and when: with wrong clocks, a host that is switched off, and a small disk."""

import subprocess
import sys
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import pytest

from edge_summarizer.store.clock import DAY_SECONDS, MOST_PAUSES, RunningClock
from edge_summarizer.store.index import read_index
from edge_summarizer.store.retention import SubscriberRetention
from edge_summarizer.store.state import StateRecorder
from edge_summarizer.store.store import Store
from tests.support.keyframes import SimulatedClocks, make_config, make_keyframe

HOUR_SECONDS = 3600
YEAR = timedelta(days=365)


class Daemon:
    def __init__(self, folder, clocks, days):
        self.recorder = StateRecorder(make_config(folder, retention={"days": days}), clocks)
        self.prune, self.close = self.recorder.prune, self.recorder.close

    def add(self, seed):
        self.recorder.record(make_keyframe(seed), self.recorder.clock.now_seconds())


class Office:
    def __init__(self, folder, clocks, days):
        self.store = Store(folder, "subscribe")
        self.retention = SubscriberRetention(self.store, days, 10**9, clocks)
        self.prune = self.retention.prune

    def add(self, seed):
        keyframe = make_keyframe(seed, sequence=seed + 1)
        self.store.add(keyframe.header, keyframe.jpeg, self.retention.clock.now_seconds())

    def close(self):
        self.retention.save_clock()
        self.store.close()


@pytest.fixture(params=[Daemon, Office])
def live(request, tmp_path):
    """Runs a writer for some hours, in which it stores one picture, and returns the seeds that are kept."""

    def run(clocks, seed, hours, days=3):
        with closing(request.param(tmp_path, clocks, days)) as writer:
            clocks.passed_seconds += 1
            writer.add(seed)
            for _ in range(4):
                writer.prune()
                clocks.passed_seconds += hours * HOUR_SECONDS / 4
            writer.prune()
        with read_index(tmp_path) as index:
            return [int(row[0]) for row in index.execute("SELECT header ->> 'media_time' FROM keyframes")]

    return run


def switch_off(clocks, hours):
    clocks.boots, clocks.passed_seconds = clocks.boots + 1, clocks.passed_seconds + hours * HOUR_SECONDS


@pytest.mark.parametrize("is_claimed_right", [False, True])
@pytest.mark.parametrize("reboots", [False, True])
@pytest.mark.parametrize("error", [YEAR, -26 * YEAR], ids=["a year ahead", "in 2000"])
def test_a_wrong_clock_deletes_nothing(live, error, reboots, is_claimed_right):
    clocks = SimulatedClocks()
    clocks.synchronised = True
    live(clocks, 0, hours=1)
    if reboots:
        switch_off(clocks, 0.1)
    clocks.start, clocks.synchronised = clocks.start + error, is_claimed_right
    assert live(clocks, 1, hours=70 / HOUR_SECONDS if is_claimed_right and reboots else 5) == [0, 1]
    clocks.start, clocks.synchronised = clocks.start - error, True
    assert live(clocks, 2, hours=1) == [0, 1, 2]


@pytest.mark.parametrize(("synchronised", "days_kept"), [(True, 3), (False, 9)])
def test_time_switched_off_counts_once_the_clock_is_known_to_be_right(live, synchronised, days_kept):
    clocks = SimulatedClocks()
    clocks.synchronised = synchronised
    for day in range(12):
        kept = live(clocks, day, hours=7.9)
        switch_off(clocks, 16.1)
    assert kept == list(range(12 - days_kept, 12))


def test_what_was_stored_before_the_clock_was_set_is_not_aged_by_the_time_off(live):
    clocks = SimulatedClocks()
    clocks.synchronised = True
    live(clocks, 0, hours=1)
    switch_off(clocks, 1000)
    clocks.synchronised = False
    assert live(clocks, 1, hours=24) == [0, 1]
    clocks.synchronised = True
    assert live(clocks, 2, hours=1) == [1, 2]


def test_many_reboots_fit_in_the_ledger_and_make_nothing_look_older():
    clocks, state, readings = SimulatedClocks(), None, []
    clocks.synchronised = True
    for _ in range(365):
        clock = RunningClock(state, 0, clocks)
        for _ in range(2):
            clock.check_wall_clock()
            clocks.passed_seconds += HOUR_SECONDS
        readings.append(clock.now_seconds() - HOUR_SECONDS)
        state = clock.state()
        switch_off(clocks, 22)
    clocks.passed_seconds -= 22 * HOUR_SECONDS
    assert len(state.pauses) == MOST_PAUSES
    for days in (30, 200, 300):
        assert days <= sum(each >= clock.ago_seconds(days * DAY_SECONDS) for each in readings) <= days + 8


# After each stage it prints the first and last picture's number, how many there are, and how many it lost.
ON_A_SMALL_DISK = """
import sys
from pathlib import Path
from edge_summarizer.store.state import StateRecorder
from tests.support.keyframes import SimulatedClocks, make_config, make_keyframe

disk, clocks = Path(sys.argv[1]), SimulatedClocks()

def watch(hours):
    with StateRecorder(make_config(disk / "state"), clocks) as recorder:
        for _ in range(hours):
            clocks.passed_seconds += 3601
            recorder.record(make_keyframe(jpeg=bytes(20_000)), recorder.clock.now_seconds())
            recorder.tend(recorder.clock.now_seconds())
        numbers = sorted(int(each.stem) for each in disk.rglob("*.jpg"))
        print(numbers[0], numbers[-1], len(numbers), recorder.unstored)

watch(300)
for turn in range(8):
    with open(disk / f"other-{turn}", "wb", buffering=0) as other:
        other.write(bytes(10**7))
    watch(1)
for other in disk.glob("other-*"):
    other.unlink()
watch(5)
"""


def test_on_a_small_disk_the_oldest_make_room_but_never_the_last_days(tmp_path):
    script = 'mount -t tmpfs -o size=2m none "$1" && exec "$2" -c "$3" "$1"'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "-", tmp_path, sys.executable]
    if subprocess.run([*command, ""], capture_output=True).returncode:
        pytest.skip("needs a mount namespace of its own")
    root = Path(__file__).parents[2]
    result = subprocess.run([*command, ON_A_SMALL_DISK], capture_output=True, text=True, cwd=root)
    alone, squeezed, *_, full, freed = (list(map(int, line.split())) for line in result.stdout.splitlines())
    assert alone[1:] == [300, 301 - alone[0], 0] and alone[2] > 40
    assert alone[0] < squeezed[0] and squeezed[1] == 301
    assert full[0] == 308 - 23
    assert (freed[1], freed[3]) == (313, 0)
    assert "its oldest pictures go early" in result.stderr
    assert "only the last day's pictures are left" in result.stderr
