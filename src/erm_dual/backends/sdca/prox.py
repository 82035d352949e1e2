"""Proximal SDCA: the passes keep u = H^-1 v / lam, and read w from it one entry at a time."""

import math
from typing import Any, NamedTuple

from numba import types

from erm_dual.arrays import Floats
from erm_dual.canonical import CanonicalForm
from erm_dual.compiled.jit import compiled_form_of
from erm_dual.compiled.rows import Rows, entry, pick, row_dot, span


class Prox(NamedTuple):
    """w_j is u_j, moved toward 0 by its threshold and clipped. Uniform fields are one number."""

    threshold: Floats | float
    lower: Floats | float | None
    upper: Floats | float | None


def prox_of(problem: CanonicalForm) -> Prox | None:
    h = problem.penalty.separable
    if h is None:
        return None
    fields = (h.l1 / (problem.penalty.lam * problem.metric.diagonal), h.lower, h.upper)
    threshold, lower, upper = (float(x[0]) if (x == x[0]).all() else x for x in fields)
    return Prox(threshold, lower, upper) if h.has_bounds else Prox(threshold, None, None)


def score(X: Rows, i: int, u: Floats, prox: Prox | None) -> float:
    """x_i'w."""
    raise NotImplementedError("only compiled code can call this")


@compiled_form_of(score)
def _score(X: Any, i: Any, u: Any, prox: Any) -> Any:
    if isinstance(prox, types.NoneType):
        return lambda X, i, u, prox: row_dot(X, i, u)

    def shrunk(X: Rows, i: int, u: Floats, prox: Prox) -> float:
        (start, length), total = span(X, i), 0.0
        for k in range(length):
            j, x = entry(X, start, k)
            threshold = pick(prox.threshold, j, 0.0)
            w = u[j] - min(max(u[j], -threshold), threshold)
            total += x * min(max(w, pick(prox.lower, j, -math.inf)), pick(prox.upper, j, math.inf))
        return total

    return shrunk
