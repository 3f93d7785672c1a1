# A whole config for a Prometheus on the cameras' host. To extend your own, copy the last two sections.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: edge-summarizer  # the alerts and the dashboard select on this name
    static_configs:
      # One target for each camera: its metrics.listen, or else the ports from 9555 up.
      - targets:
          - 127.0.0.1:9555
    # `add` writes one of these for each camera. Without the service, name the `targets` folder that it made.
    file_sd_configs:
      - files: [/etc/edge-summarizer-targets/*.json]

  # Remove this job if the site runs no `notify`.
  - job_name: edge-summarizer-notify
    static_configs:
      - targets: [127.0.0.1:9554]
