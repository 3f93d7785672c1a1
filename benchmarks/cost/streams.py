"""Public footage made into what a camera sends: H.264 at 15 fps, with sensor noise and no B-frames."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

CYCLE_SECONDS = 80
# One walker crosses, at double speed, in 4 s of every 80. In this span the whole figure shows.
VISIT_SECONDS = (40.3, 43.7)
MEGABITS = {1080: 4, 720: 2, 360: 0.5}
SUB_STREAM_HEIGHT = 360


@dataclass(frozen=True)
class Cut:
    scene: str
    start: float
    seconds: float
    speed: int = 1


EMPTY_OFFICE = Cut("cdnet_office", 0, 15)
EMPTY_PATH = Cut("cdnet_pedestrians", 0, 4)
WALKER = Cut("cdnet_pedestrians", 27.4, 4, speed=2)
CROWD = Cut("pets2009_s2l1", 0, 79)
CUTS = {
    "quiet": [EMPTY_OFFICE] * 8,
    "5% active": [EMPTY_PATH] * 10 + [WALKER] + [EMPTY_PATH] * 9,
    "busy": [CROWD],
}


@dataclass(frozen=True)
class Streams:
    footage: Path
    cache: Path

    def file(self, kind: str, height: int = 1080, repeats: int = 1) -> Path:
        path = self.cache / f"{kind.split()[-1]}-{height}-{repeats}.mp4"
        if not path.exists():
            parts = [self._encoded(cut, height) for cut in CUTS[kind]] * repeats
            listing = path.with_suffix(".txt")
            listing.write_text("".join(f"file {part.name}\n" for part in parts))
            ffmpeg(["-f", "concat", "-i", listing, "-c", "copy"], path)
        return path

    def _encoded(self, cut: Cut, height: int) -> Path:
        path = self.cache / f"{cut.scene}-{cut.start}-{height}.mp4"
        if not path.exists():
            # A camera scales its sub-stream down from the same noisy picture.
            sensor = 1080 if height == SUB_STREAM_HEIGHT else height
            filters = (
                f"setpts=PTS/{cut.speed},fps=15,scale={sensor * 16 // 9}:{sensor},setsar=1,"
                f"noise=alls=6:allf=t,scale={height * 16 // 9}:{height}"
            )
            rate = f"{MEGABITS[height]}M"
            ffmpeg(
                [
                    *("-ss", cut.start, "-i", next((self.footage / cut.scene).glob("video.*"))),
                    *("-t", cut.seconds, "-an", "-vf", filters),
                    *("-c:v", "libx264", "-preset", "veryfast", "-pix_fmt", "yuv420p", "-threads", 1),
                    *("-g", 30, "-bf", 0, "-sc_threshold", 0),
                    *("-b:v", rate, "-maxrate", rate, "-bufsize", rate),
                ],
                path,
            )
        return path


def ffmpeg(arguments: list[object], path: Path) -> None:
    draft = path.with_name("draft.mp4")
    subprocess.run(["ffmpeg", "-nostdin", "-v", "error", "-y", *map(str, arguments), draft], check=True)
    draft.replace(path)
