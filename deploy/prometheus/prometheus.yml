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
