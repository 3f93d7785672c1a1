"""The video of each visit: kept by the daemon, and cut by `clip`. See docs/clips.md."""
