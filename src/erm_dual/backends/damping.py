"""A definite stand-in for a singular H, for the native solvers' steps.

It acts as a proximal term on the free directions, so it changes their path but not their limit.
"""

import numpy as np

from erm_dual.arrays import Floats
from erm_dual.problem import Problem
from erm_dual.problem.design import Design
from erm_dual.problem.free_directions import free_columns
from erm_dual.problem.metric import Damped, Semidefinite


def free_squares(problem: Problem, design: Design) -> Floats:
    """The mean square of the scores along each free direction."""
    A, sizes = free_columns(design, problem.metric.null)
    return np.asarray(problem.sample_weight @ (A**2 + 1e-12 * sizes**2) / problem.total_weight)


def penalized_square(problem: Problem, design: Design) -> float:
    """A typical x' H^+ x, from a few rows."""
    sample = design.take(slice(None, None, 1 + design.n // 8))
    sample = sample.toarray() if design.is_sparse else sample
    return float(np.vdot(sample, problem.metric.solve(sample))) / len(sample)


def damped(problem: Problem, squares: Floats, wanted: float) -> Problem:
    """Each free direction acts like a feature whose mean square, under H's inverse, is `wanted`."""
    H = problem.metric
    assert isinstance(H, Semidefinite)
    return problem._replace(metric=Damped.of(H, np.where(squares > 0, squares, 1.0) / wanted))
