"""A kernel problem as a linear one, on explicit features F with F F' = K."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from erm_dual.arrays import Floats
from erm_dual.problem.design import Design
from erm_dual.problem.metric import Identity
from erm_dual.problem.problem import Problem


class Features(NamedTuple):
    problem: Problem  #: on the rows of F, with the same alpha
    coef: Callable[[Floats, Floats | None], Floats]  #: for a w, given any alpha that goes with it


def on_features(problem: Problem, design: Design) -> Problem:
    return problem._replace(design=design, metric=Identity(design.d), separable=None, kernel=None)


def factored(problem: Problem) -> Features:
    """F from K's eigenvectors, which takes n^2 memory and n^3 time."""
    F = np.ascontiguousarray(problem.metric.root().T)
    eigenvalues = np.maximum((F * F).sum(axis=0), 1e-300)

    def coef(w: Floats, alpha: Floats | None) -> Floats:
        """The one nearest to the recovery formula's, among those with F' coef = w."""
        near = np.zeros(len(F)) if alpha is None else problem.recover(alpha)
        return np.asarray(near + F @ ((w - near @ F) / eigenvalues))

    return Features(on_features(problem, Design(F)), coef)
