"""Fetches a subject's early picture from its camera, once a rule has made an alert that wants one."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from edge_summarizer.messages.message import Header, Keyframe
from edge_summarizer.messages.protocol import Request
from edge_summarizer.notify.cameras import FollowedCamera
from edge_summarizer.notify.copies import Copies
from edge_summarizer.notify.rules import PICTURE_WAIT_SECONDS
from edge_summarizer.notify.state import AlertState


class EarlyFetcher:
    """It asks once for each alert in a run, since the pictures are kept only in memory."""

    def __init__(self, state: AlertState, copies: Copies, on_picture: Callable[[], None]) -> None:
        self._state, self._copies, self._on_picture = state, copies, on_picture
        self._last_asked: dict[str, int] = {}

    def fetch(self, camera: FollowedCamera, series: str, now_seconds: float) -> None:
        # By the end of a longer cooldown, the keyframe will have come.
        wanted = self._state.in_need_of_picture(
            series, self._last_asked.get(series, 0), now_seconds + PICTURE_WAIT_SECONDS
        )
        for number, subject in wanted:
            self._last_asked[series] = number
            request = Request(series=series, subject=subject).to_json()
            camera.forwarder.ask(f"early {subject}", request, partial(self._on_reply, camera, subject))

    def _on_reply(self, camera: FollowedCamera, subject: int, frames: list[bytes]) -> None:
        with suppress(ValueError):
            _, text, jpeg = frames
            header = Header.model_validate_json(text)
            time = header.time.timestamp()
            is_wanted = not header.sequence and [each.id for each in header.subjects] == [subject]
            # The camera keeps only the latest, which may be from after the site was disarmed.
            if is_wanted and camera.origin.mode_at(time) != "off":
                self._copies.remember(Keyframe(header, jpeg), subject)
                self._state.attach_early(header.series, subject, time)
                self._on_picture()
