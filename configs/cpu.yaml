# A small box with no GPU, on a metered link.
camera:
  name: gate
  url: rtsp://192.0.2.10/stream1
  username: viewer
  password_file: gate.password
model:
  backbone: resnet50
  device: cpu
picture:
  max_side: 1280
  jpeg_quality: 75
budget:
  bytes_per_hour: 5 MB
