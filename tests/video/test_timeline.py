from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_summarizer.video.batching import PAUSE_SECONDS, ReadBatching
from edge_summarizer.video.timeline import LONGEST_LAG_SECONDS, Cadence, Sampler, Timeline

stamps = st.none() | st.floats(-1e12, 1e12) | st.floats(0, 3)
rates = st.sampled_from([1, 4, 5, 7.5, 10, 12, 15, 25, 30000 / 1001, 60])


def in_file(stamps, frame_seconds=0.04):
    timeline = Timeline(frame_seconds)
    return [timeline.place(stamp) for stamp in stamps]


def live(stamps, arrivals):
    timeline = Timeline(0.04)
    return [timeline.place(*frame) for frame in zip(stamps, arrivals, strict=True)]


@given(st.lists(stamps, min_size=1))
def test_time_in_a_file_starts_at_zero_and_always_rises(stamps):
    times = in_file(stamps)
    assert times[0] == 0
    assert all(later > earlier for earlier, later in pairwise(times))


@given(st.lists(st.tuples(stamps, st.floats(0, 9)), min_size=1))
def test_live_time_always_rises_and_never_leaps(frames):
    timeline, arrival, last = Timeline(0.04), 0, -1
    for stamp, waited in frames:
        arrival += waited
        time = timeline.place(stamp, arrival)
        assert last < time <= last + waited + LONGEST_LAG_SECONDS + 2.01
        assert 0 <= timeline.lag_seconds <= LONGEST_LAG_SECONDS
        last = time


@given(rates, rates, st.floats(-1e6, 1e6))
def test_good_stamps_beat_the_advertised_rate(fps, advertised, origin):
    truth = [index / fps for index in range(100)]
    assert in_file([origin + time for time in truth], 1 / advertised) == pytest.approx(truth, abs=1e-6)


@given(rates, st.sets(st.integers(0, 99)))
def test_missing_stamps_are_filled_in(fps, missing):
    truth = [index / fps for index in range(100)]
    stamps = [None if index in missing else 7 + time for index, time in enumerate(truth)]
    assert in_file(stamps, 1 / fps) == pytest.approx(truth, abs=1e-6)


@given(rates, st.integers(1, 99), st.sampled_from([-(2**32) / 90000, -(2**33) / 90000, -30, 30, 3e7]))
def test_a_wrap_or_jump_leaves_no_mark_when_live(fps, where, jump):
    truth = [index / fps for index in range(100)]
    stamps = [time + jump * (index >= where) for index, time in enumerate(truth)]
    assert live(stamps, truth) == pytest.approx(truth, abs=1e-6)


@given(st.lists(st.floats(-0.12, 0.12), min_size=200, max_size=200))
def test_frames_out_of_order_cause_no_drift(jitter):
    times = in_file([index / 25 + error for index, error in enumerate(jitter)])
    assert times == pytest.approx([index / 25 for index in range(200)], abs=0.3)


def test_a_file_keeps_its_true_gaps_and_bridges_the_rest():
    assert in_file([0, 0.04, 600, 600.04, 1e9, 5]) == pytest.approx([0, 0.04, 600, 600.04, 600.08, 600.12])


def test_a_step_beyond_a_files_stated_length_is_no_pause():
    timeline = Timeline(1, file_seconds=9000)
    assert [timeline.place(stamp) for stamp in (0, 8000, 90_000, 8002)] == [0, 8000, 8001, 8002]


def test_stamps_that_never_move_give_way_to_the_clock():
    assert live([5, 5, 5], [100, 100.5, 101]) == [0, 0.5, 1]


def test_stamps_that_crawl_give_way_to_the_clock():
    arrivals = [index / 10 for index in range(600)]
    times = live([arrival / 90 for arrival in arrivals], arrivals)
    assert times[-1] - times[-301] == pytest.approx(30)


def test_a_burst_after_a_hiccup_keeps_its_spacing_and_shows_as_lag():
    timeline, lags = Timeline(0.1), []
    for index in range(100):
        arrival = 6 if 10 < index < 60 else index / 10
        assert timeline.place(index / 10, arrival) == pytest.approx(index / 10)
        lags.append(timeline.lag_seconds)
    assert (lags[10], lags[11], lags[-1]) == pytest.approx((0, 4.9, 0), abs=0.01)


@given(rates)
def test_samples_are_even_and_start_with_the_first_frame(fps):
    sampler = Sampler()
    taken = [time for index in range(round(60 * fps)) if sampler.takes(time := round(index / fps, 3))]
    assert taken[0] == 0
    assert len(taken) == pytest.approx(60 * min(fps, 5), abs=1)
    gaps = [later - earlier for earlier, later in pairwise(taken)]
    assert max(gaps) - min(gaps) <= 1 / fps + 0.003


def test_a_gap_is_not_made_up_for():
    sampler = Sampler()
    times = [0, *(10 + index / 50 for index in range(50))]
    assert sum(map(sampler.takes, times)) <= 7


@pytest.mark.parametrize(("apart", "stall"), [(0.04, 9), (2.5, 9), (10, 30)])
@pytest.mark.parametrize("buffered", [1, 50])
def test_no_ordinary_gap_is_a_stall_and_a_stall_is_noticed_soon(apart, stall, buffered):
    now = 0
    cadence = Cadence(lambda: now)
    for gap in [0] * buffered + [apart] * 100:
        cadence.start_waiting()
        now += gap
        assert cadence.seconds_left > 0
        assert gap < 1.01 * cadence.frame_seconds
        cadence.note_frame()
    assert (cadence.frame_seconds, cadence.stall_seconds) == pytest.approx((apart, stall))


@pytest.mark.parametrize("fps", [1, 2.8, 3, 5])
@pytest.mark.parametrize("clock_rate", [0.999, 1, 1.001])
def test_pauses_halve_the_wakings_and_never_add_up_to_a_lag(fps, clock_rate):
    batching, now, slept = ReadBatching(), 0, 0
    for number in range(20_000):
        arrival = number / fps * clock_rate
        now = max(now, arrival) + 0.005
        assert now - arrival < PAUSE_SECONDS
        pause = batching.after(number / fps, now, 1000 * number)
        now, slept = now + pause, slept + bool(pause)
    assert slept >= 9_000


def test_a_large_stream_is_never_left_waiting():
    batching = ReadBatching()
    assert not any(batching.after(number / 5, number / 5, 100_000 * (number + 1)) for number in range(50))
