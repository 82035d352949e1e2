"""Refuses a problem whose free directions leave it without a minimizer, or are too many.

A loss such as the logistic one falls for ever in one direction of the score: its row's `escape`.
P has no minimizer if some free move takes rows along their escapes and takes none against one.
A linear program decides that, for rows in memory. Two far quicker tests settle the usual cases.
"""

from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from erm_dual.arrays import Floats, Matrix
from erm_dual.canonical import AnyForm, CanonicalForm
from erm_dual.canonical.whitening import scores_along
from erm_dual.errors import InputError
from erm_dual.losses import Loss
from erm_dual.runtime.threads import default_threads, using_threads
from erm_dual.sources.source import Largest

#: A proof factors the scores of the free directions. So there may be at most this many of them,
#: unless their scores have at most so many entries (1.6 GB).
_MOST_DIRECTIONS, _MOST_ENTRIES = 5000, 200_000_000
#: Up to this many of them are also searched in orthonormal form for a move that lowers the loss.
_MOST_WHITENED = 200
#: The descent runs only below this cancellation, and stops after this many evaluations.
_MOST_CANCELLATION, _MOST_EVALUATIONS = 1e6, 150


def require_minimizer(problem: AnyForm) -> None:
    if (null := problem.free.directions) is None:
        return
    n, count = problem.design.n, null.shape[1]
    can_escape = type(problem.loss).escapes is not Loss.escapes
    w = _escape_by_one_column(problem, null) if can_escape else None
    if w is None and count > _MOST_DIRECTIONS and n * count > _MOST_ENTRIES:
        raise InputError(
            f"{count:,} directions of w have no penalty, but with {n:,} rows the limit is"
            f" {max(_MOST_ENTRIES // n, _MOST_DIRECTIONS):,}. Give them l1, or a small lam"
        )
    if w is None and can_escape:
        with using_threads(default_threads(), problem.design.work), np.errstate(all="ignore"):
            is_settled, w = _escape_by_descent(problem)
        if not is_settled and problem.design.in_memory:
            w = _escape_by_program(problem, null)
    if w is not None:
        raise InputError(
            "the problem has no minimizer: the rows are separable along a direction that has no"
            f" penalty (mostly column {np.abs(w).argmax()}), so the {problem.loss.name} loss keeps"
            " falling as w grows without limit. Penalize that direction, however lightly"
        )


def _escapes(block: AnyForm) -> Floats:
    escapes = block.loss.escapes(block.y)
    return np.zeros(len(block.y)) if escapes is None else escapes


def _signed_rows(A: Matrix, escapes: Floats) -> Matrix:
    """Rows whose products with an escaping move are all at least 0."""
    stack = np.vstack if isinstance(A, np.ndarray) else sp.vstack
    return stack([A * escapes[:, None], A[escapes == 0], -A[escapes == 0]])


def _escape_by_one_column(problem: CanonicalForm, null: Matrix) -> Floats | None:
    """In sparse data, a rare column often occurs in only one class."""
    if not (problem.design.is_sparse and problem.design.in_memory and problem.metric.is_diagonal):
        return None
    rows = np.flatnonzero(problem.sample_weight)
    A = _signed_rows(problem.design.take(rows) @ null, _escapes(problem)[rows])
    rises, falls = ((side > 0).sum(axis=0) > 0 for side in (A, -A))
    found = np.flatnonzero((rises != falls) & ~problem.penalty.acts_on[null.indices])
    return null[:, found[:1]].toarray().ravel() if len(found) else None


def _escape_by_descent(problem: AnyForm) -> tuple[bool, Floats | None]:
    """Whether a short descent settles the question, and any escape that it found.

    By Stiemke's lemma no move escapes if some alpha is orthogonal to the free scores, and has the
    strict sign of each row's escape. Here alpha is minus the slope of a convex loss, and is at
    least 1 in size. So it is enough that projecting alpha changes no entry by as much as 1.
    """
    from scipy.optimize import minimize

    basis, d = problem.free.basis(problem, problem.penalty.lasso_columns), problem.design.d
    Q, is_held, verdicts = basis.Q, problem.penalty.acts_on, list[Floats | None]()
    if not (len(Q.b) and basis.cancellation < _MOST_CANCELLATION):
        return False, None

    def loss_and_gradient(t: Floats) -> tuple[float, Floats]:
        w, b = Q.point(t, d)
        loss, combination, mean, shortfall, size = problem.add_up(partial(_descent_sums, w, b))
        gradient = -(combination[Q.columns] @ Q.W + mean * Q.b)
        projection = partial(_largest_score, *Q.point(gradient, d))
        if np.linalg.norm(gradient) < 0.5 and problem.add_up(projection)[0].value < 0.5:
            verdicts.append(None)
        elif -shortfall.value > 1e-3 * size and not w[is_held].any():
            verdicts.append(w)
        return loss, gradient

    def stop_once_settled(t: Floats) -> None:
        if verdicts:
            raise StopIteration

    options = {"maxfun": _MOST_EVALUATIONS, "ftol": 0.0, "gtol": 0.0}
    settings = {"jac": True, "callback": stop_once_settled, "options": options}
    minimize(loss_and_gradient, np.zeros(len(Q.b)), method="L-BFGS-B", **settings)
    return bool(verdicts), verdicts[0] if verdicts else None


def _descent_sums(w: Floats, b: float, block: CanonicalForm, first: int) -> tuple[Any, ...]:
    """The loss, the means of alpha x and of alpha, the worst signed score, and the mean |score|."""
    z, escapes, shares = block.design.scores(w, b), _escapes(block), block.rows.shares
    against = np.where(escapes * z > 0, 0.0, z)
    weighted, loss = shares * (escapes - against), shares.dot(against**2 / 2 - escapes * z)
    shortfall = Largest(np.max(-escapes * z, where=shares > 0, initial=-np.inf))
    return loss, block.design.combine(weighted), weighted.sum(), shortfall, shares.dot(np.abs(z))


def _largest_score(w: Floats, b: float, block: CanonicalForm, first: int) -> tuple[Largest]:
    sizes = np.abs(block.design.scores(w, b))
    return (Largest(sizes.max(where=block.sample_weight > 0, initial=0.0)),)


def _escape_by_program(problem: CanonicalForm, null: Matrix) -> Floats | None:
    h, ones, used = problem.penalty.separable, int(problem.intercept), np.unique(null.indices)
    rows = np.flatnonzero(problem.sample_weight)
    A, sizes = scores_along(problem.design.subset(rows), null)
    A[np.abs(A) <= 1e-14 * sizes] = 0.0
    A = np.hstack([A - ones * np.median(A, axis=0), np.ones((len(A), ones))])  # b undoes a shift
    unit = np.where(A.any(axis=0), np.abs(A).max(axis=0), 1.0)
    A, walls = _signed_rows(A, _escapes(problem)[rows]) / unit, np.empty((0, len(unit)))
    if h is not None:  # the move may not add to h, or leave the bounds
        low, high = h.take(used).domain
        walls = sp.vstack([-null[used[high > 0]], null[used[low < 0]]]).toarray()
        walls = np.hstack([walls, np.zeros((len(walls), ones))]) / unit
    move = _escape(A, walls)
    if move is None and len(unit) <= _MOST_WHITENED:  # a large mean can hide one from the program
        _, values, directions = np.linalg.svd(np.linalg.qr(A, mode="r"), full_matrices=False)
        kept = values > 1e-10 * values[0]
        T = directions[kept].T / values[kept]
        if values[kept].min(initial=np.inf) < 1e-4 * values[0]:
            move = None if (found := _escape(A @ T, walls @ T)) is None else T @ found
    return None if move is None else np.asarray(null @ (move / unit)[: null.shape[1]])


def _escape(A: Floats, walls: Floats) -> Floats | None:
    """A move for which A move >= 0 is not 0, and walls move >= 0.

    A linear program looks for one on a few rows of A, and then on more.
    """
    from scipy.optimize import linprog

    gain, rows = A.sum(axis=0), np.arange(0, len(A), 1 + len(A) // (100 + 10 * A.shape[1]))
    walls = walls / np.maximum(np.abs(walls).max(axis=1, keepdims=True), 1e-300)
    A, rows = np.vstack([A, walls]), np.append(rows, len(A) + np.arange(len(walls)))
    while True:
        move = linprog(-gain, A_ub=-A[rows], b_ub=np.zeros(len(rows)), bounds=(-1, 1)).x
        if move is None or not (A @ move).max() > 1e-7:
            return None
        worsened = np.flatnonzero(A @ move < -1e-12 * (np.abs(A) @ np.abs(move)) - 1e-15)
        if len(worsened) == 0:
            return np.asarray(move)
        if len(worsened := np.setdiff1d(worsened, rows)) == 0:
            return None  # the move was only within the program's tolerance
        rows = np.append(rows, worsened[np.argsort(A[worsened] @ move)[: len(rows)]])
