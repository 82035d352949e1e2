"""Other ways to write the right answer: with a flipped sign, or on another scale."""

from collections.abc import Iterator

import numpy as np

from erm_dual.arrays import Floats
from erm_dual.canonical import Candidate
from erm_dual.problem import Problem
from erm_dual.refinement.polish import best_shifts
from erm_dual.validation.bracket import Bracket
from erm_dual.validation.diagnosis.hypothesis import Hypothesis


def conventions(problem: Problem, half: Candidate) -> Iterator[Hypothesis]:
    """The right problem, with the answer written in another way."""
    readings = _readings_of_alpha if half.w is None else _readings_of_w
    return (
        Hypothesis(cause, claim, problem, read) for cause, claim, read in readings(problem, half)
    )


def _readings_of_w(problem: Problem, half: Candidate) -> Iterator[tuple[str, str, Candidate]]:
    w, b, _ = half
    assert w is not None
    swapped = "; is the other label taken for +1?" if problem.loss.classification else ""
    yield "flipped_sign", f"the sign is flipped: (-w, -b) is optimal{swapped}", Candidate(-w, -b)
    if problem.intercept:
        claim = "the intercept's sign is flipped: (w, -b) is optimal"
        yield "intercept_sign", claim, Candidate(w, -b)
    if problem.kernel is not None:
        claim = "coef has another scale: it is alpha, not s alpha / (lam S)"
        yield "w_scale", claim, Candidate(problem.recover(w), b)
        if problem.loss.classification:
            claim = "coef lacks the signs of the labels: y * coef is optimal"
            yield "flipped_sign", claim, Candidate(problem.y * w, b)


def _readings_of_alpha(problem: Problem, half: Candidate) -> Iterator[tuple[str, str, Candidate]]:
    assert half.alpha is not None
    s, C, S = problem.sample_weight, problem.C, problem.total_weight
    signs: dict[str, Floats | float] = {"": 1.0, "-": -1.0}
    if problem.loss.classification:
        signs |= {"y * ": problem.y, "-y * ": -problem.y}
    scales: dict[str, Floats | float] = {"": 1.0, "C * s * ": C * s, "s / S * ": s / S}
    if problem.is_weighted:
        scales |= {"C * ": C, "s * ": s}
    scales = {name: size for name, size in scales.items() if problem.lam or "C" not in name}
    for scale, size in scales.items():
        for sign, direction in signs.items():
            if sign or scale:
                cause = "alpha_scale" if scale else "alpha_sign"
                kind = "another scale" if scale else "a flipped sign"
                claim = f"alpha has {kind}: it is {sign}{scale}alpha*"
                alpha = np.divide(half.alpha, direction * size, np.zeros(len(s)), where=s > 0)
                yield cause, claim, Candidate(alpha=alpha)


def corrections(bracket: Bracket, half: Candidate) -> Iterator[Hypothesis]:
    """The answer is optimal once one number in it is fitted: its intercept, or its scale."""
    problem, (_, primal, dual), (w, b, alpha) = bracket.problem, bracket.certificate, half
    if w is None:
        assert alpha is not None
        # w(alpha) is unique, although alpha need not be, so a constant factor shows in w.
        if factor := _factor(problem, problem.recover(alpha), dual.w):
            claim = f"alpha has another scale: it is {factor:.4g} * alpha*"
            yield Hypothesis("alpha_scale", claim, problem, Candidate(alpha=alpha / factor))
        return
    if problem.intercept:
        best = sum(best_shifts(problem, problem.scores(w))) / 2
        claim = f"only the intercept is wrong: w is optimal with b = {best:.9g}, not {b:.9g}"
        yield Hypothesis("wrong_intercept", claim, problem, Candidate(w, best))
    if factor := _factor(problem, w, primal.w):
        claim = f"w has another scale: it is {factor:.4g} times an optimal w"
        for intercept in dict.fromkeys([b / factor, b]):
            yield Hypothesis("w_scale", claim, problem, Candidate(w / factor, intercept))


def _factor(problem: Problem, w: Floats, best: Floats) -> float:
    """The multiple of `best` that is nearest to w; 0 if it is so near 1 as to be no other scale."""
    image = problem.metric.apply(best) if problem.lam else best
    factor = float(w.dot(image)) / (float(best.dot(image)) or 1.0)
    return factor if 1e-3 < abs(factor - 1) < np.inf else 0.0
