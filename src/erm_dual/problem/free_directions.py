"""Directions of w that H does not penalize. Like b, each adds an equality to the dual."""

import numpy as np

from erm_dual.arrays import Floats, Matrix
from erm_dual.errors import InputError
from erm_dual.problem.design import Design
from erm_dual.problem.separable import Separable

#: Their scores are held as a dense matrix of n rows, with at most this many entries (1.6 GB).
_LARGEST = 200_000_000
#: Up to this many of them are also searched in orthonormal form for a move that lowers the loss.
_MOST_WHITENED = 200


def require_room(n: int, null: Matrix) -> None:
    if n * null.shape[1] > _LARGEST:
        raise InputError(
            f"H has {null.shape[1]:,} free directions, but with {n:,} rows the limit is"
            f" {_LARGEST // n:,}; give them a small penalty"
        )


def free_columns(design: Design, null: Matrix) -> tuple[Floats, Floats]:
    """X N, and |X| |N|, to which its rounding error is proportional."""
    require_room(design.n, null)
    used = np.unique(null.indices)
    return products_and_sizes(design.columns(used), null[used])


def products_and_sizes(design: Design, W: Matrix) -> tuple[Floats, Floats]:
    """X W and |X| |W|, for a dense or sparse W."""
    if not isinstance(W, np.ndarray) and 10 * W.nnz >= np.prod(W.shape):
        W = W.toarray()
    out, step = np.zeros((2, design.n, W.shape[1])), 1 + 2**18 * design.n // (design.entries + 1)
    for first in range(0, design.n, step):
        block = design.take(slice(first, first + step))
        for side, product in enumerate((block @ W, abs(block) @ abs(W))):
            is_dense = isinstance(product, np.ndarray)
            out[side, first : first + step] = product if is_dense else product.toarray()
    return out[0], out[1]


def require_minimizer(
    name: str, escapes: Floats, design: Design, null: Matrix, h: Separable | None, intercept: bool
) -> None:
    """Raise if moving along free directions lowers some losses for ever, and raises none.

    `escapes` is the way in which each row's loss falls for ever, 0 if it has none, or NaN if the
    row has no weight.
    """
    A, sizes = free_columns(design, null)
    A[np.abs(A) <= 1e-14 * sizes] = 0.0
    counted = ~np.isnan(escapes)
    A, escapes = np.hstack([A, np.ones((len(A), int(intercept)))])[counted], escapes[counted]
    if intercept:  # b makes up for any shift
        A[:, :-1] -= np.median(A[:, :-1], axis=0)
    unit = np.where(A.any(axis=0), np.abs(A).max(axis=0), 1.0)
    A = np.vstack([escapes[:, None] * A, A[escapes == 0], -A[escapes == 0]]) / unit
    walls = np.empty((0, len(unit)))
    if h is not None:  # the move may not add to h, or leave the bounds
        low, high = h.domain
        walls = np.vstack([null[high > 0].toarray() * -1, null[low < 0].toarray()])
        walls = np.hstack([walls, np.zeros((len(walls), int(intercept)))]) / unit
    move = _escape(A, walls)
    if move is None and len(unit) <= _MOST_WHITENED:  # an offset can hide one from the program
        _, values, directions = np.linalg.svd(np.linalg.qr(A, mode="r"), full_matrices=False)
        kept = values > 1e-10 * values[0]
        T = directions[kept].T / values[kept]
        if values[kept].min(initial=np.inf) < 1e-4 * values[0]:
            move = None if (found := _escape(A @ T, walls @ T)) is None else T @ found
    if move is not None:
        column = int(np.abs(null @ (move / unit)[: null.shape[1]]).argmax())
        raise InputError(
            f"the problem has no minimizer: the rows are separable along a direction that H"
            f" does not penalize (mostly column {column}), so the {name} loss keeps falling"
            " as w grows without limit. Penalize that direction, however lightly"
        )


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
