"""A definite stand-in for a singular H, for the native solvers' steps.

It acts as a proximal term on the free directions, so it changes their path but not their limit.
"""

import numpy as np

from erm_dual.arrays import Floats, Matrix
from erm_dual.canonical import AnyForm, CanonicalForm
from erm_dual.canonical.metric import Damped, Semidefinite
from erm_dual.canonical.whitening import scores_along
from erm_dual.sources.design import Design


def free_squares(null: Matrix, design: Design, shares: Floats) -> Floats:
    """The mean square of the scores along each direction of H's null space."""
    if null.nnz == null.shape[1]:  # each is one column
        return np.asarray(design.column_squares(shares)[null.indices])
    A, sizes = scores_along(design, null)
    return np.asarray(shares @ (A**2 + 1e-12 * sizes**2))


def penalized_square(problem: CanonicalForm, design: Design) -> float:
    """A typical x' H^+ x, from a few rows."""
    if not problem.penalty.has_quadratic:
        return 0.0
    sample = design.take(slice(None, None, 1 + design.n // 8))
    sample = sample.toarray() if design.is_sparse else sample
    return float(np.vdot(sample, problem.metric.solve(sample))) / len(sample)


def damped[F: AnyForm](problem: F, squares: Floats, wanted: float) -> F:
    """Each free direction acts like a feature whose mean square, under H's inverse, is `wanted`."""
    H = problem.metric
    assert isinstance(H, Semidefinite)
    return problem.with_metric(Damped.of(H, np.where(squares > 0, squares, 1.0) / wanted))
