from itertools import accumulate

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.budget import MEAN_BYTES, cost, fullest_hour, limits_for, measure, simulated_day, unusual_sent
from edge_summarizer.config.schema import BudgetConfig
from edge_summarizer.store.budget import LOAN_SECONDS, Budget, Offer
from edge_summarizer.store.hourly_cap import HOUR_SECONDS, MINUTE_SECONDS, WINDOW_SECONDS

UNITS = ["keyframes", "bytes"]
offers = st.lists(
    st.tuples(
        st.sampled_from([0, 0.5, 7, 59, 61, 600, 1799, 3599]),
        st.floats(0, 1),
        st.integers(1, 1500),
        st.sampled_from([(False, False), (False, False), (True, False), (True, True)]),
        st.booleans(),
    ),
    min_size=20,
    max_size=120,
)


def view(time_seconds, is_blind=False):
    return Offer(time_seconds, 1, MEAN_BYTES, is_scene=True, is_blind=is_blind)


def traffic(per_hour, seconds, scores="learned"):
    return [Offer(*picture[:3]) for picture in simulated_day(per_hour, 0, scores, seconds)]


def sent_of(offers, limits):
    """With a look every ten seconds at whether a withheld view is due, as the daemon takes."""
    budget, sent, last_view = Budget(limits), [], None
    ticks = [Offer(second, -1, 0) for second in range(0, int(max(offers).time_seconds), 10)]
    for offer in sorted(offers + ticks):
        if offer.score < 0:
            if not budget.is_view_due(offer.time_seconds):
                continue
            offer = last_view._replace(time_seconds=offer.time_seconds)
        last_view = offer if offer.is_scene else last_view
        sent += [offer] * budget.admit(offer)
    return sent


@given(offers, st.none() | st.integers(1, 12), st.none() | st.integers(1000, 12000))
def test_no_hour_exceeds_the_budget_whatever_the_restarts(offers, keyframes, size):
    limits = BudgetConfig(keyframes_per_hour=keyframes, bytes_per_hour=size)
    budget, now_seconds, sent = Budget(limits), 0.0, []
    for pause_seconds, score, offered_size, flags, restarts in offers:
        now_seconds += pause_seconds
        if restarts:
            budget = Budget(limits, budget.cap.spent)
        if budget.admit(offer := Offer(now_seconds, score, offered_size, *flags)):
            sent.append(offer)
    assert fullest_hour(sent, limits) <= 1


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize("scores", ["learned", "new", "flat", "high"])
@pytest.mark.parametrize(("allowed", "per_hour"), [(12, 300), (20, 40), (20, 700)])
def test_steady_traffic_spends_most_of_the_budget_with_no_long_silence(allowed, per_hour, scores, unit):
    # Evenly spread, as chance alone would leave sparse traffic with silences of its own.
    day = simulated_day(per_hour, 1, scores, 4 * HOUR_SECONDS)
    day = [(place * HOUR_SECONDS / per_hour, *picture[1:]) for place, picture in enumerate(day)]
    figures = measure(day, limits_for(allowed, unit))
    assert 0.7 <= figures.spent <= figures.fullest_hour <= 1
    assert figures.longest_silence_seconds <= 900


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize("allowed", [1, 2, 3, 4, 5])
def test_a_tiny_budget_is_spent_too_and_evenly(allowed, unit):
    limits = limits_for(allowed, unit)
    pictures = [(time_seconds, 0.3, MEAN_BYTES, False) for time_seconds in range(0, 12 * HOUR_SECONDS, 30)]
    figures = measure(pictures, limits)
    assert figures.spent >= 0.7 and figures.fullest_hour <= 1
    assert figures.longest_silence_seconds <= (900 if allowed == 5 else 1.5 * HOUR_SECONDS / allowed)


@pytest.mark.parametrize("unit", UNITS)
def test_nine_in_ten_unusual_subjects_are_sent_on_a_tenth_of_the_pictures(unit):
    figures = measure(simulated_day(200, seed=2), limits_for(20, unit))
    assert figures.unusual_sent >= 0.9
    assert figures.spent >= 0.7 and figures.longest_silence_seconds <= 900


@pytest.mark.parametrize("allowed", [3, 5, 8])
def test_a_small_budget_still_favours_the_unusual(allowed):
    day = simulated_day(10 * allowed, seed=4, seconds=72 * HOUR_SECONDS)
    assert measure(day, limits_for(allowed, "keyframes")).unusual_sent >= 0.6


@pytest.mark.parametrize("unit", UNITS)
def test_a_larger_budget_sends_no_less_of_the_unusual(unit):
    shares = unusual_sent(range(1, 13), unit, per_hour=100, seeds=6)
    # Which pictures happen to fit varies, and one of these days' 290 is a third of a point.
    assert all(share >= best - 0.04 for share, best in zip(shares, accumulate(shares, max), strict=True))
    assert shares[:11:2] == sorted(shares[:11:2]) and shares[-1] >= 0.88


def test_what_stands_out_goes_by_the_cameras_own_scores():
    day = [
        (time_seconds, score / 2, *rest)
        for time_seconds, score, *rest in simulated_day(300, 3, seconds=8 * HOUR_SECONDS)
    ]
    assert max(score for _, score, *_ in day) <= 0.5
    assert measure(day, limits_for(30, "keyframes")).unusual_sent >= 0.9


def test_a_quiet_camera_loses_nothing_even_when_its_visitors_come_together():
    visitors = [
        Offer(hour * HOUR_SECONDS + 10 * place, 0.15, 100) for hour in (0, 2, 4) for place in range(8)
    ]
    assert sent_of(visitors, limits_for(20, "keyframes")) == visitors


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize("scores", ["learned", "high"])
@pytest.mark.parametrize("allowed", [1, 2, 3, 5, 8, 20])
def test_a_covered_or_moved_camera_gets_through_a_busy_street(allowed, scores, unit):
    limits = limits_for(allowed, unit)
    street = [view(0), *traffic(150, 2.2 * HOUR_SECONDS, scores)]
    longest_wait_seconds = (
        0 if allowed >= 8 else (LOAN_SECONDS if allowed > 2 else WINDOW_SECONDS) + MINUTE_SECONDS
    )
    for time_seconds in (101, 1501, 3001, 4001):
        sent = sent_of([*street, view(time_seconds, is_blind=time_seconds < 2000)], limits)
        shown_seconds = next(offer.time_seconds for offer in sent[1:] if offer.is_scene)
        assert shown_seconds - time_seconds <= longest_wait_seconds
        assert fullest_hour(sent, limits) <= 1


def test_a_second_change_that_finds_the_hour_full_is_the_next_thing_sent():
    views = [view(second) for second in range(4)]
    sent = sent_of(views + traffic(300, 1.1 * HOUR_SECONDS), limits_for(3, "keyframes"))
    assert sent[:3] == views[:3]
    assert sent[3].is_scene and sent[3].time_seconds <= WINDOW_SECONDS + MINUTE_SECONDS


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize("allowed", [5, 20])
def test_a_flickering_lamp_cannot_use_the_budget_up(allowed, unit):
    limits = limits_for(allowed, unit)
    lamp = [view(second, is_blind=second % 60 == 0) for second in range(0, 8 * HOUR_SECONDS, 30)]
    visitors = [Offer(hour * HOUR_SECONDS + 1000, 0.3, MEAN_BYTES) for hour in range(8)]
    sent = sent_of(lamp + visitors, limits)
    assert sent[0] == lamp[0]
    assert [offer for offer in sent if not offer.is_scene] == visitors
    assert cost([offer for offer in sent if offer.is_scene], limits) / 8 <= 0.6


def test_a_view_that_is_larger_than_the_budget_holds_up_nothing():
    budget = Budget(BudgetConfig(bytes_per_hour=MEAN_BYTES // 2))
    assert not budget.admit(view(0))
    assert budget.admit(Offer(1, 0.3, 1000)) and not budget.is_view_due(2)


def test_without_limits_everything_passes_and_the_record_stays_small():
    budget = Budget(BudgetConfig())
    assert all(budget.admit(Offer(second, 0.01, 10**7)) for second in range(0, 20000, 5))
    assert all(budget.admit(view(20000, is_blind=True)) for _ in range(3))
    assert len(budget.cap.spent) <= 62
