"""What a long-running process tells systemd, a probe and Prometheus about itself."""
