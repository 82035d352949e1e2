"""What a kernel must say about itself."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp

from erm_dual.arrays import Floats, Matrix, sparse_if_stored_so
from erm_dual.errors import InputError
from erm_dual.kernels.points import Points


class Kernel(ABC):
    """A symmetric, positive semidefinite function k(x, x'). Call it on two blocks of rows."""

    name: ClassVar[str]
    formula: ClassVar[str] = ""  #: k(x_i, x_j), in LaTeX
    #: `fill` may run on several threads at once.
    thread_safe: ClassVar[bool] = True
    #: Its values fall from 1 toward 0 with the distance, and their rounding errors fall with them.
    decays: ClassVar[bool] = False
    #: Of a Gram matrix that was checked beforehand, how far rounding has left it from definite.
    deficit = 0.0

    def __call__(self, A: Any, B: Any) -> Floats:
        """The matrix of k(a, b), for the rows a of A and b of B."""
        A, B = self._rows(A), self._rows(B)
        if A.shape[1] != B.shape[1]:
            raise InputError(f"A has {A.shape[1]} columns, but B has {B.shape[1]}")
        kernel = self.fitted(B)
        columns = kernel.points(B)
        return kernel.block(kernel.points(A, columns), columns)

    def _rows(self, X: Any) -> Matrix:
        if (texts := self.texts(X)) is not None:
            return texts
        X = sparse_if_stored_so(X)
        return X if sp.issparse(X) else np.atleast_2d(np.asarray(X, float))

    def texts(self, X: Any) -> Matrix | None:
        """X as one column of objects, if it holds texts and this kernel takes those."""
        return None

    @property
    def parameters(self) -> dict[str, Any]:
        return dict(vars(self))

    @property
    def is_definite(self) -> bool:
        """Whether it is known to be semidefinite, so that its Gram matrices need no check."""
        return False

    def fitted(self, X: Matrix, weights: Floats | None = None) -> Self:
        """This kernel, with the parameters that depend on the training rows worked out."""
        return self

    def points(self, X: Matrix, like: Points | None = None) -> Points:
        """Rows in the form that `fill` takes; in the form of `like`, if they are to meet those."""
        return Points.of(X, like)

    @abstractmethod
    def fill(self, A: Points, B: Points, out: Floats) -> None:
        """out_ij = k(a_i, b_j), for a C-ordered `out`."""

    def block(self, A: Points, B: Points) -> Floats:
        out = np.empty((len(A), len(B)))
        self.fill(A, B, out)
        return out

    def diagonal(self, A: Points) -> Floats:
        """k(a_i, a_i)."""
        parts = (A.take(slice(first, first + 128)) for first in range(0, len(A), 128))
        return np.concatenate([self.block(part, part).diagonal().copy() for part in parts])

    def precision(self, A: Points) -> float:
        """About the error of a value, in roundings of sqrt(k(a, a) k(b, b))."""
        return 1.0
