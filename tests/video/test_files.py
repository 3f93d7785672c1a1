import io
import itertools
import wave
from contextlib import closing
from datetime import UTC, datetime
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from PIL import Image

from edge_summarizer.config.schema import CameraConfig, PictureConfig
from edge_summarizer.errors import ConfigError
from edge_summarizer.video import nvdec, opening
from edge_summarizer.video.address import Address
from edge_summarizer.video.failures import VideoError
from edge_summarizer.video.files import ahead, read_samples, samples_on_all_cores
from edge_summarizer.video.frame import Frame
from edge_summarizer.video.frozen import FreezeDetector
from edge_summarizer.video.listing import list_videos
from edge_summarizer.video.playback import play
from edge_summarizer.video.recordings import Recording
from edge_summarizer.video.source import VideoSource
from tests.support.clips import sliding_block, write_clip

RED, GREEN, DARK, LIGHT = (220, 30, 30), (30, 200, 60), (16, 16, 16), (240, 240, 240)


def quarters(width=128, height=64):
    picture = np.empty((height, width, 3), np.uint8)
    x, y = width // 2, height // 2
    picture[:y, :x], picture[:y, x:], picture[y:, :x], picture[y:, x:] = RED, GREEN, DARK, LIGHT
    return picture


def corner_colours(pixels):
    height, width = pixels.shape[:2]
    return pixels[height // 4 :: height // 2, width // 4 :: width // 2][:2, :2].reshape(4, 3).astype(int)


def assert_corners(frame, expected):
    jpeg = np.asarray(Image.open(io.BytesIO(frame.jpeg(PictureConfig()).data)))
    assert jpeg.shape[:2] == (frame.height, frame.width)
    for pixels in (jpeg, frame.rgb(32, 24), frame.rgb(12, 12)):
        assert np.abs(corner_colours(pixels) - expected).max() <= 5


def first_frame(path, **camera):
    with VideoSource(Address.of_file(path), CameraConfig(url="", **camera)) as source:
        return next(source.samples())


@pytest.mark.parametrize("fps", [1, 12, 60])
def test_any_frame_rate_gives_five_samples_a_second_at_most(tmp_path, fps):
    clip = write_clip(tmp_path / "12:30 Süd.mkv", [quarters()] * 4 * fps, fps=fps)
    times = [frame.media_time for frame in read_samples(clip)]
    assert times == pytest.approx(np.arange(0, 4, 1 / min(fps, 5)), abs=0.07)


@pytest.mark.parametrize("name", ["clip.h264", "clip.avi", "clip.ts"])
def test_containers_with_no_or_reordered_timestamps(tmp_path, name):
    clip = write_clip(tmp_path / name, sliding_block(3, size=(64, 48)), params=":bframes=2:b-adapt=0")
    times = [frame.media_time for frame in read_samples(clip)]
    assert times == pytest.approx(np.arange(0, 3, 0.2), abs=0.01)


@pytest.mark.parametrize("matrix", [1, 6], ids=["BT.709", "BT.601"])
@pytest.mark.parametrize("colour_range", [1, 2], ids=["limited", "full"])
def test_colours_are_true(tmp_path, matrix, colour_range):
    def tag(video):
        video.codec_context.colorspace, video.codec_context.color_range = matrix, colour_range

    frame = first_frame(write_clip(tmp_path / "clip.mp4", [quarters()], prepare=tag))
    assert (frame.picture.colorspace, frame.picture.color_range) == (matrix, colour_range)
    assert_corners(frame, [RED, GREEN, DARK, LIGHT])


@pytest.mark.parametrize(("codec", "size"), [("mjpeg", (131, 67)), ("libx264", (3840, 2160))])
def test_odd_and_large_sizes(tmp_path, codec, size):
    frame = first_frame(write_clip(tmp_path / "clip.mov", [quarters(*size)], codec))
    assert (frame.width, frame.height) == size
    assert_corners(frame, [RED, GREEN, DARK, LIGHT])


def test_rotation_comes_from_the_stream_unless_overridden(tmp_path):
    clip = write_clip(
        tmp_path / "clip.mp4", [quarters()], prepare=lambda video: video.set_display_rotation(-90)
    )
    assert (first_frame(clip).width, first_frame(clip).height) == (64, 128)
    assert_corners(first_frame(clip), [DARK, RED, LIGHT, GREEN])
    assert_corners(first_frame(clip, rotation=0), [RED, GREEN, DARK, LIGHT])
    assert_corners(first_frame(clip, rotation=180), [LIGHT, DARK, GREEN, RED])
    assert_corners(first_frame(clip, rotation=270), [GREEN, LIGHT, RED, DARK])


def test_pixels_are_made_square_unless_overridden(tmp_path):
    def widen(video):
        video.codec_context.sample_aspect_ratio = Fraction(2)

    clip = write_clip(tmp_path / "clip.mp4", [quarters()], prepare=widen)
    overrides = [{}, {"pixel_aspect": 1}, {"pixel_aspect": 0.5}, {"rotation": 90}]
    frames = [first_frame(clip, **override) for override in overrides]
    assert [(frame.width, frame.height) for frame in frames] == [(256, 64), (128, 64), (128, 128), (64, 256)]


def test_picture_size_and_quality(block_clip):
    frame = first_frame(block_clip)
    assert frame.jpeg(PictureConfig(max_side=160))[1:] == (160, 90)
    assert frame.jpeg(PictureConfig(max_side=4000))[1:] == (320, 180)
    assert len(frame.jpeg(PictureConfig(jpeg_quality=30)).data) < 0.6 * len(frame.jpeg(PictureConfig()).data)


def test_a_file_is_dated_by_its_metadata(tmp_path):
    def date(video):
        video.container.metadata["creation_time"] = "2024-05-01T10:00:00Z"

    frames = list(read_samples(write_clip(tmp_path / "clip.mp4", [quarters()] * 11, prepare=date)))
    assert frames[-1].captured == datetime(2024, 5, 1, 10, 0, 1, tzinfo=UTC)


def test_tags_that_are_not_utf_8_do_no_harm(tmp_path):
    def name(video):
        video.container.metadata["title"] = video.metadata["title"] = "Einfahrt-Sued"

    clip = write_clip(tmp_path / "clip.mkv", [quarters()], prepare=name)
    assert clip.read_bytes().count(b"Einfahrt-Sued") == 2
    clip.write_bytes(clip.read_bytes().replace(b"Einfahrt-Sued", "Einfahrt-Süd ".encode("latin-1")))
    assert first_frame(clip).width == 128


@pytest.mark.parametrize("name", ["clip.mp4", "clip.h264"])
def test_frames_above_8k_are_refused(tmp_path, name):
    pictures = [np.zeros((4400, 8400, 3), np.uint8)]
    clip = write_clip(tmp_path / name, pictures, params=":qp=51:analyse=none:cabac=0:deblock=0:aq-mode=0")
    with pytest.raises(VideoError, match="larger than 8K"):
        list(read_quickly(clip))


def test_files_that_hold_no_video(tmp_path):
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "words.mp4").write_text("not a video")
    with wave.open(str(tmp_path / "sound.wav"), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(8000))
    expected = {
        "missing.mp4": "No such file",
        "empty.mp4": "not a video",
        "words.mp4": "not a video",
        "sound.wav": "holds no video",
        "": "Is a directory",
    }
    for name, message in expected.items():
        with pytest.raises(VideoError, match=message):
            list(read_samples(tmp_path / name))


def read_quickly(path):
    camera = CameraConfig(url="")
    recording = Recording(*list_videos([path], camera, path.parent), datetime.now(UTC), "start")
    with closing(play([recording], camera)) as samples:
        yield from (each.frame for each in samples)


@pytest.mark.parametrize("read", [read_samples, read_quickly])
@pytest.mark.parametrize("share_kept", [0, 0.5])
def test_a_damaged_stretch_of_a_file_is_left_out(tmp_path, read, share_kept):
    clip = write_clip(tmp_path / "clip.h264", sliding_block(4))
    clean = [frame.rgb(80, 45).tobytes() for frame in all_frames(clip)]
    with av.open(str(clip)) as container:
        packets = [bytes(packet) for packet in container.demux()]
    packets[13] = packets[13][: round(len(packets[13]) * share_kept)]
    clip.write_bytes(b"".join(packets))
    frames = list(read(clip))
    assert all(frame.rgb(80, 45).tobytes() in clean for frame in frames)
    assert [frame.media_time for frame in frames[6:8]] == pytest.approx([1.2, 2.0], abs=0.11)


def all_frames(clip):
    with av.open(str(clip)) as container:
        return [Frame(picture, 0, 0, None, 0) for picture in container.decode()]


def test_reading_ahead_changes_nothing_and_can_stop_early(block_clip):
    expected = [frame.time for frame in read_samples(block_clip)]
    for count in (3, None):
        with closing(read_quickly(block_clip)) as frames:
            assert [frame.time for frame in itertools.islice(frames, count)] == expected[:count]


def frozen_times(clip):
    detector, times = FreezeDetector(), []
    for frame in read_samples(clip):
        detector.look(frame)
        times += [frame.time] * detector.frozen
    return times


def test_a_repeated_picture_is_frozen_until_it_moves(tmp_path):
    still = [next(sliding_block(1, noise=12))] * 90
    times = frozen_times(write_clip(tmp_path / "clip.mp4", [*still, *sliding_block(3, fps=1)], fps=1))
    assert 60 <= times[0] <= 71
    assert times[-1] in (89, 90)


def test_a_still_scene_with_sensor_noise_is_not_frozen(tmp_path):
    pictures = sliding_block(90, fps=1, moving=False, noise=6)
    assert frozen_times(write_clip(tmp_path / "clip.mp4", pictures, fps=1)) == []


def with_clock(pictures):
    for second, picture in enumerate(pictures):
        text = f"2026-05-21 17:{29 + (second + 30) // 60}:{(second + 30) % 60:02}"
        yield cv2.putText(picture.copy(), text, (8, 170), 0, 0.4, (255, 255, 255))


@pytest.mark.parametrize(("name", "codec"), [("clip.mp4", "libx264"), ("clip.avi", "mjpeg")])
def test_a_ticking_clock_does_not_hide_a_frozen_picture(tmp_path, name, codec):
    pictures = with_clock([*[next(sliding_block(1, noise=12))] * 150, *sliding_block(3, fps=1)])
    times = frozen_times(write_clip(tmp_path / name, pictures, codec, fps=1))
    # x264 takes a minute to settle on one quality.
    assert 60 <= times[0] <= (60 if codec == "mjpeg" else 130) and times[-1] in (149, 150)


@pytest.mark.parametrize("is_dark", [False, True])
def test_a_still_or_dark_scene_under_a_clock_is_not_frozen(tmp_path, is_dark):
    pictures = (each * (not is_dark) for each in sliding_block(90, fps=1, moving=False, noise=6))
    assert frozen_times(write_clip(tmp_path / "clip.mp4", with_clock(pictures), fps=1)) == []


def test_a_camera_that_filters_its_noise_away_is_not_frozen(tmp_path):
    """A fifth of its pixels are one grey level off at any time, as in a real hall under infrared."""
    wall, rng = next(sliding_block(1, moving=False)), np.random.default_rng(0)
    pictures = (wall + (rng.random((180, 320, 1)) < 0.2) for _ in range(90))
    clip = write_clip(tmp_path / "clip.mp4", with_clock(pictures), fps=1, params=":qp=0")
    assert frozen_times(clip) == []


def test_a_stream_that_only_the_gpu_fails_on_is_not_blamed_on_lost_packets(block_clip, monkeypatch):
    """The stream's own decoder stands for the GPU's, and refuses every packet."""
    monkeypatch.setattr(opening, "gpu_decoder", lambda: None)
    monkeypatch.setattr("edge_summarizer.video.source.decode", lambda decoder, packet: ([], True, []))
    with pytest.raises(VideoError, match=r"The GPU cannot decode .* Set camera\.decoder to cpu"):
        first_frame(block_clip, decoder="cuda")


@pytest.mark.parametrize("name", ["clip.mp4", "clip.mkv", "clip.ts"])
def test_pictures_after_a_long_pause_keep_their_time(tmp_path, name):
    seconds = [0, 1, 2, 3 * 3600, 3 * 3600 + 1]
    with av.open(tmp_path / name, "w") as container:
        track = container.add_stream("libx264", 1, width=128, height=64, options={"bf": "0"})
        for second in seconds:
            picture = av.VideoFrame.from_ndarray(quarters(), "rgb24")
            picture.pts = second
            container.mux(track.encode(picture))
        container.mux(track.encode())
    assert [frame.media_time for frame in read_quickly(tmp_path / name)] == seconds


def test_gpu_decoding_works_or_says_why_not(block_clip):
    if Path("/proc/driver/nvidia").exists():
        assert first_frame(block_clip, decoder="cuda").width == 320
    else:
        with pytest.raises(ConfigError, match="no NVIDIA decoder"):
            first_frame(block_clip, decoder="cuda")


def test_a_driver_without_its_decode_library_is_named(block_clip, monkeypatch):
    monkeypatch.setattr(nvdec, "NVIDIA_DECODER", "libnvcuvid.so.0")
    with pytest.raises(ConfigError, match=r"libnvcuvid\.so\.0 is missing"):
        first_frame(block_clip, decoder="cuda")


def opened(path, **camera):
    return VideoSource(Address.of_file(path), CameraConfig(url="", **camera))


@pytest.mark.parametrize(("name", "stated", "true"), [("lapse.mp4", 25, 1), ("raw.h264", 100, 15)])
def test_a_given_frame_rate_replaces_the_files_own(tmp_path, name, stated, true):
    clip = write_clip(tmp_path / name, [quarters()] * 30, fps=stated, params=":bframes=2")
    with opened(clip, fps=true) as source, closing(ahead(samples_on_all_cores(source))) as frames:
        times = [frame.media_time for frame in frames]
    assert times == pytest.approx(np.arange(0, 30 / true, 1 / min(true, 5)), abs=0.01)
    assert source.duration_seconds in (None, 30 / true)
    assert source.warnings == []


@pytest.mark.parametrize(
    ("name", "codec", "fps", "doubt"),
    [
        ("raw.h264", "libx264", 100, "claims 100 fps"),
        ("raw.mjpeg", "mjpeg", 10, "does not state its frame rate"),
        ("raw.h264", "libx264", 15, None),
        ("clip.mp4", "libx264", 60, None),
    ],
)
def test_a_doubtful_frame_rate_is_named(tmp_path, logged, name, codec, fps, doubt):
    list(read_quickly(write_clip(tmp_path / name, [quarters()] * 10, codec, fps)))
    assert [doubt in line and "--fps" in line for line in logged()] == ([True] if doubt else [])


@pytest.mark.parametrize("default", [1, 2])
def test_one_of_two_video_tracks_is_read_and_the_other_named(tmp_path, logged, default):
    clip = tmp_path / "two.mkv"
    with av.open(str(clip), "w") as container:
        tracks = [container.add_stream("libx264", 10, width=width, height=64) for width in (64, 128)]
        tracks[default - 1].disposition = av.stream.Disposition.default
        for track in tracks:
            container.mux(
                track.encode(av.VideoFrame.from_ndarray(quarters(track.codec_context.width), "rgb24"))
            )
            container.mux(track.encode())
    assert [frame.width for frame in read_quickly(clip)] == [64 * default]
    [line] = logged()
    assert f"skipping track {3 - default}. Choose with camera.track" in line
    assert [first_frame(clip, track=track).width for track in (1, 2)] == [64, 128]
    with pytest.raises(VideoError, match="no video track 3"):
        opened(clip, track=3)
