"""OSQP, ECOS and SCS take over Ctrl-C for the whole process, and OSQP prints even when quiet."""

import _thread
import sys
import threading
from collections.abc import Callable
from typing import Any

from erm_dual.runtime.forks import hold_across_forks

# Each saves the signal's handler in one global, so two solves at once lose Python's for good.
_turn = threading.RLock()
hold_across_forks(_turn.acquire, _turn.release)


class _Muted:
    """Standard output, less what this thread writes."""

    def __init__(self, stream: Any) -> None:
        self._stream, self._thread = stream, threading.get_ident()

    def write(self, text: str) -> Any:
        return len(text) if threading.get_ident() == self._thread else self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def alone[R](solve: Callable[[], R], quietly: bool) -> R:
    with _turn:
        stream = sys.stdout
        try:  # Ctrl-C could come between a `with` block's end and redirect_stdout's clean-up
            sys.stdout = _Muted(stream) if quietly else stream
            return solve()
        finally:
            sys.stdout = stream


def pass_ctrl_c_on() -> None:
    """To the program's own handler, in the main thread. Any other thread is stopped too."""
    _thread.interrupt_main()
    if threading.current_thread() is not threading.main_thread():
        raise KeyboardInterrupt
