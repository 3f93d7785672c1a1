# A second camera on a host with an NVIDIA GPU. Each camera's ports are ten above the last one's.
camera:
  name: yard
  url: rtsp://192.0.2.11/stream1
  username: viewer
  password_file: yard.password
  decoder: cuda
model:
  backbone: resnet152
  device: cuda
publish:
  endpoint: tcp://127.0.0.1:5565
metrics:
  listen: 127.0.0.1:9565
