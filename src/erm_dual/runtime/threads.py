"""Running kernels on several cores, without competing with BLAS for them.

Kernels release the GIL, so ordinary Python threads run them in parallel. Unlike Numba's own
threading layers, those are safe both under concurrent solves and after a fork.
"""

import math
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from contextvars import ContextVar, copy_context
from functools import cache, partial
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import numba

from erm_dual.runtime import blas

# Waking a thread, and filling its cache, pays only for about 0.2 ms of work, in entries read.
_SMALLEST_SHARE = 400_000
_CGROUP = Path("/sys/fs/cgroup")

_allowed: ContextVar[int] = ContextVar("threads", default=1)
_running: ContextVar[_Job | None] = ContextVar("job", default=None)


def default_threads(most: int = 8) -> int:
    """The cores that this process may use, which is the least of all the limits on them.

    Numba's count is NUMBA_NUM_THREADS, which joblib sets, or else the process's CPU affinity.
    Dask's workers set OMP_NUM_THREADS, whose first number is for the outermost level of threads.
    """
    openmp = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    asked = int(openmp) if openmp.isdecimal() else 0
    return min(
        int(numba.config.NUMBA_NUM_THREADS), _cpu_quota(_CGROUP) or most, asked or most, most
    )


@cache
def _cpu_quota(cgroup: Path) -> int | None:
    """A container's quota, in cores rounded up. joblib reads it too, but is slow to import."""
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):  # v2, and v1
        with suppress(OSError, ValueError):  # where there is no quota, v2 says "max" and v1 says -1
            quota, period = map(int, " ".join((cgroup / f).read_text() for f in files).split())
            return math.ceil(quota / period) if quota > 0 else None
    return None


def shares(work: float) -> int:
    """Into how many parts to split a job that reads `work` entries."""
    return 1 if work < 2 * _SMALLEST_SHARE else min(_allowed.get(), int(work // _SMALLEST_SHARE))


class _Job:
    """A call that is made once, by the first thread to ask. The others wait for it to end."""

    def __init__(self, call: Callable[[], Any]) -> None:
        self._calls, self._context, self._lock = [call], copy_context(), threading.Lock()
        self.result: Any = None
        self.error: BaseException | None = None
        self.is_abandoned = False

    def finish(self) -> None:
        with self._lock:
            if self._calls:
                self._context.run(self._run, self._calls.pop())

    def _run(self, call: Callable[[], Any]) -> None:
        try:
            _allowed.set(1)
            _running.set(self)
            stop_if_abandoned()
            self.result = call()
        except BaseException as error:
            self.error = error
        finally:
            _running.set(None)  # a cycle would keep the result alive


class _Pool:
    """Python's executor will not do: Ctrl-C can leave its locks held, and it closes as soon as the
    main thread ends, although others may still be solving.
    """

    def __init__(self) -> None:
        self._jobs, self._size = SimpleQueue[_Job](), 0

    def offer(self, jobs: Sequence[_Job]) -> None:
        while self._size < max(len(jobs), default_threads(most=32) - 1):
            threading.Thread(target=self._serve, name="erm_dual", daemon=True).start()
            self._size += 1
        for job in jobs:
            self._jobs.put(job)

    def _serve(self) -> None:
        blas.limit_this_thread()
        while True:
            self._jobs.get().finish()


@cache
def _pool(process: int) -> _Pool:
    """One pool per process id: a forked child has none of its parent's threads."""
    return _Pool()


def run_all[T, R](function: Callable[[T], R], parts: Sequence[T]) -> list[R]:
    """[function(part) for part in parts], all at once.

    The caller takes over the parts that no thread has started, so it never waits for a pool that
    is busy, perhaps with the very jobs that called this.
    """
    stop_if_abandoned()
    if len(parts) == 1:
        return [function(parts[0])]
    others = [_Job(partial(function, part)) for part in parts[1:]]
    try:
        _pool(os.getpid()).offer(others)
        first = function(parts[0])
        for job in reversed(others):
            job.finish()
            if job.error is not None:
                raise job.error
    except BaseException:
        for job in others:
            job.is_abandoned = True
        for job in others:  # nothing keeps writing after an error or Ctrl-C
            job.finish()
        raise
    return [first, *(job.result for job in others)]


def stop_if_abandoned() -> None:
    """Ctrl-C reaches only the main thread. This passes it on to the other parts of `run_all`."""
    if (job := _running.get()) is not None and job.is_abandoned:
        raise KeyboardInterrupt


def share_out[T](worker: Callable[[Iterator[T]], None], jobs: Sequence[T], work: float) -> None:
    """Run a worker on each thread that the work is worth. Each draws its next job when free."""
    queue = iter(jobs)

    def run(_: int) -> None:
        try:
            worker(queue)
        finally:  # after an error or Ctrl-C, the others find nothing left
            deque(queue, maxlen=0)

    run_all(run, range(min(shares(work), len(jobs))))


def using_threads(count: int, work: float = math.inf) -> AbstractContextManager[None]:
    """Let kernels use `count` threads, and BLAS one in each, so that no two pools compete.

    Where a pass over the data is too little `work` for any thread to join in, it does nothing.
    """
    return nullcontext() if 40 * work < _SMALLEST_SHARE else _limited_to(count)


@contextmanager
def _limited_to(count: int) -> Iterator[None]:
    token = _allowed.set(count)
    try:
        with blas.on_one_thread():
            yield
    finally:
        _allowed.reset(token)
