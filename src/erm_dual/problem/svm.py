"""The support vector machine in its textbook constraint forms."""

from typing import Any, Self

import numpy as np

from erm_dual import checks
from erm_dual.arrays import Floats
from erm_dual.errors import InputError
from erm_dual.problem.problem import Problem


class SVM(Problem):
    """A hinge or hard-margin problem that is stated, and reports, on the textbook scale.

        primal  min w'Hw / 2 + C sum s_i e_i   s.t. y_i z_i >= 1 - e_i, e_i >= 0

    That is C S times P. The hard margin has no slack e, and C = 1.
    """

    def __repr__(self) -> str:
        kind = "hard margin" if self.has_hard_margin else f"soft margin, C={self.C:g}"
        return f"SVM({kind}, {self._describe_data()})"

    def with_lam(self, lam: float) -> Self:
        """The same problem with C = 1 / (lam S), which must be finite."""
        if checks.nonnegative_number("lam", lam) == 0:
            raise InputError(
                "lam=0 cannot go with an SVM form, whose objective is divided by lam."
                " State a Problem with the hinge loss instead"
            )
        return super().with_lam(lam)

    @property
    def scale(self) -> float:
        return 1.0 / self.lam

    def multipliers(self, alpha: Floats) -> dict[str, Floats]:
        """a_i = C s_i y_i alpha_i for the margin constraints, and C s_i - a_i for e_i >= 0."""
        cap = self.C * self.sample_weight
        margin = cap * self.y * alpha + 0.0  # adding 0 clears the sign of -0
        if self.has_hard_margin:
            return {"margin": margin}
        return {"margin": margin, "slack": np.subtract(cap, margin)}


def soft_margin_svm(
    X: Any,
    y: Any,
    C: float = 1.0,
    *,
    intercept: bool = False,
    sample_weight: Any = None,
    offset: Any = None,
    H: Any = None,
    kernel: Any = None,
) -> SVM:
    """min w'Hw / 2 + C sum s_i e_i, subject to y_i (w'x_i + b) >= 1 - e_i and e_i >= 0.

    An infinite C gives the hard margin.
    """
    C = checks.weight_of_loss(C)
    data = {"sample_weight": sample_weight, "offset": offset}
    return SVM(X, y, "hinge", C=C, intercept=intercept, H=H, kernel=kernel, **data)


def hard_margin_svm(
    X: Any,
    y: Any,
    *,
    intercept: bool = False,
    sample_weight: Any = None,
    offset: Any = None,
    H: Any = None,
    kernel: Any = None,
) -> SVM:
    """min w'Hw / 2, subject to y_i (w'x_i + b) >= 1 for every row of positive weight."""
    data = {"sample_weight": sample_weight, "offset": offset}
    return SVM(X, y, "hard_margin", intercept=intercept, H=H, kernel=kernel, **data)
