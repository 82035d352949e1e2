"""Exact changes of variables that give a solver an easier problem, each with its way back."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse as sp

from erm_dual.arrays import EPS
from erm_dual.backends.frame import Frame
from erm_dual.backends.linear_algebra import MAX_SIZE
from erm_dual.certificate.judge import Candidate
from erm_dual.losses.base import ResidualLoss
from erm_dual.problem import Problem
from erm_dual.problem.design import Design
from erm_dual.problem.factoring import as_metric
from erm_dual.problem.features import factored
from erm_dual.problem.geometry import gram
from erm_dual.problem.metric import Dense, Identity


class Substitution(NamedTuple):
    """A problem that stands in for another, and the map from its points to the other's."""

    problem: Problem
    restore: Callable[[Candidate], Candidate] = lambda candidate: candidate
    unit: float = 1.0  #: the original objective is this multiple of the new one

    def then(self, change: Callable[[Problem], Substitution]) -> Substitution:
        """This change and one more, with the way back through both."""
        inner = change(self.problem)
        return Substitution(
            inner.problem, lambda point: self.restore(inner.restore(point)), self.unit * inner.unit
        )


def without_kernel(problem: Problem) -> Substitution:
    """On the rows of a factor of K."""
    if problem.kernel is None:
        return Substitution(problem)
    features = factored(problem)

    def restore(point: Candidate) -> Candidate:
        return point if point.w is None else point._replace(w=features.coef(point.w, point.alpha))

    return Substitution(features.problem, restore)


def without_unweighted_rows(problem: Problem) -> Substitution:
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

    design = Design(problem.design.take(rows))
    smaller = problem._replace(
        design=design, y=problem.y[rows], sample_weight=problem.sample_weight[rows]
    )
    return Substitution(smaller, restore)


def with_centred_rows(problem: Problem) -> Substitution:
    """With an intercept, moving the origin changes only b."""
    frame = Frame(problem)

    def restore(point: Candidate) -> Candidate:
        return point if point.w is None else frame.candidate(point.w, point.intercept, point.alpha)

    return Substitution(problem._replace(design=frame.design), restore)


def with_unit_targets(problem: Problem) -> Substitution:
    """For a built-in loss of z - y: targets of size 1, and centred if there is an intercept."""
    if not (isinstance(problem.loss, ResidualLoss) and problem.loss.is_built_in):
        return Substitution(problem)
    weights = problem.sample_weight / problem.total_weight
    centre = float(weights @ problem.y) if problem.intercept else 0.0
    size = float(weights @ np.abs(problem.y - centre)) or 1.0
    loss, unit = problem.loss.in_units(size)

    def restore(point: Candidate) -> Candidate:
        w = None if point.w is None else point.w * size
        alpha = None if point.alpha is None else point.alpha * (unit / size)
        return Candidate(w, point.intercept * size + centre, alpha)

    scaled = problem._replace(
        y=(problem.y - centre) / size,
        loss=loss,
        lam=problem.lam * size**2 / unit,
        separable=problem.separable and problem.separable.rescaled(size, 1 / unit),
    )
    return Substitution(scaled, restore, unit)


def with_lam_times(factor: float, problem: Problem) -> Substitution:
    """A hard margin's lam only scales P and alpha, so it can take the factor."""

    def restore(point: Candidate) -> Candidate:
        return point if point.alpha is None else point._replace(alpha=point.alpha / factor)

    separable = problem.separable and problem.separable.rescaled(1.0, factor)
    scaled = problem._replace(lam=problem.lam * factor, separable=separable)
    return Substitution(scaled, restore, 1 / factor)


def with_room_in_the_margin(problem: Problem, room: float) -> Substitution:
    """A hard margin of 1 + room, where bounds forbid scaling a nearly feasible w up."""
    h = problem.separable
    if not problem.has_hard_margin or h is None or h.is_conic:
        return Substitution(problem)

    def restore(point: Candidate) -> Candidate:
        if point.w is None:
            return point
        w = h.snapped(point.w * (1 + room), 4 * EPS * np.abs(point.w))
        return Candidate(w, point.intercept * (1 + room), point.alpha)

    return Substitution(problem._replace(separable=h.rescaled(1 + room, 1 / (1 + room))), restore)


def with_unit_columns(problem: Problem) -> Substitution:
    """As much of `whitened` as keeps l1, bounds and sparsity: each w_j in a unit of its own."""
    X, H, shares = problem.design.take(slice(None)), problem.metric, problem.sample_weight
    squares = shares @ (X * X) / problem.total_weight + problem.lam * H.diagonal
    unit = 2.0 ** np.round(-0.5 * np.log2(np.where(squares > 0, squares, 1.0)))

    def restore(point: Candidate) -> Candidate:
        return point if point.w is None else point._replace(w=point.w * unit)

    scaled = problem._replace(
        design=Design(sp.csr_array(X * unit) if problem.design.is_sparse else X * unit),
        metric=as_metric(
            H.diagonal * unit**2 if H.is_diagonal else H.matrix * unit * unit[:, None], len(unit)
        ),
        separable=problem.separable and problem.separable.rescaled(unit),
    )
    return Substitution(scaled, restore)


def suits_row_space(problem: Problem) -> bool:
    """Whether X is dense, and so wide that an n x n stand-in pays, and w lies in its rows' span."""
    design = problem.design
    wide = 2 * design.n <= design.d and design.n <= MAX_SIZE
    wide = wide and problem.has_definite_quadratic_penalty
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

    def substitution(self, problem: Problem) -> Substitution:
        """For any problem on the frame's data, whatever its lam."""
        return Substitution(
            problem._replace(design=self._design, metric=Identity(self._design.d)), self._restore
        )

    def _restore(self, point: Candidate) -> Candidate:
        frame, c = self.frame, np.zeros(self._design.n)
        if len(self._triangle):
            c[self._pivots] = scipy.linalg.lapack.dtrtrs(self._triangle.T, point.w)[0]
        w = frame.problem.metric.solve(frame.design.combine(c))
        return frame.candidate(w, point.intercept, point.alpha)


def whitened(problem: Problem) -> Substitution:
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
    weights = np.sqrt(problem.sample_weight / problem.total_weight)
    R = np.linalg.qr(np.vstack([weights[:, None] * X, np.sqrt(problem.lam) * root]), mode="r")
    X, root = (scipy.linalg.solve_triangular(R, M.T, trans="T").T for M in (X, root))

    def restore(point: Candidate) -> Candidate:
        if point.w is None:
            return point
        w = scipy.linalg.solve_triangular(R, point.w, check_finite=False)
        return point._replace(w=w if basis is None else basis @ w)

    design = Design(np.ascontiguousarray(X))
    return Substitution(problem._replace(design=design, metric=Dense(root.T @ root, root)), restore)
