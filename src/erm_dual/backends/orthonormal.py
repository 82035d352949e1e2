"""Gives a backend unpenalized columns in orthonormal form, where the caller's are nearly parallel.

The usual cause is a large mean, as in years or Unix times, beside a constant column.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from erm_dual.arrays import Matrix
from erm_dual.backends.protocol import FormBackend, Run
from erm_dual.backends.substitutions import Substitution
from erm_dual.canonical import Candidate, CanonicalForm
from erm_dual.canonical.factoring import as_metric
from erm_dual.canonical.metric import Semidefinite
from erm_dual.canonical.penalty import WeightPenalty
from erm_dual.sources.design import Design

#: Below this cancellation among the free columns, the solvers take them as they are.
_HARMLESS = 1e3
#: The new X is dense, so a sparse one is replaced only up to this many cells.
_MOST_CELLS = 2_000_000


@dataclass(frozen=True)
class Orthonormalized:
    inner: FormBackend

    @property
    def name(self) -> str:
        return self.inner.name

    def refusal(self, problem: CanonicalForm) -> None:
        return None

    def candidates(self, problem: CanonicalForm, run: Run) -> Iterable[Candidate]:
        change = with_orthonormal_free_columns(problem)
        if change.problem is problem:
            return self.inner.candidates(problem, run)
        run.start = None  # a warm start's w is in the caller's coordinates
        points = map(change.restore, self.inner.candidates(change.problem, run))
        return run.by("orthonormal free columns", points)


def with_orthonormal_free_columns(problem: CanonicalForm) -> Substitution:
    """The free columns and the intercept become Q. The others lose their part along Q."""
    H, h, design = problem.metric, problem.penalty.separable, problem.design
    assert isinstance(H, Semidefinite)
    fixed = problem.penalty.acts_on
    is_too_large = design.is_sparse and design.n * design.d > _MOST_CELLS
    if is_too_large or (fixed.any() and not H.is_diagonal):
        return Substitution(problem)
    Q = (found := problem.free.basis(problem, fixed)).Q
    if found.cancellation < _HARMLESS:
        return Substitution(problem)
    kept, rank = np.setdiff1d(np.arange(design.d), H.pins[~fixed[H.pins]]), len(Q.b)
    basis, shares = Q.evaluate(design)[0], problem.rows.shares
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

    if H.is_diagonal:
        new_H: Matrix = np.append(H.diagonal[kept], np.zeros(rank))
    else:
        new_H = sp.block_diag([sp.csr_array(H.matrix[kept][:, kept]), sp.csr_array((rank, rank))])
    h = h and h.take(kept).with_free_entries(rank)
    penalty = WeightPenalty(problem.penalty.lam, as_metric(new_H, X.shape[1]), h)
    new = Design(np.ascontiguousarray(X))
    return Substitution(problem._replace(design=new, penalty=penalty, intercept=False), restore)
