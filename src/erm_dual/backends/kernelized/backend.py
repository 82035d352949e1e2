"""Runs a native backend's method on a kernel problem."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from erm_dual.backends import substitutions
from erm_dual.backends.frame import first_intercept
from erm_dual.backends.kernelized.ascent import Ascent
from erm_dual.backends.kernelized.newton import Iteration
from erm_dual.backends.kernelized.part import Part
from erm_dual.backends.newton import Newton
from erm_dual.backends.protocol import Backend, Run
from erm_dual.backends.sdca import SDCA
from erm_dual.certificate.judge import Candidate
from erm_dual.certificate.repair import feasible_multipliers
from erm_dual.kernels import Linear
from erm_dual.problem import Problem
from erm_dual.problem.features import on_features
from erm_dual.problem.gram import Gram

#: Up to this many rows, a last attempt is made on a factor of K.
_FACTORED_ROWS = 2000
_MOST_STEPS, _MOST_REJECTIONS = 300, 8


@dataclass(frozen=True)
class Kernelized:
    """ "sdca" ascends by blocks, and "newton" works on all rows. "auto" starts with the first,
    unless the loss is smooth and makes every multiplier nonzero.
    """

    linear: Backend

    @property
    def name(self) -> str:
        return self.linear.name

    def refusal(self, problem: Problem) -> None:
        return None

    def candidates(self, problem: Problem, run: Run) -> Iterator[Candidate]:
        loss, may_use_newton = problem.loss, self.name != SDCA.name
        if isinstance(problem.kernel, Linear):
            yield from self._on_the_rows_themselves(problem, run)
        else:
            part = _first_point(problem, run.start)
            if not may_use_newton or not (
                self.name == Newton.name or (loss.smooth and loss.never_flat)
            ):
                yield from _ascend(part, run, may_use_newton)
            if may_use_newton and not run.is_over(SDCA.name):
                yield from _newton(part, run)
        is_over = run.is_over(SDCA.name) or run.is_over(Newton.name)
        if may_use_newton and problem.design.n <= _FACTORED_ROWS and not is_over:
            change, run.start, run.memory = substitutions.without_kernel(problem), None, {}
            yield from map(change.restore, Newton().candidates(change.problem, run))

    def _on_the_rows_themselves(self, problem: Problem, run: Run) -> Iterator[Candidate]:
        """The linear kernel's features are X's own columns."""
        assert isinstance(problem.design, Gram)
        data = problem.design.data
        if run.start is not None and run.start.w is not None:
            run.start = run.start._replace(w=data.combine(run.start.w))
        for _, b, alpha in self.linear.candidates(on_features(problem, data), run):
            yield Candidate(None if alpha is None else problem.recover(alpha), b, alpha)


def _first_point(problem: Problem, start: Candidate | None) -> Part:
    """The warm start, unless alpha = 0 is better."""
    w, b, alpha = start or Candidate()
    if alpha is None and w is not None:
        alpha = w / (problem.C * problem.sample_weight)  # repaired where s is 0
    if alpha is not None:
        part = Part.whole(problem, feasible_multipliers(problem, alpha), b * problem.intercept)
        if problem.conjugate_risk(part.alpha) + problem.penalty_at(part.coef, 0.0, part.f) < 0:
            return part
    return Part.whole(problem, np.zeros(problem.design.n), first_intercept(problem))


def _ascend(part: Part, run: Run, newton: bool) -> Iterator[Candidate]:
    total, rejections = part.problem.total_weight, 0
    rounds = Ascent(part, run, newton).rounds(lambda value: run.tol * value / 2**rejections)
    for count, (value, gap, closed) in enumerate(rounds):
        run.report(SDCA.name, count, value / total, (value - gap) / total)
        if closed or (run.seeks_witness(part.problem) and count.bit_count() == 1):
            yield Candidate(part.coef, part.b, part.alpha)
        if (rejections := rejections + closed) > _MOST_REJECTIONS:
            return
    yield Candidate(part.coef, part.b, part.alpha)


def _newton(part: Part, run: Run) -> Iterator[Candidate]:
    total, iteration, rejections = part.problem.total_weight, Iteration(part, run), 0
    steps = iteration.steps(lambda value: run.tol * value / 2**rejections)
    for count, closed in enumerate(steps, 1):
        value, gap = iteration.value / total, iteration.gap / total
        run.report(Newton.name, count, value, value - gap)
        if run.is_over(Newton.name) or count >= (run.max_iter or _MOST_STEPS):
            break
        if closed or (run.seeks_witness(part.problem) and count % 4 == 0):
            yield Candidate(iteration.c, iteration.b, iteration.alpha)
            rejections += closed
    yield Candidate(iteration.c, iteration.b, iteration.alpha)
