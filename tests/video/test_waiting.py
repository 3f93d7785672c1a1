from collections import deque
from itertools import islice

import av
import cv2
import numpy as np
import pytest
from av.video.reformatter import Interpolation

from edge_summarizer.config.schema import CameraConfig, PictureConfig
from edge_summarizer.samples import Box
from edge_summarizer.video.address import Address
from edge_summarizer.video.files import read_samples
from edge_summarizer.video.frame import Frame
from edge_summarizer.video.replay import GopDecoder
from edge_summarizer.video.scaling import scaled
from edge_summarizer.video.source import VideoSource
from edge_summarizer.video.waiting import LEAST_WHOLE_SAMPLES, SampleCompactor
from tests.support.clips import sliding_block, write_clip
from tests.support.scripted import RtspCamera

SETTINGS = PictureConfig(max_side=480, jpeg_quality=70)


def numbered(number, size=(1920, 1080)):
    colours = np.random.default_rng(number).integers(40, 220, (9, 16, 3), np.uint8)
    picture = av.VideoFrame.from_ndarray(colours).reformat(*size, "yuv420p")
    return Frame(picture, number / 5, number / 5, None, 0, clockwise_degrees=90)


def wait_in_line(kept, frames, length):
    """Yields the samples that a summarizer holds, after each new one."""
    waiting = deque(maxlen=length)
    for frame in frames:
        kept.compact(waiting)
        waiting.append(frame)
        yield waiting


def count_whole(frames, width=1920):
    return sum(hasattr(frame, "picture") and frame.picture.width == width for frame in frames)


def test_without_packets_few_waiting_samples_stay_decoded_and_every_jpeg_is_the_same():
    kept = SampleCompactor(SETTINGS)
    for waiting in wait_in_line(kept, map(numbered, range(20)), length=12):
        assert count_whole(waiting) <= LEAST_WHOLE_SAMPLES + 1
        assert waiting[-1].rgb(18, 32).shape == (32, 18, 3)
    assert [kept.jpeg(frame) for frame in waiting] == [numbered(n).jpeg(SETTINGS) for n in range(8, 20)]


@pytest.mark.parametrize(("length", "size"), [(LEAST_WHOLE_SAMPLES, (1920, 1080)), (24, (640, 360))])
def test_no_jpeg_is_made_for_a_short_wait_or_small_pictures(length, size):
    frames = (numbered(number, size) for number in range(length + 6))
    for waiting in wait_in_line(SampleCompactor(SETTINGS), frames, length):
        assert count_whole(waiting, size[0]) == len(waiting)


@pytest.mark.parametrize(
    ("name", "encoding", "as_packets"),
    [
        ("plain.mp4", {}, 20),
        ("b-frames.mkv", {"params": ":bframes=3"}, 20),
        ("plain.ts", {"codec": "libx265"}, 20),
        ("jpegs.avi", {"codec": "mjpeg"}, 20),
        ("open.mp4", {"codec": "libx265", "params": ":bframes=3:open-gop=1"}, 10),
        ("open.ts", {"params": ":bframes=3:open-gop=1:b-adapt=0"}, 10),
        ("refresh.mp4", {"params": ":intra-refresh=1"}, 5),
        ("raw.h264", {}, 0),
        ("old.avi", {"codec": "mpeg4"}, 0),
        ("older.avi", {"codec": "msmpeg4"}, 0),
        ("old.wmv", {"codec": "wmv2"}, 0),
    ],
)
def test_a_sample_that_waited_as_packets_gives_the_same_jpeg(name, encoding, as_packets, tmp_path, logged):
    clip = write_clip(tmp_path / name, sliding_block(4, size=(960, 540)), **encoding)
    frames, kept = list(read_samples(clip)), SampleCompactor(SETTINGS)
    expected = [frame.jpeg(SETTINGS) for frame in frames]
    kept.compact(frames)
    assert count_whole(frames, 240) >= as_packets
    assert [kept.jpeg(frame) for frame in frames] == expected
    assert kept.jpeg(frames[2]) == expected[2] and "blurred" not in str(logged())


@pytest.mark.parametrize(
    ("name", "codec", "announces", "set_starts"),
    [("a.h264", "libx264", "H264", b"\x67\x68"), ("a.hevc", "libx265", "H265", b"\x40\x42\x44")],
    ids=["H.264", "H.265"],
)
def test_parameter_sets_need_come_only_once(name, codec, announces, set_starts, tmp_path):
    clip = write_clip(tmp_path / name, sliding_block(4, size=(640, 360)), codec)
    with RtspCamera(clip, announces=announces, first=3, speed=20) as camera:
        for index in (20, 30):
            units = camera._frames[index].split(b"\0\0\1")[1:]
            camera._frames[index] = b"".join(b"\0\0\1" + each for each in units if each[0] not in set_starts)
        config = CameraConfig(url=camera.url())
        with VideoSource(Address.of_camera(config), config) as source:
            frames, kept = list(islice(source.samples(), 12)), SampleCompactor(SETTINGS)
    expected = [frame.jpeg(SETTINGS) for frame in frames]
    kept.compact(frames)
    assert count_whole(frames, 160) == 12 and [kept.jpeg(frame) for frame in frames] == expected


def test_pictures_that_are_asked_for_in_order_are_each_decoded_once(tmp_path):
    clip = write_clip(
        tmp_path / "clip.mp4", sliding_block(2, fps=5), fps=5, gop=5, params=":bframes=3:b-adapt=0"
    )
    decoder = GopDecoder()
    assert all(decoder.picture(frame.packet) for frame in list(read_samples(clip)))
    assert decoder.decoded == 10


def test_packets_that_fail_cost_only_sharpness_and_are_not_trusted_again(tmp_path, logged):
    frames = list(read_samples(write_clip(tmp_path / "clip.mp4", sliding_block(2, size=(960, 540)))))
    kept = SampleCompactor(PictureConfig())
    kept.compact(frames[:2])
    packets = frames[1].packet.gop.packets
    packets[1] = packets[1]._replace(data=b"rot")
    assert kept.jpeg(frames[1]).width == 960 and kept.shrunk == 1 and "blurred" in str(logged())
    kept.compact(frames[2:])
    assert {kept.jpeg(frame).width for frame in frames[2:]} == {960}


@pytest.mark.parametrize("size", [(1920, 1080), (1924, 1084), (1282, 722), (3840, 2160)])
def test_halving_first_gives_the_scalers_own_result(size):
    picture = numbered(1, size).picture
    direct = picture.to_ndarray(width=320, height=176, format="rgb24", interpolation=Interpolation.AREA)
    assert np.abs(scaled(picture, 320, 176, "rgb24").astype(int) - direct).mean() < 1.5


@pytest.mark.parametrize("box", [Box(0.5, 0.5, 0.6, 0.55), Box(0, 0.1, 1, 0.7)], ids=["small", "large"])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("pixel_format", ["yuv420p", "yuvj422p", "nv12", "yuv420p10le", "rgb24"])
def test_a_region_is_that_part_of_the_upright_full_size_picture(box, degrees, pixel_format):
    frame = numbered(3, (960, 540))
    frame.clockwise_degrees, frame.picture = degrees, frame.picture.reformat(format=pixel_format)
    left, top, right, bottom = np.rint(np.multiply(box, (frame.width, frame.height) * 2)).astype(int)
    part = frame.rgb(frame.width, frame.height)[top:bottom, left:right]
    expected = cv2.resize(part, (75, 41), interpolation=cv2.INTER_AREA)
    assert np.abs(frame.region(box, 75, 41).astype(int) - expected).mean() < 3
    assert (frame.crop(box, 64) == frame.region(box, 64, 64)).all()


@pytest.mark.parametrize("box", [Box(0.48, 0.47, 0.52, 0.53), Box(0.1, 0.2, 1, 1), Box(0.5, 0.5, 0.5, 0.5)])
def test_a_region_does_not_depend_on_hidden_pixels(box):
    regions = []
    for colour in ((255, 0, 0), (0, 255, 255)):
        pixels = np.full((360, 640, 3), 128, np.uint8)
        pixels[:180, :320] = colour
        picture = av.VideoFrame.from_ndarray(pixels).reformat(format="yuv420p")
        frame = Frame(picture, 0, 0, None, 0, hidden=[[(0, 0), (0.5, 0), (0.5, 0.5), (0, 0.5)]])
        regions.append(frame.region(box, 320, 200).astype(int))
    assert np.abs(regions[0] - regions[1]).max() <= 3


@pytest.mark.parametrize("pixel_format", ["yuv420p", "yuv422p", "nv12", "p010le"])
def test_grey_keeps_the_streams_range_in_any_pixel_format(pixel_format):
    picture = av.VideoFrame.from_ndarray(np.full((99, 66), 200, np.uint8), "yuv420p")
    assert (Frame(picture.reformat(format=pixel_format), 0, 0, None, 0).grey(16, 16) == 200).all()


def test_what_is_hidden_is_black_in_samples_crops_and_jpegs():
    frame = numbered(3)
    frame.hidden = [[(0, 0), (0.5, 0), (0.5, 0.5), (0, 0.5)]]
    jpeg = cv2.imdecode(np.frombuffer(frame.jpeg(SETTINGS).data, np.uint8), cv2.IMREAD_GRAYSCALE)
    assert not frame.rgb(90, 160)[:81, :46].any() and frame.rgb(90, 160)[84:].min() > 10
    assert not frame.crop(Box(0.1, 0.1, 0.5, 0.5), 32).any()
    assert jpeg[:232, :128].max() < 8 < jpeg[248:].min()
