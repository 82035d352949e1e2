"""Solvers of definite linear systems that every Newton method here shares."""

from collections.abc import Callable, Iterator

import numpy as np

from erm_dual.arrays import EPS, Floats
from erm_dual.compiled import lapack

Operator = Callable[[Floats], Floats]
#: The largest matrix to factor (200 MB, in about a second).
MAX_SIZE = 5000


def cholesky_solver(form: Callable[[], Floats]) -> Operator:
    """v -> M^-1 v, for the matrix that `form` returns, and that is then overwritten.

    Rounding can leave M indefinite. Its diagonal then grows by the least share that cures it.
    """
    M, jitter = form(), 100 * EPS
    while not lapack.factor(lapack.LAPACK, M) and jitter < 10:
        M = form()
        M.flat[:: len(M) + 1] *= 1 + jitter
        jitter *= 100

    def solve(v: Floats) -> Floats:
        lapack.solve_factored(lapack.LAPACK, M, solved := v.copy())
        return solved

    return solve


def conjugate_gradients(
    apply: Operator, precondition: Operator, right_side: Floats, x: Floats
) -> Iterator[tuple[Floats, float]]:
    """Improves x from 0 in place, yielding each residual and how far the quadratic has fallen."""
    residual, search, previous = right_side, np.zeros(len(x)), 1.0
    while True:
        preconditioned = precondition(residual)
        size = residual.dot(preconditioned)
        if not size > 0:
            return
        search = preconditioned + (size / previous) * search
        product = apply(search)
        length = size / search.dot(product)
        x += length * search
        residual, previous = residual - length * product, size
        yield residual, length * size / 2


def descend(
    steps: Iterator[tuple[Floats, float]],
    error_of: Callable[[Floats], float],
    precision: float,
    floor: float,
    proceed: Callable[[int], bool],
) -> int:
    """Take CG steps until the error is `precision` times the decrease, or below `floor`.

    `error_of` a residual is only a bound. While far from the optimum, the rate of progress is
    trusted instead. Returns the number of steps.
    """
    decrease, count = 0.0, 0
    for count, (residual, gain) in enumerate(steps, 1):
        decrease += gain
        stalled = decrease > floor and count * gain < precision * decrease
        if error_of(residual) < max(precision * decrease, floor) or stalled or not proceed(count):
            break
    return count
