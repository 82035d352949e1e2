"""A forked child has only the thread that forked, so a lock that another held is never released."""

import os
from collections.abc import Callable

from numba.core.compiler_lock import global_compiler_lock


def hold_across_forks(
    acquire: Callable[[], object],
    release: Callable[[], None],
    in_child: Callable[[], None] = lambda: None,
) -> None:
    """Make a fork wait for a lock. The child tidies up before it releases its copy."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=in_child)
        os.register_at_fork(before=acquire, after_in_parent=release, after_in_child=release)


# Numba holds this one while it compiles, or loads from its cache.
hold_across_forks(global_compiler_lock.acquire, global_compiler_lock.release)
