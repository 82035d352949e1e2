"""The variables that cost no penalty: the intercept b, and the free directions N of w.

Their scores are spanned by the columns of A = [X N, 1], and each adds an equality to the dual. A
large mean in X makes those columns nearly parallel, so all work is done in an orthonormal basis Q
of their span.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from erm_dual.arrays import Floats, Indices, Matrix
from erm_dual.canonical.metric import Semidefinite
from erm_dual.canonical.penalty import Penalty
from erm_dual.canonical.whitening import Combinations, Weights, whitening


class Basis(NamedTuple):
    """Q = A T, whose columns have a weighted mean square of 1."""

    A: Combinations
    Q: Combinations
    T: Floats  #: with a row for each column of A
    to_equalities: Matrix  #: from A's columns to all the equalities: H's null space, and then b
    #: The columns of X that take part in a combination which is 0 to within rounding.
    dependent: Indices
    cancellation: float  #: how many times larger than Q its terms are
    #: With l1, the moves of w[Q.columns] that change no score, or only as b would.
    flat: Floats

    def coordinates(self, residuals: Floats) -> Floats:
        """The residuals of the dual's equalities, in terms of Q."""
        return np.asarray((residuals @ self.to_equalities) @ self.T)

    def whitening(self, problem: Any, weights: Weights, *vectors: Floats) -> Floats:
        """U such that the columns of Q U are orthonormal when the rows have these weights."""
        return whitening(problem, self.A, weights, vectors, self.T, self.cancellation).T


class FreeVariables:
    def __init__(self, intercept: bool, penalty: Penalty) -> None:
        self.intercept, self._penalty, H = intercept, penalty, penalty.metric
        #: N. It is H's null space without the lasso columns, or None if nothing is left of that.
        self.directions: Matrix = H.null
        if isinstance(H, Semidefinite) and (lasso := penalty.lasso_columns) is not None:
            kept = np.flatnonzero(~lasso[H.pins])
            self.directions = H.null[:, kept] if len(kept) else None
        self._last: tuple[bytes, Basis] | None = None  # a solve asks for one basis many times

    def checked_intercept(self, b: float) -> float:
        """b if it is finite and a variable, and otherwise 0."""
        return float(b) if self.intercept and abs(b) < np.inf else 0.0

    def appended(self, vector: Floats, last: float) -> Floats:
        """A vector over w or over H's null space, followed by b's entry if there is one."""
        return np.append(vector, last) if self.intercept else vector

    def basis(self, problem: Any, fixed: NDArray[np.bool_] | None = None) -> Basis:
        """For the intercept, and the free directions that leave the `fixed` entries of w at 0."""
        fixed = np.full(problem.design.d, False) if fixed is None else fixed
        if self._last is None or self._last[0] != fixed.tobytes():
            self._last = fixed.tobytes(), self._basis(problem, fixed)
        return self._last[1]

    def dependent_columns(self, problem: Any) -> Indices:
        """The unpenalized columns that are dependent to within rounding, on b or on each other."""
        if self.directions is None:
            return np.empty(0, np.intp)
        h = self._penalty.separable
        return self.basis(problem, None if h is None else h.l1 > 0).dependent

    def _basis(self, problem: Any, fixed: NDArray[np.bool_]) -> Basis:
        H, h, last = self._penalty.metric, self._penalty.separable, int(self.intercept)
        assert isinstance(H, Semidefinite)
        C = H.null_without(fixed) if fixed.any() else sp.eye_array(len(H.pins), format="csc")
        count = C.shape[1]
        to_equalities = sp.block_diag([C, sp.eye_array(last)], "csc")
        W = H.null @ to_equalities[: len(H.pins)]  # the intercept's column has no part in w
        columns = np.unique(W.indices).astype(np.intp)
        A = Combinations(columns, W[columns], np.append(np.zeros(count), np.ones(last)))
        found = whitening(problem, A)
        T, dependent = found.T, columns[abs(A.W) @ found.is_dependent > 0]
        flat = np.empty((len(columns), 0))
        if T.shape[1] < len(T) and h is not None and h.l1[columns].any():
            flat = A.W @ found.lost
        return Basis(A, A.times(T), T, to_equalities, dependent, found.cancellation, flat)
