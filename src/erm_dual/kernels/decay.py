"""2^x for the exponents of kernel values, a row at a time."""

from typing import Any

from erm_dual.arrays import Floats
from erm_dual.compiled.elementary import ROUNDER
from erm_dual.compiled.jit import ordered_helper
from erm_dual.kernels.lanes import LANES, add_to_exponent, load, multiply_add, store

# 2^r on [-1/2, 1/2], to 4e-16: its Chebyshev series cut at degree 10, as a polynomial.
_P = (
    1.0,
    0.69314718055995,
    0.24022650695910155,
    0.05550410866444768,
    0.009618129107587255,
    0.0013333558230170625,
    0.00015403530463727974,
    1.5252657257186048e-05,
    1.3215432534254122e-06,
    1.0208690835930369e-07,
    7.074194562613098e-09,
)


@ordered_helper
def flushed(x: float) -> float:
    """An exponent whose power is exactly 0 in place of a tiny one, which would slow arithmetic."""
    return x if x > -500.0 else -1023.0


@ordered_helper
def exponentiate(row: Floats, rate: float, shift: float, shifts: Floats, spare: Floats) -> None:
    """row_j = 2^(rate * row_j + shift + shifts_j), for exponents from -1023 to about 0.

    `shifts` is LANES longer than the row, and `spare` has room for LANES values.
    """
    whole = len(row) - len(row) % LANES
    for j in range(0, whole, LANES):
        _exponentiate(row, j, rate, multiply_add(1.0, load(shifts, j), shift))
    if whole < len(row):
        for j in range(whole, len(row)):
            spare[j - whole] = row[j]
        _exponentiate(spare, 0, rate, multiply_add(1.0, load(shifts, whole), shift))
        for j in range(whole, len(row)):
            row[j] = spare[j - whole]


@ordered_helper
def _exponentiate(values: Floats, first: int, rate: float, shifts: Any) -> None:
    x = multiply_add(rate, load(values, first), shifts)
    rounded = multiply_add(1.0, x, ROUNDER)
    r = multiply_add(1.0, x, multiply_add(-1.0, rounded, ROUNDER))
    series = multiply_add(r, _P[10], _P[9])
    for k in range(8, -1, -1):
        series = multiply_add(r, series, _P[k])
    store(add_to_exponent(series, rounded), values, first)
