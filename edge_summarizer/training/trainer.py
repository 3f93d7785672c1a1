"""The child process that makes one fine-tuning run, and prints its history entry."""

import os
import signal
import sys
import threading
from pathlib import Path

from safetensors.numpy import save

from edge_summarizer.tuning.experience import read_split
from edge_summarizer.tuning.folder import Entry, LearningFolder


def main() -> None:
    step_aside()
    threading.Thread(target=stop_with_parent, daemon=True).start()
    print(run(LearningFolder(Path(sys.argv[1])), backbone=sys.argv[2]).model_dump_json(), flush=True)


def step_aside() -> None:
    """Take only CPU time that nobody wants, and be the first to go when memory runs out."""
    os.nice(19)
    os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
    Path("/proc/self/oom_score_adj").write_text("1000")


def stop_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)


def run(folder: LearningFolder, backbone: str) -> Entry:
    # Imported only now, at the lowest priority: torch takes seconds to load.
    from edge_summarizer.training.finetune import Tuning, judge

    current = folder.policy(backbone)
    training, held_out = read_split(folder.experience_file)
    origin = f"{backbone} {current.version}"
    tuning = Tuning(current, training, seed=len(folder.history().entries))
    if folder.progress_file.exists():
        tuning.resume(folder.progress_file, origin)

    # Only these steps need to be saved. Before and after them, the signal ends the process at once.
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    while not tuning.is_done and not stop.is_set():
        tuning.step()
    tuning.save(folder.progress_file, origin)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if stop.is_set():
        return Entry(outcome="interrupted")

    candidate = tuning.candidate()
    verdict = judge(current, candidate, held_out)
    if verdict.is_better:
        folder.candidate_file.write_bytes(save(dict(candidate.weights)))
    return Entry(
        outcome="accepted" if verdict.is_better else "rejected",
        reward_before=verdict.reward_before,
        reward_after=verdict.reward_after,
    )


if __name__ == "__main__":
    main()
    # Tearing torch down takes longer than the second in which the trainer must be gone.
    os._exit(0)
