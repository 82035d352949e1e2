"""Keeps Ctrl-C out of the places where Numba cannot take it.

A KeyboardInterrupt crashes the process if it meets LLVM's callbacks while code is compiled or
loaded. Python also raises a pending one while Numba wraps an array to return it, which Numba
overlooks inside a tuple: the first call then crashes, and later ones raise SystemError.
"""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from numba.core.registry import CPUDispatcher

from erm_dual.runtime.forcing import with_jit_enabled

_call = CPUDispatcher.__call__


@contextmanager
def postponing_ctrl_c(kind: int = signal.SIGINT) -> Iterator[None]:
    """Or another kind of signal. Until the block ends, unless it comes again."""
    handler = signal.getsignal(kind)
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return
    presses: list[Any] = []

    def note(number: int, frame: Any) -> None:
        presses.append(frame)
        if len(presses) > 1:
            handler(number, frame)

    signal.signal(kind, note)
    try:
        yield
    finally:
        signal.signal(kind, handler)
        if len(presses) == 1:
            handler(kind, presses.pop())


class Dispatcher(CPUDispatcher):  # type: ignore[misc]
    def _compile_for_args(self, *arguments: Any) -> Callable[..., Any]:
        """Numba asks for this on meeting new types, and calls the result once."""
        with postponing_ctrl_c(), with_jit_enabled():
            compiled: Callable[..., Any] = super()._compile_for_args(*arguments)
        return postponing_ctrl_c()(compiled)


class TupleDispatcher(Dispatcher):
    def __call__(self, *arguments: Any) -> Any:
        try:
            return _call(self, *arguments)
        except SystemError as error:
            cause: BaseException = error
            while isinstance(cause, SystemError) and cause.__cause__ is not None:
                cause = cause.__cause__
            raise cause from None
