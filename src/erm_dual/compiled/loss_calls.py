"""How kernels, and Python, evaluate a compiled loss. All arrays are contiguous float64."""

from typing import NamedTuple

import numpy as np

from erm_dual.arrays import Floats
from erm_dual.compiled.intrinsics import call
from erm_dual.compiled.jit import helper, kernel

#: Rows per call of an array function: enough to hide the call, few enough to stay in L1.
BLOCK = 256


class LossCode(NamedTuple):
    """A loss's parameters, and the addresses of its C functions."""

    parameters: Floats
    step: int
    steps: int
    values: int
    conjugates: int
    bounds: int
    smallest_q: float  # so small that a step returns minus a subgradient of phi


@helper
def step(loss: LossCode, alpha: float, z: float, q: float, y: float) -> float:
    """argmax over a of -phi*(-a) - (a - alpha) z - (q/2) (a - alpha)^2."""
    return float(call(loss.step, (loss.parameters, alpha, z, q, y)))


@helper
def fill_steps(
    loss: LossCode, alpha: Floats, z: Floats, q: float, y: Floats, a: Floats, h: Floats
) -> None:
    """a = step(alpha, z, q) and h = -da/dz, for each of y's rows."""
    call(loss.steps, (loss.parameters, len(y), alpha, z, q, y, a, h))


@helper
def _weighted_sum(
    function: int, loss: LossCode, x: Floats, y: Floats, s: Floats, buffer: Floats
) -> float:
    total = 0.0
    for start in range(0, len(y), BLOCK):
        weights = s[start : start + BLOCK]
        call(function, (loss.parameters, len(weights), x[start:], y[start:], buffer))
        for i in range(len(weights)):
            total += weights[i] * buffer[i] if weights[i] != 0.0 else 0.0  # 0 * inf counts as 0
    return total


@kernel
def risk(loss: LossCode, z: Floats, y: Floats, s: Floats) -> float:
    """sum s_i phi_i(z_i)."""
    return _weighted_sum(loss.values, loss, z, y, s, np.empty(BLOCK))


@kernel
def conjugate_risk(loss: LossCode, alpha: Floats, y: Floats, s: Floats) -> float:
    """sum s_i phi_i*(-alpha_i)."""
    return _weighted_sum(loss.conjugates, loss, alpha, y, s, np.empty(BLOCK))


@kernel
def values(loss: LossCode, z: Floats, y: Floats) -> Floats:
    """phi_i(z_i) for every row."""
    out = np.empty(len(y))
    call(loss.values, (loss.parameters, len(y), z, y, out))
    return out


@kernel
def conjugates(loss: LossCode, alpha: Floats, y: Floats) -> Floats:
    """phi_i*(-alpha_i) for every row, infinite outside the domain."""
    out = np.empty(len(y))
    call(loss.conjugates, (loss.parameters, len(y), alpha, y, out))
    return out


@kernel
def bounds(loss: LossCode, y: Floats) -> tuple[Floats, Floats]:
    """The ends of every alpha_i's domain."""
    low, high = np.empty(len(y)), np.empty(len(y))
    call(loss.bounds, (loss.parameters, len(y), y, low, high))
    return low, high


@kernel
def steps(loss: LossCode, alpha: Floats, z: Floats, q: float, y: Floats) -> tuple[Floats, Floats]:
    """The step of every row, and minus its derivative in z."""
    a, h = np.empty(len(y)), np.empty(len(y))
    fill_steps(loss, alpha, z, q, y, a, h)
    return a, h
