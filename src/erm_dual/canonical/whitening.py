"""Makes combinations of X's columns orthonormal, over rows that are held anywhere.

The Cholesky factor of their Gram matrix does that quickly, but squares their condition number. So
columns that are nearly dependent get a QR factorization instead.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial, reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from numpy.typing import NDArray

from erm_dual.arrays import EPS, Floats, Indices, Matrix
from erm_dual.runtime.threads import run_all
from erm_dual.sources.compensated import exact_scores
from erm_dual.sources.design import Design

#: A combination of k columns counts as 0 if it is within sqrt(k) times this many roundings.
_DEPENDENT = 16
#: A column of unit size gets compensated sums if its terms are larger than this.
_LARGE_TERMS = 1e5
#: The Gram matrix serves while terms are at most this many times larger than their combination.
_MOST_CANCELLATION = 1e4
#: Rows are made dense about this many entries at a time.
_SLICE = 2**18

#: The weight of each row of a block, given the block and its part of some vectors.
type Weights = Callable[..., Floats]


class Combinations(NamedTuple):
    """The matrix X[:, columns] W + 1 b'."""

    columns: Indices
    W: Matrix
    b: Floats

    def times(self, T: Floats) -> Combinations:
        return Combinations(self.columns, self.W @ T, self.b @ T)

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
        values, sizes = _products_and_sizes(design, self.W)
        values += self.b
        sizes += np.abs(self.b)
        for k in np.flatnonzero(sizes.max(axis=0, initial=0.0) > largest):
            values[:, k] = exact_scores(design, self.W[:, k].copy(), self.b[k])[0]
            sizes[:, k] = 1 + np.abs(values[:, k])
        return values, sizes


def _products_and_sizes(design: Design, W: Matrix) -> tuple[Floats, Floats]:
    """X W and |X| |W|, for a dense or sparse W."""
    if not isinstance(W, np.ndarray) and 10 * W.nnz >= np.prod(W.shape):
        W = W.toarray()
    out, step = np.zeros((2, design.n, W.shape[1])), 1 + _SLICE * design.n // (design.entries + 1)
    for first in range(0, design.n, step):
        block = design.take(slice(first, first + step))
        for side, product in enumerate((block @ W, abs(block) @ abs(W))):
            out[side, first : first + step] = _dense(product)
    return out[0], out[1]


def scores_along(design: Design, directions: Matrix) -> tuple[Floats, Floats]:
    """X N and |X| |N|, for a sparse N. Only the columns of X that N uses are read."""
    used = np.unique(directions.indices)
    return _products_and_sizes(design.columns(used), directions[used])


def _dense(matrix: Matrix) -> Floats:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


class Whitening(NamedTuple):
    T: Floats  #: the columns times T are orthonormal, and span all but what is lost in rounding
    #: Orthonormal rows that span what is not lost, for the columns over their `lengths`.
    kept: Matrix
    lengths: Floats
    cancellation: float  #: the most by which the terms of a combination exceed its result

    @property
    def is_dependent(self) -> NDArray[np.bool_]:
        """Whether each column takes part in what was lost."""
        return np.asarray((self.kept**2).sum(axis=0) < 1 - 1e-9)

    @property
    def lost(self) -> Floats:
        """A basis of the combinations that are 0, less the entries that are only rounding error."""
        basis = np.linalg.qr(_dense(self.kept).T, mode="complete")[0][:, self.kept.shape[0] :]
        basis[np.abs(basis) < _DEPENDENT * EPS * self.cancellation] = 0.0
        return np.asarray(basis / self.lengths[:, None])


def whitening(
    problem: Any,
    A: Combinations,
    weights: Weights | None = None,
    vectors: tuple[Floats, ...] = (),
    T: Floats | None = None,
    cancellation: float = 1.0,
) -> Whitening:
    """Of A, or else of the orthonormal A T, whose terms are `cancellation` times its size.

    Each row counts with its share of S, times its weight.
    """
    is_selection = A.W.nnz == np.count_nonzero(A.b == 0)  # each column is one of X's, or 1
    if is_selection and 0 < len(A.b) <= problem.design.n and cancellation < _MOST_CANCELLATION:
        (G,) = problem.add_up(partial(_gram, A, weights), *vectors)
        if found := _from_gram(G, T):
            return found
    job = (
        partial(_triangle, A, math.inf)
        if T is None
        else partial(_triangle, A.times(T), _LARGE_TERMS)
    )
    triangle: _Triangle = problem.add_up(partial(job, weights), *vectors)[0]
    return triangle.whitening()


def _shares(block: Any, weights: Weights | None, vectors: tuple[Floats, ...]) -> Floats:
    return np.asarray(block.rows.shares * (1.0 if weights is None else weights(block, *vectors)))


def _slices(rows: Indices, step: int) -> Iterator[Indices]:
    return (rows[first : first + step] for first in range(0, max(len(rows), 1), step))


def _gram(
    A: Combinations, weights: Weights | None, block: Any, first: int, *vectors: Floats
) -> tuple[Floats]:
    """A' diag(shares) A, for an A whose columns are those of X, or 1."""
    design, shares = block.design.columns(A.columns), _shares(block, weights, vectors)
    step = len(shares) if design.is_sparse else max(_SLICE // (design.d + 1), 4 * design.d)

    def part(span: tuple[int, int]) -> Floats:
        total = np.zeros((design.d, design.d))
        for rows in _slices(span[0] + np.flatnonzero(shares[slice(*span)]), step):
            X = design.take(rows) * np.sqrt(shares[rows, None])
            total += _dense(X.T @ X)
        return total

    G = reduce(add, run_all(part, design.split(design.entries * (1 + design.d / 18))))
    mean = np.outer(design.combine(shares) @ A.W, A.b)
    return (A.W.T @ G @ A.W + mean + mean.T + shares.sum() * np.outer(A.b, A.b),)


def _from_gram(G: Floats, T: Floats | None) -> Whitening | None:
    """Given the Gram matrix of A. None if its nonzero columns are too close to dependent."""
    lengths = np.sqrt(G.diagonal())
    used = np.flatnonzero(lengths) if T is None else np.arange(T.shape[1])
    inner = G[np.ix_(used, used)] if T is None else T.T @ G @ T
    if len(used) == 0 or (factor := scipy.linalg.lapack.dpotrf(inner))[1] != 0:
        return None
    size = len(G) if T is None else len(used)
    U = np.zeros((size, len(used)))
    U[used] = scipy.linalg.lapack.dtrtri(factor[0])[0]
    terms = lengths[:, None] * (U if T is None else np.abs(T) @ np.abs(U))
    if not (cancellation := float(np.linalg.norm(terms, axis=0).max())) < _MOST_CANCELLATION:
        return None
    kept = sp.eye_array(size, format="csr")[used]
    return Whitening(U, kept, np.where(lengths > 0, lengths, 1.0), cancellation)


@dataclass(frozen=True)
class _Triangle:
    """The R of a QR factorization of some columns. Blocks of rows add up."""

    R: Floats
    squares: Floats  #: the sum of squares of each column's terms

    def __add__(self, other: _Triangle) -> _Triangle:
        R = np.linalg.qr(np.vstack([self.R, other.R]), mode="r")
        return _Triangle(R, self.squares + other.squares)

    def whitening(self) -> Whitening:
        lengths = np.sqrt(np.where(self.squares > 0, self.squares, 1.0))
        _, values, directions = np.linalg.svd(self.R / lengths, full_matrices=False)
        kept = values > _DEPENDENT * EPS * np.sqrt(len(lengths))
        return Whitening(
            directions[kept].T / values[kept] / lengths[:, None],
            directions[kept],
            lengths,
            1 / values[kept].min(initial=1.0),
        )


def _triangle(
    A: Combinations,
    largest: float,
    weights: Weights | None,
    block: Any,
    first: int,
    *vectors: Floats,
) -> tuple[_Triangle]:
    shares, width = _shares(block, weights, vectors), len(A.b) + 1

    def part(rows: Indices) -> _Triangle:
        values, sizes = A.evaluate(block.design.subset(rows), largest)
        values *= np.sqrt(shares[rows, None])
        return _Triangle(np.linalg.qr(values, mode="r"), shares[rows] @ sizes**2)

    slices = _slices(np.flatnonzero(shares), max(4 * _SLICE // width, 8 * width))
    return (reduce(add, map(part, slices)),)
