"""When a subject came, and how long it stayed."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from datetime import timedelta

from edge_summarizer.review.cameras import CameraRecord, local_time
from edge_summarizer.review.matches import MatchedPicture
from edge_summarizer.review.words import duration, short_date
from edge_summarizer.store.contents import Stay
from edge_summarizer.store.period import Period
from edge_summarizer.store.picture import Picture

# How far from a shown picture we look for others of its subject.
REACH_SECONDS = 86400


class Stays:
    """Those of the subjects that some pictures stand for."""

    def __init__(self, matches: Iterable[MatchedPicture]) -> None:
        wanted: dict[CameraRecord, dict[tuple[str, int], float]] = defaultdict(dict)
        for match in matches:
            if match.subject is not None:
                header = match.picture.header
                wanted[match.camera][header.series, match.subject] = header.time.timestamp()
        self._stays: dict[CameraRecord, dict[tuple[str, int], Stay]] = {}
        for camera, subjects in wanted.items():
            times = subjects.values()
            period = Period(camera.name, min(times) - REACH_SECONDS, max(times) + REACH_SECONDS)
            with camera.catalog() as catalog:
                self._stays[camera] = catalog.stays(period, set(subjects))

    def of(self, match: MatchedPicture) -> Stay | None:
        if match.subject is None:
            return None
        return self._stays[match.camera].get((match.picture.header.series, match.subject))

    def story(self, match: MatchedPicture) -> str:
        """Empty for a picture without a subject."""
        if (stay := self.of(match)) is None:
            return ""
        came = moment_of(match.picture, stay.start)
        if stay.end is None:
            return f"Came {came}, {'still there' if match.camera.is_watching else 'not seen to leave'}"
        if stay.is_reported:
            return f"Came {came}, stayed {duration(stay.end - stay.start)}"
        return (
            f"Seen from {came} for {duration(stay.end - stay.start)}"
            if stay.end > stay.start
            else "Seen once"
        )


def moment_of(picture: Picture, timestamp: float) -> str:
    """That time, written as the picture's own is."""
    header, then = picture.header, local_time(timestamp)
    later_seconds = timestamp - header.time.timestamp()
    changes = {
        "time": header.time + timedelta(seconds=later_seconds),
        "media_time": max(0, header.media_time + later_seconds),
    }
    moment = replace(picture, header=header.model_copy(update=changes)).moment
    is_same_day = not picture.is_dated or then.date() == picture.local_time.date()
    return moment if is_same_day else f"{short_date(then)} {moment}"
