"""Fixtures that serve RTSP on loopback."""
