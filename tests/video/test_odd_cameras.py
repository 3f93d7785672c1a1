"""Cameras that refuse, redirect, dawdle or mislabel, and cameras behind TLS."""

import base64
import io
import itertools
import logging
import re
import time
from itertools import islice, pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from edge_summarizer.video import opening, source
from edge_summarizer.video.failures import LoginRefusedError, RedirectLoopError
from edge_summarizer.video.mjpeg import split_jpegs
from edge_summarizer.video.source import ReadCounts
from tests.support.cameras import connect, failure, take
from tests.support.clips import sliding_block, write_clip
from tests.support.scripted import Certificate, HttpCamera, Login, RtspCamera

LOGIN = "viewer:hunter2"


def as_jpeg(pixels, **options):
    Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", **options)
    return file.getvalue()


JPEGS = [as_jpeg(pixels) for pixels in sliding_block(1)]


def part(jpeg, length=None):
    return b"--next\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n" % (
        length or len(jpeg),
        jpeg,
    )


def mjpeg(wrap=part, count=None):
    return lambda: map(wrap, islice(itertools.cycle(JPEGS), count))


@pytest.fixture(params=["rtsp", "http"])
def new_camera(request, raw_clip, cleanup):
    kind, content = (RtspCamera, raw_clip) if request.param == "rtsp" else (HttpCamera, mjpeg())
    return lambda **options: cleanup(kind(content, **options))


@pytest.mark.parametrize(
    ("status", "cause"),
    [(404, "no stream at that path"), (453, "too many viewers"), (503, "asleep"), (500, "status 500")],
)
def test_a_refusal_is_named(new_camera, status, cause):
    assert cause in failure(new_camera(refuse=lambda request: f"{status} No").url(login=LOGIN))


def test_a_refused_transport_names_the_key(raw_clip):
    with RtspCamera(raw_clip, refuse=lambda request: request.method == "SETUP" and "461 No") as camera:
        assert "Change camera.transport" in failure(camera.url())


@pytest.mark.parametrize("qop", [False, True])
def test_a_connection_costs_one_wrong_login(new_camera, qop):
    camera = new_camera(refuse=(login := Login(qop=qop)))
    assert take(1, camera.url(login=LOGIN))
    with pytest.raises(LoginRefusedError, match="refused the login"):
        take(1, camera.url(login="viewer:wrong"))
    assert login.wrong == 1


def test_digest_by_sha_256_works_or_is_named(new_camera):
    camera = new_camera(refuse=(login := Login("SHA-256")))
    if camera.scheme == "rtsp" and opening.KNOWS_ONLY_MD5:
        assert "digest algorithm to MD5" in failure(camera.url(login=LOGIN))
    else:
        assert take(1, camera.url(login=LOGIN))
    assert login.wrong == 0


def test_a_basic_login(new_camera):
    right = "Basic " + base64.b64encode("viewer:a@b/ü".encode()).decode()
    challenge = '401 No\nWWW-Authenticate: Basic realm="yard"'
    camera = new_camera(refuse=lambda request: request.headers["Authorization"] != right and challenge)
    assert take(1, camera.url(login="viewer:a@b%2Fü"))


def redirect_to(url):
    return lambda request: request.method != "OPTIONS" and f"302 Found\nLocation: {url}"


def test_a_redirect_within_the_host_keeps_the_login(new_camera):
    camera = new_camera(refuse=(login := Login()))
    assert take(1, new_camera(refuse=redirect_to(camera.url())).url(login=LOGIN))
    assert login.wrong == 0


def test_a_redirect_to_another_host_is_named_and_gets_no_login(new_camera):
    camera = new_camera(refuse=Login())
    recorder = new_camera(refuse=redirect_to(camera.url(host="localhost")))
    assert f"redirects to {camera.url('', host='localhost')}" in failure(recorder.url(login=LOGIN))
    assert {request.headers["Authorization"] for request in camera.requests} == {None}


def test_a_redirect_to_itself_ends(new_camera, impatient):
    camera = new_camera()
    camera.refuse = redirect_to(camera.url())
    with pytest.raises(RedirectLoopError):
        take(1, camera.url(login=LOGIN))


def test_a_query_is_sent_as_typed(new_camera):
    camera, target = new_camera(), "/flv?user=viewer&password=a@bc%41+"
    assert take(1, camera.url(target, host="localhost"))
    assert camera.requests[0].target.endswith(target)


def test_a_camera_that_wakes_slowly(raw_clip, monkeypatch):
    """FFmpeg's clock cannot be simulated, so the limits and a wait of 20 s are all a twentieth as long."""
    for limit in ("OPEN_TIMEOUT_SECONDS", "READ_TIMEOUT_SECONDS"):
        monkeypatch.setattr(opening, limit, getattr(opening, limit) / 20)
    with RtspCamera(raw_clip, refuse=lambda request: time.sleep(request.method == "DESCRIBE")) as camera:
        assert take(1, camera.url())


def test_frames_further_apart_than_a_read_waits(raw_clip, monkeypatch):
    monkeypatch.setattr(opening, "READ_TIMEOUT_SECONDS", 0.13)
    with RtspCamera(raw_clip, fps=2, speed=1) as camera, connect(camera.url()) as video:
        assert len(list(islice(video.samples(), 6))) == 6
    assert video.counts.damaged == 0


def test_the_wait_for_the_first_i_frame_is_logged_once(raw_clip, monkeypatch, caplog):
    monkeypatch.setattr(source, "SAY_WAITING_AFTER_SECONDS", 0)
    with RtspCamera(raw_clip, first=1) as camera, caplog.at_level(logging.INFO, "edge_summarizer"):
        assert take(1, camera.url())
    assert caplog.text.count("Waiting for its first I-frame") == 1


@pytest.mark.parametrize(("sends", "announces"), [("h264", "H265"), ("hevc", "H264"), ("h264", "JPEG")])
def test_a_wrong_codec_is_named(tmp_path, impatient, sends, announces):
    clip = write_clip(
        tmp_path / f"clip.{sends}", sliding_block(1), "libx264" if sends == "h264" else "libx265"
    )
    with RtspCamera(clip, announces=announces) as camera:
        assert "announces one codec and sends another" in failure(camera.url())


def test_packet_numbers_that_step_back_cost_one_connection_and_then_nothing(raw_clip, impatient):
    counts = ReadCounts()
    with RtspCamera(raw_clip) as camera:
        camera.renumber = lambda number: 20000 - 5000 * (number // 30) + number
        assert "set its packet numbers back" in failure(camera.url(), counts=counts)
        times = [frame.time for frame in take(40, camera.url(), counts=counts)]
    assert len(times) == 40
    assert max(later - earlier for earlier, later in pairwise(times)) < 1.5


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")
    return Certificate(folder / "a.pem", "DNS:localhost"), Certificate(folder / "b.pem", "DNS:camera.invalid")


def test_a_self_signed_camera_gets_nothing_until_its_line_is_added(new_camera, certificates):
    other, own = certificates
    camera = new_camera(refuse=Login(), certificate=own)
    shown = re.search(r"not trusted.* fingerprint: (\S+)$", failure(camera.url(login=LOGIN)))[1]
    assert shown.replace(":", "").lower() == own.fingerprint
    assert "another certificate" in failure(camera.url(login=LOGIN), fingerprint=other.fingerprint)
    assert camera.requests == []
    assert len(take(3, camera.url(login=LOGIN), fingerprint=shown)) == 3


def test_a_trusted_certificate_must_name_the_host(new_camera, certificates, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificates[0].path))
    camera = new_camera(certificate=certificates[0])
    assert "not trusted" in failure(camera.url(login=LOGIN))
    assert camera.requests == []
    assert take(1, camera.url(host="localhost"))


def test_ffmpeg_verifies_its_own_connection_too(raw_clip, certificates, monkeypatch):
    """As when another host answers the second connection."""
    monkeypatch.setattr(opening.tls, "connect", lambda *arguments: io.BytesIO())
    with RtspCamera(raw_clip, certificate=certificates[0]) as camera:
        failure(camera.url(login=LOGIN, host="localhost"))
    assert camera.requests == []


@pytest.mark.parametrize("uses_tls", [False, True])
def test_no_proxy_hears_of_a_camera(new_camera, cleanup, certificates, monkeypatch, uses_tls):
    proxy = cleanup(HttpCamera(bytes, refuse=lambda request: "502 No"))
    for name in ("http_proxy", "https_proxy", "all_proxy"):
        monkeypatch.setenv(name, proxy.url(""))
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("SSL_CERT_FILE", str(certificates[0].path))
    camera = new_camera(certificate=certificates[0] if uses_tls else None)
    assert take(1, camera.url("/cam?password=hunter2", LOGIN, "localhost"))
    assert proxy.requests == []


WRAPPINGS = {
    "well-formed": part,
    "boundary-last": lambda jpeg: b"Content-Type: image/jpeg\r\n\r\n%b\r\n--next\r\n" % jpeg,
    "bare": bytes,
    "length-too-short": lambda jpeg: part(jpeg, 100),
    "ends-early": lambda jpeg: part(jpeg[:-40], len(jpeg)),
    "ends-early-with-marker": lambda jpeg: part(jpeg[:-100] + b"\xff\xd9"),
}


@pytest.mark.parametrize("wrap", WRAPPINGS.values(), ids=WRAPPINGS)
def test_mjpeg_is_read_however_it_is_wrapped(wrap):
    with HttpCamera(mjpeg(wrap, 10), pause=0.02) as camera, connect(camera.url()) as video:
        assert {frame.width for frame in video.samples()} == {320}
    assert (video.counts.decoded, video.counts.damaged) == (10, 0)


def test_half_a_jpeg_is_still_damage():
    whole = as_jpeg(next(sliding_block(1, size=(640, 360))))
    parts = [part(whole), part(whole[: len(whole) // 2]), part(whole)]
    with HttpCamera(lambda: parts) as camera, connect(camera.url()) as video:
        list(video.samples())
    assert video.counts.damaged == 1


@given(st.integers(1, 5000))
def test_jpegs_are_found_however_they_arrive_and_whatever_their_header_holds(size):
    jpegs = [as_jpeg(next(sliding_block(1, size=(32, 16))), comment=b"\xff\xd8\xff thumbnail \xff\xd9")] * 2
    data = b"".join(map(part, [jpegs[0][:-5], *jpegs]))
    assert list(split_jpegs(data[at : at + size] for at in range(0, len(data), size))) == [
        jpegs[0][:-5],
        *jpegs,
    ]


def test_mjpeg_is_timed_by_our_clock():
    with HttpCamera(mjpeg(count=12), pause=0.25) as camera:
        # At FFmpeg's 25 fps, the twelve pictures would give three samples.
        assert len(take(5, camera.url())) == 5


def test_data_without_pictures_is_a_stall(impatient):
    with HttpCamera(lambda: itertools.chain(map(part, JPEGS), itertools.repeat(b"\r\n"))) as camera:
        assert "has stalled" in failure(camera.url())


def test_a_still_picture_is_asked_for_steadily_and_outlives_its_nonce():
    login, started = Login(qop=True), time.monotonic()
    camera = HttpCamera(itertools.cycle(JPEGS).__next__, "image/jpeg", refuse=login)
    with camera, connect(camera.url(login=LOGIN)) as video:
        samples = video.samples()
        frames = list(islice(samples, 3))
        login.nonce = "n2"
        frames += islice(samples, 3)
    assert len({frame.rgb(32, 18).tobytes() for frame in frames}) == 6
    assert len(camera.requests) == video.counts.packets + 2
    assert video.counts.packets <= 1 + 5 * (time.monotonic() - started)


def test_flv_over_http(tmp_path):
    data = write_clip(tmp_path / "clip.flv", sliding_block(3)).read_bytes()
    with HttpCamera(lambda: [data], "video/x-flv") as camera:
        assert [frame.time for frame in take(99, camera.url())] == pytest.approx([n / 5 for n in range(15)])


def test_flv_whose_sound_comes_first(tmp_path):
    data = write_clip(tmp_path / "clip.flv", sliding_block(6), audio_first=True).read_bytes()
    tags, at = [], 13
    while at < len(data):
        tags.append(data[at : (at := at + 15 + int.from_bytes(data[at + 1 : at + 4]))])
    sound, video = ([tag for tag in tags if tag[0] == kind] for kind in (8, 9))
    with HttpCamera(lambda: [data[:13], *sound[:20], b"".join(video)], "video/x-flv", pause=0) as camera:
        assert len(take(99, camera.url())) == 30


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"#EXTM3U\n#EXT-X-TARGETDURATION:6\n#EXTINF:6,\n0.ts\n", "HLS playlist"),
        (b"\n<!DOCTYPE html><title>Log in</title>", "a web page"),
        (b"ffconcat version 1.0\nfile other.ts\n", ""),
    ],
)
def test_what_is_no_stream_is_refused_and_not_followed(body, cause):
    with HttpCamera(lambda: body, "text/plain") as camera:
        assert cause in failure(camera.url())
    assert len(camera.requests) == 1
