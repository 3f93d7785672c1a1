# promtool test rules alerts.test.yml
# Each case has a daemon that deserves the alert, and one that comes close and does not.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a dead daemon, but not a restart
    interval: 1m
    input_series:
      - {series: 'up{job="edge-summarizer", instance="a"}', values: 1 1 0x10}
      - {series: 'up{job="edge-summarizer", instance="b"}', values: 1x4 0 1x5}
      - {series: 'up{job="other", instance="c"}', values: 0x10}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples: [{labels: '{alertname="EdgeSummarizerDown", instance="a"}', value: 1}]

  - name: a crash loop, but not an upgrade
    interval: 1m
    input_series:
      - {series: 'process_start_time_seconds{job="edge-summarizer", instance="a"}', values: 0+60x10}
      - {series: 'process_start_time_seconds{job="edge-summarizer", instance="b"}', values: 0x4 300x5}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{alertname="EdgeSummarizerRestarting", instance="a"}', value: 1}]

  - name: a dead or flapping camera, but not one that reboots
    interval: 30s
    input_series:
      - {series: 'edge_summarizer_camera_up{camera="dead"}', values: 1x10 0x10}
      - {series: 'edge_summarizer_camera_up{camera="flapping"}', values: 0 0 0 1 0 0 0 1 0 0 0 1 0 0 0 1 0 0 0 1 0}
      - {series: 'edge_summarizer_camera_up{camera="rebooting"}', values: 1x15 0 0 0 1 1}
    promql_expr_test:
      - expr: count by (alertname, camera) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="EdgeSummarizerCameraDown", camera="dead"}', value: 1}
          - {labels: '{alertname="EdgeSummarizerCameraDown", camera="flapping"}', value: 1}

  - name: a picture stream that is down or of no use, but not one that fails now and then
    interval: 1m
    input_series:
      - {series: 'edge_summarizer_picture_stream_up{camera="down"}', values: 0x20}
      - {series: 'edge_summarizer_picture_stream_up{camera="sound"}', values: 1x16 0 0 0 1}
      - {series: 'edge_summarizer_picture_fallbacks_total{camera="late", cause="other_moment"}', values: 0+2x20}
      - {series: 'edge_summarizer_keyframes_total{camera="late"}', values: 0+2x20}
      - {series: 'edge_summarizer_picture_fallbacks_total{camera="sound", cause="damaged"}', values: 0+1x20}
      - {series: 'edge_summarizer_keyframes_total{camera="sound"}', values: 0+9x20}
    promql_expr_test:
      - expr: count by (alertname, camera) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="EdgeSummarizerSmallPictures", camera="down"}', value: 1}
          - {labels: '{alertname="EdgeSummarizerSmallPictures", camera="late"}', value: 1}

  - name: a picture that stays frozen
    interval: 1m
    input_series:
      - {series: 'edge_summarizer_camera_frozen{camera="a"}', values: 1x15}
      - {series: 'edge_summarizer_camera_frozen{camera="b"}', values: 0x10 1x5}
    promql_expr_test:
      - expr: count by (alertname, camera) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="EdgeSummarizerCameraFrozen", camera="a"}', value: 1}]

  - name: a view that stays blind, also between headlights, but not a lorry that stops before the lens
    interval: 1m
    input_series:
      - {series: 'edge_summarizer_camera_blind{camera="covered"}', values: 0x3 1x6}
      - {series: 'edge_summarizer_camera_blind{camera="headlights"}', values: 1 1 1 1 0 1 1 1 1 0 1}
      - {series: 'edge_summarizer_camera_blind{camera="lorry"}', values: 0x6 1 1 1 0}
    promql_expr_test:
      - expr: count by (alertname, camera) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="EdgeSummarizerCameraBlind", camera="covered"}', value: 1}
          - {labels: '{alertname="EdgeSummarizerCameraBlind", camera="headlights"}', value: 1}

  - name: steady drops, but not one stall or a camera with no samples
    interval: 1m
    input_series:
      - {series: 'edge_summarizer_frames_sampled_total{camera="a"}', values: 0+300x30}
      - {series: 'edge_summarizer_frames_dropped_total{camera="a"}', values: 0+30x30}
      - {series: 'edge_summarizer_frames_sampled_total{camera="b"}', values: 0+300x30}
      - {series: 'edge_summarizer_frames_dropped_total{camera="b"}', values: 0x15 100x15}
      - {series: 'edge_summarizer_frames_sampled_total{camera="c"}', values: 0x30}
      - {series: 'edge_summarizer_frames_dropped_total{camera="c"}', values: 0x30}
    promql_expr_test:
      - expr: count by (alertname, camera) (ALERTS{alertstate="firing"})
        eval_time: 25m
        exp_samples: [{labels: '{alertname="EdgeSummarizerFallingBehind", camera="a"}', value: 1}]

  - name: an unused GPU, but not a host without one
    interval: 1m
    input_series:
      - {series: 'edge_summarizer_cpu_fallback{camera="a"}', values: 1x10}
      - {series: 'edge_summarizer_cpu_fallback{camera="b"}', values: 0x10}
    promql_expr_test:
      - expr: count by (alertname, camera) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{alertname="EdgeSummarizerCpuFallback", camera="a"}', value: 1}]

  - name: a model server that is away or keeps failing, but not one that was restarted
    interval: 1m
    input_series:
      - {series: 'edge_summarizer_model_server_up{camera="a"}', values: 1x2 0x7}
      - {series: 'edge_summarizer_model_server_up{camera="b"}', values: 1 0 0 1 0 0 1 0 0 0 1}
      - {series: 'edge_summarizer_model_server_up{camera="c"}', values: 1x7 0 1 1}
    promql_expr_test:
      - expr: count by (alertname, camera) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="EdgeSummarizerModelServerAway", camera="a"}', value: 1}
          - {labels: '{alertname="EdgeSummarizerModelServerAway", camera="b"}', value: 1}

  - name: a missing detector, but not one that was soon mended
    interval: 1m
    input_series:
      - {series: 'edge_summarizer_detector_missing{camera="a"}', values: 1x10}
      - {series: 'edge_summarizer_detector_missing{camera="b"}', values: 1x3 0x6}
    promql_expr_test:
      - expr: count by (alertname, camera) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{alertname="EdgeSummarizerDetectorMissing", camera="a"}', value: 1}]

  - name: a disk that is full or just was, but not an old loss
    interval: 1m
    input_series:
      - {series: 'edge_summarizer_store_failing{camera="a"}', values: 0x5 1x5}
      - {series: 'edge_summarizer_keyframes_unstored_total{camera="b"}', values: 0x5 2x5}
      - {series: 'edge_summarizer_store_failing{camera="c"}', values: 0x10}
      - {series: 'edge_summarizer_keyframes_unstored_total{camera="c"}', values: 7x10}
    promql_expr_test:
      - expr: count by (alertname, camera) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="EdgeSummarizerDiskFailing", camera="a"}', value: 1}
          - {labels: '{alertname="EdgeSummarizerDiskFailing", camera="b"}', value: 1}

  - name: damage that is new or was found at a start, but not old damage
    interval: 1h
    input_series:
      - {series: 'edge_summarizer_store_damaged_total{camera="a"}', values: 1x20 2x9}
      - {series: 'edge_summarizer_store_damaged_total{camera="b"}', values: _x25 1x5}
      - {series: 'edge_summarizer_store_damaged_total{camera="c"}', values: 1x30}
      - {series: 'edge_summarizer_store_damaged_total{camera="d"}', values: 0x30}
    promql_expr_test:
      - expr: count by (alertname, camera) (ALERTS{alertstate="firing"})
        eval_time: 28h
        exp_samples:
          - {labels: '{alertname="EdgeSummarizerStoreDamaged", camera="a"}', value: 1}
          - {labels: '{alertname="EdgeSummarizerStoreDamaged", camera="b"}', value: 1}

  - name: a trainer that only fails, but not one that failed once or also finishes
    interval: 1m
    input_series:
      - {series: 'edge_summarizer_finetune_runs_total{instance="a", outcome="failed"}', values: 0x9 1x9 2x9}
      - {series: 'edge_summarizer_finetune_runs_total{instance="a", outcome="accepted"}', values: 4x29}
      - {series: 'edge_summarizer_finetune_runs_total{instance="b", outcome="failed"}', values: 0x9 1x19}
      - {series: 'edge_summarizer_finetune_runs_total{instance="c", outcome="failed"}', values: 0x9 1x9 2x9}
      - {series: 'edge_summarizer_finetune_runs_total{instance="c", outcome="rejected"}', values: 0x24 1x4}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 29m
        exp_samples: [{labels: '{alertname="EdgeSummarizerTrainerFailing", instance="a"}', value: 1}]

  - name: days without an idle spell, but not one busy day
    interval: 1m
    input_series:
      - {series: 'edge_summarizer_finetune_waiting_seconds{instance="a"}', values: 300000x5}
      - {series: 'edge_summarizer_finetune_waiting_seconds{instance="b"}', values: 80000x5}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples: [{labels: '{alertname="EdgeSummarizerNeverIdle", instance="a"}', value: 1}]

  - name: a dead notify and a dead address, but not a restart or a short outage
    interval: 1m
    input_series:
      - {series: 'up{job="edge-summarizer-notify", instance="a"}', values: 1 1 0x20}
      - {series: 'up{job="edge-summarizer-notify", instance="b"}', values: 1x17 0 1x3}
      - {series: 'edge_summarizer_notify_failing{instance="b", address="mqtt"}', values: 1x20}
      - {series: 'edge_summarizer_notify_failing{instance="c", address="mqtt"}', values: 0x10 1x10}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="EdgeSummarizerNotifyDown", instance="a"}', value: 1}
          - {labels: '{alertname="EdgeSummarizerNotifyFailing", instance="b"}', value: 1}
