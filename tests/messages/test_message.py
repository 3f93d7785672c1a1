import json
from datetime import datetime, timedelta, timezone

import numpy as np
import pytest

from edge_summarizer.arrays import unit_length
from edge_summarizer.messages.embedding import compact, expand
from tests.support.keyframes import make_embedding, make_keyframe


def test_a_header_is_small_and_has_the_public_names():
    noon = datetime(2026, 3, 1, 12, 0, 0, 123456, timezone(timedelta(hours=2)))
    text = make_keyframe(time=noon, embedding=make_embedding(0, 2048), sequence=1).header.to_json()
    fields = json.loads(text)
    public = "version camera series sequence time media_time score reason box width height policy feature"
    assert set(fields) == set(public.split())
    assert fields["time"] == "2026-03-01T10:00:00.123000Z"
    assert fields["box"] == [0.25, 0.25, 0.5, 0.75]
    assert len(text) < 550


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
