"""How kernels, and Python, evaluate a compiled loss. All arrays are contiguous float64."""

import math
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
def fill_bounds(loss: LossCode, y: Floats, low: Floats, high: Floats) -> None:
    call(loss.bounds, (loss.parameters, len(y), y, low, high))


@helper
def _weighted_sum(
    function: int, loss: LossCode, x: Floats, y: Floats, s: Floats, terms: Floats
) -> float:
    call(function, (loss.parameters, len(s), x, y, terms))
    total = 0.0
    for i in range(len(s)):
        total += s[i] * terms[i] if s[i] != 0.0 else 0.0  # 0 * inf counts as 0
    return total


@helper
def block_risk(loss: LossCode, z: Floats, y: Floats, s: Floats, scratch: Floats) -> float:
    """sum s_i phi_i(z_i), over at most BLOCK rows. Each phi_i(z_i) is left in `scratch`."""
    return _weighted_sum(loss.values, loss, z, y, s, scratch)


@helper
def block_gap(
    loss: LossCode, z: Floats, alpha: Floats, y: Floats, s: Floats, scratch: Floats, more: Floats
) -> tuple[float, float]:
    """`block_risk`, and a solver's measure of the Fenchel-Young gap of (z, alpha).

    That leaves out an infinite phi, so that a violated hard margin counts as |alpha| times itself.
    """
    total = block_risk(loss, z, y, s, scratch)
    call(loss.conjugates, (loss.parameters, len(s), alpha, y, more))
    gap = 0.0
    for i in range(len(s)):
        term = more[i] + alpha[i] * z[i]
        term = term + scratch[i] if scratch[i] < math.inf else abs(term)
        gap += s[i] * term if s[i] != 0.0 else 0.0
    return total, gap


@helper
def _total(function: int, loss: LossCode, x: Floats, y: Floats, s: Floats, terms: Floats) -> float:
    total = 0.0
    for start in range(0, len(y), BLOCK):
        total += _weighted_sum(
            function, loss, x[start:], y[start:], s[start : start + BLOCK], terms
        )
    return total


@kernel
def risk(loss: LossCode, z: Floats, y: Floats, s: Floats) -> float:
    """sum s_i phi_i(z_i)."""
    return _total(loss.values, loss, z, y, s, np.empty(BLOCK))


@kernel
def conjugate_risk(loss: LossCode, alpha: Floats, y: Floats, s: Floats) -> float:
    """sum s_i phi_i*(-alpha_i)."""
    return _total(loss.conjugates, loss, alpha, y, s, np.empty(BLOCK))


@kernel
def risk_and_gap(
    loss: LossCode, z: Floats, alpha: Floats, y: Floats, s: Floats
) -> tuple[float, float]:
    """`block_gap`, over all rows."""
    total, gap, scratch = 0.0, 0.0, np.empty((2, BLOCK))
    for i in range(0, len(y), BLOCK):
        block = block_gap(loss, z[i:], alpha[i:], y[i:], s[i : i + BLOCK], scratch[0], scratch[1])
        total, gap = total + block[0], gap + block[1]
    return total, gap


@kernel
def row_steps(loss: LossCode, alpha: Floats, z: Floats, q: Floats, y: Floats) -> Floats:
    """The step of every row, each with its own q."""
    out = np.empty(len(y))
    for i in range(len(y)):
        out[i] = step(loss, alpha[i], z[i], q[i], y[i])
    return out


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
    fill_bounds(loss, y, low, high)
    return low, high


@kernel
def steps(loss: LossCode, alpha: Floats, z: Floats, q: float, y: Floats) -> tuple[Floats, Floats]:
    """The step of every row, and minus its derivative in z."""
    a, h = np.empty(len(y)), np.empty(len(y))
    fill_steps(loss, alpha, z, q, y, a, h)
    return a, h
