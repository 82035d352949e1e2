"""A definite stand-in for a singular H, for the native solvers' steps.

It acts as a proximal term on the free directions, so it changes their path but not their limit.
"""

import numpy as np

from erm_dual.problem import Problem
from erm_dual.problem.design import Design
from erm_dual.problem.free_directions import free_columns
from erm_dual.problem.metric import Damped, Semidefinite


def damped(problem: Problem, design: Design, square: float) -> Problem:
    """Each free direction acts like a feature whose mean square, under H's inverse, is `square`."""
    H = problem.metric
    assert isinstance(H, Semidefinite)
    A, sizes = free_columns(design, H.null)
    shares = problem.sample_weight / problem.total_weight
    spread = shares @ A**2 + 1e-12 * (shares @ sizes**2)
    return problem._replace(metric=Damped.of(H, np.where(spread > 0, spread, 1.0) / square))
