"""The commands that do one job and end: `summarize`, `check`, `check-gpu` and `demo`."""
