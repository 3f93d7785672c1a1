"""Makes one notification, with its words and its picture, of the alerts that are sent together."""

from itertools import chain, islice, zip_longest

from edge_summarizer.notify.addresses import Notification
from edge_summarizer.notify.alert import Alert
from edge_summarizer.notify.copies import Copies
from edge_summarizer.notify.digest import digest
from edge_summarizer.notify.drawing import marked
from edge_summarizer.notify.wording import batch_words, summary_words
from edge_summarizer.review.sheet import draw_sheet

SHEET_TILES = 12


def compose(copies: Copies, page_url: str | None, alerts: list[Alert]) -> Notification:
    if alerts[0].what == "digest":
        return digest(copies.folder, alerts[0], page_url)
    best = _best(alerts)
    keyframe = next(filter(None, map(copies.keyframe, best)), None)
    if len({(each.label, each.batch) for each in alerts}) == 1:
        title, body = batch_words(alerts, keyframe.header.why if keyframe else "", page_url)
    else:
        title, body = summary_words(alerts, page_url)
    if len(tiles := copies.stored(best)) > 1:
        return Notification(title, body, draw_sheet(sorted(tiles, key=lambda tile: tile.header.time), title))
    if keyframe is None:
        return Notification(title, body)
    header, ids = keyframe.header, {each.subject for each in alerts}
    boxes = [each.box for each in header.subjects if each.id in ids]
    return Notification(title, body, marked(keyframe.jpeg, [header.box] if header.frames_a_thing else boxes))


def _best(alerts: list[Alert]) -> list[Alert]:
    """Those whose pictures go on a sheet. Each camera's best comes before any camera's second best."""
    ranked = sorted(
        (each for each in alerts if each.series), key=lambda each: (not each.sequence, -each.score)
    )
    by_camera = [
        [each for each in ranked if each.label == label] for label in sorted({a.label for a in ranked})
    ]
    return list(islice(filter(None, chain.from_iterable(zip_longest(*by_camera))), SHEET_TILES))
