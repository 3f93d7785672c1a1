from datetime import UTC, datetime, timedelta

from edge_summarizer.store.journal import Journal

START = datetime(2026, 5, 1, tzinfo=UTC)
YEAR_SECONDS = 365 * 86400


def journal_of(reports):
    """Reports are (state, monotonic seconds, wall clock error). Returns the spans, and how many writes."""
    journal, saved, writes = Journal(), {}, 0
    for state, now_seconds, error_seconds in reports:
        spans = journal.observe(state, START + timedelta(seconds=now_seconds + error_seconds), now_seconds)
        saved |= {span.number: span for span in spans}
        writes += bool(spans)
    saved[journal.current.number] = journal.current
    return [
        (s.state, (s.start - START).total_seconds(), (s.end - START).total_seconds()) for s in saved.values()
    ], writes


def test_a_quiet_hour_is_one_span_and_a_write_a_minute():
    assert journal_of(("quiet", second, 0) for second in range(3600)) == ([("quiet", 0, 3599)], 60)


def test_flickering_activity_is_one_span_and_an_outage_is_not_held_back():
    states = ["quiet"] * 3 + ["active", "quiet", "quiet"] * 4 + ["down"] * 5
    spans, _ = journal_of((state, second, 0) for second, state in enumerate(states))
    assert spans == [("quiet", 0, 3), ("active", 3, 15), ("down", 15, 19)]


def test_nothing_is_claimed_across_a_pause_or_a_clock_step():
    times = [
        (0, 0),
        (1, 0),
        (500, 0),
        (501, 0),
        (502, YEAR_SECONDS),
        (503, YEAR_SECONDS),
        (504, -YEAR_SECONDS),
        (505, -YEAR_SECONDS),
    ]
    spans, _ = journal_of(("quiet", *time) for time in times)
    assert [end - start for _, start, end in spans] == [1, 1, 1, 1]
