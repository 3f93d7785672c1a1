"""The floor for whoever watches a stream: python -m benchmarks.cost.decode_alone URL"""

import sys

import av

with av.open(sys.argv[1], options={"rtsp_transport": "tcp", "probesize": "32"}) as container:
    container.streams.video[0].thread_count = 1
    pictures = container.decode(video=0)
    print(next(pictures), flush=True)
    for _ in pictures:
        pass
