"""The usual mistakes: problems next to the stated one, and other conventions for an answer."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from erm_dual import losses
from erm_dual.arrays import Floats
from erm_dual.certificate.judge import Candidate
from erm_dual.certificate.polish import best_shifts
from erm_dual.problem import Problem
from erm_dual.problem.metric import Diagonal, Identity
from erm_dual.validation.bias import with_penalized_intercept
from erm_dual.validation.optimum import Optimum


class Hypothesis(NamedTuple):
    """`answer` is optimal for `problem`. If so, `claim` says what went wrong."""

    cause: str
    claim: str
    problem: Problem
    answer: Candidate


def conventions(optimum: Optimum, half: Candidate) -> Iterator[Hypothesis]:
    """The right problem, with the answer written in another way."""
    readings = _readings_of_alpha if half.w is None else _readings_of_w
    for cause, claim, reading in readings(optimum, half):
        yield Hypothesis(cause, claim, optimum.problem, reading)


def _readings_of_w(optimum: Optimum, half: Candidate) -> Iterator[tuple[str, str, Candidate]]:
    problem, (w, b, _) = optimum.problem, half
    assert w is not None
    swapped = "; is the other label taken for +1?" if problem.loss.classification else ""
    yield "flipped_sign", f"the sign is flipped: (-w, -b) is optimal{swapped}", Candidate(-w, -b)
    if problem.intercept:
        yield (
            "intercept_sign",
            "the intercept's sign is flipped: (w, -b) is optimal",
            Candidate(w, -b),
        )
        best = sum(best_shifts(problem, problem.design.scores(w, 0.0))) / 2
        claim = f"only the intercept is wrong: w is optimal with b = {best:.9g}, not {b:.9g}"
        yield "wrong_intercept", claim, Candidate(w, best)


def _readings_of_alpha(optimum: Optimum, half: Candidate) -> Iterator[tuple[str, str, Candidate]]:
    problem, alpha = optimum.problem, half.alpha
    assert alpha is not None
    s, C, S = problem.sample_weight, problem.C, problem.total_weight
    signs: dict[str, Floats | float] = {"": 1.0, "-": -1.0}
    if problem.loss.classification:
        signs |= {"y * ": problem.y, "-y * ": -problem.y}
    scales: dict[str, Floats | float] = {"": 1.0, "C * s * ": C * s, "s / S * ": s / S}
    if problem.is_weighted:
        scales |= {"C * ": C, "s * ": s}
    for scale, size in scales.items():
        for sign, direction in signs.items():
            if sign or scale:
                cause = "alpha_scale" if scale else "alpha_sign"
                kind = "another scale" if scale else "a flipped sign"
                claim = f"alpha has {kind}: it is {sign}{scale}alpha*"
                yield cause, claim, Candidate(alpha=_quotient(alpha, direction * size))
    # w(alpha) is unique, although alpha need not be, so a constant factor shows in w.
    factor = _factor(problem, problem.recover(alpha), optimum.certificate.dual.w)
    claim = f"alpha has another scale: it is {factor:.6g} * alpha*"
    yield "alpha_scale", claim, Candidate(alpha=_quotient(alpha, factor))


def rescaled(optimum: Optimum, half: Candidate) -> Iterator[Hypothesis]:
    """w is a multiple of the optimum. A slip in the recovery formula does that."""
    if half.w is not None:
        factor = _factor(optimum.problem, half.w, optimum.certificate.primal.w)
        w, b = _quotient(half.w, factor), half.intercept
        for reading in (Candidate(w, b / (factor or 1.0)), Candidate(w, b))[: 1 + (b != 0)]:
            claim = f"w has another scale: it is {factor:.6g} times an optimal w"
            yield Hypothesis("w_scale", claim, optimum.problem, reading)


def _factor(problem: Problem, w: Floats, best: Floats) -> float:
    return float(w.dot(problem.metric.apply(best))) / (problem.metric.square_norm(best) or 1.0)


def _quotient(vector: Floats, divisor: Floats | float) -> Floats:
    quotient: Floats = np.divide(vector, divisor, np.zeros(len(vector)), where=divisor != 0)
    return quotient


def neighbours(problem: Problem, half: Candidate) -> Iterator[Hypothesis]:
    """Problems that differ from the stated one in one thing other than lam."""
    if problem.intercept:
        if half.intercept == 0:
            claim = "the intercept is missing: it solves the problem with b = 0"
            yield Hypothesis("missing_intercept", claim, problem._replace(intercept=False), half)
        yield _penalized_intercept(problem, half)
    elif half.w is None:
        claim = "it solves the problem with an intercept, which the stated one does not have"
        yield Hypothesis("extra_intercept", claim, problem._replace(intercept=True), half)
    for changes in (_other_weights, _other_penalties, _other_losses):
        for cause, claim, other in changes(problem):
            yield Hypothesis(cause, claim, other, half)


def _penalized_intercept(problem: Problem, half: Candidate) -> Hypothesis:
    claim = "the intercept is penalized: it solves the problem with (lam/2) b^2 added"
    if half.w is not None:
        half = Candidate(np.append(half.w, half.intercept))
    return Hypothesis("penalized_intercept", claim, with_penalized_intercept(problem), half)


def _other_weights(problem: Problem) -> Iterator[tuple[str, str, Problem]]:
    s = problem.sample_weight
    changes = []
    if problem.is_weighted:
        claim = "the sample weights are ignored: it solves the problem without them"
        changes.append(("ignored_weights", claim, np.ones(len(s))))
    for which, row in (("first", 0), ("last", len(s) - 1)):
        if 0 < s[row] < problem.total_weight:
            claim = f"the {which} row is skipped: it solves the problem without it"
            changes.append(("skipped_row", claim, np.where(np.arange(len(s)) == row, 0.0, s)))
    for cause, claim, weights in changes:
        other = problem._replace(sample_weight=weights, total_weight=float(weights.sum()))
        yield cause, f"{claim}, at the same lam", other
        yield cause, f"{claim}, at the same C", other.with_lam(1 / (problem.C * other.total_weight))


def _other_penalties(problem: Problem) -> Iterator[tuple[str, str, Problem]]:
    if problem.has_metric:
        plain = problem._replace(metric=Identity(problem.design.d))
        yield "ignored_H", "H is ignored: it solves the problem with H = I", plain
        if not isinstance(problem.metric, Diagonal):
            diagonal = problem._replace(metric=Diagonal(problem.metric.diagonal))
            yield "ignored_H", "it solves the problem with only the diagonal of H", diagonal


def _other_losses(problem: Problem) -> Iterator[tuple[str, str, Problem]]:
    loss = problem.loss
    others = [
        kind() for kind in losses.BY_NAME.values() if kind.classification == loss.classification
    ]
    if isinstance(loss, losses.Quantile):
        others.append(losses.Quantile(1 - loss.quantile))
    if "epsilon" in loss.parameters:
        tubes = (losses.EpsilonInsensitive, losses.SquaredEpsilonInsensitive)
        others += [tube(loss.parameters["epsilon"]) for tube in tubes]
    for other in dict.fromkeys(others):
        is_hard = isinstance(other, losses.HardMargin)
        if other != loss and not (isinstance(other, losses.Poisson) and problem.y.min() <= 0):
            claim = f"it solves the problem with another loss: {other!r}, not {loss!r}"
            yield "other_loss", claim, problem._replace(loss=other, has_hard_margin=is_hard)


def named_ratios(problem: Problem) -> dict[str, float]:
    """The ratios of lam to the stated one that have a usual cause."""
    n, S = problem.design.n, problem.total_weight
    ratios = {
        "the losses are summed, not averaged": 1 / S,
        "the losses are averaged twice, or C is taken for 1 / lam": S,
        "the penalty lacks its 1/2, or the loss has one too many": 2.0,
        "the loss lacks its 1/2, or the penalty has one too many": 0.5,
        "it divides by n - 1, not n": max(n - 1, 1) / n,
        "it divides by n + 1, not n": (n + 1) / n,
        "it divides by n, not by the sum of the weights": n / S,
        "C is taken for lam": problem.C / problem.lam,
        "lam is taken for C": 1 / (problem.lam**2 * S),
    }
    return {reason: ratio for reason, ratio in ratios.items() if ratio != 1}
