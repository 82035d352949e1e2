"""What scikit-learn's linear models minimize."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from erm_dual import losses
from erm_dual.arrays import Floats
from erm_dual.validation.audit.sample import Sample, Split, class_numbers, each_target, one_vs_rest
from erm_dual.validation.audit.task import BY_C, Task, dense, refusal
from erm_dual.validation.bias import with_constant_column


def linear_svr(estimator: Any, sample: Sample) -> Iterator[Task]:
    loss = losses.BY_NAME[estimator.loss](estimator.epsilon)  # type: ignore[call-arg]
    return _by_C(estimator, sample, each_target(estimator, sample), loss, is_liblinear=True)


def linear_svc(estimator: Any, sample: Sample) -> Iterator[Task]:
    if estimator.multi_class != "ovr":
        raise refusal(estimator, "multi_class='crammer_singer'", "that loss couples the classes")
    splits, ratio = _by_class(estimator, sample, sample.weights), float(estimator.penalty == "l1")
    return _by_C(estimator, sample, splits, losses.as_loss(estimator.loss), True, ratio)


def logistic_regression(estimator: Any, sample: Sample) -> Iterator[Task]:
    if len(estimator.classes_) > 2:
        reason = "it couples the classes. OneVsRestClassifier(LogisticRegression()) can be audited"
        raise refusal(estimator, "the multinomial loss", reason)
    ratio, is_liblinear = estimator.l1_ratio or 0.0, estimator.solver == "liblinear"
    splits = _by_class(estimator, sample, sample.weights)
    return _by_C(estimator, sample, splits, losses.Logistic(), is_liblinear, ratio)


def ridge(estimator: Any, sample: Sample) -> Iterator[Task]:
    count = len(np.atleast_2d(estimator.coef_))
    splits: Iterable[Split]
    if not hasattr(estimator, "classes_"):
        splits = each_target(estimator, sample, count)
    elif sample.y.size > len(sample.y):
        raise refusal(estimator, "several labels for each row", "audit each label's own model")
    else:
        splits = _by_class(estimator, sample, weighs_the_rest=True)
    return _tasks(estimator, sample, splits, losses.Squared(), estimator.alpha, "that is alpha / S")


def least_squares(estimator: Any, sample: Sample) -> Iterator[Task]:
    splits = each_target(estimator, sample, len(np.atleast_2d(estimator.coef_)))
    return _tasks(estimator, sample, splits, losses.Squared(), 0.0, "it has no penalty")


def elastic_net(estimator: Any, sample: Sample) -> Iterator[Task]:
    """Lasso is the case l1_ratio = 1."""
    return _by_alpha(estimator, sample, losses.Squared(), estimator.l1_ratio)


def poisson(estimator: Any, sample: Sample) -> Iterator[Task]:
    return _by_alpha(estimator, sample, losses.Poisson(), estimator.l1_ratio)


def quantile(estimator: Any, sample: Sample) -> Iterator[Task]:
    return _by_alpha(estimator, sample, losses.Quantile(estimator.quantile), 1.0)


def sgd(estimator: Any, sample: Sample) -> Iterator[Task]:
    ratio = {"l1": 1.0, "elasticnet": estimator.l1_ratio}.get(estimator.penalty, 0.0)
    if estimator.early_stopping:
        raise refusal(estimator, "early_stopping=True", "it does not tell which rows it held out")
    if estimator.loss == "perceptron" or estimator.learning_rate in ("pa1", "pa2"):
        what = f"loss={estimator.loss!r}, learning_rate={estimator.learning_rate!r}"
        raise refusal(estimator, what, "that does not seek the minimum of a penalized risk")
    loss, factor = _sgd_loss(estimator.loss, estimator.epsilon)
    is_classifier = hasattr(estimator, "classes_")
    splits = _by_class(estimator, sample) if is_classifier else each_target(estimator, sample)
    terms = "that is alpha n / S" + " / 4, since its own loss is 4 phi" * (factor == 4)
    strength = estimator.alpha * len(sample.y) / factor
    if estimator.penalty is None:
        strength, terms = 0.0, "it has no penalty"
    return _tasks(estimator, sample, splits, loss, strength, terms, ratio)


def _sgd_loss(name: str, epsilon: float) -> tuple[losses.Loss, float]:
    """(phi, c), where the estimator's loss is c * phi."""
    if name == "modified_huber":
        return losses.SmoothedHinge(2.0), 4.0
    if name == "huber" or name.endswith("epsilon_insensitive"):
        return losses.BY_NAME[name](epsilon), 1.0  # type: ignore[call-arg]
    return losses.as_loss({"log_loss": "logistic", "squared_error": "squared"}.get(name, name)), 1.0


def _by_class(
    estimator: Any, sample: Sample, counts: Floats | None = None, weighs_the_rest: bool = False
) -> Iterator[Split]:
    """For "balanced" class weights it counts rows, or else sums `counts` over them."""
    from sklearn.utils.class_weight import compute_class_weight

    classes, numbers = estimator.classes_, class_numbers(estimator, sample.y)
    if len(classes) < 2 or len(classes) > max(estimator.coef_.shape[0], 2):
        raise refusal(estimator, "one class, or one whose weights are all 0", "it left that out")
    factors = compute_class_weight(
        estimator.class_weight, classes=classes, y=classes[numbers], sample_weight=counts
    )
    weights = sample.weights * factors[numbers]
    return one_vs_rest(classes, numbers, weights, weights if weighs_the_rest else sample.weights)


def _by_alpha(estimator: Any, sample: Sample, loss: losses.Loss, l1_ratio: float) -> Iterator[Task]:
    """For a regression whose alpha weighs the penalty against the mean loss."""
    splits = each_target(estimator, sample, len(np.atleast_2d(estimator.coef_)))
    strength = estimator.alpha * sample.weights.sum()
    return _tasks(estimator, sample, splits, loss, strength, "that is alpha", l1_ratio)


def _by_C(
    estimator: Any,
    sample: Sample,
    splits: Iterable[Split],
    loss: losses.Loss,
    is_liblinear: bool,
    l1_ratio: float = 0.0,
) -> Iterator[Task]:
    scaling = estimator.intercept_scaling if is_liblinear and estimator.fit_intercept else None
    scaling = 1.0 if scaling == "deprecated" else scaling
    return _tasks(estimator, sample, splits, loss, *_strength(estimator), l1_ratio, scaling)


def _strength(estimator: Any) -> tuple[float, str]:
    """LogisticRegression takes alpha = 1 / C, unless it is given the deprecated C."""
    C = estimator.C
    return (estimator.alpha, "that is alpha / S") if C == "deprecated" else (1 / float(C), BY_C)


def _tasks(
    estimator: Any,
    sample: Sample,
    splits: Iterable[Split],
    loss: losses.Loss,
    strength: Floats | float,
    terms: str,
    l1_ratio: float = 0.0,
    scaling: float | None = None,
) -> Iterator[Task]:
    """A task for each row of `coef_`, whose penalty has the weight `strength` / S."""
    X, W = sample.X, np.atleast_2d(dense(estimator.coef_))
    intercepts = np.broadcast_to(dense(estimator.intercept_), len(W))
    if scaling is not None:
        X, W = with_constant_column(X, scaling), np.column_stack([W, intercepts / scaling])
        intercepts = np.zeros(len(W))
        terms += "; its intercept is penalized, as the weight of a last column"
        terms += f" equal to {scaling:g}"
    if l1_ratio:
        terms += ", times 1 - l1_ratio; the rest of that weight goes to |w|_1, which is added"
    options: dict[str, Any] = {"intercept": bool(estimator.fit_intercept) and scaling is None}
    if getattr(estimator, "positive", False):
        options["bounds"], terms = (0.0, math.inf), f"{terms}, and w >= 0"
    strengths = np.broadcast_to(np.ravel(strength), len(W))
    for k, split in enumerate(splits):
        total = float(strengths[k] / split.weights.sum())
        options |= {"l1": total * l1_ratio} if l1_ratio else {}
        problem = split.problem(X, loss, lam=total * (1 - l1_ratio), **options)
        yield Task(split.name, problem, W[k], intercepts[k], terms)
