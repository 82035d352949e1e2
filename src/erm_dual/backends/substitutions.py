"""Exact changes of variables that give a solver an easier problem, each with its way back."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse as sp

from erm_dual.backends.frame import Frame
from erm_dual.backends.linear_algebra import MAX_SIZE
from erm_dual.canonical import AnyForm, Candidate, CanonicalForm
from erm_dual.canonical.factoring import as_metric
from erm_dual.canonical.features import as_linear, on_features
from erm_dual.canonical.geometry import gram
from erm_dual.canonical.metric import Dense, Identity
from erm_dual.canonical.penalty import WeightPenalty
from erm_dual.losses.base import ResidualLoss
from erm_dual.sources.design import Design


class Substitution(NamedTuple):
    """A problem that stands in for another, and the map from its points to the other's."""

    problem: CanonicalForm
    restore: Callable[[Candidate], Candidate] = lambda candidate: candidate
    unit: float = 1.0  #: the original objective is this multiple of the new one

    def then(self, change: Callable[[CanonicalForm], Substitution]) -> Substitution:
        """This change and one more, with the way back through both."""
        inner = change(self.problem)
        return Substitution(
            inner.problem, lambda point: self.restore(inner.restore(point)), self.unit * inner.unit
        )


def without_kernel(problem: AnyForm) -> Substitution:
    """On the rows of a factor of K, if there is a kernel."""
    features = as_linear(problem)

    def restore(point: Candidate) -> Candidate:
        return point if point.w is None else point._replace(w=features.coef(point.w, point.alpha))

    return Substitution(features.problem, restore)


def without_unweighted_rows(problem: CanonicalForm) -> Substitution:
    """Rows of weight 0 count in neither P nor D, and get alpha = 0."""
    rows = np.flatnonzero(problem.sample_weight)
    if len(rows) == problem.design.n:
        return Substitution(problem)

    def restore(point: Candidate) -> Candidate:
        if point.alpha is None:
            return point
        alpha = np.zeros(problem.design.n)
        alpha[rows] = point.alpha
        return point._replace(alpha=alpha)

    return Substitution(problem.take(rows), restore)


def with_centred_rows(problem: CanonicalForm) -> Substitution:
    """With an intercept, moving the origin changes only b."""
    frame = Frame(problem)

    def restore(point: Candidate) -> Candidate:
        return point if point.w is None else frame.candidate(point.w, point.intercept, point.alpha)

    return Substitution(problem._replace(design=frame.design), restore)


def with_unit_targets(problem: CanonicalForm) -> Substitution:
    """For a built-in loss of z - y: targets of size 1, which take in the offsets.

    With an intercept they are also centred.
    """
    if not (isinstance(problem.loss, ResidualLoss) and problem.loss.is_built_in):
        return Substitution(problem)
    shares, y = problem.rows.shares, problem.rows.minus_offset(problem.y)
    centre = float(shares @ y) if problem.intercept else 0.0
    size = float(shares @ np.abs(y - centre)) or 1.0
    loss, unit = problem.loss.in_units(size)

    def restore(point: Candidate) -> Candidate:
        w = None if point.w is None else point.w * size
        alpha = None if point.alpha is None else point.alpha * (unit / size)
        return Candidate(w, point.intercept * size + centre, alpha)

    rows = problem.rows._replace(y=(y - centre) / size, offset=None)
    scaled = problem._replace(
        rows=rows, loss=loss, penalty=problem.penalty.rescaled(size, 1 / unit)
    )
    return Substitution(scaled, restore, unit)


def with_lam_times(factor: float, problem: CanonicalForm) -> Substitution:
    """A hard margin's lam only scales P and alpha, so it can take the factor."""

    def restore(point: Candidate) -> Candidate:
        return point if point.alpha is None else point._replace(alpha=point.alpha / factor)

    scaled = problem._replace(penalty=problem.penalty.rescaled(1.0, factor))
    return Substitution(scaled, restore, 1 / factor)


def with_room_in_the_margin[F: AnyForm](problem: F, room: float) -> F:
    """A slightly wider hard margin, where bounds or offsets keep the polish from scaling a nearly
    feasible point up. Its points need no way back.
    """
    rows = problem.rows
    if not problem.has_hard_margin or (rows.offset is None and problem.penalty.allows_scaling):
        return problem
    if rows.offset is not None:  # in proportion to what the model has to add to the offsets
        room *= max(float((rows.required_margins * (rows.weights > 0)).max()), 0.0) or 1.0
    return problem._replace(rows=rows._replace(offset=rows.plus_offset(-room * rows.y)))


def with_unit_columns(problem: CanonicalForm) -> Substitution:
    """As much of `whitened` as keeps l1, bounds and sparsity: each w_j in a unit of its own."""
    X, g, H = problem.design.take(slice(None)), problem.penalty, problem.metric
    squares = problem.design.column_squares(problem.rows.shares) + g.lam * H.diagonal
    unit = 2.0 ** np.round(-0.5 * np.log2(np.where(squares > 0, squares, 1.0)))

    def restore(point: Candidate) -> Candidate:
        return point if point.w is None else point._replace(w=point.w * unit)

    H = as_metric(
        H.diagonal * unit**2 if H.is_diagonal else H.matrix * unit * unit[:, None], len(unit)
    )
    design = Design(sp.csr_array(X * unit) if problem.design.is_sparse else X * unit)
    penalty = WeightPenalty(g.lam, H, g.separable and g.separable.rescaled(unit))
    return Substitution(problem._replace(design=design, penalty=penalty), restore)


def suits_row_space(problem: CanonicalForm) -> bool:
    """Whether X is dense, and so wide that an n x n stand-in pays, and w lies in its rows' span."""
    design = problem.design
    wide = 2 * design.n <= design.d and design.n <= MAX_SIZE
    wide = wide and problem.penalty.is_definite_quadratic
    return wide and not design.is_sparse and design.entries >= 10_000


class RowSpace:
    """For d >> n: the optimal w is H^-1 X'c for some c, and D sees X only through K = X H^-1 X'.

    So any F with F F' = K can stand in for X. Here it is K's pivoted Cholesky factor.
    """

    def __init__(self, frame: Frame) -> None:
        self.frame = frame
        K = gram(frame.design, frame.problem.metric)
        factor, pivots, rank, _ = scipy.linalg.lapack.dpstrf(K.T, lower=True, overwrite_a=True)
        self._pivots, factor = pivots[: max(rank, 1)] - 1, np.tril(factor[:, : max(rank, 1)])
        self._triangle = factor[:rank]
        F = np.empty(factor.shape)
        F[pivots - 1] = factor if rank else 0.0
        self._design = Design(F)

    def substitution(self, problem: CanonicalForm) -> Substitution:
        """For any problem on the frame's data, whatever its lam."""
        return Substitution(on_features(problem, self._design), self._restore)

    def _restore(self, point: Candidate) -> Candidate:
        frame, c = self.frame, np.zeros(self._design.n)
        if len(self._triangle):
            c[self._pivots] = scipy.linalg.lapack.dtrtrs(self._triangle.T, point.w)[0]
        w = frame.problem.metric.solve(frame.design.combine(c))
        return frame.candidate(w, point.intercept, point.alpha)


def whitened(problem: CanonicalForm) -> Substitution:
    """w = T u, with T such that X' diag(s) X / S + lam H becomes I. The new X is dense.

    Where d > n, u has only n entries: the optimal w lies in the span of the rows H^-1 x_i.
    """
    X, metric = problem.design.take(slice(None)), problem.metric
    X = X.toarray() if problem.design.is_sparse else X
    basis = None
    if problem.design.d > problem.design.n:
        root = metric.root()  # X H^-1 R' = X R^-1 = F'Q', and the basis is R^-1 Q
        Q, F = np.linalg.qr(root @ metric.solve(X).T)
        basis, X, metric = metric.solve((root.T @ Q).T).T, F.T, Identity(len(F))
    root = scipy.linalg.cholesky(metric.toarray())
    weights = np.sqrt(problem.rows.shares)
    R = np.linalg.qr(
        np.vstack([weights[:, None] * X, np.sqrt(problem.penalty.lam) * root]), mode="r"
    )
    X, root = (scipy.linalg.solve_triangular(R, M.T, trans="T").T for M in (X, root))

    def restore(point: Candidate) -> Candidate:
        if point.w is None:
            return point
        w = scipy.linalg.solve_triangular(R, point.w, check_finite=False)
        return point._replace(w=w if basis is None else basis @ w)

    design = Design(np.ascontiguousarray(X))
    return Substitution(problem.with_metric(Dense(root.T @ root, root), design=design), restore)
