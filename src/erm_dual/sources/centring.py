"""Moves the origin into the data. With an intercept that changes only b, and helps every solver."""

import numpy as np
import scipy.sparse as sp

from erm_dual.arrays import Floats
from erm_dual.compiled.jit import kernel
from erm_dual.compiled.rows import Rows, entry, row_add, span
from erm_dual.sources.design import Design

_SAMPLE = 256


def centred(design: Design, weights: Floats) -> tuple[Design, Floats]:
    """The rows x_i - c for some c amid those of positive weight, and c.

    Dense rows are centred as they are read. Sparse X must stay sparse, so there only the full
    columns that lie far from 0 move, in a copy of the values.
    """
    if not design.is_sparse:
        centre = _sample_mean(design.rows, weights)
        return Design(design.matrix, centre), centre
    centre = _far_columns(design.rows, weights)
    if np.abs(centre).max() <= 1.0:
        return design, np.zeros(design.d)
    X = design.matrix
    values = X.data - centre.astype(X.dtype)[X.indices]
    return Design(sp.csr_array((values, X.indices, X.indptr), X.shape)), centre


@kernel
def _sample_mean(X: Rows, weights: Floats) -> Floats:
    """The weighted mean of a few hundred rows, evenly spread."""
    mean, total, i = np.zeros(X.width), 0.0, 0
    while i < len(weights):
        row_add(X, i, weights[i], mean)
        total += weights[i]
        i += 1 + len(weights) // _SAMPLE if weights[i] != 0.0 else 1
        while i < len(weights) and weights[i] == 0.0:
            i += 1
    for j in range(X.width):
        mean[j] /= total
    return mean


@kernel
def _far_columns(X: Rows, weights: Floats) -> Floats:
    """The first row's entry in each column where all rows are close to it, and 0 elsewhere.

    Floats within a factor of two of each other subtract without rounding.
    """
    centre, votes, seen = np.zeros(X.width), np.zeros(X.width), 0
    for i in range(len(weights)):
        if weights[i] == 0.0:
            continue
        if seen == 0:
            row_add(X, i, 1.0, centre)
        start, length = span(X, i)
        any_left = False
        for k in range(length):
            j, x = entry(X, start, k)
            if votes[j] == seen and 2.0 * abs(x - centre[j]) < abs(centre[j]):
                votes[j] += 1
                any_left = True
        seen += 1
        if not any_left:
            break
    for j in range(X.width):
        centre[j] = centre[j] if votes[j] == seen else 0.0
    return centre
