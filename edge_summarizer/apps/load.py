"""What the pipeline costs on this host, found by running it on a drawn yard: first empty, then busy."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import av

from edge_summarizer.config.schema import Config, SelectConfig
from edge_summarizer.models.loading import Models
from edge_summarizer.pipeline import Pipeline
from edge_summarizer.samples import SAMPLES_PER_SECOND
from edge_summarizer.tools.scene import Scene, Script, ScriptedVisit
from edge_summarizer.video.frame import Frame

# Seconds of the script. Before each span, the pipeline has time to settle.
QUIET, BUSY = (8, 14), (16, 36)
# A newcomer every two seconds, and about three subjects in view.
PASSERS_BY = [
    ScriptedVisit("person", 14, 9),
    ScriptedVisit("person", 15, 10, "far", leftward=True),
    ScriptedVisit("car", 17),
    ScriptedVisit("person", 19, 8, leftward=True),
    ScriptedVisit("cyclist", 21, leftward=True),
    ScriptedVisit("person", 23, 9, "far"),
    ScriptedVisit("dog", 25),
    ScriptedVisit("van", 27, leftward=True),
    ScriptedVisit("person", 29, 9, leftward=True),
    ScriptedVisit("person", 31, 10, "far"),
    ScriptedVisit("car", 33),
]
DRAWN_SIZE = (640, 360)


@dataclass
class Load:
    """Seconds for each second of video."""

    cpu: float = 0.0
    # Of the one thread that feeds the pipeline, with its waits for a GPU, other threads and other programs.
    elapsed: float = 0.0


def measure_load(
    config: Config,
    models: Models,
    example: Frame,
    frames_per_second: float,
    clock: Callable[[], float] = time.monotonic,
) -> tuple[Load, Load]:
    """When quiet and when busy, for samples of the example's size and format. Decoding is not counted."""
    # The camera's polygons mean nothing in the drawn yard.
    select = SelectConfig(sensitivity=config.select.sensitivity)
    pipeline = Pipeline(config.model_copy(update={"select": select}), models, lambda *_: None)
    scene = Scene(Script(BUSY[1], PASSERS_BY))
    loads = {QUIET: Load(), BUSY: Load()}
    for drawn in scene.samples(*DRAWN_SIZE, min(max(frames_per_second, 0.5), SAMPLES_PER_SECOND)):
        picture = av.VideoFrame.from_ndarray(drawn.rgb(*DRAWN_SIZE), "rgb24").reformat(
            example.picture.width, example.picture.height, example.picture.format.name
        )
        frame = replace(example, picture=picture, time=drawn.time, clockwise_degrees=0, packet=None)
        cpu_before, started = time.process_time(), clock()
        pipeline.push(frame)
        for (start, end), load in loads.items():
            if start <= drawn.time < end:
                load.cpu += (time.process_time() - cpu_before) / (end - start)
                load.elapsed += (clock() - started) / (end - start)
    return loads[QUIET], loads[BUSY]
