# Every key, at its default. Only camera.url is required, and a key with no value keeps its default.
# Paths are relative to this file.

camera:
  url: rtsp://192.0.2.10/stream1  # or a video file, played once in real time
  picture_url:                    # a larger stream of the same view, from which keyframes come
  name:                           # in topics, folders and metrics; by default this file's name
  username:
  password_file:                  # a file with the password alone; by default systemd's credential
  fingerprint:                    # trusts a self-signed certificate; `edge-summarizer check` shows it
  transport: tcp                  # udp loses packets on a busy link
  decoder: cpu                    # cuda decodes on an NVIDIA GPU
  rotation:                       # 0, 90, 180 or 270, clockwise; by default what the stream says
  pixel_aspect:                   # a pixel's width over its height, such as 12:11; likewise
  fps:                            # a file's true frames per second, such as 1 for a time-lapse
  track:                          # which of several video tracks, from 1; by default the file's choice

model:
  backbone: resnet152             # resnet50 and resnet18 cost less
  weights:                        # a local file, in place of the Hugging Face hub
  detector:                       # an ONNX file of your own, in place of DETR
  device: auto                    # cuda fails without a working GPU; cpu never looks for one
  precision: auto                 # float forbids int8 on the CPU
  threads: 1                      # CPU threads for each network
  gpu_memory: 1 GB                # limit for ONNX Runtime's memory arena
  cache_dir:                      # prepared models; by default systemd's or the user's cache folder
  server:                         # a Triton server, such as 127.0.0.1:8001; by default the models run here

select:
  sensitivity: 0.5                # 0 to 1; higher gives more keyframes
  # Polygons in which nothing counts as activity. Points are [x, y], as fractions of the upright
  # picture from its top left corner. `edge-summarizer check` draws them on a snapshot.
  # A clock in that corner: [[[0, 0], [0.3, 0], [0.3, 0.1], [0, 0.1]]]
  ignore: []
  zones: {}                       # named polygons; a subject is sent again in each that it enters
  lines: {}                       # named pairs of points; each crossing is counted, and gives a picture

budget:                           # no limit by default
  keyframes_per_hour:
  bytes_per_hour:                 # such as 5 MB

picture:
  max_side:                       # pixels on the longer side; by default the stream's full size
  jpeg_quality: 85                # 1 to 100
  hide: []                        # polygons that are blacked out before anything sees them

publish:
  endpoint:                       # such as tcp://0.0.0.0:5555; by default only the state folder's sockets
  catch_up_endpoint:              # by default the next port
  # Beyond loopback, either both of these (see `edge-summarizer keys`) or `insecure: true`.
  secret_key_file:
  allowed_keys: []
  insecure: false

metrics:
  listen:                         # /metrics and /healthz; by default loopback, on the first free port from 9555

finetune:
  enabled: true
  idle_seconds: 60                # quiet time before the policy is tuned to this camera

control:
  users: []                       # other users who may mark and forget from the review page

retention:                        # the oldest keyframes go when either limit is passed
  days: 30
  size: 2 GB

# clips:                          # with this key, the video of each visit is kept
#   size: 2 GB
#   days: 7
#   stream: watched               # or picture, for the large one of two streams
#   remote: false                 # whether `clip` may fetch video over a link

log_level: info                   # debug says what became of each track

state_dir:                        # by default systemd's state folder, or the user's, one per name
