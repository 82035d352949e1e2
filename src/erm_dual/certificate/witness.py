"""Proves that no hyperplane separates the classes.

By Farkas' lemma, y_i (w'x_i + b) >= 1 has no solution exactly when some weights u >= 0 that sum
to 1 have sum u_i y_i x_i = 0 (and sum u_i y_i = 0, if b is free). Non-negative least squares finds
such weights on at most d + 2 rows. It runs on a few rows at a time, and its residual, which is a
hyperplane that separates those, tells which rows to bring in next.

With a kernel the x_i are its features. K squares their condition number, so its own rows stand in
for them only where the caller gave nothing else.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import scipy.sparse as sp

from erm_dual.arrays import EPS, Floats, Indices
from erm_dual.kernels import RBF, Laplacian, Linear, Polynomial
from erm_dual.problem import Problem
from erm_dual.problem.design import Design, by_design
from erm_dual.problem.features import explicit_features, on_features
from erm_dual.problem.gram import Gram
from erm_dual.text import Printable, table

#: The search holds its rows as one dense matrix, of at most this many entries (160 MB).
_LARGEST_MATRIX = 20_000_000
#: Each coordinate of the sum must cancel to within this share of the rows' extent along it.
_TOLERANCE = 16 * EPS


@dataclass(frozen=True, repr=False)
class Witness(Printable):
    """Rows, their labels as -1 and +1, and weights for which sum weights * y * x = 0.

    The weights are positive and sum to 1. With an intercept each class has half of that, so the
    two classes' weighted means coincide: their convex hulls overlap.
    """

    rows: Indices
    y: Floats
    weights: Floats
    residual: float  #: the largest coordinate of the sum, over the rows' extent along it
    #: Set if the bounds on w are to blame. The sum is then not 0, but within the bounds its product
    #: with w, the rows' mean margin, is at most this, which is below 1.
    reach: float | None = None

    def __str__(self) -> str:
        cells = [
            [str(row), f"{y:+.0f}", f"{weight:.6g}"]
            for row, y, weight in zip(self.rows[:20], self.y, self.weights, strict=False)
        ]
        cells += [["...", "", ""]] * (len(self.rows) > 20)
        claim = f"No hyperplane separates these {len(self.rows)} rows: their sum of weight * y * x"
        claim += f" is 0 (to {self.residual:.0e})."
        if self.reach is not None:
            claim = f"Within the bounds on w, the weighted mean margin of these {len(self.rows)}"
            claim += f" rows is at most {self.reach:.6g}, which is below 1."
        return f"{claim}\n{table(['row', 'y', 'weight'], cells)}"


@by_design
def find_witness(
    problem: Problem, suspicion: Floats, effort: float, give_up: Callable[[], bool]
) -> Witness | None:
    """Search from the rows of highest suspicion, for about `effort` floating-point operations."""
    gram = problem.design
    if not isinstance(gram, Gram):
        return _search(problem, suspicion, effort, give_up)
    if (features := explicit_features(gram)) is not None:
        linear = on_features(problem, features)
        witness = _search(linear, suspicion, effort, give_up)
        if witness is None or isinstance(gram.kernel, Linear):
            return witness
        if _has_clear_rank(np.linalg.svdvals(_equations(linear, witness.rows)[0])):
            return witness
    if isinstance(gram.kernel, RBF | Laplacian | Polynomial) and gram.kernel.is_definite:
        return _contradiction(problem, gram.data)
    if (witness := _search(problem, suspicion, effort, give_up)) is None:
        return None
    K = gram.values.square(witness.rows)
    unit = np.sqrt(np.where(K.diagonal() > 0, K.diagonal(), 1.0))
    return witness if _has_clear_rank(np.linalg.eigvalsh(K / np.outer(unit, unit))) else None


def _has_clear_rank(spectrum: Floats) -> bool:
    """One that fades gradually into rounding belongs to features that only look dependent."""
    return not ((spectrum > _TOLERANCE * len(spectrum)) & (spectrum < 1e-7)).any()


def _search(
    problem: Problem, suspicion: Floats, effort: float, give_up: Callable[[], bool]
) -> Witness | None:
    counted = problem.sample_weight > 0
    rows = _top(np.where(counted, np.abs(suspicion) + 1e-300, 0.0), 32)
    while True:
        A, columns, origin, unit = _equations(problem, rows)
        weights = _nearest(A)
        residual = _target(A) - A @ weights
        if np.linalg.norm(residual) < 1e-8 and (witness := _checked(problem, rows, weights)):
            return witness
        # A row would lower the distance if it has a positive product with the residual.
        residual /= unit
        w = np.zeros(problem.design.d)
        if problem.separable is not None:  # the residual is the hyperplane -w / residual[-1]
            w -= residual[-1] * problem.separable.knots[1]
        w[columns] = residual[:-2]
        scores = problem.design.scores(w, problem.intercept * residual[-2] - residual[:-2] @ origin)
        gain = np.where(counted, problem.y * scores + residual[-1], 0.0)
        gain[rows] = 0.0
        effort -= 3 * A.size * min(A.shape) + problem.design.work
        if gain.max() <= 0 or effort < 0 or 2 * A.size > _LARGEST_MATRIX or give_up():
            return None
        rows = np.union1d(rows, _top(gain, len(rows) // 2 + 1))


def _contradiction(problem: Problem, data: Design) -> Witness | None:
    """Two equal rows with opposite labels. The RBF and Laplacian kernels separate all else."""
    rows = np.flatnonzero(problem.sample_weight)
    X = sp.csr_array(data.take(rows))
    X.sum_duplicates()
    X.eliminate_zeros()
    seen: dict[bytes, int] = {}
    for row, (start, end) in zip(rows.tolist(), pairwise(X.indptr), strict=True):
        twin = seen.setdefault(X.data[start:end].tobytes() + X.indices[start:end].tobytes(), row)
        if problem.y[twin] != problem.y[row]:
            pair = np.array([twin, row])
            return Witness(pair, problem.y[pair], np.full(2, 0.5), 0.0)
    return None


def _top(merit: Floats, count: int) -> Indices:
    rows = np.argpartition(-merit, min(count, len(merit)) - 1)[:count]
    return np.sort(rows[merit[rows] > 0])


def _equations(problem: Problem, rows: Indices) -> tuple[Floats, Indices, Floats, Floats]:
    """A with a column (y x, y, 1) for each row, so that a witness solves A u = (0, 0, 1).

    x keeps only the columns in use, is measured from `origin`, and each equation is divided by its
    `unit`, so that neither a shift nor a scale of the data matters.
    """
    X, y = problem.design.take(rows), problem.y[rows]
    columns = np.unique(X.indices) if problem.design.is_sparse else np.arange(X.shape[1])
    X = X[:, columns].toarray() if problem.design.is_sparse else X
    origin = X[0] * problem.intercept
    A = np.vstack([(X - origin).T * y, y * problem.intercept, np.ones(len(y))])
    unit = np.abs(A).max(axis=1)
    if problem.kernel is not None:  # K's entries were rounded, on the scale of its diagonal
        lengths = np.sqrt(problem.metric.diagonal)
        unit[:-2] = lengths * lengths[rows].max()
    unit[unit == 0] = 1.0
    if problem.bounds is not None:  # w_j >= lower_j and -w_j >= -upper_j are more inequalities
        for sign, ends in zip((1.0, -1.0), problem.bounds, strict=True):
            finite = np.flatnonzero(np.isfinite(ends[columns]))
            walls = np.zeros((len(A), len(finite)))
            walls[finite, np.arange(len(finite))], walls[-1] = sign, sign * ends[columns][finite]
            A = np.hstack([A, walls * unit[finite]])
    return A / unit[:, None], columns, origin, unit


def _target(A: Floats) -> Floats:
    return np.append(np.zeros(len(A) - 1), 1.0)


def _nearest(A: Floats) -> Floats:
    """The u >= 0 that comes nearest to solving the equations."""
    from scipy.optimize import nnls

    return np.asarray(nnls(A, _target(A), maxiter=30 * A.shape[1])[0])


def _checked(problem: Problem, rows: Indices, weights: Floats) -> Witness | None:
    """Refine the weights to the last digit, and accept them only if the sum cancels to rounding."""
    used = weights > _TOLERANCE
    if problem.bounds is not None and weights[len(rows) :].sum() < 1e-9:  # it needs no bounds
        unbounded = problem._replace(separable=None)
        if witness := _checked(unbounded, rows, weights[: len(rows)]):
            return witness
    if problem.bounds is None:  # the sum must cancel on the scale of its own rows
        rows, weights, used = rows[used], weights[used], used[used]
    elif not used[: len(rows)].all():  # the walls' weights depend on those rows too
        if len(rows := rows[used[: len(rows)]]) == 0:
            return None
        return _checked(problem, rows, _nearest(_equations(problem, rows)[0]))
    A = _equations(problem, rows)[0]
    weights = weights * used
    weights[used] += np.linalg.lstsq(A[:, used], _target(A) - A @ weights)[0]
    weights = np.maximum(weights, 0.0) / np.maximum(weights[: len(rows)], 0.0).sum()
    residual, lack = float(np.abs(A[:-1] @ weights).max()), float(A[-1] @ weights)
    if not (residual <= _TOLERANCE and lack > 1e-12 * (np.abs(A[-1]) @ weights)):
        return None
    kept = np.flatnonzero(weights[: len(rows)])
    reach = 1 - lack if weights[len(rows) :].any() else None
    return Witness(rows[kept], problem.y[rows[kept]], weights[kept], residual, reach)
