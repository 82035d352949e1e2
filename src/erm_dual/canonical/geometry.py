"""Where the design meets the metric: the rows H^-1 x_i, along which a multiplier moves w."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from erm_dual.arrays import Floats
from erm_dual.canonical.metric import Diagonal, Identity, Metric
from erm_dual.compiled.jit import kernel
from erm_dual.compiled.rows import Rows, entry, span
from erm_dual.runtime.threads import run_all, shares
from erm_dual.sources.design import Design

#: Sparse rows are made dense only up to this many entries (8 MB).
_SMALL = 1_000_000


class Directions(NamedTuple):
    """Rows u_i = M^-1 x_i, for an M <= H that is H itself wherever that is affordable."""

    rows: Rows
    square_norms: Floats  #: x_i' M^-1 x_i, which is at least x_i' H^-1 x_i
    bound: Floats | None = None  #: M's diagonal, if M is not H


def directions(design: Design, metric: Metric) -> Directions:
    if isinstance(metric, Identity):
        return Directions(design.rows, design.square_norms)
    bound = None
    if isinstance(metric, Diagonal):
        rows = design.rows._replace(scale=1 / metric.diagonal)
    elif not design.is_sparse or design.n * design.d <= _SMALL:
        solved = np.empty((design.n, design.d))
        for first in range(0, design.n, 1024):
            block = design.take(slice(first, first + 1024))
            solved[first : first + 1024] = metric.solve(
                block.toarray() if design.is_sparse else block
            )
        rows = Design(solved).rows
    else:
        bound = _diagonal_below(metric)
        rows = design.rows._replace(scale=1 / bound)
    norms = np.empty(design.n)
    design.map(_fill_pairings, rows, norms)
    return Directions(rows, norms, bound)


def dual_square_norms(design: Design, metric: Metric) -> Floats:
    """x_i' H^-1 x_i, or an upper bound where that would make a large sparse X dense."""
    return directions(design, metric).square_norms


def gram(design: Design, metric: Metric) -> Floats:
    """X H^-1 X'."""
    if not isinstance(metric, Diagonal):
        X, step = design.take(slice(None)), max(1, _SMALL // design.d)
        blocks = (X[first : first + step] for first in range(0, design.n, step))
        return np.hstack(
            [X @ metric.solve(b.toarray() if design.is_sparse else b).T for b in blocks]
        )
    scale = None if isinstance(metric, Identity) else metric.diagonal**-0.5
    if design.is_sparse:
        X = design.take(slice(None))
        X = X if scale is None else X * scale
        return np.ascontiguousarray((X @ X.T).toarray())
    centre, count = design.rows.centre, shares(design.n * design.entries / 18)
    in_place = centre is None and scale is None and design.matrix.dtype == np.float64
    width = design.d if in_place else max(design.n, 2**15 // design.n)  # a copy stays in the cache

    def share(part: int) -> Floats:
        first, last = design.d * part // count, design.d * (part + 1) // count
        total = np.zeros((design.n, design.n))
        for start in range(first, last, width):
            columns = slice(start, min(start + width, last))
            block = design.matrix[:, columns]
            if not in_place:
                block = np.subtract(block, 0.0 if centre is None else centre[columns], dtype=float)
                if scale is not None:
                    block *= scale[columns]
            total += block @ block.T
        return total

    return reduce(np.add, run_all(share, range(count)))


def _diagonal_below(metric: Metric) -> Floats:
    """c diag(H) <= H, with c from the top eigenvalue of H^-1 scaled to a unit diagonal."""
    from scipy.sparse.linalg import LinearOperator, eigsh

    root, d = np.sqrt(metric.diagonal), len(metric.diagonal)
    inverse = LinearOperator((d, d), lambda v: root * metric.solve(root * v), dtype=np.float64)
    start = np.random.default_rng(0).normal(size=d)
    top = eigsh(inverse, k=1, tol=1e-2, v0=start, return_eigenvectors=False)[0]
    return metric.diagonal / (1.05 * float(top))


@kernel
def _fill_pairings(X: Rows, first: int, last: int, U: Rows, out: Floats) -> None:
    """out_i = x_i' u_i, where U either shares X's pattern or is dense."""
    for i in range(first, last):
        (start, length), (u_start, u_length) = span(X, i), span(U, i)
        total = 0.0
        for k in range(length):
            j, x = entry(X, start, k)
            total += x * entry(U, u_start, j if u_length > length else k)[1]
        out[i] = total
