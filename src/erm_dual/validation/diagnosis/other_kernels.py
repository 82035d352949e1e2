"""The kernels that a solver may be computing by mistake, in place of the stated one."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from erm_dual.arrays import Floats, Matrix
from erm_dual.kernels import RBF, Kernel, Laplacian, Polynomial
from erm_dual.kernels.points import Points

#: |a|^2 + |b|^2 - 2 a'b is mere rounding error below this share of its first two terms.
_ROUNDING = 1e-13


def mistaken_kernels(kernel: Kernel | None) -> Iterator[tuple[str, Kernel]]:
    """Each comes with the words that say how it differs."""
    if isinstance(kernel, RBF | Laplacian):
        gamma = float(kernel.gamma)
        for other in dict.fromkeys([gamma / 2, 2 * gamma, 1 / gamma, 0.5 / gamma**2]):
            yield f"gamma = {other:g}, not {gamma:g}", replace(kernel, gamma=other)
        slip = "not squared" if isinstance(kernel, RBF) else "Euclidean"
        yield f"the distance is {slip}, as in exp(-gamma |x - y|_2)", UnsquaredRBF(gamma)
    if isinstance(kernel, Polynomial):
        if kernel.coef0 != 0:
            yield f"coef0 = {kernel.coef0:g} is left out", replace(kernel, coef0=0.0)
        if kernel.coef0 != 1:
            yield f"coef0 = 1, not {kernel.coef0:g}", replace(kernel, coef0=1.0)


@dataclass(frozen=True)
class UnsquaredRBF(Kernel):
    """exp(-gamma |x - y|_2)."""

    gamma: float

    name = "unsquared_rbf"
    is_definite = True

    def points(self, X: Matrix, like: Points | None = None) -> Points:
        return Points.of(X, like, centre=True)

    def fill(self, A: Points, B: Points, out: Floats) -> None:
        A.inner_products(B, out)
        norms = A.square_norms[:, None] + B.square_norms
        squares = norms - 2 * out
        squares[squares < _ROUNDING * norms] = 0.0  # the root would magnify that error
        np.exp(-self.gamma * np.sqrt(squares), out=out)

    def diagonal(self, A: Points) -> Floats:
        return np.ones(len(A))
