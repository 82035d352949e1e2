"""Runs whole solves side by side, which keeps the cores busier than splitting each solve does."""

import threading
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from erm_dual.runtime.threads import run_all, using_threads

#: With fewer entries than this a solve is mostly Python, and threads would only queue for the GIL.
_WORTH_A_THREAD = 100_000


class Cores(NamedTuple):
    """What a job may use, under the names of `solve`'s options."""

    threads: int
    cache_size: float

    def workers(self, entries: float) -> int:
        """How many solves may run at once, if a pass of each reads this many entries."""
        return self.threads if entries >= _WORTH_A_THREAD else 1

    def side_by_side[T, R](
        self,
        worker: Callable[[Iterator[T], Cores], Iterator[R]],
        jobs: Sequence[T],
        entries: float,
    ) -> list[R]:
        """A worker gives a result for each of its jobs. Fixed shares keep those reproducible."""
        count = min(self.workers(entries), len(jobs))
        if count == 1:
            return list(worker(iter(jobs), self))
        each, failed = Cores(self.threads // count, self.cache_size / count), threading.Event()

        def run(first: int) -> list[R]:
            try:
                return list(
                    worker((job for job in jobs[first::count] if not failed.is_set()), each)
                )
            except BaseException:  # after an error or Ctrl-C the others start nothing more
                failed.set()
                raise

        with using_threads(self.threads):
            shares = run_all(run, range(count))
        return [shares[k % count][k // count] for k in range(len(jobs))]
