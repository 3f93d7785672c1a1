# A camera on a host with an NVIDIA GPU.
camera:
  name: yard
  url: rtsp://192.0.2.11/stream1
  username: viewer
  password_file: yard.password
  decoder: cuda
model:
  backbone: resnet152
  device: cuda
