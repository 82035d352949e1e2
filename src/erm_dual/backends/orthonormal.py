"""Gives a backend unpenalized columns in orthonormal form, where the caller's are nearly parallel.

The usual cause is an offset, as in years or Unix times, beside a constant column.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from erm_dual.arrays import Matrix
from erm_dual.backends.protocol import Backend, Run
from erm_dual.backends.substitutions import Substitution
from erm_dual.certificate.judge import Candidate
from erm_dual.problem import Problem
from erm_dual.problem.design import Design
from erm_dual.problem.factoring import as_metric
from erm_dual.problem.free_scores import free_scores
from erm_dual.problem.metric import Semidefinite
from erm_dual.problem.separable import Separable

#: Below this cancellation among the free columns, the solvers take them as they are.
_HARMLESS = 1e3
#: The new X is dense, so a sparse one is replaced only up to this many cells.
_MOST_CELLS = 2_000_000


@dataclass(frozen=True)
class Orthonormalized:
    inner: Backend

    @property
    def name(self) -> str:
        return self.inner.name

    def refusal(self, problem: Problem) -> None:
        return None

    def candidates(self, problem: Problem, run: Run) -> Iterator[Candidate]:
        change = with_orthonormal_free_columns(problem)
        if change.problem is not problem:  # a warm start's w is in the caller's coordinates
            run.start = None
        yield from map(change.restore, self.inner.candidates(change.problem, run))


def with_orthonormal_free_columns(problem: Problem) -> Substitution:
    """The free columns and the intercept become Q. The others lose their part along Q."""
    H, h, design = problem.metric, problem.separable, problem.design
    assert isinstance(H, Semidefinite)
    fixed = np.full(design.d, False) if h is None else h.acts_on
    is_too_large = design.is_sparse and design.n * design.d > _MOST_CELLS
    if is_too_large or (fixed.any() and not H.is_diagonal):
        return Substitution(problem)
    Q = (found := free_scores(problem, fixed)).Q
    if found.cancellation < _HARMLESS:
        return Substitution(problem)
    kept, rank = np.setdiff1d(np.arange(design.d), H.pins[~fixed[H.pins]]), len(Q.b)
    basis, shares = Q.evaluate(design)[0], problem.sample_weight / problem.total_weight
    others = design.columns(kept).take(slice(None))
    along = (basis.T * shares) @ others
    X = np.hstack([others - basis @ along, basis])

    def restore(point: Candidate) -> Candidate:
        if point.w is None:
            return point
        u, t = np.split(point.w, [len(kept)])
        w, b = Q.point(t - along @ u, design.d)
        w[kept] += u
        return Candidate(w, b, point.alpha)

    zeros, far = np.zeros(rank), np.full(rank, np.inf)
    if H.is_diagonal:
        new_H: Matrix = np.append(H.diagonal[kept], zeros)
    else:
        new_H = sp.block_diag([sp.csr_array(H.matrix[kept][:, kept]), sp.csr_array((rank, rank))])
    if h is not None:
        pairs = (h.l1, zeros), (h.lower, -far), (h.upper, far)
        h = Separable(*(np.append(old[kept], new) for old, new in pairs))
    metric, new = as_metric(new_H, X.shape[1]), Design(np.ascontiguousarray(X))
    return Substitution(
        problem._replace(design=new, metric=metric, separable=h, intercept=False), restore
    )
