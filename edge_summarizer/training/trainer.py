"""The child process that makes one fine-tuning run, and prints its entry for the log.

It catches no signal, so it is gone the moment it is told to yield. It saves its progress after each round.
"""

import os
import sys
import threading
from pathlib import Path

from edge_summarizer.tuning.folder import LearningFolder


def main() -> None:
    step_aside()
    threading.Thread(target=stop_with_parent, daemon=True).start()
    # Imported only now, at the lowest priority: torch takes seconds to load.
    from edge_summarizer.training.finetune import tune

    state_dir, backbone, view = sys.argv[1:]
    print(tune(LearningFolder(Path(state_dir)), backbone, int(view)).model_dump_json(), flush=True)


def step_aside() -> None:
    """Take only CPU time that nobody wants, and be the first to go when memory runs out."""
    os.nice(19)
    os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
    Path("/proc/self/oom_score_adj").write_text("1000")


def stop_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    main()
    # Tearing torch down takes seconds.
    os._exit(0)
