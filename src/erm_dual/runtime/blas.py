"""Holds BLAS to one thread while solves run, and gives the caller's setting back afterwards."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache

import scipy.linalg  # noqa: F401  (loads SciPy's BLAS before the libraries are listed)
from threadpoolctl import ThreadpoolController

from erm_dual.runtime.forks import hold_across_forks


@cache
def _libraries() -> tuple[ThreadpoolController, ThreadpoolController]:
    """Those with one limit for the process, and those with one for each thread."""
    found = ThreadpoolController().select(user_api="blas")
    own = found.select(internal_api="mkl", threading_layer="openmp")
    shared = [x.filepath for x in found.lib_controllers if x not in own.lib_controllers]
    return found.select(filepath=shared), own


class _ProcessLimit:
    """The first holder sets it, and the last lifts it, in whichever threads they run."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._holders: dict[object, int] = {}  # and the thread of each
        self._original: list[int] = []
        hold_across_forks(self._lock.acquire, self._lock.release, self._forget_other_threads)

    def hold(self, holder: object) -> None:
        with self._lock:
            self._holders[holder] = threading.get_ident()
            if not self._original:
                self._original = [x.get_num_threads() for x in _libraries()[0].lib_controllers]
                _set([1] * len(self._original))

    def release(self, holder: object) -> None:
        with self._lock:
            self._holders.pop(holder, None)
            if not self._holders:
                _set(self._original)
                self._original = []

    def _forget_other_threads(self) -> None:
        for holder, thread in list(self._holders.items()):
            if thread != threading.get_ident():
                self.release(holder)


def _set(counts: list[int]) -> None:
    # threadpoolctl obeys only the thread that last set OpenBLAS's limit, until such a block ends.
    with _libraries()[0].select().limit():
        for library, count in zip(_libraries()[0].lib_controllers, counts, strict=False):
            library.set_num_threads(count)


_limit = _ProcessLimit()


def limit_this_thread() -> None:
    """For good, as far as a library lets a single thread be limited."""
    _libraries()[1].limit(limits=1)


@contextmanager
def on_one_thread() -> Iterator[None]:
    holder = object()
    try:
        _limit.hold(holder)
        own = _libraries()[1]
        with own.limit(limits=1) if own.lib_controllers else nullcontext():
            yield
    finally:
        _limit.release(holder)
