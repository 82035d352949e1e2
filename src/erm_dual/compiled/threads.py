"""Running kernels on several cores, without competing with BLAS for them.

Kernels release the GIL, so ordinary Python threads run them in parallel. Unlike Numba's own
threading layers, those are safe both under concurrent solves and after a fork.
"""

import math
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache
from typing import TypeVar

import numba
import scipy.linalg  # noqa: F401  (loads SciPy's BLAS before the libraries are listed)
from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")

# Waking a thread, and filling its cache, pays only for about 0.2 ms of work, in entries read.
_SMALLEST_SHARE = 400_000

_allowed: ContextVar[int] = ContextVar("threads", default=1)


def default_threads() -> int:
    """The cores that this process may use (NUMBA_NUM_THREADS, which joblib sets), up to 8."""
    return min(int(numba.config.NUMBA_NUM_THREADS), 8)


def shares(work: float) -> int:
    """Into how many parts to split a job that reads `work` entries."""
    return 1 if work < 2 * _SMALLEST_SHARE else min(_allowed.get(), int(work // _SMALLEST_SHARE))


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool per process id: a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(thread_name_prefix="erm_dual")


def run_all(function: Callable[[T], R], parts: Sequence[T]) -> list[R]:
    """[function(part) for part in parts], all at once."""
    if len(parts) == 1:
        return [function(parts[0])]
    others = [_pool(os.getpid()).submit(function, part) for part in parts[1:]]
    try:
        first = function(parts[0])
    except BaseException:
        wait(others)  # nothing keeps writing after Ctrl-C
        raise
    return [first, *(future.result() for future in others)]


def share_out(worker: Callable[[Iterator[T]], None], jobs: Sequence[T], work: float) -> None:
    """Run a worker on each thread that the work is worth. Each draws its next job when free."""
    queue = iter(jobs)

    def run(_: int) -> None:
        try:
            worker(queue)
        finally:  # after an error or Ctrl-C, the others find nothing left
            deque(queue, maxlen=0)

    run_all(run, range(min(shares(work), len(jobs))))


class _Blas:
    """Holds BLAS, whose thread count is process-wide, to one thread while any solve runs."""

    def __init__(self) -> None:
        self.libraries = ThreadpoolController().select(user_api="blas").lib_controllers
        self.lock = threading.Lock()
        self.holders = 0
        self.original: list[int] = []

    def set(self, counts: Sequence[int]) -> None:
        for library, count in zip(self.libraries, counts, strict=False):
            library.set_num_threads(count)

    def hold(self) -> None:
        with self.lock:
            self.holders += 1
            if self.holders == 1:
                self.original = [library.get_num_threads() for library in self.libraries]
                self.set([1] * len(self.libraries))

    def release(self) -> None:
        with self.lock:
            self.holders -= 1
            if self.holders == 0:
                self.set(self.original)


@cache
def _blas(process: int) -> _Blas:
    return _Blas()


def using_threads(count: int, work: float = math.inf) -> AbstractContextManager[None]:
    """Let kernels use `count` threads, and BLAS one in each, so that no two pools compete.

    Where a pass over the data is too little `work` for any thread to join in, it does nothing.
    """
    return nullcontext() if 40 * work < _SMALLEST_SHARE else _limited_to(count)


@contextmanager
def _limited_to(count: int) -> Iterator[None]:
    blas = _blas(os.getpid())
    token = _allowed.set(count)
    blas.hold()
    try:
        yield
    finally:
        blas.release()
        _allowed.reset(token)
