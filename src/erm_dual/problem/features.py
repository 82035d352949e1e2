"""A kernel problem as a linear one, on explicit features F with F F' = K."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from erm_dual.arrays import Floats
from erm_dual.kernels import Polynomial
from erm_dual.problem.design import Design
from erm_dual.problem.feature_maps import Monomials
from erm_dual.problem.gram import Gram
from erm_dual.problem.metric import Identity
from erm_dual.problem.problem import Problem

_MOST_MONOMIALS = 2000


class Features(NamedTuple):
    problem: Problem  #: on the rows of F, with the same alpha
    coef: Callable[[Floats, Floats | None], Floats]  #: for a w, given any alpha that goes with it


def on_features(problem: Problem, design: Design) -> Problem:
    return problem._replace(design=design, metric=Identity(design.d), separable=None, kernel=None)


def explicit_features(gram: Gram) -> Design | None:
    """Columns that span the same functions as the kernel's own features, and are well scaled."""
    data, kernel, features = gram.data, gram.kernel, gram.features
    if not isinstance(kernel, Polynomial) or features is None:
        return None if features is None else features.design
    if features.width > _MOST_MONOMIALS:
        return None
    X = data.take(slice(None))
    X = X.toarray() if data.is_sparse else X
    if kernel.coef0 > 0:  # all polynomials up to the degree, wherever the origin is
        X -= np.median(X, axis=0)
    X /= np.where(X.any(axis=0), np.abs(X).max(axis=0), 1.0)
    plain = Polynomial(1.0, kernel.degree, float(kernel.coef0 > 0))
    return Design(Monomials.of(plain, data.d).features(X)[0])


def factored(problem: Problem) -> Features:
    """F from K's eigenvectors, which takes n^2 memory and n^3 time."""
    F = np.ascontiguousarray(problem.metric.root().T)
    eigenvalues = np.maximum((F * F).sum(axis=0), 1e-300)

    def coef(w: Floats, alpha: Floats | None) -> Floats:
        """The one nearest to the recovery formula's, among those with F' coef = w."""
        near = np.zeros(len(F)) if alpha is None else problem.recover(alpha)
        return np.asarray(near + F @ ((w - near @ F) / eigenvalues))

    return Features(on_features(problem, Design(F)), coef)
