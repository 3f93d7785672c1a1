"""Follows detections over time as tracks, and tracks as visits. Start at `tracker.Tracker`."""
