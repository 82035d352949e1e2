"""`Problem`: checks what the user states, and lowers it to the canonical form."""

import math
from dataclasses import FrozenInstanceError
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from erm_dual import checks
from erm_dual.arrays import Floats, Matrix, is_chunked
from erm_dual.canonical import CanonicalForm
from erm_dual.canonical.factoring import as_metric
from erm_dual.canonical.metric import Identity, KernelNorm, Metric, Norm, diagonal_metric
from erm_dual.canonical.penalty import KernelPenalty, Penalty, WeightPenalty
from erm_dual.canonical.separable import Separable, as_separable
from erm_dual.errors import InputError
from erm_dual.kernels import Kernel, as_kernel
from erm_dual.losses import HardMargin, Hinge, Loss, SmoothedHinge, SquaredHinge, as_loss
from erm_dual.problem.columns import column_names, penalty_by_name
from erm_dual.problem.minimizer import require_minimizer
from erm_dual.problem.reading import read_data
from erm_dual.runtime.threads import default_threads, using_threads
from erm_dual.sources.gram import Gram


class Problem(CanonicalForm[Any, Any]):
    """A regularized risk minimization problem, with scores z_i = w'x_i + b + o_i and S = sum s_i.

        primal    P(w, b)  = (1/S) sum s_i phi_i(z_i) + (lam/2) w'Hw
        dual      D(alpha) = -(1/S) sum s_i (phi_i*(-alpha_i) + alpha_i o_i) - (lam/2) w'Hw
        recovery  w(alpha) = H^-1 (sum s_i alpha_i x_i) / (lam S), which is the w in D

    Args:
        X: n rows by d columns: an array, a SciPy sparse matrix, a list of rows, a data frame, or
            a Dask array. It is used in place, never changed, and must not change meanwhile.
        y: n targets. For a classification loss any two labels; the one that sorts last is +1.
        loss: a name such as "hinge", or an object from `erm_dual.losses`.
        lam: the weight of the quadratic penalty, which may be 0. Give exactly one of lam and C.
        C: another way to give lam = 1 / (C S). The hard margin needs neither, and takes C = 1.
            With a hinge loss, an infinite C means the hard margin.
        intercept: whether b is free, and unpenalized, or 0.
        sample_weight: the weights s_i >= 0, by default 1.
        offset: a known number o_i that is added to each row's score, by default 0.
        H: symmetric and positive semidefinite, as its diagonal or a dense or sparse matrix; by
            default I. Like b, the directions of its null space are free.
        kernel: one from `erm_dual.kernels`, its name, a function of two blocks of rows, or
            "precomputed". The scores are then z_i = sum_j coef_j k(x_j, x_i) + b, and coef, whose
            recovery formula is s_i alpha_i / (lam S), takes the place of w.
        l1: adds sum l1_j |w_j| to P. A number, or one for each column.
        bounds: (lower, upper) for w, each a number, one for each column, or None.

    A pandas Series or data frame for H, l1 or bounds is matched to X's columns by name.
    """

    classes: NDArray[Any] | None  #: the labels that stand for -1 and +1
    feature_names: list[Any] | None
    lam: float
    kernel: Kernel | None  #: with gamma="scale" worked out
    _H: Norm  # as it was stated. At lam = 0 the penalty holds H = 0 in its place.

    def __init__(
        self,
        X: Any,
        y: Any,
        loss: str | Loss,
        *,
        lam: float | None = None,
        C: float | None = None,
        intercept: bool = False,
        sample_weight: Any = None,
        offset: Any = None,
        H: Any = None,
        kernel: Any = None,
        l1: Any = 0.0,
        bounds: Any = None,
    ) -> None:
        loss, intercept = as_loss(loss), checks.flag("intercept", intercept)
        if kernel is not None and is_chunked(X):
            raise InputError("kernel cannot go with Dask input: it pairs rows across all blocks")
        kernel, names = None if kernel is None else as_kernel(kernel), column_names(X)
        H, l1, bounds = penalty_by_name(names, H, l1, bounds).values()
        if lam is None and C is not None and checks.weight_of_loss(C) == math.inf:
            loss, C = loss_at_infinite_C(loss, l1), 1.0
        design, rows, classes = read_data(X, y, sample_weight, offset, loss, intercept, kernel)
        if isinstance(loss, HardMargin) and lam is None and C is None:
            C = 1.0
        lam, h = _penalty_weight(lam, C, rows.total_weight), as_separable(l1, bounds, design.d)
        metric: Norm
        if kernel is None:
            metric = as_metric(H, design.d)
        else:
            if H is not None or h is not None:
                other = "H" if h is None else "l1" if h.has_l1 else "bounds"
                raise InputError(f"kernel cannot go with {other}: a kernel model has no w")
            with using_threads(default_threads()):
                design = Gram.checked(design, kernel)
            kernel, metric = design.kernel, KernelNorm(design)
        vars(self).update(loss=loss, design=design, rows=rows, intercept=intercept, kernel=kernel)
        vars(self).update(self._lowered(lam, metric, h), classes=classes, feature_names=names)
        require_minimizer(self)

    def _lowered(self, lam: float, H: Norm, h: Separable | None) -> dict[str, Any]:
        """The fields that describe the penalty. lam = 0 becomes H = 0, with C = 1."""
        penalty: Penalty
        if isinstance(H, Metric):
            lowered = H if lam else diagonal_metric(np.zeros(self.design.d))
            penalty = WeightPenalty(lam or 1 / self.total_weight, lowered, h)
        elif lam:
            penalty = KernelPenalty.of(lam, self.design)
        else:
            raise InputError(
                "lam=0 cannot go with a kernel: without a penalty, nothing chooses among the many"
                " functions that fit the rows equally well. Give a small positive lam"
            )
        return {"penalty": penalty, "lam": lam, "_H": H}

    def __setattr__(self, name: str, value: Any) -> None:
        raise FrozenInstanceError(f"a Problem cannot change; state a new one with another {name}")

    def __repr__(self) -> str:
        return f"Problem({self.loss!r}, lam={self.lam:g}, {self._describe_data()})"

    def _describe_data(self) -> str:
        facts = [f"{self.design.n} rows x {self.X.shape[1]} columns"]
        facts += ["intercept"] * self.intercept + ["weighted"] * self.is_weighted
        facts += ["offsets"] * (self.offset is not None)
        facts += [f"kernel {self.kernel!r}"] * (self.kernel is not None)
        facts += ["with H"] * self.has_metric + ["l1"] * bool(np.any(self.l1))
        return ", ".join(facts + ["bounds"] * (self.bounds is not None))

    def with_lam(self, lam: float) -> Self:
        """The same problem, sharing its data, with another lam."""
        lam = _penalty_weight(checks.nonnegative_number("lam", lam), None, self.total_weight)
        other = self._replace(**self._lowered(lam, self._H, self.penalty.separable))
        if lam == 0 < self.lam:
            require_minimizer(other)
        return other

    def with_H(self, H: Metric) -> Self:
        return self._replace(**self._lowered(self.lam, H, self.penalty.separable))

    def with_gram(self, gram: Gram) -> Self:
        """The same kernel problem, reading its Gram matrix through `gram`."""
        penalty = KernelPenalty.of(self.lam, gram)
        return self._replace(design=gram, penalty=penalty, _H=penalty.metric)

    @property
    def X(self) -> Matrix:
        """The caller's rows, as a C-ordered array or in CSR form."""
        return self.design.matrix

    @property
    def offset(self) -> Floats | None:
        """One for each row, or None if none was given."""
        return self.rows.offset

    @property
    def H(self) -> Matrix | None:
        """As a vector if it is diagonal, and None if it is the default."""
        return self._H.matrix if isinstance(self._H, Metric) and self.has_metric else None

    @property
    def l1(self) -> Floats | float:
        """One for each column, or 0.0."""
        h: Separable | None = self.penalty.separable
        return h.l1 if h and h.has_l1 else 0.0

    @property
    def bounds(self) -> tuple[Floats, Floats] | None:
        """The lower and the upper bound of each w_j, or None."""
        h = self.penalty.separable
        return (h.lower, h.upper) if h and h.has_bounds else None

    @property
    def C(self) -> float:
        """1 / (lam S), which is infinite at lam = 0."""
        return self.loss_weight if self.lam else math.inf

    @property
    def is_chunked(self) -> bool:
        """Whether the rows are in Dask arrays, as y, the weights, scores and alpha then are too."""
        return is_chunked(self.y)

    @property
    def is_weighted(self) -> bool:
        return bool((self.sample_weight != 1).any())

    @property
    def has_metric(self) -> bool:
        return type(self._H) not in (Identity, KernelNorm)

    @property
    def scale(self) -> float:
        """Reported objective values are this multiple of P and D."""
        return 1.0

    def multipliers(self, alpha: Floats) -> dict[str, Floats]:
        """The multipliers of the primal's constraints, by name."""
        return {"scores": self.sample_weight * alpha / self.total_weight}


def loss_at_infinite_C(loss: Loss, l1: Any) -> Loss:
    """As C grows, a loss that is 0 exactly from margin 1 on becomes the hard margin."""
    if type(loss) not in (Hinge, SquaredHinge, SmoothedHinge, HardMargin):
        raise InputError(
            f"C=inf means the hard margin, which needs a hinge loss, not {loss.name!r}."
            " Give a finite C. To drop the quadratic penalty, state an erm_dual.Problem with lam=0"
        )
    if l1 is not None and checks.real_array("l1", l1).any():
        raise InputError(
            "C=inf cannot go with l1, which is weighed against the mean loss and not against C."
            " Give a finite C, or loss='hard_margin'"
        )
    return HardMargin()


def _penalty_weight(lam: Any, C: Any, total_weight: float) -> float:
    if (lam is None) == (C is None):
        given = "neither was" if lam is None else "both were"
        raise InputError(f"give exactly one of lam and C, but {given} given")
    name, value = ("lam", lam) if C is None else ("C", C)
    value = (checks.nonnegative_number if C is None else checks.positive_number)(name, value)
    if value and not abs(math.log(value) + math.log(total_weight)) < math.log(checks.LARGEST):
        raise InputError(f"{name}={value:g} is too extreme for float64 at this total sample weight")
    return value if C is None else 1.0 / (value * total_weight)


def require_problem(problem: Any) -> Problem:
    if not isinstance(problem, Problem):
        raise InputError(
            f"problem must be a Problem or an SVM form, not a {type(problem).__name__}"
        )
    return problem
