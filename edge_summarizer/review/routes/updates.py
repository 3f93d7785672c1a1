"""What an open page asks for, to stay current."""

import re
import time
from contextlib import suppress

import numpy as np
from flask import Response, request

from edge_summarizer.errors import UserError
from edge_summarizer.review.cameras import read_site
from edge_summarizer.review.matches import MatchedPicture, Matches
from edge_summarizer.review.routes.context import served_folders
from edge_summarizer.review.stays import Stays
from edge_summarizer.store.catalog import keeping_indexes_open, read_catalog

# The stamp changes this often even if no keyframe comes, so that a silent camera is noticed.
REDRAW_SECONDS = 30


def stamp() -> Response:
    """Changes whenever a page might. The script asks for it every few seconds."""
    return Response(current_stamp(), mimetype="text/plain")


@keeping_indexes_open()
def stories() -> dict[str, str]:
    """For each `folder-row` or `folder-row-subject` in `of` that is still kept, what it says now."""
    cameras = {(each.folder, each.name): each for each in read_site(served_folders())[0]}
    wanted = re.findall(r"((\d{1,9})-(\d{1,15})(?:-(\d{1,16}))?)", request.args.get("of", ""))
    matches = {}
    for place, folder in enumerate(served_folders()):
        if keys := [each for each in wanted if int(each[1]) == place]:
            with suppress(UserError), read_catalog(folder) as catalog:
                kept = {each.id: each for each in catalog.pictures([int(each[2]) for each in keys])}
                for key, _, row_id, subject in keys:
                    picture = kept.get(int(row_id))
                    if picture and (camera := cameras.get((folder, picture.header.camera))):
                        matches[key] = MatchedPicture(camera, picture, int(subject) if subject else None)
    stays = Stays(matches.values())
    return {key: stays.story(match) for key, match in matches.items()}


def current_stamp() -> str:
    parts = [time.time() // REDRAW_SECONDS]
    for folder in served_folders():
        with suppress(UserError), read_catalog(folder) as catalog:
            parts += catalog.stamp()
    return " ".join(map(str, parts))


def newest_ids() -> str:
    """An open page gives them back as `seen`, to learn how many pictures have come since."""
    newest = dict.fromkeys(served_folders(), 0)
    for folder in served_folders():
        with suppress(UserError), read_catalog(folder) as catalog:
            newest[folder] = catalog.newest_id()
    return "_".join(map(str, newest.values()))


def count_added(matches: Matches) -> int:
    ids = map(int, re.findall(r"\d{1,15}", request.args.get("seen", "")))
    if not (seen := dict(zip(served_folders(), ids, strict=False))):
        return 0
    limits = np.array([seen.get(each.camera.folder, 0) for each in matches.found])
    return int(np.count_nonzero(matches.rows["id"] > limits[matches.rows["camera"]]))
