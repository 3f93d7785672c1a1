"""The pure core: samples in, picks out. It has no clock, thread, file or socket."""
