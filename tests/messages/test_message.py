import json
from datetime import datetime, timedelta, timezone

import numpy as np
import pytest

from edge_summarizer.arrays import unit_length
from edge_summarizer.messages.embedding import compact, expand
from edge_summarizer.messages.message import caption
from tests.support.keyframes import make_embedding, make_keyframe


def test_a_header_is_small_and_has_the_public_names():
    noon = datetime(2026, 3, 1, 12, 0, 0, 123456, timezone(timedelta(hours=2)))
    text = make_keyframe(time=noon, embedding=make_embedding(0, 2048), sequence=1).header.to_json()
    fields = json.loads(text)
    public = "version camera series sequence time media_time score reason box width height policy feature"
    assert set(fields) == {*public.split(), "subjects", "blind", "mark"}
    assert fields["time"] == "2026-03-01T10:00:00.123000Z"
    assert fields["box"] == [0.25, 0.25, 0.5, 0.75]
    assert len(text) < 550


def test_subjects_are_listed_and_the_leading_one_gives_the_box():
    header = make_keyframe(kinds=["person", "vehicle", "person"], first_id=412).header
    fields = json.loads(header.to_json())
    leading = {
        "id": 412,
        "kind": "person",
        "confidence": 0.93,
        "box": [0, 0.2, 0.1, 0.7],
        "zones": ["gate"],
        "inside": [],
        "crossed": [],
    }
    assert (fields["subjects"][0], fields["box"]) == (leading, leading["box"])
    assert caption(header) == "person (2), vehicle"


def test_a_thing_is_not_captioned_as_whoever_left_it():
    assert caption(make_keyframe(kinds=["person"], reason="scene", change="left").header) == "something left"


def test_a_caption_from_the_network_cannot_steer_a_terminal():
    assert caption(make_keyframe(reason="a\x1b[2J\nb").header) == "a[2Jb"


@pytest.mark.parametrize("width", [512, 2048])
def test_compact_embeddings_keep_their_cosines(width):
    shared = make_embedding(99, width)
    embeddings = unit_length(
        np.stack([make_embedding(seed, width) + seed / 10 * shared for seed in range(30)])
    )
    restored = expand([compact(each) for each in embeddings])
    assert np.abs(restored @ restored.T - embeddings @ embeddings.T).mean() < 0.06


def test_an_embedding_of_zeros_is_no_error():
    assert not expand([compact(np.zeros(512, np.float32))]).any()
