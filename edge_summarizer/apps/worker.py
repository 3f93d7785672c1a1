"""A process that watches shares: python -m edge_summarizer.apps.worker

It reads pickled pairs of a setup and a share from standard input. For each it writes lists of reports and
log records to standard output, and then None. It ends with its parent's pipes.
"""

import logging
import os
import pickle
import sys
import threading
from contextlib import closing, suppress
from itertools import islice
from typing import NamedTuple

from edge_summarizer.apps.progress import play_in_little_memory
from edge_summarizer.apps.shares import until_handover
from edge_summarizer.apps.watching import Report, Watch
from edge_summarizer.backbone.loading import load_encoder
from edge_summarizer.config.schema import Config
from edge_summarizer.memory import release_memory
from edge_summarizer.summary.policy import Scorer
from edge_summarizer.video.failures import VideoError

log = logging.getLogger("edge_summarizer.apps.worker")

# Sent one by one, they would keep the parent busy.
BATCH_REPORTS = 25

Item = list[Report] | logging.LogRecord


class Setup(NamedTuple):
    config: Config
    policy: Scorer | None
    cores: int


class _Parent(logging.Handler):
    """Standard output, which the decoder's threads log to as well."""

    _writing = threading.Lock()

    def emit(self, record: logging.LogRecord) -> None:
        self.send(logging.LogRecord(record.name, record.levelno, "", 0, record.getMessage(), None, None))

    def send(self, item: Item | None) -> None:
        try:
            with self._writing:
                sys.stdout.buffer.write(pickle.dumps(item))
                sys.stdout.buffer.flush()
        except BrokenPipeError:
            os._exit(1)


def main() -> None:
    parent, encoder = _Parent(), None
    logging.getLogger().addHandler(parent)
    while True:
        (config, policy, cores), share = pickle.load(sys.stdin.buffer)
        encoder = encoder or load_encoder(config.model)
        # Only now, as the parent has already said which backbone it is.
        logging.getLogger("edge_summarizer").setLevel(logging.INFO)
        watch = Watch(config, encoder, policy)
        try:
            with closing(play_in_little_memory(share.recordings, config.camera, cores)) as samples:
                reports = until_handover(watch.reports(samples, share.recordings, share.first_file), share)
                while batch := list(islice(reports, BATCH_REPORTS)):
                    parent.send(batch)
        except VideoError as error:
            log.warning("%s", error)
        parent.send(watch.end_scene())
        parent.send(None)
        release_memory()


if __name__ == "__main__":
    with suppress(EOFError):
        main()
