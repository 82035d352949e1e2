"""Refuses a problem whose free directions leave it without a minimizer, or are too many.

A loss such as the logistic one falls for ever in one direction of the score: its row's `escape`.
P has no minimizer if some free move takes rows along their escapes and takes none against one.
A linear program decides that. Two far quicker tests settle the usual cases first.
"""

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from scipy.special import expit

from erm_dual.arrays import Floats, Matrix
from erm_dual.canonical import AnyForm, CanonicalForm
from erm_dual.canonical.whitening import products_and_sizes
from erm_dual.errors import InputError

#: A proof factors the scores of the free directions. So there may be at most this many of them,
#: unless their scores have at most so many entries (1.6 GB).
_MOST_DIRECTIONS, _MOST_ENTRIES = 5000, 200_000_000
#: Up to this many of them are also searched in orthonormal form for a move that lowers the loss.
_MOST_WHITENED = 200
_MOST_NEWTON_STEPS = 14


def require_minimizer(problem: AnyForm) -> None:
    if (null := problem.free.directions) is None:
        return
    n, count = problem.design.n, null.shape[1]
    escapes = problem.loss.escapes(problem.y) if problem.design.in_memory else None
    w = None if escapes is None else _escape_by_one_column(problem, null, escapes)
    if w is None and count > _MOST_DIRECTIONS and n * count > _MOST_ENTRIES:
        raise InputError(
            f"{count:,} directions of w have no penalty, but with {n:,} rows the limit is"
            f" {max(_MOST_ENTRIES // n, _MOST_DIRECTIONS):,}. Give them l1, or a small lam"
        )
    if w is None and escapes is not None:
        is_settled, w = _escape_by_newton(problem, escapes)
        w = w if is_settled else _escape_by_program(problem, null, escapes)
    if w is not None:
        raise InputError(
            "the problem has no minimizer: the rows are separable along a direction that has no"
            f" penalty (mostly column {np.abs(w).argmax()}), so the {problem.loss.name} loss keeps"
            " falling as w grows without limit. Penalize that direction, however lightly"
        )


def _signed_rows(A: Matrix, escapes: Floats) -> Matrix:
    """Rows whose products with an escaping move are all at least 0."""
    stack = np.vstack if isinstance(A, np.ndarray) else sp.vstack
    return stack([A * escapes[:, None], A[escapes == 0], -A[escapes == 0]])


def _escape_by_one_column(problem: CanonicalForm, null: Matrix, escapes: Floats) -> Floats | None:
    """In sparse data, a rare column often occurs in only one class."""
    if not (problem.design.is_sparse and problem.metric.is_diagonal):
        return None
    rows, h = np.flatnonzero(problem.sample_weight), problem.penalty.separable
    A = _signed_rows(problem.design.take(rows) @ null, escapes[rows])
    rises, falls = ((side > 0).sum(axis=0) > 0 for side in (A, -A))
    is_open = True if h is None else ~h.acts_on[null.indices]
    found = np.flatnonzero((rises != falls) & is_open)
    return null[:, found[:1]].toarray().ravel() if len(found) else None


def _escape_by_newton(problem: CanonicalForm, escapes: Floats) -> tuple[bool, Floats | None]:
    """Whether a logistic fit of the signed rows settles the question, and any escape that it found.

    If the fit has a minimizer on a sample of the rows that spans all free scores, no move escapes.
    """
    Q = problem.free.basis(problem, problem.penalty.lasso_columns).Q
    counted, h, rank = np.flatnonzero(problem.sample_weight), problem.penalty.separable, len(Q.b)
    stride = max(len(counted) // (200 + 10 * rank), 1)
    while rank and len(rows := counted[::stride]) * rank <= _MOST_ENTRIES:
        A = _signed_rows(Q.evaluate(problem.design.subset(rows))[0], escapes[rows])
        has_minimizer, t = _logistic_fit(A)
        if has_minimizer:
            return True, None
        if stride == 1:
            w = Q.point(t, problem.design.d)[0]
            return bool((A @ t > 1e-3).all()) and (h is None or not w[h.acts_on].any()), w
        stride = max(stride // 5, 1)
    return False, None


def _logistic_fit(A: Floats) -> tuple[bool, Floats]:
    """Whether sum log(1 + exp(-a_i't)) surely has a minimizer, and the last t.

    After a short Newton step, the predicted multipliers are all positive and have A'alpha = 0.
    """
    t, z = np.zeros(A.shape[1]), np.zeros(len(A))
    for _ in range(_MOST_NEWTON_STEPS):
        alpha = expit(-z)
        weighted = A * np.sqrt(alpha * (1 - alpha))[:, None]
        R, failure = scipy.linalg.lapack.dpotrf(weighted.T @ weighted)
        if failure or R.diagonal().min() < 1e-4:
            break
        t += scipy.linalg.cho_solve((R, False), alpha @ A, check_finite=False)
        before, z = z, A @ t
        if np.abs(z - before).max() < 0.5:
            return True, t
        if z.min() > 1e-3:
            break
    return False, t


def _escape_by_program(problem: CanonicalForm, null: Matrix, escapes: Floats) -> Floats | None:
    h, ones, used = problem.penalty.separable, int(problem.intercept), np.unique(null.indices)
    rows = np.flatnonzero(problem.sample_weight)
    A, sizes = products_and_sizes(problem.design.subset(rows).columns(used), null[used])
    A[np.abs(A) <= 1e-14 * sizes] = 0.0
    A = np.hstack([A - ones * np.median(A, axis=0), np.ones((len(A), ones))])  # b undoes a shift
    unit = np.where(A.any(axis=0), np.abs(A).max(axis=0), 1.0)
    A, walls = _signed_rows(A, escapes[rows]) / unit, np.empty((0, len(unit)))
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
