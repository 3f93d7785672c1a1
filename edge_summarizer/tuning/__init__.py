"""The daemon's side of fine-tuning: what a camera has learned, and when its trainer runs. No torch."""
