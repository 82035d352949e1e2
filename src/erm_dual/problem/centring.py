"""Moves the origin into the data. With an intercept that changes only b, and helps every solver."""

import numpy as np
import scipy.sparse as sp

from erm_dual.arrays import Floats, Indices
from erm_dual.compiled.jit import kernel
from erm_dual.compiled.rows import Rows, entry, row_add, span
from erm_dual.problem.design import Design

_SAMPLE = 512


def centred(design: Design, weights: Floats) -> tuple[Design, Floats]:
    """The rows x_i - c for some c amid those of positive weight, and c.

    Dense rows are centred as they are read. Sparse X must stay sparse, so there only the full
    columns that lie far from 0 move, in a copy of the values.
    """
    rows = np.flatnonzero(weights)
    if not design.is_sparse:
        centre = _mean(design.rows, rows[:: 1 + len(rows) // _SAMPLE].copy(), weights)
        return Design(design.matrix, centre), centre
    centre = _far_columns(design.rows, rows)
    if np.abs(centre).max() <= 1.0:
        return design, np.zeros(design.d)
    X = design.matrix
    values = X.data - centre.astype(X.dtype)[X.indices]
    return Design(sp.csr_array((values, X.indices, X.indptr), X.shape)), centre


@kernel
def _mean(X: Rows, rows: Indices, weights: Floats) -> Floats:
    total = 0.0
    for i in rows:
        total += weights[i]
    mean = np.zeros(X.width)
    for i in rows:
        row_add(X, i, weights[i] / total, mean)
    return mean


@kernel
def _far_columns(X: Rows, rows: Indices) -> Floats:
    """The first row's entry in each column where all rows are close to it, and 0 elsewhere.

    Floats within a factor of two of each other subtract without rounding.
    """
    centre, votes = np.zeros(X.width), np.zeros(X.width)
    row_add(X, rows[0], 1.0, centre)
    for seen, i in enumerate(rows):
        start, length = span(X, i)
        any_left = False
        for k in range(length):
            j, x = entry(X, start, k)
            if votes[j] == seen and 2.0 * abs(x - centre[j]) < abs(centre[j]):
                votes[j] += 1
                any_left = True
        if not any_left:
            break
    for j in range(X.width):
        if votes[j] < len(rows):
            centre[j] = 0.0
    return centre
