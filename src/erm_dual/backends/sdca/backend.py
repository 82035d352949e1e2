"""The SDCA backend: rounds of compiled passes, with a candidate whenever the gap looks closed."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from erm_dual.backends.frame import Frame
from erm_dual.backends.protocol import Run
from erm_dual.backends.sdca import passes
from erm_dual.certificate.judge import Candidate
from erm_dual.errors import unknown_name
from erm_dual.problem import Problem, checks
from erm_dual.problem.geometry import directions

_SAMPLING = {
    "permutation": passes.PERMUTATION,
    "uniform": passes.UNIFORM,
    "importance": passes.IMPORTANCE,
}

#: Compiled code returns to Python, and so notices Ctrl-C, after reading this many entries.
_SLICE = 2e7
#: Without max_iter it gives up after the work of this many full passes, or this many entries.
_DEFAULT_PASSES, _DEFAULT_WORK = 2000, 2e9


@dataclass(frozen=True)
class SDCA:
    """Stochastic dual coordinate ascent (Shalev-Shwartz and Zhang, JMLR 14, 2013).

    Args:
        sampling: "permutation" shuffles the rows for each pass. "uniform" draws them with
            replacement, and "importance" favours those with a large norm.
        shrinking: set aside the rows that rest on a bound, and recheck them now and then.
    """

    sampling: str = "permutation"
    shrinking: bool = True

    name = "sdca"

    def __post_init__(self) -> None:
        if self.sampling not in _SAMPLING:
            raise unknown_name("sampling", self.sampling, _SAMPLING)
        checks.flag("shrinking", self.shrinking)

    def refusal(self, problem: Problem) -> None:
        return None

    def candidates(self, problem: Problem, run: Run) -> Iterator[Candidate]:
        ascent = Ascent(Frame(problem), run, self)
        budget = max(_DEFAULT_PASSES * ascent.pass_work, _DEFAULT_WORK)
        yield from ascent.candidates(budget if run.max_iter is None else math.inf)
        yield ascent.candidate()


class Ascent:
    """The state of one SDCA solve."""

    def __init__(self, frame: Frame, run: Run, options: SDCA) -> None:
        self.frame, self.run = frame, run
        problem, design = frame.problem, frame.design
        self.directions = directions(design, problem.metric)
        s, norms = problem.sample_weight, self.directions.square_norms
        column = 0.0
        if problem.intercept:  # a tenth of a typical row costs few passes, and keeps b nimble
            column = 0.1 * float(s.dot(norms)) / problem.total_weight or problem.lam
        order = np.flatnonzero(s)
        self.sweep = passes.Sweep(
            problem.y,
            s,
            np.maximum(problem.C * s * (norms + column), 1e-100),  # an empty row has q = 0
            problem.C,
            column,
            _SAMPLING[options.sampling],
            bool(options.shrinking),
            order,
            np.empty_like(order),
            np.zeros(design.n, dtype=np.bool_),
        )
        self.pass_work = design.work + 2 * passes.ROW_COST * design.n
        self.alpha, self.w = frame.multipliers_of(run.start), np.zeros(design.d)
        self._progress = np.zeros(1, passes.PROGRESS)
        self.state = self._progress[0]
        self.state["b"] = frame.intercept_of(run.start)
        self.state["random"] = run.seed % 2**64
        self.state["guard"] = math.inf
        self.state["active"] = len(order)
        self.dual = 0.0
        if run.start is not None:
            self._recompute_w()
            self.dual = self._dual()

    def candidate(self) -> Candidate:
        return self.frame.candidate(self.w, float(self.state["b"]), self.alpha)

    def candidates(self, budget: float) -> Iterator[Candidate]:
        """Ascend for `budget` entries read, offering each point whose estimated gap is closed."""
        run, state, problem = self.run, self.state, self.frame.problem
        last_pass = run.max_iter or 2**62
        caution, next_look = 1.0, 8 * self.pass_work
        while state["passes"] < last_pass and state["work"] < budget and run.time_left() > 0:
            target = caution * run.tol * max(self.dual, 0.0)
            if not self._advance(target, last_pass, budget):
                continue
            gap = float(state["gap"]) / problem.total_weight
            self.dual = self._dual()
            run.report(SDCA.name, int(state["passes"]), self.dual + gap, self.dual)
            closed = not gap > caution * run.tol * (self.dual + gap)
            if closed or (problem.has_hard_margin and state["work"] > next_look):
                yield self.candidate()  # a hard margin's diverging alpha points to its witness
                next_look = 2 * float(state["work"])
                if closed:
                    caution *= 0.5
                    if not caution > 1e-9:
                        return
                    self._recompute_w()
            state["active"] = len(self.sweep.order)

    def _advance(self, target: float, last_pass: int, budget: float) -> bool:
        """One slice of work. Returns whether it ended a round, after which all rows return."""
        state, problem = self.state, self.frame.problem
        bound = self.directions.bound
        if bound is not None:
            last_pass, before = int(state["passes"]) + 1, self.w.copy()
        finished = passes.run_passes(
            self.frame.design.rows,
            self.directions.rows,
            problem.code,
            self.sweep,
            self._progress,
            self.w,
            self.alpha,
            target * problem.total_weight,
            0.03,
            last_pass,
            min(float(state["work"]) + _SLICE, budget),
        )
        if bound is not None:
            # The steps maximized a lower model of D, with M <= H in place of H. Now apply H.
            self.w = before + problem.metric.solve(bound * (self.w - before))
        return finished

    def _recompute_w(self) -> None:
        problem = self.frame.problem
        self.w = problem.recover_from_sum(
            self.frame.design.combine(problem.sample_weight * self.alpha)
        )
        self.state["balance"] = problem.C * problem.sample_weight.dot(self.alpha)

    def _dual(self) -> float:
        """D, with the imbalance priced at its multiplier b."""
        problem, state = self.frame.problem, self.state
        imbalance = float(state["b"] * state["balance"]) * problem.lam
        return -problem.conjugate_risk(self.alpha) - problem.penalty(self.w) - imbalance
