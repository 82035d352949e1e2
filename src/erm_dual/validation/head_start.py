"""The backend with which someone else's answer becomes the start of our own solve."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from erm_dual.backends.protocol import Run
from erm_dual.canonical import Candidate
from erm_dual.compiled import loss_calls
from erm_dual.problem import Problem
from erm_dual.solving.choice import able_backend


@dataclass(frozen=True)
class HeadStart:
    """Offers the answer itself, which may need no more work, and then goes on from it by "auto"."""

    answer: Candidate
    completed: Candidate  #: with an alpha, if the answer's w implies one
    value: float  #: P at the answer

    name = "auto"

    @classmethod
    def of(cls, problem: Problem, answer: Candidate) -> HeadStart:
        return cls(answer, *_completed(problem, answer))

    def refusal(self, problem: Problem) -> None:
        return None

    def candidates(self, problem: Problem, run: Run) -> Iterator[Candidate]:
        start, at_zero = self.completed, problem.rows.plus_offset(np.zeros_like(problem.y))
        if start.w is not None and not self.value < problem.risk(at_zero):
            start = Candidate(alpha=self.answer.alpha)  # w = 0 is the better start
        if self.answer.alpha is not None or _may_be_proof(problem, start, run.tol * self.value):
            yield start
        run.start = None if start.w is None and start.alpha is None else start
        yield from able_backend(problem, "auto", None).candidates(problem, run)


def _may_be_proof(problem: Problem, start: Candidate, gap: float) -> bool:
    """The gap is at least (lam/2) |w - w(alpha)|^2, which is quicker to find."""
    if start.w is None or start.alpha is None:
        return False
    residual = start.w - problem.recover(start.alpha, start.w)
    return bool(problem.penalty.quadratic(residual) <= gap)


def _completed(problem: Problem, answer: Candidate) -> tuple[Candidate, float]:
    """The answer with an alpha, if its w implies one, and its P."""
    w, b, alpha = answer
    if w is None:
        return answer, math.inf
    w = problem.penalty.clip(w)
    z, s = problem.scores(w, b), problem.sample_weight
    value = problem.risk(z) + problem.penalty_at(w, b, z)
    if alpha is None and problem.kernel is not None:
        alpha = np.divide(w, problem.C * s, np.zeros(len(w)), where=s > 0)
    elif alpha is None and value < math.inf and problem.loss.smooth and not problem.is_chunked:
        alpha, curvature = loss_calls.steps(problem.code, np.zeros(len(z)), z, 0.0, problem.y)
        if problem.intercept and (total := s.dot(curvature)) > 0:
            alpha -= curvature * (s.dot(alpha) / total)  # a Newton step in b makes sum s alpha 0
    return Candidate(w, b, alpha), value
