"""The problem, and the one place where its signs and scales are defined."""

import copy
import math
from collections.abc import Callable
from dataclasses import FrozenInstanceError
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from erm_dual.arrays import Floats, Matrix, is_chunked
from erm_dual.compiled import loss_calls
from erm_dual.compiled.threads import default_threads, run_all, shares, using_threads
from erm_dual.errors import InputError
from erm_dual.kernels import Kernel, as_kernel
from erm_dual.losses import HardMargin, Hinge, Loss, SmoothedHinge, SquaredHinge, as_loss
from erm_dual.losses.code import compile_loss
from erm_dual.problem import checks
from erm_dual.problem.columns import column_names, penalty_by_name
from erm_dual.problem.design import Design, by_design
from erm_dual.problem.factoring import as_metric
from erm_dual.problem.free_directions import require_minimizer
from erm_dual.problem.gram import Gram, KernelNorm
from erm_dual.problem.metric import Identity, Metric
from erm_dual.problem.penalty import Conjugate, conjugate
from erm_dual.problem.rows import read_data
from erm_dual.problem.separable import Separable, as_separable


class Problem:
    """A regularized risk minimization problem, with scores z_i = w'x_i + b and S = sum s_i.

        primal    P(w, b)  = (1/S) sum s_i phi_i(z_i) + (lam/2) w'Hw
        dual      D(alpha) = (1/S) sum s_i * -phi_i*(-alpha_i) - (lam/2) w(alpha)' H w(alpha)
        recovery  w(alpha) = H^-1 (sum s_i alpha_i x_i) / (lam S)

    Args:
        X: n rows by d columns: an array, a SciPy sparse matrix, a list of rows, a data frame, or
            a Dask array. It is used in place, never changed, and must not change meanwhile.
        y: n targets. For a classification loss any two labels; the one that sorts last is +1.
        loss: a name such as "hinge", or an object from `erm_dual.losses`.
        lam: the weight of the penalty. Give exactly one of lam and C.
        C: another way to give lam = 1 / (C S). The hard margin needs neither, and takes C = 1.
            With a hinge loss, an infinite C means the hard margin.
        intercept: whether b is free, and unpenalized, or 0.
        sample_weight: the weights s_i >= 0, by default 1.
        H: symmetric and positive semidefinite, as its diagonal or a dense or sparse matrix; by
            default I. Like b, the directions of its null space are free.
        kernel: one from `erm_dual.kernels`, its name, a function of two blocks of rows, or
            "precomputed". The scores are then z_i = sum_j coef_j k(x_j, x_i) + b, and coef, whose
            recovery formula is s_i alpha_i / (lam S), takes the place of w.
        l1: adds sum l1_j |w_j| to P. A number, or one for each column.
        bounds: (lower, upper) for w, each a number, one for each column, or None.

    A pandas Series or data frame for H, l1 or bounds is matched to X's columns by name.
    """

    design: Design
    y: Floats  #: the targets, with labels as -1 and +1
    classes: NDArray[Any] | None  #: the labels that stand for -1 and +1
    feature_names: list[Any] | None
    loss: Loss
    has_hard_margin: bool
    lam: float
    intercept: bool
    sample_weight: Floats
    total_weight: float
    metric: Metric
    separable: Separable | None  #: l1 and the bounds
    kernel: Kernel | None  #: with gamma="scale" worked out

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
        data = read_data(X, y, sample_weight, loss.classification, kernel)
        design, targets, classes, weights, total, seen, counted = data
        if classes is not None and intercept and abs(counted.sum()) == len(counted):
            cause = "y has only one class"
            if abs(seen.sum()) < len(seen):
                cause = "sample_weight: only one class has positive sample weight"
            raise InputError(f"{cause}, so an intercept would run off to infinity")
        if classes is None:
            checks.require_not_tiny("y", counted)
        loss.check_targets(counted, intercept)
        hard = isinstance(loss, HardMargin)
        if hard and lam is None and C is None:
            C = 1.0
        lam = _penalty_weight(lam, C, total)
        separable = as_separable(l1, bounds, design.d)
        if kernel is None:
            metric = as_metric(H, design.d)
            is_searchable = metric.null is not None and not is_chunked(X)
            if is_searchable and (escapes := loss.escapes(targets)) is not None:
                escapes = np.where(weights > 0, escapes, np.nan)
                require_minimizer(loss.name, escapes, design, metric.null, separable, intercept)
        else:
            if H is not None or separable is not None:
                other = "H" if separable is None else "l1" if separable.has_l1 else "bounds"
                raise InputError(f"kernel cannot go with {other}: a kernel model has no w")
            with using_threads(default_threads()):
                design = Gram.checked(design, kernel)
            kernel, metric = design.kernel, KernelNorm(design)
        vars(self).update(
            design=design,
            y=targets,
            classes=classes,
            feature_names=names,
            loss=loss,
            has_hard_margin=hard,
            lam=lam,
            intercept=intercept,
            sample_weight=weights,
            total_weight=total,
            metric=metric,
            separable=separable,
            kernel=kernel,
        )

    def __setattr__(self, name: str, value: Any) -> None:
        raise FrozenInstanceError(f"a Problem cannot change; state a new one with another {name}")

    def __getstate__(self) -> dict[str, Any]:
        # Compiled addresses mean nothing in another process, or for another loss.
        return {name: value for name, value in vars(self).items() if name not in ("code", "domain")}

    def __repr__(self) -> str:
        return f"Problem({self.loss!r}, lam={self.lam:g}, {self._describe_data()})"

    def _describe_data(self) -> str:
        facts = [f"{self.design.n} rows x {self.X.shape[1]} columns"]
        facts += ["intercept"] * self.intercept + ["weighted"] * self.is_weighted
        facts += [f"kernel {self.kernel!r}"] * (self.kernel is not None)
        facts += ["with H"] * self.has_metric + ["l1"] * bool(np.any(self.l1))
        return ", ".join(facts + ["bounds"] * (self.bounds is not None))

    def _replace(self, **fields: Any) -> Self:
        """A problem that shares everything but these fields, which are taken unchecked."""
        other = copy.copy(self)
        vars(other).update(fields)
        return other

    def with_lam(self, lam: float) -> Self:
        """The same problem, sharing its data, with another lam."""
        return self._replace(
            lam=_penalty_weight(checks.positive_number("lam", lam), None, self.total_weight)
        )

    def with_gram(self, gram: Gram) -> Self:
        """The same kernel problem, reading its Gram matrix through `gram`."""
        return self._replace(design=gram, metric=KernelNorm(gram))

    @property
    def X(self) -> Matrix:
        """The caller's rows, as a C-ordered array or in CSR form."""
        return self.design.matrix

    @property
    def H(self) -> Matrix | None:
        """As a vector if it is diagonal, and None if it is the default."""
        return self.metric.matrix if self.has_metric else None

    @property
    def l1(self) -> Floats | float:
        """One for each column, or 0.0."""
        return self.separable.l1 if self.separable and self.separable.has_l1 else 0.0

    @property
    def bounds(self) -> tuple[Floats, Floats] | None:
        """The lower and the upper bound of each w_j, or None."""
        h = self.separable
        return (h.lower, h.upper) if h and h.has_bounds else None

    @property
    def has_definite_quadratic_penalty(self) -> bool:
        return self.separable is None and self.metric.null is None

    @property
    def C(self) -> float:
        """1 / (lam S)."""
        return 1.0 / (self.lam * self.total_weight)

    @property
    def is_chunked(self) -> bool:
        """Whether the rows are in Dask arrays, as y, the weights, scores and alpha then are too."""
        return is_chunked(self.y)

    @property
    def is_weighted(self) -> bool:
        return bool((self.sample_weight != 1).any())

    @property
    def has_metric(self) -> bool:
        return type(self.metric) not in (Identity, KernelNorm)

    @property
    def scale(self) -> float:
        """Reported objective values are this multiple of P and D."""
        return 1.0

    @cached_property
    def code(self) -> loss_calls.LossCode:
        return compile_loss(self.loss)

    @cached_property
    def domain(self) -> tuple[Floats, Floats]:
        """The lower and upper bound of each alpha_i."""
        return loss_calls.bounds(self.code, self.y)

    def risk(self, scores: Floats) -> float:
        """(1/S) sum s_i phi_i(z_i)."""
        return weighted_mean(self, loss_calls.risk, scores)

    def conjugate_risk(self, alpha: Floats) -> float:
        """(1/S) sum s_i phi_i*(-alpha_i)."""
        return weighted_mean(self, loss_calls.conjugate_risk, alpha)

    def penalty(self, w: Floats) -> float:
        """(lam/2) w'Hw + sum l1_j |w_j|, and infinite outside the bounds."""
        quadratic = 0.5 * self.lam * self.metric.square_norm(w)
        return quadratic if self.separable is None else quadratic + self.separable.value(w)

    def penalty_at(self, w: Floats, b: float, scores: Floats) -> float:
        """`penalty`, where the scores at (w, b) are known. With a kernel that saves K coef."""
        if self.kernel is None:
            return self.penalty(w)
        return 0.5 * self.lam * max(float(w.dot(scores - b)), 0.0)

    def recover(self, alpha: Floats, near: Floats | None = None) -> Floats:
        """w(alpha), or with a kernel coef(alpha).

        What alpha leaves open is taken from the point `near`: the part along free directions, and
        mu where l1 or bounds meet an H that is not diagonal.
        """
        if self.kernel is not None:
            return self.C * self.sample_weight * alpha
        combination = self.design.combine(self.sample_weight * alpha)
        return self.conjugate_penalty(
            combination, np.zeros(self.design.d) if near is None else near
        ).w

    def conjugate_penalty(self, combination: Floats, near: Floats) -> Conjugate:
        """Given sum s_i alpha_i x_i."""
        v = combination / self.total_weight
        return conjugate(self.lam, self.metric, self.separable, v, near)

    def multipliers(self, alpha: Floats) -> dict[str, Floats]:
        """The multipliers of the primal's constraints, by name."""
        return {"scores": self.sample_weight * alpha / self.total_weight}


@by_design
def weighted_mean(problem: Problem, weighted_sum: Callable[..., float], x: Floats) -> float:
    code, y, s, count = problem.code, problem.y, problem.sample_weight, shares(5 * len(x))
    if count == 1:
        return weighted_sum(code, x, y, s) / problem.total_weight
    parts = list(zip(*(np.array_split(array, count) for array in (x, y, s)), strict=True))
    return sum(run_all(lambda part: weighted_sum(code, *part), parts)) / problem.total_weight


def loss_at_infinite_C(loss: Loss, l1: Any) -> Loss:
    """As C grows, a loss that is 0 exactly from margin 1 on becomes the hard margin."""
    if type(loss) not in (Hinge, SquaredHinge, SmoothedHinge, HardMargin):
        raise InputError(
            f"C=inf means the hard margin, which needs a hinge loss, not {loss.name!r}."
            " Give a finite C"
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
    value = checks.positive_number(name, value)
    if not abs(math.log(value) + math.log(total_weight)) < math.log(checks.LARGEST):
        raise InputError(f"{name}={value:g} is too extreme for float64 at this total sample weight")
    return value if C is None else 1.0 / (value * total_weight)


def require_problem(problem: Any) -> Problem:
    if not isinstance(problem, Problem):
        raise InputError(
            f"problem must be a Problem or an SVM form, not a {type(problem).__name__}"
        )
    return problem
