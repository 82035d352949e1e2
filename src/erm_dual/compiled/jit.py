"""The ways in which the package compiles a function."""

import hashlib
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import overload, register_jitable

F = TypeVar("F", bound=Callable[..., Any])

# Reassociation lets sums use SIMD. The flags that assume away NaN and infinity stay off.
SIMD = {"reassoc", "contract", "nsz"}
# For arithmetic whose order matters, such as compensated sums.
ORDERED = {"nsz"}


@cache
def _digest(folder: Path) -> str:
    sources = b"".join(path.read_bytes() for path in sorted(folder.glob("*.py")))
    return hashlib.sha256(sources).hexdigest()[:8]


def cached(compiler: Callable[..., Any], function: Any) -> Any:
    """Apply a Numba decorator, with a disk cache wherever one can be written.

    Numba keys its cache on the function's own file alone, so its name gets a digest of the
    folders that it may inline code from: this one and its own.
    """
    for folder in (Path(__file__).parent, Path(function.__code__.co_filename).parent):
        function.__qualname__ += "_" + _digest(folder)
    try:
        return compiler(cache=True)(function)
    except RuntimeError:  # no cache folder is writable
        return compiler()(function)


def kernel(function: F, fastmath: set[str] = SIMD) -> F:
    """Compile a function that Python calls. It releases the GIL, and x / 0 is infinite."""
    compiler = partial(
        numba.njit, nogil=True, fastmath=fastmath, error_model="numpy", no_cfunc_wrapper=True
    )
    return cast(F, cached(compiler, function))


def ordered_kernel(function: F) -> F:
    """A kernel whose floating-point operations are done exactly as written."""
    return kernel(function, ORDERED)


def _helper_options(fastmath: set[str]) -> dict[str, Any]:
    # A helper allocates nothing, so it needs no reference counts.
    return {"fastmath": fastmath, "error_model": "numpy", "forceinline": True, "_nrt": False}


def helper(function: F, fastmath: set[str] = SIMD) -> F:
    """Let compiled code inline a function, which stays callable as plain Python."""
    return cast(F, register_jitable(**_helper_options(fastmath))(function))


def ordered_helper(function: F) -> F:
    """A helper whose floating-point operations are done exactly as written."""
    return helper(function, ORDERED)


def compiled_form_of(function: Callable[..., Any], fastmath: set[str] = SIMD) -> Callable[[F], F]:
    """Register what compiled code inlines for `function`, chosen from its arguments' types."""
    options = _helper_options(fastmath)
    return cast(Callable[[F], F], overload(function, jit_options=options, strict=False))
