"""A drawn camera scene with known events, for the demo, training, tests and benchmarks."""

from edge_summarizer.tools.scene.events import Event
from edge_summarizer.tools.scene.recording import write_video
from edge_summarizer.tools.scene.scene import Scene, SceneSample
from edge_summarizer.tools.scene.script import Nuisance, Script, ScriptedViewChange, ScriptedVisit

__all__ = [
    "Event",
    "Nuisance",
    "Scene",
    "SceneSample",
    "Script",
    "ScriptedViewChange",
    "ScriptedVisit",
    "write_video",
]
