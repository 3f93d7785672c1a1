"""Full-size pictures from a second stream, which is kept undecoded. See docs/streams.md."""
