"""A kernel problem as a linear one, on explicit features F with F F' = K."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from erm_dual.arrays import EPS, Floats
from erm_dual.canonical.form import AnyForm, CanonicalForm, KernelForm
from erm_dual.canonical.metric import Identity
from erm_dual.canonical.penalty import WeightPenalty
from erm_dual.kernels import Polynomial
from erm_dual.sources.design import Design
from erm_dual.sources.feature_maps import Monomials
from erm_dual.sources.gram import Gram

_MOST_MONOMIALS = 2000


class Features(NamedTuple):
    problem: CanonicalForm  #: on the rows of F, with the same alpha
    coef: Callable[[Floats, Floats | None], Floats]  #: for a w, given any alpha that goes with it


def on_features(problem: AnyForm, design: Design) -> CanonicalForm:
    """The problem on these rows, with the penalty (lam/2) |w|^2."""
    penalty = WeightPenalty(problem.penalty.lam, Identity(design.d))
    return CanonicalForm(problem.loss, design, problem.rows, penalty, problem.intercept)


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


def as_linear(problem: AnyForm) -> Features:
    """The problem itself, or with a kernel the same problem on a factor of K."""
    if isinstance(problem.design, Gram):
        return _factored(problem)
    return Features(problem, lambda w, alpha: w)


def _factored(problem: KernelForm) -> Features:
    """F from the eigenvalues of K that exceed rounding. It takes n^2 memory and n^3 time."""
    values, vectors = np.linalg.eigh(problem.design.take(slice(None)))
    kept = values >= min(4 * EPS * values[-1], values[-1])
    F = np.ascontiguousarray(vectors[:, kept] * np.sqrt(np.maximum(values[kept], 0.0)))
    eigenvalues = np.maximum((F * F).sum(axis=0), 1e-300)

    def coef(w: Floats, alpha: Floats | None) -> Floats:
        """The one nearest to the recovery formula's, among those with F' coef = w."""
        near = np.zeros(len(F)) if alpha is None else problem.recover(alpha)
        return np.asarray(near + F @ ((w - near @ F) / eigenvalues))

    return Features(on_features(problem, Design(F)), coef)
