"""Searches for the weights that prove a hard margin infeasible.

Non-negative least squares finds them on at most d + 2 rows. It runs on a few rows at a time, and
its residual, which is a hyperplane that separates those, tells which rows to bring in next.

With a kernel the x_i are its features. K squares their condition number, so its own rows stand in
for them only where the caller gave nothing else.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np
import scipy.sparse as sp

from erm_dual.arrays import Floats, Indices, Matrix
from erm_dual.canonical import AnyForm, CanonicalForm
from erm_dual.canonical.features import explicit_features, on_features
from erm_dual.canonical.row_data import RowData
from erm_dual.certificate.witness import (
    TOLERANCE,
    Witness,
    checked_witness,
    equations,
    has_clear_rank,
)
from erm_dual.kernels import RBF, Laplacian, Linear, Polynomial
from erm_dual.sources.design import Design
from erm_dual.sources.gram import Gram

#: The search holds its rows as one dense matrix, of at most this many entries (160 MB).
_LARGEST_MATRIX = 20_000_000


def find_witness(
    problem: AnyForm, suspicion: Floats, effort: float, give_up: Callable[[], bool]
) -> Witness | None:
    """Search from the rows of highest suspicion, for about `effort` floating-point operations."""
    if not problem.design.in_memory:
        few, rows, suspicion = _most_suspect(problem, suspicion)
        witness = _search(few, suspicion, min(effort, 1e10), give_up)
        return witness and replace(witness, rows=rows[witness.rows])
    gram = problem.design
    if not isinstance(gram, Gram):
        return _search(problem, suspicion, effort, give_up)
    if (features := explicit_features(gram)) is not None:
        linear = on_features(problem, features)
        witness = _search(linear, suspicion, effort, give_up)
        if witness is None or isinstance(gram.kernel, Linear):
            return witness
        if has_clear_rank(np.linalg.svdvals(equations(linear, witness.rows)[0])):
            return witness
    if isinstance(gram.kernel, RBF | Laplacian | Polynomial) and gram.kernel.is_definite:
        return _contradiction(problem, gram.data)
    if (witness := _search(problem, suspicion, effort, give_up)) is None:
        return None
    K = gram.values.square(witness.rows)
    unit = np.sqrt(np.where(K.diagonal() > 0, K.diagonal(), 1.0))
    return witness if has_clear_rank(np.linalg.eigvalsh(K / np.outer(unit, unit))) else None


def _search(
    problem: AnyForm, suspicion: Floats, effort: float, give_up: Callable[[], bool]
) -> Witness | None:
    counted, required = problem.sample_weight > 0, problem.rows.required_margins
    rows = _top(np.where(counted, np.abs(suspicion) + 1e-300, 0.0), 32)
    while True:
        A, columns, origin, unit = equations(problem, rows)
        weights = _nearest(A)
        residual = _target(A) - A @ weights
        if np.linalg.norm(residual) < 1e-8 and (witness := _checked(problem, rows, weights)):
            return witness
        # A row would lower the distance if it has a positive product with the residual.
        residual /= unit
        w = np.zeros(problem.design.d)
        w -= residual[-1] * problem.penalty.clip(w)  # the hyperplane is -w / residual[-1]
        w[columns] = residual[:-2]
        scores = problem.design.scores(w, problem.intercept * residual[-2] - residual[:-2] @ origin)
        gain = np.where(counted, problem.y * scores + residual[-1] * required, 0.0)
        gain[rows] = 0.0
        effort -= 3 * A.size * min(A.shape) + problem.design.work
        if gain.max() <= 0 or effort < 0 or 2 * A.size > _LARGEST_MATRIX or give_up():
            return None
        rows = np.union1d(rows, _top(gain, len(rows) // 2 + 1))


def _contradiction(problem: AnyForm, data: Design) -> Witness | None:
    """Two equal rows with opposite labels. The RBF and Laplacian kernels separate all else."""
    rows = np.flatnonzero(problem.sample_weight)
    X = sp.csr_array(data.take(rows))
    X.sum_duplicates()
    X.eliminate_zeros()
    required = problem.rows.required_margins
    strictest: dict[tuple[bytes, float], int] = {}  # for each distinct row and label
    for row, (start, end) in zip(rows.tolist(), pairwise(X.indptr), strict=True):
        x, y = X.data[start:end].tobytes() + X.indices[start:end].tobytes(), problem.y[row]
        if required[row] > required[strictest.setdefault((x, y), row)]:
            strictest[x, y] = row
        if (twin := strictest.get((x, -y))) is None:
            continue
        if witness := checked_witness(
            on_features(problem, data), np.array([twin, row]), np.ones(2)
        ):
            return witness
    return None


def _top(merit: Floats, count: int) -> Indices:
    rows = np.argpartition(-merit, min(count, len(merit)) - 1)[:count]
    return np.sort(rows[merit[rows] > 0])


def _target(A: Floats) -> Floats:
    return np.append(np.zeros(len(A) - 1), 1.0)


def _nearest(A: Floats) -> Floats:
    """The u >= 0 that comes nearest to solving the equations."""
    from scipy.optimize import nnls

    return np.asarray(nnls(A, _target(A), maxiter=30 * A.shape[1])[0])


def _checked(problem: AnyForm, rows: Indices, weights: Floats) -> Witness | None:
    """Refine the weights to the last digit, and have the certificate check them."""
    used, h = weights > TOLERANCE, problem.penalty.separable
    is_bounded = h is not None and h.has_bounds
    needs_no_bounds = is_bounded and weights[len(rows) :].sum() < 1e-9
    if needs_no_bounds and (
        found := _checked(problem.with_separable(None), rows, weights[: len(rows)])
    ):
        return found
    if not is_bounded:  # the sum must cancel on the scale of its own rows
        rows, weights, used = rows[used], weights[used], used[used]
    elif not used[: len(rows)].all():  # the walls' weights depend on those rows too
        if len(rows := rows[used[: len(rows)]]) == 0:
            return None
        return _checked(problem, rows, _nearest(equations(problem, rows)[0]))
    A = equations(problem, rows)[0]
    weights = weights * used
    weights[used] += np.linalg.lstsq(A[:, used], _target(A) - A @ weights)[0]
    return checked_witness(problem, rows, weights)


def _most_suspect(problem: AnyForm, suspicion: Floats) -> tuple[CanonicalForm, Indices, Floats]:
    """A witness is made of rows, so for Dask input a few times d of them are brought together."""
    d = problem.design.d
    (found,) = problem.add_up(partial(_Suspects.of, min(200 + 10 * d, 10**7 // d + 2)), suspicion)
    suspicion, rows, y, offset = np.ascontiguousarray(found.table.T)
    data = RowData(y, np.ones(len(y)), None if problem.rows.offset is None else offset, len(y))
    design = Design(found.X.toarray() if d < 1000 else found.X)
    return problem._replace(design=design, rows=data), rows.astype(np.intp), suspicion


@dataclass(frozen=True)
class _Suspects:
    """The rows of highest suspicion. Blocks of rows add up."""

    most: int
    table: Floats  #: each one's suspicion, number, label and offset
    X: Matrix

    @classmethod
    def of(cls, most: int, block: CanonicalForm, first: int, suspicion: Floats) -> tuple[_Suspects]:
        rows = _top(np.where(block.sample_weight > 0, np.abs(suspicion) + 1e-300, 0.0), most)
        fields = np.abs(suspicion), first + np.arange(len(suspicion)), block.y
        table = np.column_stack([*fields, block.rows.plus_offset(0 * block.y)])[rows]
        return (cls(most, table, sp.csr_array(block.design.take(rows))),)

    def __add__(self, other: _Suspects) -> _Suspects:
        table = np.vstack([self.table, other.table])
        top = np.sort(np.argsort(-table[:, 0], kind="stable")[: self.most])
        return _Suspects(self.most, table[top], sp.vstack([self.X, other.X], format="csr")[top])
