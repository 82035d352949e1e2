"""exp and log as branch-free polynomials, which LLVM vectorizes; a call to libm would stop it.

In plain Python they are NumPy's. Compiled, they are within a few units in the last place.
"""

import math
from typing import Any

import numpy as np

from erm_dual.compiled.intrinsics import bits_of, from_bits
from erm_dual.compiled.jit import compiled_form_of, ordered_helper

_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10  # the first has 32 bits
ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the lowest bits
_ROUNDER_BITS = int(np.float64(ROUNDER).view(np.int64))
_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_E = tuple(1 / math.factorial(k) for k in range(14))
_L = tuple(2 / k for k in range(1, 21, 2))


def exp(x: float) -> float:
    """exp(x); compiled, it is 0 below -708 and infinite above 709."""
    return float(np.exp(x))


def log(x: float) -> float:
    """log(x) for finite x > 0. At 0 it is about -709, so that x * log(x) is 0 there."""
    return float(np.log(max(x, 1e-308)))


@compiled_form_of(exp, fastmath={"contract"})
def _exp(x: Any) -> Any:
    def polynomial(x: float) -> float:
        # exp(x) = 2^k exp(r), with |r| <= log(2) / 2. Estrin's scheme keeps the latency low.
        rounded = x * 1.4426950408889634 + ROUNDER
        k = rounded - ROUNDER
        r = (x - k * _LN2_HIGH) - k * _LN2_LOW
        r2 = r * r
        r4 = r2 * r2
        low = (_E[2] + r * _E[3]) + r2 * (_E[4] + r * _E[5])
        middle = (_E[6] + r * _E[7]) + r2 * (_E[8] + r * _E[9])
        high = (_E[10] + r * _E[11]) + r2 * (_E[12] + r * _E[13])
        series = 1.0 + (r + r2 * (low + r4 * (middle + r4 * high)))
        value: float = series * from_bits((bits_of(rounded) + 1023) << 52)
        value = 0.0 if x < -708.0 else value
        return math.inf if x > 709.0 else value

    return polynomial


@compiled_form_of(log, fastmath={"contract"})
def _log(x: Any) -> Any:
    def polynomial(x: float) -> float:
        # log(x) = k log(2) + 2 atanh(s), with s = (m - 1) / (m + 1) and m = x / 2^k near 1.
        exponent = (bits_of(x) - _SQRT_HALF_BITS) >> 52
        m: float = from_bits(bits_of(x) - (exponent << 52))
        k: float = from_bits(_ROUNDER_BITS + exponent) - ROUNDER
        s = (m - 1.0) / (m + 1.0)
        s2 = s * s
        s4 = s2 * s2
        s8 = s4 * s4
        low = (_L[1] + s2 * _L[2]) + s4 * (_L[3] + s2 * _L[4])
        high = (_L[5] + s2 * _L[6]) + s4 * (_L[7] + s2 * _L[8]) + s8 * _L[9]
        return k * _LN2_HIGH + (s * (2.0 + s2 * (low + s8 * high)) + k * _LN2_LOW)

    return polynomial


@ordered_helper
def log1p(x: float) -> float:
    """log(1 + x), with the rounding error of 1 + x added back. It is finite at x = -1."""
    u = 1.0 + x
    return log(u) + (x - (u - 1.0)) / max(u, 0.5)
