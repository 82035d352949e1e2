"""The scores that cost no penalty: those of the intercept and of H's free directions.

They are spanned by the columns of A = [X N, 1]. An offset in X makes those columns nearly parallel,
so all work is done in an orthonormal basis Q of their span, where the offset is gone.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from erm_dual.arrays import EPS, Floats, Indices, Matrix
from erm_dual.problem.blocks import over_blocks
from erm_dual.problem.compensated import exact_scores
from erm_dual.problem.design import Design
from erm_dual.problem.free_directions import products_and_sizes, require_room
from erm_dual.problem.metric import Semidefinite
from erm_dual.problem.problem import Problem

#: A combination of k columns counts as 0 if it is within sqrt(k) times this many roundings.
_DEPENDENT = 16
#: A column of unit size gets compensated sums if its terms are larger than this.
_LARGE_TERMS = 1e5

#: The weight of each row of a block, given the block and its part of some vectors.
Weights = Callable[..., Floats]


class Combinations(NamedTuple):
    """The matrix X[:, columns] W + 1 b'."""

    columns: Indices
    W: Matrix
    b: Floats

    def point(self, t: Floats, d: int) -> tuple[Floats, float]:
        """The (w, b) whose scores are this matrix times t."""
        w = np.zeros(d)
        w[self.columns] = self.W @ t
        return w, float(self.b.dot(t))

    def evaluate(self, design: Design, largest: float = _LARGE_TERMS) -> tuple[Floats, Floats]:
        """Its entries, and the sizes to which their errors are proportional.

        A column whose terms are beyond the `largest` is computed with compensated sums.
        """
        design = design.columns(self.columns)
        values, sizes = products_and_sizes(design, self.W)
        values += self.b
        sizes += np.abs(self.b)
        for k in np.flatnonzero(sizes.max(axis=0, initial=0.0) > largest):
            values[:, k] = exact_scores(design, self.W[:, k].copy(), self.b[k])[0]
            sizes[:, k] = 1 + np.abs(values[:, k])
        return values, sizes

    def whitening(
        self, problem: Problem, weights: Weights, *vectors: Floats, largest: float = _LARGE_TERMS
    ) -> _Whitening:
        """For the rows' shares of S, times their `weights`."""

        def job(block: Problem, first: int, *vectors: Floats) -> tuple[_Triangle]:
            shares = block.sample_weight / block.total_weight * weights(block, *vectors)
            rows = np.flatnonzero(shares)
            values, sizes = self.evaluate(block.design.subset(rows), largest)
            values *= np.sqrt(shares[rows, None])
            return (_Triangle(_triangle_of(values), shares[rows] @ sizes**2),)

        triangle: _Triangle = over_blocks(problem, job, *vectors)[0]
        return triangle.whitening()


def _triangle_of(A: Floats) -> Floats:
    return np.asarray(np.linalg.qr(A, mode="r"))


class _Whitening(NamedTuple):
    T: Floats  #: the columns times T are orthonormal, and span all but what is lost in rounding
    kept: Floats  #: orthonormal rows that span what is not lost, for the columns over `lengths`
    lengths: Floats
    cancellation: float  #: the most by which the terms of a combination exceed its result

    @property
    def is_dependent(self) -> NDArray[np.bool_]:
        """Whether each column takes part in what was lost."""
        return np.asarray((self.kept**2).sum(axis=0) < 1 - 1e-9)

    @property
    def lost(self) -> Floats:
        """A basis of the combinations that are 0, less the entries that are only rounding error."""
        basis = np.linalg.qr(self.kept.T, mode="complete")[0][:, len(self.kept) :]
        basis[np.abs(basis) < _DEPENDENT * EPS * self.cancellation] = 0.0
        return np.asarray(basis / self.lengths[:, None])


@dataclass(frozen=True)
class _Triangle:
    """The R of a QR factorization of some columns. Blocks of rows add up."""

    R: Floats
    squares: Floats  #: the sum of squares of each column's terms

    def __add__(self, other: _Triangle) -> _Triangle:
        return _Triangle(_triangle_of(np.vstack([self.R, other.R])), self.squares + other.squares)

    def whitening(self) -> _Whitening:
        lengths = np.sqrt(np.where(self.squares > 0, self.squares, 1.0))
        _, values, directions = np.linalg.svd(self.R / lengths, full_matrices=False)
        kept = values > _DEPENDENT * EPS * np.sqrt(len(lengths))
        return _Whitening(
            directions[kept].T / values[kept] / lengths[:, None],
            directions[kept],
            lengths,
            1 / values[kept].min(initial=1.0),
        )


class FreeScores(NamedTuple):
    """The basis Q = A T, whose columns have a weighted mean square of 1."""

    Q: Combinations
    T: Floats
    #: The columns of X that take part in a combination which is 0 to within rounding.
    dependent: Indices
    cancellation: float  #: how many times larger than Q its terms are
    #: With l1, the moves of w[Q.columns] that change no score, or only as b would.
    flat: Floats


#: A solve asks for the same basis again and again, so each problem's last one is kept.
_LAST: WeakKeyDictionary[Problem, tuple[bytes, FreeScores]] = WeakKeyDictionary()


def free_scores(problem: Problem, fixed: NDArray[np.bool_] | None = None) -> FreeScores:
    """For the intercept, and the free directions that leave the `fixed` entries of w at 0."""
    fixed = np.full(problem.design.d, False) if fixed is None else fixed
    if (last := _LAST.get(problem)) is None or last[0] != fixed.tobytes():
        last = _LAST[problem] = fixed.tobytes(), _free_scores(problem, fixed)
    return last[1]


def _free_scores(problem: Problem, fixed: NDArray[np.bool_]) -> FreeScores:
    H, last = problem.metric, int(problem.intercept)
    assert isinstance(H, Semidefinite)
    C = H.null_without(fixed) if fixed.any() else sp.eye_array(len(H.pins), format="csc")
    count = C.shape[1]
    C.resize(len(H.pins), count + last)  # the intercept's column has no part in w
    W = H.null @ C
    require_room(0 if problem.is_chunked else problem.design.n, H.null)
    columns = np.unique(W.indices).astype(np.intp)
    raw = Combinations(columns, W[columns], np.append(np.zeros(count), np.ones(last)))
    found = raw.whitening(problem, _ones, largest=math.inf)
    T, dependent = found.T, columns[abs(raw.W) @ found.is_dependent > 0]
    Q, flat = Combinations(columns, raw.W @ T, raw.b @ T), np.empty((len(columns), 0))
    if T.shape[1] < len(T) and np.broadcast_to(problem.l1, len(fixed))[columns].any():
        flat = raw.W @ found.lost
    return FreeScores(Q, np.vstack([C @ T, T[count:]]), dependent, found.cancellation, flat)


def _ones(block: Problem) -> Floats:
    return np.ones(block.design.n)


def dependent_columns(problem: Problem) -> Indices:
    """The unpenalized columns that are dependent to within rounding, on b or on each other."""
    if problem.metric.null is None:
        return np.empty(0, np.intp)
    return free_scores(problem, np.broadcast_to(problem.l1, problem.design.d) > 0).dependent
