"""Turns a surveillance camera's day into the few pictures that matter."""

import os

__version__ = "0.2.0"

# Libraries read these once, on import, and every entry point passes through here first.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
