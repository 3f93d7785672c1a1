"""What the daemon is compared with: python -m benchmarks.cost.rivals URL [WEIGHTS]

Without weights it only decodes. With them it is the plain design: torch's ResNet-152 on two frames a second.
It prints a line for each sample: its delay in seconds, or "dropped" if the network was still at work.
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor

import av

SAMPLE_SECONDS = 0.5


def sampled(url):
    options = {"rtsp_transport": "tcp", "probesize": "32"}
    with av.open(url, options=options) as container:
        container.streams.video[0].thread_count = 1
        due = None
        for frame in container.decode(video=0):
            if frame.time is not None and (due is None or frame.time >= due):
                due = (frame.time if due is None else due) + SAMPLE_SECONDS
                yield frame


def decode_alone(url):
    for _ in sampled(url):
        print(0, flush=True)


def plain_design(url, weights):
    import safetensors.torch
    import torch
    import torchvision

    torch.set_num_threads(1)
    resnet = torchvision.models.resnet152().eval()
    resnet.load_state_dict(safetensors.torch.load_file(weights))
    resnet.fc = torch.nn.Identity()

    @torch.inference_mode()
    def embed(frame, decoded_at):
        pixels = torch.from_numpy(frame.to_ndarray(width=224, height=224, format="rgb24"))
        resnet((pixels.permute(2, 0, 1).contiguous()[None] / 255 - 0.45) / 0.225)
        print(time.monotonic() - decoded_at, flush=True)

    with ThreadPoolExecutor(1) as network:
        unfinished = []
        for frame in sampled(url):
            unfinished = [job for job in unfinished if not job.done() or job.result()]
            if len(unfinished) < 4:  # the daemon, too, lets a sample wait for 2 s
                unfinished.append(network.submit(embed, frame, time.monotonic()))
            else:
                print("dropped", flush=True)


if __name__ == "__main__":
    (plain_design if sys.argv[2:] else decode_alone)(*sys.argv[1:])
