"""Other ways to write the right answer: with a flipped sign, or on another scale."""

from collections.abc import Iterator

import numpy as np

from erm_dual.arrays import Floats
from erm_dual.certificate.judge import Candidate
from erm_dual.certificate.polish import best_shifts
from erm_dual.problem import Problem
from erm_dual.validation.diagnosis.neighbours import Hypothesis
from erm_dual.validation.optimum import Optimum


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
    if problem.kernel is not None:
        claim = "coef has another scale: it is alpha, not s alpha / (lam S)"
        yield "w_scale", claim, Candidate(problem.recover(w), b)
        if problem.loss.classification:
            claim = "coef lacks the signs of the labels: y * coef is optimal"
            yield "flipped_sign", claim, Candidate(problem.y * w, b)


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
