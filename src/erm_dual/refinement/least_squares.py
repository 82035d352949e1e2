"""Least squares on the free variables, at least as accurate as a QR solve.

Each step solves the seminormal equations through the orthonormal basis of the free scores. Its
residuals have compensated sums, so the steps correct each other's rounding errors.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from erm_dual.arrays import Floats
from erm_dual.canonical import CanonicalForm
from erm_dual.canonical.metric import Semidefinite
from erm_dual.sources.compensated import exact_combination, exact_dot, exact_scores

_MOST_STEPS = 6


def least_squares(
    problem: CanonicalForm[Any], w: Floats, b: float, fixed: NDArray[np.bool_] | None = None
) -> Iterator[tuple[Floats, float]]:
    """Better and better (w, b), while the steps shrink. The `fixed` entries do not move."""
    H, Q, last = problem.metric, problem.free.basis(problem, fixed).Q, np.inf
    assert isinstance(H, Semidefinite)
    for _ in range(_MOST_STEPS):
        products, mean = problem.add_up(partial(_residual_products, w, b))
        step = products.value[Q.columns] @ Q.W + mean * Q.b
        dw, db = Q.point(step, len(w))
        w, b = H.null_part(w + dw), b + db
        yield w, b
        if not 0 < (size := float(np.linalg.norm(step))) < 0.1 * last:
            return
        last = size


def residuals(w: Floats, b: float, block: CanonicalForm, first: int) -> Floats:
    """y - z. Apart from y - o, it is rounded only once."""
    return -exact_scores(block.design, w, b, block.rows.plus_offset(-block.y))[0]


def _residual_products(w: Floats, b: float, block: CanonicalForm, first: int) -> tuple[Any, float]:
    missed, shares = residuals(w, b, block, first), block.rows.shares
    return exact_combination(block.design, missed, shares), exact_dot(shares, missed)
