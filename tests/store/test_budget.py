from hypothesis import given
from hypothesis import strategies as st

from edge_summarizer.config.schema import BudgetConfig
from edge_summarizer.store.budget import WINDOW_S, Budget

offers = st.lists(
    st.tuples(
        st.sampled_from([0, 0.5, 7, 59, 61, 600, 1799, 3599]),
        st.floats(0.3, 1),
        st.integers(1, 1500),
        st.booleans(),
    ),
    min_size=20,
    max_size=120,
)


@given(offers, st.none() | st.integers(1, 12), st.none() | st.integers(1000, 6000))
def test_no_hour_exceeds_the_budget_whatever_the_restarts(offers, keyframes, size):
    limits = BudgetConfig(keyframes_per_hour=keyframes, bytes_per_hour=size)
    budget, now_s, sent = Budget(limits), 0.0, []
    for pause_s, score, offered_size, restarts in offers:
        now_s += pause_s
        if restarts:
            budget = Budget(limits, budget.spent)
        is_unused = all(now_s - time > WINDOW_S for time, _ in sent)
        if budget.admit(now_s, score, offered_size):
            sent.append((now_s, offered_size))
        else:
            assert not is_unused or offered_size > size
        hour = [each for time, each in sent if now_s - time <= 3600]
        assert keyframes is None or len(hour) <= keyframes
        assert size is None or sum(hour) <= size


def test_the_last_of_the_budget_is_kept_for_high_scores():
    budget = Budget(BudgetConfig(keyframes_per_hour=10))
    middling = sum(budget.admit(second, 0.65, 100) for second in range(20))
    strong = sum(budget.admit(second, 0.99, 100) for second in range(20, 40))
    assert middling == 8
    assert middling + strong == 10
    assert budget.admit(40 + WINDOW_S, 0.3, 100)


def test_the_score_needed_follows_the_nearer_limit():
    budget = Budget(BudgetConfig(keyframes_per_hour=1000, bytes_per_hour=1000))
    needed = []
    for second in range(5):
        needed.append(budget.score_needed(second))
        assert budget.admit(second, 1, 200)
    assert needed == sorted(set(needed))
    assert needed[-1] > 0.65


def test_without_limits_everything_passes_and_the_record_stays_small():
    budget = Budget(BudgetConfig())
    assert all(budget.admit(second, 0.01, 10**7) for second in range(0, 20000, 5))
    assert len(budget.spent) <= 62
