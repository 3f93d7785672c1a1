from itertools import pairwise
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_summarizer.daemon.backlog import LONGEST_WAIT_SECONDS, MOST_BYTES, MOST_SAMPLES, Backlog

HD, UHD = 1920 * 1080 * 3 // 2, 3840 * 2160 * 3 // 2


def simulate(seconds_per_sample, size_bytes):
    """A minute of samples at 5 a second. Returns the backlog, and each sample taken with its wait."""
    now, free_at, taken = 0, 0, []
    backlog = Backlog(clock=lambda: now)
    for tick in range(3000):
        now = tick / 50
        if tick % 10 == 0:
            backlog.put(SimpleNamespace(time=now, size_bytes=size_bytes))
            assert len(backlog) * size_bytes <= MOST_BYTES
        if now >= free_at and (frame := backlog.get(0)):
            taken.append((frame.time, now - frame.time))
            free_at = now + seconds_per_sample
    return backlog, taken


@given(st.floats(0.25, 3), st.sampled_from([HD, UHD]))
def test_a_slow_host_gets_recent_evenly_spread_samples_and_drops_are_counted(seconds_per_sample, size_bytes):
    backlog, taken = simulate(seconds_per_sample, size_bytes)
    assert len(taken) + backlog.dropped + len(backlog) == 300
    assert max(wait for _, wait in taken) <= LONGEST_WAIT_SECONDS
    gaps = [later[0] - earlier[0] for earlier, later in pairwise(taken)]
    assert 0 < min(gaps) <= max(gaps) <= seconds_per_sample + 0.85


def test_a_host_that_keeps_up_drops_nothing():
    backlog, taken = simulate(0.15, UHD)
    assert (backlog.dropped, len(taken)) == (0, 300)


@pytest.mark.parametrize(("size_bytes", "kept"), [(1000, MOST_SAMPLES), (UHD, 5), (4 * UHD, 2)])
def test_a_burst_is_thinned_over_its_whole_length(size_bytes, kept):
    backlog = Backlog(clock=lambda: 0)
    for index in range(100):
        backlog.put(SimpleNamespace(time=index, size_bytes=size_bytes))
    times = [frame.time for frame in iter(lambda: backlog.get(0), None)]
    assert (times[0], times[-1], len(times)) == (0, 99, kept)
    assert max(later - earlier for earlier, later in pairwise(times)) <= 2 * 99 / (kept - 1)
