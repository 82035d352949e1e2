"""The clock of a solve, and its progress display."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from numba.core import event

from erm_dual.solution import Record


@contextmanager
def clock_without_compiling() -> Iterator[Callable[[], float]]:
    """A clock that stands still while Numba compiles or loads code."""
    with event.install_listener("numba:compiler_lock", event.TimingListener()) as compiling:
        yield lambda: time.perf_counter() - (compiling.duration if compiling.done else 0.0)


class ProgressPrinter:
    """Writes to standard error every certified point, and an estimate up to twice a second."""

    def __init__(self) -> None:
        self._next = 0.0

    def __call__(self, record: Record) -> None:
        if record.certified or record.seconds >= self._next:
            self._next = record.seconds + 0.5
            values = ""
            if record.certified:
                values = f"P {record.primal_value:<14.8g} D {record.dual_value:<14.8g}"
            print(
                f"{record.backend} {record.iteration:>6}  {record.seconds:7.2f} s  {values:33}",
                f"gap {record.relative_gap:.1e}",
                "certified" if record.certified else "estimated",
                file=sys.stderr,
                flush=True,
            )
