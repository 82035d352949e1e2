"""A forked child has only the thread that forked, so a lock that another held is never released."""

import os
import sys
import threading
from collections.abc import Callable
from functools import cached_property

from numba.core.compiler_lock import global_compiler_lock


def hold_across_forks(
    acquire: Callable[[], object], release: Callable[[], None], in_child: Callable[[], None]
) -> None:
    """Make a fork wait for a lock. The child tidies up before it releases its copy."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=in_child)
        os.register_at_fork(before=acquire, after_in_parent=release, after_in_child=release)


def _unlock_properties() -> None:
    """In Python 3.11 each cached property has a lock, which all instances share."""
    modules = [vars(sys.modules[name]) for name in list(sys.modules) if name.startswith("erm_dual")]
    for kind in {item for module in modules for item in module.values() if isinstance(item, type)}:
        for member in vars(kind).values():
            if isinstance(member, cached_property) and hasattr(member, "lock"):
                member.lock = threading.RLock()


# Numba holds this one while it compiles, or loads from its cache.
hold_across_forks(global_compiler_lock.acquire, global_compiler_lock.release, _unlock_properties)
