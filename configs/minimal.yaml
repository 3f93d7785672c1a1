# The address is all that is needed. The camera is named after this file.
camera:
  url: rtsp://192.0.2.10/stream1
