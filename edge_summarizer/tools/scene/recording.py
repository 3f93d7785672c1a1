"""A scene as an H.264 file, encoded the way cameras do it: no B-frames, I-frames at a fixed interval."""

from collections.abc import Callable
from pathlib import Path

import av
from av.video.reformatter import VideoReformatter

from edge_summarizer.tools.scene.scene import Scene


def write_video(
    scene: Scene,
    path: Path,
    width: int = 640,
    height: int = 360,
    fps: int = 10,
    i_frame_seconds: float = 2,
    crf: int = 23,
    on_frame: Callable[[], object] = lambda: None,
) -> Path:
    """The file name's suffix chooses the container. A lower `crf` gives a better picture and more bytes."""
    interval = max(1, round(i_frame_seconds * fps))
    settings = f"keyint={interval}:scenecut=0:bframes=0:threads=1:colormatrix=smpte170m"
    options = {"preset": "superfast", "crf": str(crf), "x264-params": settings}
    reformatter = VideoReformatter()
    with av.open(str(path.absolute()), "w") as container:
        stream = container.add_stream("libx264", rate=fps, options=options, width=width, height=height)
        assert isinstance(stream, av.VideoStream)
        for sample in scene.samples(width, height, fps):
            frame = av.VideoFrame.from_ndarray(sample.rgb(width, height), format="rgb24")
            container.mux(stream.encode(reformatter.reformat(frame, format="yuv420p")))
            on_frame()
        container.mux(stream.encode())
    return path
