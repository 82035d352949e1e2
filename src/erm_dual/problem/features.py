"""A kernel problem as a linear one, on explicit features F with F F' = K."""

import math
from collections.abc import Callable
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from erm_dual.arrays import Floats
from erm_dual.kernels import Linear, Polynomial
from erm_dual.problem.design import Design
from erm_dual.problem.gram import Gram
from erm_dual.problem.metric import Identity
from erm_dual.problem.problem import Problem

_MOST_MONOMIALS, _MOST_ENTRIES = 2000, 20_000_000


class Features(NamedTuple):
    problem: Problem  #: on the rows of F, with the same alpha
    coef: Callable[[Floats, Floats | None], Floats]  #: for a w, given any alpha that goes with it


def on_features(problem: Problem, design: Design) -> Problem:
    return problem._replace(design=design, metric=Identity(design.d), separable=None, kernel=None)


def explicit_features(gram: Gram) -> Design | None:
    """Columns that span the same functions as a linear or polynomial kernel, if they are few."""
    data, kernel = gram.data, gram.kernel
    if isinstance(kernel, Linear):
        return data
    if not (isinstance(kernel, Polynomial) and kernel.is_definite):
        return None
    degree, width = int(kernel.degree), data.d + (kernel.coef0 > 0)
    count = math.comb(width + degree - 1, degree)
    if count > _MOST_MONOMIALS or count * data.n > _MOST_ENTRIES:
        return None
    X = data.take(slice(None))
    X = X.toarray() if data.is_sparse else X
    if kernel.coef0 > 0:  # all polynomials up to the degree, wherever the origin is
        X = np.hstack([X - np.median(X, axis=0), np.ones((data.n, 1))])
    X /= np.where(X.any(axis=0), np.abs(X).max(axis=0), 1.0)
    monomials = combinations_with_replacement(range(width), degree)
    return Design(np.ascontiguousarray(np.array([X[:, m].prod(axis=1) for m in monomials]).T))


def factored(problem: Problem) -> Features:
    """F from K's eigenvectors, which takes n^2 memory and n^3 time."""
    F = np.ascontiguousarray(problem.metric.root().T)
    eigenvalues = np.maximum((F * F).sum(axis=0), 1e-300)

    def coef(w: Floats, alpha: Floats | None) -> Floats:
        """The one nearest to the recovery formula's, among those with F' coef = w."""
        near = np.zeros(len(F)) if alpha is None else problem.recover(alpha)
        return np.asarray(near + F @ ((w - near @ F) / eigenvalues))

    return Features(on_features(problem, Design(F)), coef)
