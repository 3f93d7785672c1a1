"""Lets a subscriber prove which keyframes it had, so that a daemon finds out that its disk was put back.

Each header's mark names the run of the daemon that numbered it, and is signed with a secret in the ledger.
If the ledger's list of runs contradicts a signed mark, the disk was restored after that mark was made.
"""

import hmac
import secrets
from collections.abc import Iterable

from edge_summarizer.messages.message import RUN_DIGITS, Header

# This many fit in the ledger beside a full budget.
REMEMBERED_RUNS = 100


class RunMarks:
    """One series' history: each run of the daemon, with the first number that it gave out."""

    def __init__(self, secret: str, runs: Iterable[tuple[str, int]], newest: int) -> None:
        """Begins a run."""
        self.secret = secret or secrets.token_hex(16)
        earlier = [(run, first) for run, first in runs if first <= newest]
        self.runs = [*earlier, (secrets.token_hex(RUN_DIGITS // 2), newest + 1)][-REMEMBERED_RUNS:]

    def stamp(self, header: Header) -> Header:
        return header.model_copy(
            update={"mark": self._mark(header.series, header.sequence, self.runs[-1][0])}
        )

    def fork(self, series: str, newest: int, shown: Iterable[tuple[int, str]]) -> int | None:
        """The last number that surely means the same to a subscriber who shows these, or None if all do."""
        ends = [first - 1 for _, first in self.runs[1:]] + [newest]
        numbers = {run: range(first, end + 1) for (run, first), end in zip(self.runs, ends, strict=True)}
        proven = [
            (sequence, mark[:RUN_DIGITS])
            for sequence, mark in shown
            if hmac.compare_digest(mark.encode(), self._mark(series, sequence, mark[:RUN_DIGITS]).encode())
        ]
        known_from = self.runs[0][1]
        if all(sequence < known_from or sequence in numbers.get(run, ()) for sequence, run in proven):
            return None
        # A restored virtual machine also brings back the running daemon, so this run's numbers are unsure.
        shared = [numbers[run].stop - 1 for _, run in proven if run in numbers]
        return min(max(shared, default=known_from - 1), self.runs[-1][1] - 1)

    def _mark(self, series: str, sequence: int, run: str) -> str:
        return (
            run
            + hmac.digest(self.secret.encode(), f"{series} {sequence} {run}".encode(), "sha256").hex()[:16]
        )
