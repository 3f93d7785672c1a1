"""What the tests of `notify` share: people to announce, pictures to recognise, and a service to drive."""

import io
import random
from datetime import UTC, datetime

import numpy as np
from PIL import Image

from edge_summarizer.messages.message import Header, Keyframe, SubjectMessage
from tests.support.keyframes import make_jpeg, make_keyframe, make_subject, wait_for

SIZE = (320, 180)


def person(seed, **changes):
    """The keyframe of subject `seed + 1`, in a colour of its own."""
    return make_keyframe(seed, make_jpeg(seed, SIZE), kinds=["person"], first_id=seed + 1, **changes)


def message(event, number=1, time=None, **fields):
    """A subject message with these fields."""
    time, fields = time or datetime.now(UTC), {"inside": fields.get("zones", ())} | fields
    return SubjectMessage(**dict(make_subject(event, number)) | {"time": time, "arrived": time} | fields)


def early(seed):
    """Makes an early picture in the colour of that seed, as `Outbox.announce` wants it."""
    return lambda sent: Keyframe(Header.of_subject(sent, sent.time, 0, SIZE), make_jpeg(seed, SIZE))


def shows(jpeg, seed):
    """Whether it is the picture of that seed, whatever has been drawn on it."""
    pixels = np.asarray(Image.open(io.BytesIO(jpeg))).reshape(-1, 3)
    return np.abs(np.median(pixels, 0) - list(random.Random(seed).randbytes(3))).max() < 6


def noisy_jpeg(size):
    noise = np.random.default_rng(0).integers(0, 256, (size[1], size[0], 3), np.uint8)
    Image.fromarray(noise).save(jpeg := io.BytesIO(), "JPEG", quality=90)
    return jpeg.getvalue()


def turn_until(service, condition):
    wait_for(lambda: service.turn() or condition())
