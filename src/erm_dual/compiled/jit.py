"""The ways in which the package compiles a function."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, cast, get_origin

from numba.core.ccallback import CFunc
from numba.extending import overload, register_jitable

from erm_dual.compiled.disk_cache import DiskCache
from erm_dual.runtime.forcing import with_jit_enabled
from erm_dual.runtime.interrupts import Dispatcher, TupleDispatcher, postponing_ctrl_c

# Reassociation lets sums use SIMD. The flags that assume away NaN and infinity stay off.
SIMD = {"reassoc", "contract", "nsz"}
# For arithmetic whose order matters, such as compensated sums.
ORDERED = {"nsz"}


@cache
def _digest(folder: Path) -> str:
    sources = b"".join(path.read_bytes() for path in sorted(folder.glob("*.py")))
    return hashlib.sha256(sources).hexdigest()[:8]


def _keep_on_disk(compiled: Any, function: Any) -> None:
    """Under a name with a digest of the folders that it may inline from: this one and its own."""
    for folder in (Path(__file__).parent, Path(function.__code__.co_filename).parent):
        function.__qualname__ += "_" + _digest(folder)
    with suppress(RuntimeError):  # no cache folder is writable
        compiled._cache = DiskCache(function)


def c_function(function: Any, signature: Any, keep: bool) -> Any:
    """Compile a function that kernels call by its `address`, and perhaps `keep` it on disk."""
    options = {"error_model": "numpy", "_nrt": False}
    compiled = CFunc(function, (signature.args, signature.return_type), {}, options)
    if keep:
        _keep_on_disk(compiled, function)
    with postponing_ctrl_c(), with_jit_enabled():
        compiled.compile()
    return compiled


def kernel[F: Callable[..., Any]](function: F, fastmath: set[str] = SIMD) -> F:
    """Compile a function that Python calls. It releases the GIL, and x / 0 is infinite."""
    options = {"nopython": True, "nogil": True, "no_cfunc_wrapper": True, "error_model": "numpy"}
    returns_tuple = get_origin(function.__annotations__.get("return")) is tuple
    kind = TupleDispatcher if returns_tuple else Dispatcher
    compiled = kind(function, targetoptions=options | {"fastmath": fastmath})
    _keep_on_disk(compiled, function)
    return cast(F, compiled)


def ordered_kernel[F: Callable[..., Any]](function: F) -> F:
    """A kernel whose floating-point operations are done exactly as written."""
    return kernel(function, ORDERED)


def _helper_options(fastmath: set[str]) -> dict[str, Any]:
    # A helper allocates nothing, so it needs no reference counts.
    return {"fastmath": fastmath, "error_model": "numpy", "forceinline": True, "_nrt": False}


def helper[F: Callable[..., Any]](function: F, fastmath: set[str] = SIMD) -> F:
    """Let compiled code inline a function, which stays callable as plain Python."""
    return cast(F, register_jitable(**_helper_options(fastmath))(function))


def ordered_helper[F: Callable[..., Any]](function: F) -> F:
    """A helper whose floating-point operations are done exactly as written."""
    return helper(function, ORDERED)


def compiled_form_of[F: Callable[..., Any]](
    function: Callable[..., Any], fastmath: set[str] = SIMD
) -> Callable[[F], F]:
    """Register what compiled code inlines for `function`, chosen from its arguments' types."""
    options = _helper_options(fastmath)
    return cast(Callable[[F], F], overload(function, jit_options=options, strict=False))
