"""Finding a subject by its id, and the visits that look like it. Likeness is no proof of identity."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edge_summarizer.arrays import Floats
from edge_summarizer.errors import UserError
from edge_summarizer.messages.embedding import expand
from edge_summarizer.store.catalog import read_catalog
from edge_summarizer.store.index import read_index
from edge_summarizer.store.picture import Picture

# Headers are compact JSON, and searching their text is several times as quick as parsing it.
_FEATURES = """
SELECT id, substr(header, instr(header, '"feature":"') + 11, 256) FROM keyframes
WHERE typeof(header) = 'text' AND instr(header, ?)
"""
BATCH = 4096


class SimilarPicture(NamedTuple):
    likeness: float
    """The cosine between the two embeddings."""
    picture: Picture


def own_pictures(
    folders: Sequence[Path], subject: int, camera: str | None, series: str | None
) -> list[Picture]:
    """The pictures that a subject leads, oldest first. Only those carry its embedding."""
    found: dict[str, list[Picture]] = {}
    for folder in folders:
        with read_catalog(folder) as catalog:
            keys = (
                key for name in catalog.cameras() if camera in (None, name) for key in catalog.origins(name)
            )
            for key in keys:
                if series in (None, key) and (ids := catalog.ids_of_subject(key, subject)):
                    found.setdefault(key, []).extend(catalog.pictures(ids))
    candidates = [its for its in found.values() if its]
    if len(candidates) > 1:
        names = ", ".join(
            f"{first.header.camera!r} at {first.local_time:%Y-%m-%d %H:%M:%S} ({first.header.series})"
            for first, *_ in candidates
        )
        raise UserError(f"Several series have a subject {subject}: {names}. Add --camera or --series")
    if not candidates:
        among = " in that camera or series" if camera or series else ""
        raise UserError(f"There is no picture of a subject {subject}{among}")
    led = [each for each in candidates[0] if leader_of(each) == (each.header.series, subject)]
    if not led:
        raise UserError(f"Subject {subject} is only in pictures that another leads, so its look was not kept")
    if not any(each.header.feature_kind for each in led):
        raise UserError(f"Subject {subject} is from an earlier release, whose looks cannot be compared")
    return [each for each in led if each.header.feature_kind]


def leader_of(picture: Picture) -> tuple[str, int] | None:
    header = picture.header
    return (header.series, header.subjects[0].id) if header.reason == "activity" and header.subjects else None


def look_alikes(folders: Sequence[Path], own: Sequence[Picture], count: int) -> list[SimilarPicture]:
    """The likest picture of each of the likest other visits, best first."""
    feature_kind = own[0].header.feature_kind
    looks = expand([each.header.feature for each in own if each.header.feature_kind == feature_kind])
    best: dict[object, SimilarPicture] = {}
    for folder in folders:
        visits = {leader_of(own[0]), None}
        for each in _ranked(folder, feature_kind, looks):
            if (visit := leader_of(each.picture)) not in visits:
                visits.add(visit)
                best[visit] = max(best.get(visit, each), each, key=lambda found: found.likeness)
                if len(visits) - 2 == count:
                    break
    return sorted(best.values(), key=lambda each: -each.likeness)[:count]


def _ranked(folder: Path, feature_kind: str, looks: Floats) -> Iterator[SimilarPicture]:
    ids, cosines = [], []
    with read_index(folder) as index:
        index.row_factory = None
        rows = index.execute(_FEATURES, [f'"feature_kind":{json.dumps(feature_kind, ensure_ascii=False)}'])
        while batch := rows.fetchmany(BATCH):
            ids += [row[0] for row in batch]
            cosines += (expand([row[1] for row in batch]) @ looks.T).max(axis=1).tolist()
    order = np.argsort(cosines)[::-1]
    for first in range(0, len(order), 32):
        likeness = {ids[at]: cosines[at] for at in order[first : first + 32]}
        with read_catalog(folder) as catalog:
            pictures = catalog.pictures([*likeness])
        yield from (SimilarPicture(likeness[each.id], each) for each in pictures)
