"""The words of an alert, and of a summary of many."""

from collections import Counter, defaultdict
from urllib.parse import urlencode

from edge_summarizer.messages.message import ListedCrossing, ListedSubject, Visit
from edge_summarizer.notify.alert import Alert
from edge_summarizer.notify.config import Rule
from edge_summarizer.review.cameras import local_time
from edge_summarizer.review.words import duration

WHO = {"person": "A person", "vehicle": "A vehicle", "animal": "An animal"}
# For each `change` of a scene keyframe, the words of the title and a sentence.
VIEW_CHANGES = {
    "moved": ("moved: its view has changed", "The camera was turned or moved."),
    "left": ("something was left", "Something was put down, and is still there."),
    "taken": ("something was taken", "Something that was there is gone."),
}
# A visit's later pictures follow its alert, so the link marks this much more.
LINKED_SECONDS = 60
MOST_LINES = 20


def subject_words(
    rule: Rule, subject: ListedSubject | Visit, crossings: list[ListedCrossing]
) -> tuple[str, str]:
    """What follows the kind in a title, and a sentence that says why the rule fired."""
    zones = ", ".join(zone for zone in subject.zones if zone in (rule.zones or subject.zones))
    where = f" in {zones}" if zones else ""
    if rule.min_stay_seconds:
        length = duration(rule.min_stay_seconds)
        text, deed = f" stayed {length}{where}", f"has stayed for {length}{where or ' in view'}"
    elif crossings:
        line, direction = crossings[-1].line, crossings[-1].direction
        text, deed = f" crossed {line} ({direction})", f"crossed the line {line}, going {direction}"
    else:
        text, deed = where, f"entered {zones}" if zones else "came into view"
    unusual = ", which is unusual for this camera" if rule.min_score else ""
    return text, f"{WHO.get(subject.kind, 'Something')} {deed}{unusual}."


def batch_words(alerts: list[Alert], why: str, page_url: str | None) -> tuple[str, str]:
    """The title and the body for alerts of one camera that are told together."""
    kinds: dict[str, Counter[str]] = defaultdict(Counter)
    for alert in alerts:
        kinds[alert.text][alert.kind] += 1
    parts = [
        ", ".join(f"{kind} ({count})" if kind and count > 1 else kind for kind, count in counts.items())
        + text
        for text, counts in kinds.items()
    ]
    title = f"{alerts[0].label}: {'; '.join(parts)}"
    times = sorted({f"{local_time(each.time):%Y-%m-%d %H:%M:%S}" for each in alerts})
    lines = [f"{title}, at {times[0][11:]} on {times[0][:10]}"]
    for alert in alerts[:MOST_LINES]:
        when = f"{local_time(alert.time):%H:%M:%S} " if len(times) > 1 else ""
        lines += [f"{when}{alert.sentence.strip()}"] if alert.sentence else []
    lines += [f"Why this picture: {why}."] if why else []
    lines += [page_link(page_url, alerts)] if page_url else []
    return title, "\n".join(lines)


def summary_words(alerts: list[Alert], page_url: str | None) -> tuple[str, str]:
    times = [alert.time for alert in alerts]
    title = f"{len(alerts)} alerts, from {minute_of(min(times))} to {minute_of(max(times))}"
    lines = []
    for label in sorted({alert.label for alert in alerts}):
        own = [each for each in alerts if each.label == label]
        seen = Counter(each.kind + each.text for each in own if each.what != "health")
        parts = [f"{count} x {text}" for text, count in seen.most_common()]
        parts += [f"{each.text} at {minute_of(each.time)}" for each in own if each.what == "health"][-4:]
        lines.append(f"{label}: {'; '.join(parts)}")
    lines += [page_link(page_url, alerts)] if page_url else []
    return title, "\n".join(lines)


def page_link(page_url: str, alerts: list[Alert]) -> str:
    """The page of the one visit, or else that of the day, with the pictures of that time marked."""
    first = alerts[0]
    if first.subject is not None and len({(each.series, each.subject) for each in alerts}) == 1:
        return f"{page_url.rstrip('/')}/visit/{first.series}/{first.subject}"
    start, end = min(each.since for each in alerts), max(each.time for each in alerts)
    query = {"day": f"{local_time(end):%Y-%m-%d}", "mark": f"{int(start)}_{int(end) + LINKED_SECONDS}"}
    if first.camera and all(each.camera == first.camera for each in alerts):
        query = {"camera": first.camera} | query
    return f"{page_url.rstrip('/')}/?{urlencode(query)}#marked"


def minute_of(timestamp: float) -> str:
    return f"{local_time(timestamp):%Y-%m-%d %H:%M}"
