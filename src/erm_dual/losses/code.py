"""Compiles a loss's scalar methods to C functions, which every kernel calls by address.

So each solver loop is compiled once, whatever the loss, and a new loss compiles only itself.
"""

import math
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core.errors import NumbaError

from erm_dual.compiled.jit import c_function, helper
from erm_dual.compiled.loss_calls import LossCode
from erm_dual.errors import InputError
from erm_dual.losses.base import Loss


def compile_loss(loss: Loss) -> LossCode:
    return _built_in_code(loss) if loss.is_built_in else _code(loss)


def _code(loss: Loss) -> LossCode:
    parameters = loss.parameters or {"unused": 0.0}
    try:
        addresses, _ = _compile(type(loss), tuple(parameters))
    except (NumbaError, KeyError) as error:
        raise InputError(
            f"loss: Numba cannot compile the scalar methods of {type(loss).__name__}. They may use "
            f"math, min, max, abs and the numeric attributes of self. Numba said:\n{error}"
        ) from error
    return LossCode._make(
        (np.array(list(parameters.values())), *addresses, 0.0 if loss.smooth else 1e-150)
    )


_built_in_code = lru_cache(maxsize=64)(_code)


@cache
def _inlined(method: Callable[..., Any]) -> Callable[..., Any]:
    return helper(method, fastmath={"contract", "nsz"})


@cache
def _compile(loss: type[Loss], names: tuple[str, ...]) -> tuple[tuple[int, ...], list[Any]]:
    """The addresses of the five functions, and the objects that keep them alive."""
    value, conjugate, domain = map(_inlined, (loss.value, loss.conjugate, loss.domain))
    free_step, curvature = map(_inlined, (loss.step, loss.curvature))
    # A record stands in for `self`. C receives it as a pointer to the parameters.
    record = numba.from_dtype(np.dtype([(name, np.float64) for name in names]))
    smooth = loss.smooth

    def step(self: Any, alpha: float, z: float, q: float, y: float) -> float:
        low, high = domain(self, y)
        return float(min(max(free_step(self, alpha, z, q, y), low), high))

    def steps(self: Any, n: int, alpha: Any, z: Any, q: float, y: Any, a: Any, h: Any) -> Any:
        # h = -da/dz, which is 1 / (q + curvature) inside the domain and 0 on its boundary.
        if smooth and q == 0.0:  # with q a constant, the step is a closed form that vectorizes
            for i in range(n):
                a[i] = free_step(self, alpha[i], z[i], 0.0, y[i])
        else:
            for i in range(n):
                a[i] = free_step(self, alpha[i], z[i], q, y[i])
        for i in range(n):
            low, high = domain(self, y[i])
            free = a[i]
            slope = 1.0 / (q + curvature(self, free, y[i]))
            a[i] = min(max(free, low), high)
            h[i] = slope if (low < free) & (free < high) else 0.0
        if math.isnan(curvature(self, 0.0, 1.0)):
            for i in range(n):
                if h[i] != 0.0:
                    dz = 1e-7 * (abs(z[i]) + abs(y[i])) + 1e-100
                    h[i] = max(0.0, (a[i] - free_step(self, alpha[i], z[i] + dz, q, y[i])) / dz)
        return 0.0

    def values(self: Any, n: int, z: Any, y: Any, out: Any) -> float:
        for i in range(n):
            out[i] = value(self, z[i], y[i])
        return 0.0

    def conjugates(self: Any, n: int, alpha: Any, y: Any, out: Any) -> float:
        for i in range(n):
            low, high = domain(self, y[i])
            inside = conjugate(self, min(max(alpha[i], low), high), y[i])
            out[i] = inside if (low <= alpha[i]) & (alpha[i] <= high) else math.inf
        return 0.0

    def bounds(self: Any, n: int, y: Any, low: Any, high: Any) -> float:
        for i in range(n):
            low[i], high[i] = domain(self, y[i])
        return 0.0

    def to_c(function: Any, *arguments: Any) -> Any:
        function.__qualname__ = f"{loss.name}_{function.__name__}"
        return c_function(function, types.float64(record, *arguments), keep=loss.is_built_in)

    real, count, array = types.float64, types.int64, types.CPointer(types.float64)
    functions = [
        to_c(step, real, real, real, real),
        to_c(steps, count, array, array, real, array, array, array),
        to_c(values, count, array, array, array),
        to_c(conjugates, count, array, array, array),
        to_c(bounds, count, array, array, array),
    ]
    return tuple(function.address for function in functions), functions
