"""Keeps two cameras of one name apart at a subscriber."""

import logging
from collections.abc import Callable, Collection
from dataclasses import replace
from itertools import chain, count

from edge_summarizer.delivery.follower import Skipped, Update
from edge_summarizer.delivery.inbox import Inbox
from edge_summarizer.messages.message import Keyframe, Model

log = logging.getLogger(__name__)


class Names:
    """The first source to use a name keeps it, for as long as it is followed. The next becomes "gate (2)"."""

    def __init__(
        self, sources: Collection[str], inbox: Inbox | None, keep: Callable[[str, str], None] | None = None
    ) -> None:
        """`keep` stores a name and its source. By default the inbox does."""
        self._sources, self._keep = sources, keep or (inbox.keep_name if inbox else None)
        self._holders = dict(inbox.name_holders) if inbox else {}
        self._stored = inbox.names_of_series if inbox else {}
        self._of_series: dict[str, str] = {}

    def apply(self, source: str, update: Update) -> Update:
        match update:
            case Skipped(gap):
                return Skipped(replace(gap, camera=self._name(source, gap.camera, gap.series)))
            case Keyframe(header, jpeg):
                name = self._name(source, header.camera, header.series)
                return Keyframe(header.model_copy(update={"camera": name}), jpeg)
        name = self._name(source, update.camera, update.series)
        return (
            update.model_copy(update={"camera": name})
            if isinstance(update, Model)
            else replace(update, camera=name)
        )

    def _name(self, source: str, camera: str, series: str) -> str:
        if series not in self._of_series:
            names = chain([camera], (f"{camera[:245]} ({number})" for number in count(2)))
            name = self._stored.get(series) or next(each for each in names if self._is_free(each, source))
            if name != camera or not self._is_free(name, source):
                log.warning(
                    "%s has a camera named %r, like another source. Here it is %r. Set its camera.name.",
                    *(source, camera, name),
                )
            if not self._is_followed(self._holders.get(name, "")):
                if self._keep:
                    self._keep(name, source)
                self._holders[name] = source
            self._of_series[series] = name
        return self._of_series[series]

    def _is_free(self, name: str, source: str) -> bool:
        holder = self._holders.get(name, "")
        return holder == source or not self._is_followed(holder)

    def _is_followed(self, holder: str) -> bool:
        # A broker's cameras are BROKER#SITE/CAMERA.
        return holder in self._sources or holder.partition("#")[0] in self._sources
