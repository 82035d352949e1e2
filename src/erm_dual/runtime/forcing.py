"""Compiles this package's code even under NUMBA_DISABLE_JIT=1, which coverage runs set.

Kernels use machine operations that have no form in Python, so they cannot run uncompiled. The
setting still holds for the functions of the program that calls them.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from numba.core import config
from numba.core.compiler_lock import global_compiler_lock


@contextmanager
def with_jit_enabled() -> Iterator[None]:
    """Numba reads the setting whenever it inlines a function. Threads take turns in this block."""
    with global_compiler_lock:
        config.reload_config()  # otherwise the compiler would, and might undo the next line
        setting, config.DISABLE_JIT = config.DISABLE_JIT, 0
        try:
            yield
        finally:
            config.DISABLE_JIT = setting
