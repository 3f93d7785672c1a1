"""Says where the picture changes, and whether the view itself has. Start at `detector.MotionDetector`."""
