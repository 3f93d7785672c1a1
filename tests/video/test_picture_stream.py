"""Keyframes from a second stream, on a simulated clock. tests/daemon/test_two_streams.py has real sockets."""

import functools
import zlib
from collections import Counter
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from edge_summarizer.config.loading import load_settings
from edge_summarizer.config.schema import PictureConfig, SelectConfig
from edge_summarizer.models.loading import Models, load_models
from edge_summarizer.samples import Box, Pick, Subject
from edge_summarizer.tools.scene import Scene, Script, ScriptedVisit
from edge_summarizer.video.files import read_samples
from edge_summarizer.video.packets import MOST_BYTES, MOST_PACKETS, Packet, PacketRing
from edge_summarizer.video.picture_stream import search
from edge_summarizer.video.picture_stream.search import Fallback
from edge_summarizer.video.picture_stream.stream import PictureStream
from edge_summarizer.video.picture_stream.thumbnails import Thumbnails
from tests.support.clips import sliding_block, write_clip
from tests.support.two_streams import Link, Playback, read_packets

SECONDS = 26
VISITS = [
    ScriptedVisit("person", 6, 7),
    ScriptedVisit("car", 13),
    ScriptedVisit("cyclist", 16, leftward=True),
]
SCENE = Scene(Script(SECONDS, VISITS))
LARGE = (768, 432)
ONE_SAMPLE = 0.201


@pytest.fixture(scope="module")
def models(model_config):
    """Most tests here watch the same stream, so each picture goes through the detector only once."""
    encoder, detector = load_models(model_config)
    known = {}

    def detect(picture):
        key = picture.shape, zlib.crc32(picture.tobytes())
        return known.get(key) or known.setdefault(key, detector(picture))

    detect.input_size, detect.rest = detector.input_size, detector.rest
    return Models(encoder, detect)


@pytest.fixture(scope="module")
def stream(tmp_path_factory):
    folder = tmp_path_factory.mktemp("streams")

    @functools.cache
    def stream(size=LARGE, fps=10, sides=(0, 1), seed=0, **encoding):
        """`sides` are the left and right edges of what it shows."""
        left, right = (round(side * LARGE[0]) for side in sides)
        pictures = (
            cv2.resize(each.rgb(*LARGE)[:, left:right], size, interpolation=cv2.INTER_AREA)
            for each in (Scene(SCENE.script, seed) if seed else SCENE).samples(*LARGE, fps)
        )
        path = folder / f"{len(list(folder.iterdir()))}.mp4"
        return write_clip(path, pictures, fps=fps, **{"gop": 2 * fps} | encoding)

    return stream


def small(stream):
    return stream((384, 216), 5)


def assert_full_size_and_in_step(played):
    assert [each.keyframe.header.reason for each in played.sent].count("activity") >= len(VISITS)
    assert not played.pictures.fallbacks
    for keyframe, delay, error in played.sent:
        assert (keyframe.header.width, keyframe.header.height) == LARGE
        assert error is not None and delay < 8
        assert abs(error) <= ONE_SAMPLE or keyframe.header.reason == "scene"


def assert_boxes_hold_their_subjects(played):
    """In the full-size picture's own fractions, which are the drawn scene's."""
    for keyframe, _, _ in played.sent:
        if keyframe.header.reason == "activity" and keyframe.header.width == LARGE[0]:
            time = keyframe.header.media_time
            box = Box(*keyframe.header.box)
            # A cyclist's box holds the rider, and the truth the bicycle too.
            is_cyclist = time > VISITS[-1].start and keyframe.header.subjects[0].kind == "person"
            truth = max((event.box(time) for event in SCENE.events_at(time)), key=box.iou)
            assert box.iou(truth) > 0.5 or (
                is_cyclist and box.iou(truth) > 0.35 and box.share_in(truth) > 0.9
            )


@pytest.mark.parametrize("link", [Link(0), Link(2), Link(-2), Link(-0.5, drift=0.05)], ids=str)
def test_keyframes_show_the_chosen_moment_however_the_streams_arrive(stream, models, link):
    played = Playback(small(stream), stream(), models, link)
    assert_full_size_and_in_step(played)
    assert_boxes_hold_their_subjects(played)
    assert played.pictures.search.offset_seconds == pytest.approx(link.offset + link.drift * 18, abs=0.2)


@pytest.mark.parametrize(
    "encoding",
    [{"codec": "libx265"}, {"codec": "mjpeg"}, {"params": ":bframes=2"}, {"params": ":bframes=2:open-gop=1"}],
    ids=str,
)
def test_the_codec_and_frame_rate_may_differ(stream, models, encoding):
    assert_full_size_and_in_step(Playback(small(stream), stream(fps=8, **encoding), models, Link(1)))


def test_the_watched_stream_may_have_one_frame_a_second(stream, models):
    played = Playback(stream((384, 216), 1), stream(), models, Link(-2))
    assert_full_size_and_in_step(played)
    assert played.pictures.search.offset_seconds == pytest.approx(-2, abs=0.1)


def test_a_slow_picture_stream_is_not_called_down(stream, models):
    assert set(Playback(small(stream), stream(fps=1), models, Link(1)).pictures.fallbacks) == {
        Fallback.OTHER_MOMENT
    }


@pytest.mark.parametrize(
    "sides", [(0, 1), (0.125, 0.875), (0.05, 0.8)], ids=["stretched", "cut", "off centre"]
)
def test_boxes_zones_and_masks_fit_a_stream_of_another_shape(stream, models, sides):
    hidden, zone = [(0.6, 0), (1, 0), (1, 0.2), (0.6, 0.2)], [(0, 0), (1, 0), (1, 1), (0, 1)]
    settings = {"picture": PictureConfig(hide=[hidden]), "select": SelectConfig(zones={"yard": zone})}
    config = load_settings(None).model_copy(update=settings)
    played = Playback(stream((320, 240), 5, sides), stream(), models, Link(-1), config)
    assert_full_size_and_in_step(played)
    assert_boxes_hold_their_subjects(played)
    edge = round((sides[0] + 0.6 * (sides[1] - sides[0])) * LARGE[0])
    for keyframe, _, _ in played.sent:
        grey = cv2.imdecode(np.frombuffer(keyframe.jpeg, np.uint8), cv2.IMREAD_GRAYSCALE)
        # Up to the picture's own border, which the watched stream may not show.
        assert grey[:84, edge:].max() < 25 < grey[:84, edge - 24 : edge - 12].mean()
        assert all(subject.zones == ("yard",) for subject in keyframe.header.subjects)


@pytest.mark.parametrize(
    ("link", "encoding", "miss"),
    [
        (Link(down=(12, 99)), {}, Fallback.DOWN),
        (Link(damaged=(12, 99)), {}, Fallback.DAMAGED),
        (Link(), {"gop": 1000}, Fallback.FAR_FROM_I_FRAME),
    ],
    ids=["down", "damaged", "one I-frame"],
)
def test_a_failing_picture_stream_costs_only_size(stream, models, link, encoding, miss, logged):
    alone = Playback(small(stream), None, models).sent
    played = Playback(small(stream), stream(**encoding), models, link)
    sizes = Counter(each.keyframe.header.width for each in played.sent)
    assert len(played.sent) == len(alone) and sizes[LARGE[0]] and sizes[384]
    assert played.pictures.fallbacks == {miss: sizes[384]}
    assert max(each.delay for each in played.sent) < 8
    assert sum(miss.value in line for line in logged()) == 1


def test_another_view_is_reported_and_never_sent(stream, models, logged):
    played = Playback(small(stream), stream(seed=1), models)
    assert {each.keyframe.header.width for each in played.sent} == {384}
    assert played.pictures.fallbacks == {Fallback.OTHER_VIEW: len(played.sent)}
    assert not played.pictures.crops and "another view" in str(logged())


@pytest.mark.parametrize(("since", "is_still"), [(1.5, True), (4.5, False)], ids=["soon", "late"])
def test_the_opening_view_waits_for_a_picture_stream_that_starts_later(stream, models, since, is_still):
    keyframe, delay, _ = Playback(small(stream), stream(gop=5), models, Link(down=(0, since))).sent[0]
    assert (keyframe.header.reason, keyframe.header.width) == ("scene", LARGE[0]) and delay < 8
    assert (keyframe.header.media_time == 0) == is_still


def test_a_subject_too_faint_to_give_the_offset_away_is_still_shown_at_its_moment(tmp_path, models):
    scene = Scene(Script(14, [ScriptedVisit("person", 1, 30, "far", size=0.6, contrast=0.35)]))
    files = [
        write_clip(
            tmp_path / f"{width}.mp4", (each.rgb(width, height) for each in scene.samples(*LARGE)), fps=5
        )
        for width, height in ((384, 216), LARGE)
    ]
    errors = [
        each.error for each in Playback(*files, models, Link(-1.2)).sent if each.keyframe.header.subjects
    ]
    assert errors and all(error is not None and abs(error) <= ONE_SAMPLE for error in errors)


def test_swapped_addresses_are_reported_and_the_larger_picture_is_sent(stream, models, logged):
    played = Playback(stream(), small(stream), models)
    assert {each.keyframe.header.width for each in played.sent} == {LARGE[0]}
    assert "Swap camera.url and camera.picture_url" in str(logged())


def test_a_stream_that_is_too_far_behind_gives_no_picture_of_the_wrong_moment(stream, models):
    played = Playback(small(stream), stream(), models, Link(-6))
    assert [each.error for each in played.sent if each.keyframe.header.reason == "activity"] == [None] * 3


def test_a_subject_too_small_in_the_watched_stream_is_cropped_from_the_other(stream, models):
    assert Playback(stream((160, 90), 5), stream(), models, Link(0.5)).pictures.crops


WALL = next(sliding_block(1, size=LARGE, moving=False))
NIGHT = np.full_like(WALL, 12)
STANDS = Box(0.45, 0.4, 0.55, 0.8)


def with_someone(view):
    return cv2.ellipse(view.copy(), (384, 260), (26, 80), 0, 0, 360, (230, 220, 210), cv2.FILLED)


class Stills:
    """Two streams that hold each pair of pictures for some seconds, with no summarizer."""

    def __init__(self, folder, *spells):
        watched, packets = [], []
        for one, other, seconds in spells:
            watched += [one] * 5 * seconds
            clip = write_clip(folder / "main.mp4", [other] * 5 * seconds, fps=5)
            packets += read_packets(clip)
        shrunk = (cv2.resize(each, (384, 216), interpolation=cv2.INTER_AREA) for each in watched)
        self.samples = list(read_samples(write_clip(folder / "sub.mp4", shrunk, fps=5)))
        thumbnails = Thumbnails()
        self.pictures = PictureStream(thumbnails)
        for sample, (packet, decoder) in zip(self.samples, packets, strict=True):
            sample.captured_monotonic = sample.time
            thumbnails.add(sample)
            self.pictures.ring.add(packet._replace(due=sample.time), decoder)
            self.pictures.attend(sample)

    def keyframe(self, box=None):
        """Of three seconds before the end, or None if it stays small."""
        subjects = (Subject(1, "person", 1, box),) if box else ()
        pick = Pick(self.samples[-16], 1, "activity", box or Box(0, 0, 1, 1), np.zeros(1), 0, subjects)
        return self.pictures.sharpened(pick)


@pytest.mark.parametrize("view", [WALL, NIGHT], ids=["day", "night"])
@pytest.mark.parametrize("is_frozen", [False, True], ids=["live", "frozen"])
def test_someone_who_stands_still_must_be_in_the_picture(view, is_frozen, tmp_path):
    shown = view if is_frozen else with_someone(view)
    played = Stills(tmp_path, (WALL, WALL, 5), (with_someone(view), shown, 7))
    assert bool(played.keyframe(STANDS)) != is_frozen
    assert played.pictures.fallbacks.total() == is_frozen


@pytest.mark.parametrize("doers", [(), (Subject(1, "person", 1, STANDS),)], ids=["nobody", "someone"])
def test_the_box_of_a_thing_that_was_left_stays_around_it_in_the_large_picture(doers, tmp_path):
    played, thing = Stills(tmp_path, (WALL, WALL[:, 96:-96].copy(), 7)), Box(0.2, 0.6, 0.35, 0.8)
    pick = Pick(played.samples[-16], 1, "scene", thing, np.zeros(1), 0, doers, "left")
    assert played.pictures.sharpened(pick).box == pytest.approx((0.1, 0.6, 0.3, 0.8), abs=0.01)


@pytest.mark.parametrize(("level", "is_sent"), [(12, True), (120, False)], ids=["same", "other"])
def test_in_the_dark_a_plain_picture_of_another_brightness_is_not_sent(level, is_sent, tmp_path):
    played = Stills(tmp_path, (WALL, WALL, 5), (NIGHT, np.full_like(WALL, level), 7))
    assert bool(played.keyframe()) == is_sent


def test_darkness_does_not_clear_a_stream_that_showed_another_view(tmp_path, monkeypatch):
    monkeypatch.setattr("edge_summarizer.video.picture_stream.stream.SURVEY_EVERY_SECONDS", 4)
    played = Stills(tmp_path, (WALL, WALL, 4), (WALL, WALL[::-1].copy(), 8), (NIGHT, NIGHT, 7))
    assert not played.keyframe() and played.pictures.fallbacks == {Fallback.TOO_PLAIN: 1}


def test_a_stream_that_changes_its_shape_in_the_dark_is_not_masked_by_the_old_fit(tmp_path):
    played = Stills(tmp_path, (WALL, WALL, 5), (NIGHT, NIGHT[:, :576].copy(), 7))
    assert not played.keyframe() and played.pictures.fallbacks == {Fallback.TOO_PLAIN: 1}


def test_a_host_that_decodes_too_slowly_gives_up_in_time(tmp_path, monkeypatch):
    played = Stills(tmp_path, (WALL, WALL, 7))
    decoder = played.pictures.search.decoder
    decoder.release()
    before = decoder.decoded
    # Two seconds for each frame
    monkeypatch.setattr(search, "time", SimpleNamespace(monotonic=lambda: 2.0 * decoder.decoded))
    assert not played.keyframe() and played.pictures.fallbacks == {Fallback.FAR_FROM_I_FRAME: 1}
    assert decoder.decoded - before == 3


@pytest.mark.parametrize(("size", "pause"), [(10, 0.1), (10, 0), (2**20, 0.1)], ids=["age", "count", "bytes"])
@pytest.mark.parametrize("gop", [1, 20, 10**6])
def test_the_ring_is_bounded(size, pause, gop):
    ring, data = PacketRing(14), bytes(size)
    decoder = SimpleNamespace(name="mjpeg", extradata=None, width=0, height=0)
    for number in range(5000):
        ring.add(Packet(data, number * pause, number * pause, number % gop == 0), decoder)
        assert number or ring.between()
    kept = ring.between()
    assert len(kept) <= min(MOST_PACKETS, MOST_BYTES / size + 1)
    if gop < 100:
        assert kept[0].number == 0 and kept[-1].due - kept[0].due <= 14 + gop * pause + 1e-6
