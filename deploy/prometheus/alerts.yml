groups:
  - name: edge-summarizer
    rules:
      - alert: EdgeSummarizerDown
        expr: up{job="edge-summarizer"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The daemon at {{ $labels.instance }} does not answer"
          action: "Read its journal. After a bad config (status 78) it stays stopped."

      # A daemon that dies every minute answers often enough to pass the rule above.
      - alert: EdgeSummarizerRestarting
        expr: changes(process_start_time_seconds{job="edge-summarizer"}[30m]) >= 5
        labels: {severity: critical}
        annotations:
          summary: "The daemon at {{ $labels.instance }} keeps restarting"
          action: "Read its journal."

      # An average, so that a camera which returns for a moment now and then still counts as down.
      - alert: EdgeSummarizerCameraDown
        expr: avg_over_time(edge_summarizer_camera_up[4m]) < 0.5
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Camera {{ $labels.camera }} gives no pictures"
          action: "The journal's last 'Camera down' line names the cause."

      - alert: EdgeSummarizerCameraFrozen
        expr: edge_summarizer_camera_frozen == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Camera {{ $labels.camera }} repeats one picture"
          action: "Restart the camera, or the recorder in between."

      # An average, so that passing headlights do not start the wait again.
      - alert: EdgeSummarizerCameraBlind
        expr: avg_over_time(edge_summarizer_camera_blind[4m]) > 0.5
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: "Camera {{ $labels.camera }} is covered, or too dark to see"
          action: "Look at its last scene pictures, then at its lens and its lighting."

      - alert: EdgeSummarizerSmallPictures
        expr: >-
          avg_over_time(edge_summarizer_picture_stream_up[4m]) < 0.5
          or sum without (cause) (increase(edge_summarizer_picture_fallbacks_total[1h]))
          > 2 + increase(edge_summarizer_keyframes_total[1h]) / 2
        for: 8m
        labels: {severity: warning}
        annotations:
          summary: "Camera {{ $labels.camera }} sends small pictures"
          action: "The journal says what is wrong with camera.picture_url."

      - alert: EdgeSummarizerFallingBehind
        expr: >-
          rate(edge_summarizer_frames_dropped_total[10m])
          / rate(edge_summarizer_frames_sampled_total[10m]) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Camera {{ $labels.camera }} drops over 5% of its samples"
          action: "Choose a smaller stream, or move cameras to another host."

      - alert: EdgeSummarizerDetectorMissing
        expr: edge_summarizer_detector_missing == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Camera {{ $labels.camera }} has no detector, so no rule for a kind of subject fires"
          action: "Run `edge-summarizer prepare` while the host has internet, and restart the camera."

      - alert: EdgeSummarizerModelServerAway
        expr: avg_over_time(edge_summarizer_model_server_up[5m]) < 0.5
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Camera {{ $labels.camera }} cannot use its model server, and looks less often on its own CPU"
          action: "The camera's /healthz says why. Start the server, or run `prepare --triton` again and restart it."

      - alert: EdgeSummarizerCpuFallback
        expr: edge_summarizer_cpu_fallback == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Camera {{ $labels.camera }} runs on the CPU although the host has a GPU"
          action: "Install the GPU drop-in and run check-gpu, or set model.device to cpu."

      - alert: EdgeSummarizerDiskFailing
        expr: >-
          edge_summarizer_store_failing == 1
          or increase(edge_summarizer_keyframes_unstored_total[30m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "Camera {{ $labels.camera }} cannot store keyframes"
          action: "Free space on the state folder's disk, or lower retention.size."

      # Damage that is found at the start is in the first sample, where increase() cannot see it.
      - alert: EdgeSummarizerStoreDamaged
        expr: >-
          edge_summarizer_store_damaged_total > 0
          unless edge_summarizer_store_damaged_total == edge_summarizer_store_damaged_total offset 1d
        labels: {severity: warning}
        annotations:
          summary: "Camera {{ $labels.camera }} found damage in its state folder"
          action: "The journal's 'Damaged in' lines say what. If it recurs, replace the disk."

      - alert: EdgeSummarizerTrainerFailing
        expr: >-
          sum without (outcome) (increase(edge_summarizer_finetune_runs_total{outcome="failed"}[24h])) > 1.5
          unless
          sum without (outcome) (increase(edge_summarizer_finetune_runs_total{outcome=~"accepted|rejected"}[24h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Fine-tuning for camera {{ $labels.camera }} keeps failing"
          action: "Read the journal; the trainer needs 1 GB of memory. Keyframes are not affected."

      - alert: EdgeSummarizerNeverIdle
        expr: edge_summarizer_finetune_waiting_seconds > 3 * 24 * 3600
        labels: {severity: info}
        annotations:
          summary: "Camera {{ $labels.camera }} has had no idle spell to tune in for three days"
          action: "Lower finetune.idle_seconds, or cover what always moves with select.ignore."

      - alert: EdgeSummarizerNotifyDown
        expr: avg_over_time(up{job="edge-summarizer-notify"}[4m]) < 0.5
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "notify at {{ $labels.instance }} does not answer, so nobody is being told"
          action: "Read the journal of edge-summarizer-notify. After a bad config it stays stopped."

      - alert: EdgeSummarizerNotifyFailing
        expr: edge_summarizer_notify_failing == 1
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "notify at {{ $labels.instance }} cannot reach {{ $labels.address }}"
          action: "Run `edge-summarizer notify --test`. If the address is state_dir, check that disk."
