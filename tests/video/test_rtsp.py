"""One connection at a time, against MediaMTX and a relay that spoils what it sends."""

import base64
import itertools
from datetime import datetime, timedelta
from itertools import islice, pairwise

import av
import cv2
import pytest

from edge_summarizer.video import source as source_module
from edge_summarizer.video.failures import VideoError
from edge_summarizer.video.scaling import scaled
from tests.support.cameras import connect, failure, take
from tests.support.clips import sliding_block, write_clip
from tests.support.relay import Relay
from tests.support.rtsp import Publisher, free_port
from tests.support.scripted import Certificate

# Timestamps are believed, so a stream played faster gives the same samples sooner.
FAST = 5
VIDEO_PAYLOADS = range(96, 128)


def assert_all_clean(frames, clip):
    with av.open(str(clip)) as container:
        clean = [scaled(picture, 160, 90, "gray") for picture in container.decode(video=0)]
    for frame in frames:
        picture = scaled(frame.picture, 160, 90, "gray")
        assert min(cv2.norm(picture, other, cv2.NORM_INF) for other in clean) <= 12, frame.media_time


def assert_evenly_spaced(frames):
    assert frames[0].media_time == 0
    steps = [later.time - earlier.time for earlier, later in pairwise(frames[1:])]
    assert steps == pytest.approx([0.2] * len(steps), abs=0.01)


@pytest.mark.parametrize("codec", ["libx264", "libx265", "mjpeg"])
@pytest.mark.parametrize("transport", ["tcp", "udp"])
def test_codecs_and_transports(serve, tmp_path, codec, transport):
    clip = write_clip(tmp_path / "clip.mov", sliding_block(2, size=(320, 176)), codec)
    frames = take(10, serve(clip, FAST, udp=True).url(), transport=transport)
    assert_all_clean(frames, clip)
    assert_evenly_spaced(frames)


def test_a_size_change_mid_stream(serve, tmp_path):
    sizes = [(320, 180), (160, 120)]
    clips = [write_clip(tmp_path / f"{size[0]}.ts", sliding_block(2, size=size)) for size in sizes]
    frames = take(30, serve(clips, FAST).url())
    assert {(frame.width, frame.height) for frame in frames} == set(sizes)
    assert {frame.rgb(64, 36).shape for frame in frames} == {(36, 64, 3)}


def test_a_wrong_advertised_frame_rate(relayed, block_clip):
    relay = relayed(block_clip, speed=FAST)
    relay.edit_reply = lambda body: body and body + b"a=framerate:100\r\n"
    assert_evenly_spaced(take(10, relay.url()))


def test_joining_between_i_frames_a_minute_apart(serve, tmp_path, impatient):
    clip = write_clip(tmp_path / "clip.mp4", sliding_block(60, fps=5, size=(160, 90)), fps=5, gop=300)
    # The wait for the I-frame is longer than a stall would be.
    frames = take(3, serve(clip, speed=15).url())
    assert frames[0].picture.key_frame
    assert_all_clean(frames, clip)


@pytest.mark.parametrize("jump", [10**9, -(10**9), "wrap"])
def test_timestamps_that_jump_or_wrap(relayed, block_clip, jump):
    relay, seen = relayed(block_clip, speed=FAST), []

    def shift(channel, packet):
        if channel:
            return None
        stamp = int.from_bytes(packet[4:8])
        seen.append(stamp)
        elapsed = (stamp - seen[0]) % 2**32
        stamp = elapsed - 180000 if jump == "wrap" else stamp + jump * (elapsed > 180000)
        return packet[:4] + (stamp % 2**32).to_bytes(4) + packet[8:]

    relay.edit = shift
    times = [frame.time for frame in take(20, relay.url())]
    assert all(0 < later - earlier < 3 for earlier, later in pairwise(times))
    assert 3.5 < times[-1] < 7


@pytest.mark.parametrize("days", [365, -365])
def test_a_step_of_the_host_clock_moves_only_the_label(serve, block_clip, monkeypatch, days):
    class Stepped(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.now(zone) + timedelta(days)

    with connect(serve(block_clip, FAST).url()) as source:
        samples = source.samples()
        frames = list(islice(samples, 3))
        monkeypatch.setattr(source_module, "datetime", Stepped)
        frames += islice(samples, 3)
    assert_evenly_spaced(frames)
    assert round((frames[3].captured - frames[2].captured) / timedelta(1)) == days


AWKWARD = ["p@ssw/rd#?%41+", " mit Leerzeichen ", "Süße Grüße ž"]


@pytest.mark.parametrize(("method", "passwords"), [("basic", AWKWARD), ("digest", ["p@ss#+&w0rd"])])
def test_awkward_passwords_from_a_file(serve, block_clip, tmp_path, method, passwords):
    logins = {f"viewer{index}": password for index, password in enumerate(passwords)}
    server = serve(block_clip, FAST, logins=logins, method=method)
    for user, password in logins.items():
        (tmp_path / "password").write_text(password + "\n")
        assert take(1, server.url(), username=user, password_file=tmp_path / "password")


def test_passwords_inside_the_url(serve, block_clip):
    typed = {"a@bc+d é 100%": "a@bc+d é 100%", "a/b#c?": "a%2Fb%23c%3F"}
    server = serve(block_clip, FAST, logins={f"u{index}": real for index, real in enumerate(typed)})
    for index, text in enumerate(typed.values()):
        assert take(1, server.url().replace("//", f"//u{index}:{text}@"))


def test_a_wrong_password_with_a_colon_is_sent_whole(relayed, block_clip):
    """MediaMTX takes no such password, so this looks at what is sent."""
    relay = relayed(block_clip, logins={"viewer": "other"})
    assert "refused the login" in failure(relay.url().replace("//", "//viewer:hunter2:a@b@"))
    assert base64.b64encode(b"viewer:hunter2:a@b") in relay.requests


@pytest.mark.parametrize("trust", ["fingerprint", "authority"])
def test_rtsps_with_a_digest_login(serve, block_clip, tmp_path, monkeypatch, trust):
    certificate = Certificate(tmp_path / "camera.pem", "IP:127.0.0.1")
    server = serve(block_clip, FAST, logins={"viewer": "hunter2"}, method="digest", certificate=certificate)
    if trust == "authority":
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate.path))
    fingerprint = certificate.fingerprint if trust == "fingerprint" else None
    frames = take(10, f"rtsps://viewer:hunter2@127.0.0.1:{server.tls_port}/cam", fingerprint=fingerprint)
    assert_all_clean(frames, block_clip)
    assert_evenly_spaced(frames)


def test_nothing_listens():
    url = f"rtsp://admin:hunter2@127.0.0.1:{free_port()}/cam?password=hunter2"
    assert "refused the connection" in failure(url)


def test_a_wrong_path(serve, block_clip):
    server = serve(block_clip, logins={"viewer": "hunter2"})
    assert "no stream at that path" in failure(server.url("other").replace("//", "//viewer:hunter2@"))


def test_accepts_and_never_answers(relayed, block_clip, impatient):
    relay = relayed(block_clip)
    relay.answers = False
    assert "does not answer" in failure(relay.url("cam?password=hunter2"))


def test_answers_and_never_streams(relayed, block_clip, impatient):
    relay = relayed(block_clip)
    relay.edit = lambda channel, packet: None
    assert "video" in failure(relay.url("cam?password=hunter2"))


def test_audio_first_and_a_stall_while_it_flows(relayed, tmp_path, impatient):
    relay = relayed(write_clip(tmp_path / "clip.mov", sliding_block(2), audio_first=True), speed=FAST)
    with connect(relay.url()) as source, pytest.raises(VideoError, match="has stalled"):
        samples = source.samples()
        assert next(samples).width == 320
        relay.edit = lambda channel, packet: None if packet[1] & 127 in VIDEO_PAYLOADS else packet
        list(islice(samples, 200))


def lose_one_packet(relay, nth):
    counter = itertools.count()
    relay.edit = lambda channel, packet: None if channel == 0 and next(counter) == nth else packet


def lose_one_frame_unnoticed(relay):
    """As behind a recorder that numbers the packets anew."""
    stamps, lost = [], 0

    def edit(channel, packet):
        nonlocal lost
        if channel:
            return packet
        if packet[4:8] not in stamps:
            stamps.append(packet[4:8])
        if stamps.index(packet[4:8]) == 3:
            lost += 1
            return None
        return packet[:2] + ((int.from_bytes(packet[2:4]) - lost) % 2**16).to_bytes(2) + packet[4:]

    relay.edit = edit


@pytest.mark.parametrize(
    "stream",
    [{}, {"codec": "libx265"}, {"codec": "mjpeg"}, {"params": ":intra-refresh=1:ref=1"}],
    ids=["h264", "h265", "mjpeg", "intra-refresh"],
)
def test_lost_packets_give_no_smear_and_no_blindness(relayed, tmp_path, stream):
    clip = write_clip(tmp_path / "clip.mov", sliding_block(12, size=(320, 176), noise=12), **stream)
    relay = relayed(clip, speed=2 * FAST)
    with connect(relay.url()) as source:
        samples = source.samples()
        frames = [next(samples)]
        for nth in (3, 8, 13):
            lose_one_packet(relay, nth)
            frames += islice(samples, 15)
    assert len(frames) == 46
    assert source.counts.damaged > 0
    assert_all_clean(frames, clip)


def test_mjpeg_whose_frames_all_end_early(relayed, tmp_path):
    relay = relayed(write_clip(tmp_path / "clip.mov", sliding_block(2, size=(320, 176)), "mjpeg"), speed=FAST)

    def cut_the_end(channel, packet):
        ends_frame = channel == 0 and packet[1] & 128
        return packet[: max(24, len(packet) - 100)] if ends_frame else packet

    relay.edit = cut_the_end
    frames = take(10, relay.url())
    assert len(frames) == 10
    assert frames[-1].time < 3


def test_a_frame_lost_further_upstream(relayed, tmp_path):
    clip = write_clip(tmp_path / "clip.mp4", sliding_block(4), gop=20)
    relay = relayed(clip, speed=FAST)
    with connect(relay.url()) as source:
        samples = source.samples()
        next(samples)
        lose_one_frame_unnoticed(relay)
        assert_all_clean(list(islice(samples, 15)), clip)
    assert source.counts.damaged > 0


@pytest.mark.parametrize("moving", [False, True])
def test_a_loss_does_not_blind_a_stream_with_few_i_frames(new_server, cleanup, tmp_path, monkeypatch, moving):
    monkeypatch.setattr(source_module, "DAMAGE_PATIENCE_SECONDS", 2.0)
    clip = write_clip(tmp_path / "clip.mp4", sliding_block(60, size=(160, 90), moving=moving), gop=600)
    server = cleanup(new_server())
    relay = cleanup(Relay(server.port))
    # A prelude with many I-frames lets the reader join.
    prelude = write_clip(tmp_path / "prelude.mp4", sliding_block(10, size=(160, 90), moving=moving), gop=5)
    cleanup(Publisher([prelude, clip], server.url(), speed=2 * FAST))
    with connect(relay.url()) as source:
        samples = source.samples()
        since_i_frame = 0
        while since_i_frame < 6:
            since_i_frame = 0 if next(samples).picture.key_frame else since_i_frame + 1
        lose_one_packet(relay, 0)
        if moving:
            with pytest.raises(VideoError, match="is losing packets"):
                list(islice(samples, 150))
        else:
            assert not any(frame.picture.key_frame for frame in islice(samples, 50))
            assert 0 < source.counts.damaged < 6


def test_a_camera_that_skips_packet_numbers_is_still_watched(relayed, block_clip):
    relay, numbers = relayed(block_clip, speed=2 * FAST), itertools.count(1, 2)
    relay.edit = lambda channel, packet: (
        None if channel else packet[:2] + next(numbers).to_bytes(2) + packet[4:]
    )
    frames = take(20, relay.url())
    assert sum(not frame.picture.key_frame for frame in frames) >= 10
    assert_all_clean(frames, block_clip)
