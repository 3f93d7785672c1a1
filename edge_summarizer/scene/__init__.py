"""A drawn camera scene with known events, for the demo, training, tests and benchmarks."""

from edge_summarizer.scene.events import Event
from edge_summarizer.scene.recording import write_video
from edge_summarizer.scene.scene import Scene, SceneSample
from edge_summarizer.scene.script import Nuisance, Script, ViewChange, Visit

__all__ = ["Event", "Nuisance", "Scene", "SceneSample", "Script", "ViewChange", "Visit", "write_video"]
