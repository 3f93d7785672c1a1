"""Small clips in any codec, cheap enough to encode inside a test."""

from fractions import Fraction

import av
import cv2
import numpy as np

X264 = "keyint={gop}:scenecut=0:bframes=0:threads=1"
X265 = "keyint={gop}:scenecut=0:bframes=0:open-gop=0:pools=none:frame-threads=1:log-level=none"


def sliding_block(seconds, fps=10, size=(320, 180), moving=True, noise=2):
    """RGB pictures of a textured wall with sensor noise, and a block that slides across it."""
    width, height = size
    rng = np.random.default_rng(0)
    wall = cv2.resize(rng.integers(60, 200, (18, 32, 3), np.uint8), size, interpolation=cv2.INTER_CUBIC)
    for index in range(round(seconds * fps)):
        picture = wall + rng.integers(0, noise + 1, (height, width, 1), np.uint8)
        if moving:
            left = round(index / fps * width / 4) % width
            picture[height // 3 : 2 * height // 3, left : left + width // 8] = (250, 20, 20)
        yield picture


def write_clip(path, pictures, codec="libx264", fps=10, gop=10, params="", audio_first=False, prepare=None):
    """`prepare` may change the video stream before encoding starts."""
    options = {
        "libx264": {"preset": "superfast", "x264-params": X264.format(gop=gop) + params},
        "libx265": {"preset": "ultrafast", "x265-params": X265.format(gop=gop) + params},
        # The only kind of JPEG that RTP can carry.
        "mjpeg": {"huffman": "default", "force_duplicated_matrix": "1", "qmin": "3", "qmax": "3"},
    }.get(codec, {"g": str(gop), "qmin": "3", "qmax": "3"})
    with av.open(f"file:{path}", "w") as container:
        audio = container.add_stream("pcm_mulaw", rate=8000, layout="mono") if audio_first else None
        video = container.add_stream(codec, rate=fps, options=options)
        video.codec_context.thread_count = 1
        video.codec_context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        for index, picture in enumerate(pictures):
            if index == 0:
                video.codec_context.height, video.codec_context.width = picture.shape[:2]
                if prepare:
                    prepare(video)
            frame = av.VideoFrame.from_ndarray(picture, "rgb24").reformat(
                format=video.codec_context.pix_fmt,
                dst_colorspace="ITU709" if video.codec_context.colorspace == 1 else "ITU601",
                dst_color_range=video.codec_context.color_range,
            )
            container.mux(video.encode(frame))
            if audio:
                container.mux(audio.encode(_silence(index, 8000 // fps)))
        container.mux(video.encode())
    return path


def _silence(index, samples):
    frame = av.AudioFrame.from_ndarray(np.zeros((1, samples), np.int16), "s16", "mono")
    frame.sample_rate, frame.pts, frame.time_base = 8000, index * samples, Fraction(1, 8000)
    return frame
