"""The plain way to name everyone: python -m benchmarks.cost.detect_always URL

It decodes the stream and runs our detector on every sample. It does not track, embed, store or publish.
"""

import sys

from edge_summarizer.config.schema import CameraConfig, ModelConfig
from edge_summarizer.detect.named import detect
from edge_summarizer.models.loading import load_detector
from edge_summarizer.video.address import Address
from edge_summarizer.video.source import VideoSource

detector, camera = load_detector(ModelConfig(device="cpu")), CameraConfig(url=sys.argv[1])
with VideoSource(Address.of_camera(camera), camera) as source:
    for sample in source.samples():
        print(len(detect(detector, sample)), flush=True)
