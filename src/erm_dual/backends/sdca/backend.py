"""The SDCA backend: slices of compiled passes, with a candidate whenever the gap looks closed."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from erm_dual.arrays import Floats
from erm_dual.backends.damping import damped, free_squares, penalized_square
from erm_dual.backends.frame import Frame, native_refusal
from erm_dual.backends.protocol import Run
from erm_dual.backends.sdca import passes
from erm_dual.backends.sdca.prox import prox_of
from erm_dual.backends.sdca.state import SAMPLINGS, Sweep, fresh_progress, row_arrays
from erm_dual.certificate.judge import Candidate
from erm_dual.errors import unknown_name
from erm_dual.problem import Problem, checks
from erm_dual.problem.geometry import directions
from erm_dual.problem.metric import Semidefinite

#: Compiled code returns to Python, and so notices Ctrl-C, after reading this many entries.
_SLICE = 2e7
#: Without max_iter it gives up after the work of this many full passes, or this many entries.
_DEFAULT_PASSES, _DEFAULT_WORK = 2000, 2e9
#: Steps overshoot by this factor, as in SOR. Any factor below 2 still raises D.
RELAXATION = 1.25
#: With an intercept q is at least this. Otherwise, at a large lam, b swings from pass to pass.
_LEAST_Q = 0.015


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
        if self.sampling not in SAMPLINGS:
            raise unknown_name("sampling", self.sampling, SAMPLINGS)
        checks.flag("shrinking", self.shrinking)

    def refusal(self, problem: Problem) -> str | None:
        if problem.is_chunked:
            return "it visits the rows one by one, which Dask input does not allow"
        return native_refusal(problem)

    def candidates(self, problem: Problem, run: Run) -> Iterator[Candidate]:
        ascent = Ascent(Frame(problem), run, run.start, self)
        budget = max(_DEFAULT_PASSES * ascent.pass_work, _DEFAULT_WORK)
        yield from ascent.candidates(budget if run.max_iter is None else math.inf, in_detail=True)
        yield ascent.candidate()


def _with_definite_metric(frame: Frame) -> Problem:
    """H's free directions together weigh about a third as much in a row as the others do."""
    problem, design, H = frame.problem, frame.design, frame.problem.metric
    if not isinstance(H, Semidefinite):
        return problem
    wanted = max(0.3 * penalized_square(problem, design), problem.lam * design.n) / len(H.pins)
    return damped(problem, free_squares(problem, design), wanted)


class Ascent:
    """The state of one SDCA solve."""

    def __init__(self, frame: Frame, run: Run, start: Candidate | None, options: SDCA) -> None:
        self.frame, self.run = frame, run
        problem, design = frame.problem, frame.design
        self._definite = _with_definite_metric(frame)
        self.directions = directions(design, self._definite.metric)
        s, norms = problem.sample_weight, self.directions.square_norms
        column = 0.0
        if problem.intercept:  # a tenth of a typical row costs few passes, and keeps b nimble
            column = 0.1 * float(s.dot(norms)) / problem.total_weight or problem.lam
            if problem.loss.classification and not problem.has_hard_margin:
                column = max(column, _LEAST_Q * problem.lam * design.n)
        relaxation = RELAXATION if options.sampling == "permutation" and options.shrinking else 1.0
        self.sweep = Sweep(
            problem.y,
            s,
            problem.C,
            column,
            SAMPLINGS.index(options.sampling),
            bool(options.shrinking),
            *row_arrays(s, norms, problem.C / relaxation, column),
            prox_of(self._definite),
        )
        self.pass_work = design.entries + passes.VISIT_COST * design.n
        self.alpha, self.w = frame.multipliers_of(start), np.zeros(design.d)
        self._centre = np.zeros(design.d)  # of the proximal term on H's free directions
        self._progress = fresh_progress(frame.intercept_of(start), run.seed)
        self.state = state = self._progress[0]
        self.work, self.relative_gap = 0.0, math.inf
        self._caution, self._next_look = 1.0, 8.0 * self.pass_work
        self.finished = False
        if start is not None:
            if isinstance(problem.metric, Semidefinite) and start.w is not None:
                self._centre = problem.metric.null_part(start.w)
            self._recompute_w()
            quadratic = problem.lam / 2 * problem.metric.square_norm(self._primal())
            if not problem.conjugate_risk(self.alpha) + quadratic < 0:  # alpha = 0 is better
                self.alpha[:] = self.w[:] = self._centre[:] = state["balance"] = 0.0
                state["b"] = frame.intercept_of(None)

    def candidate(self) -> Candidate:
        return self.frame.candidate(self._primal(), self.state["b"], self.alpha)

    def _primal(self) -> Floats:
        h, curvature = self._definite.separable, self._definite.lam * self._definite.metric.diagonal
        return self.w if h is None else h.split(curvature * self.w, curvature)[0]

    def candidates(self, budget: float, in_detail: bool = False) -> Iterator[Candidate]:
        """Ascend until `work` reaches the budget, offering each point whose gap seems closed.

        `in_detail` records passes 1, 2, 3, 4, 6, 8, ... in the history, at 10 microseconds each.
        """
        run, state, problem = self.run, self.state, self.frame.problem
        last_pass, total = run.max_iter or 2**62, problem.total_weight
        while self.work < budget and not self.finished:
            next_look = self._next_look if run.seeks_witness(problem) else math.inf
            limit = min(budget, self.work + _SLICE, next_look)
            next_record = 1 + 5 * int(state["passes"]) // 4 if in_detail else last_pass
            closed = self._advance(min(next_record, last_pass), limit)
            self.work, passes_done = float(state["work"]), int(state["passes"])
            value, gap = float(state["value"]) / total, float(state["gap"]) / total
            self.relative_gap = gap / value if value > 0 else math.inf
            run.report(SDCA.name, passes_done, value, value - gap)
            if closed or self.work >= next_look:
                yield self.candidate()
                self._next_look = 2 * self.work
            if closed:  # but the certificate disagreed
                self._caution *= 0.5
                if self._caution < 0.1:
                    self._recompute_w()
            self.finished = passes_done >= last_pass or self._caution < 1e-9 or run.time_left() <= 0

    def _advance(self, last_pass: int, last_work: float) -> bool:
        problem, bound = self.frame.problem, self.directions.bound
        if bound is not None or problem.metric.null is not None:
            last_pass, before = int(self.state["passes"]) + 1, self.w.copy()
        closed = passes.run_passes(
            self.frame.design.rows,
            self.directions.rows,
            problem.code,
            self.sweep,
            self._progress,
            self.w,
            self.alpha,
            self._caution * self.run.tol,
            last_pass,
            float(last_work),
        )
        if bound is not None:
            # The steps maximized a lower model of D, with M <= H in place of H. Now apply H.
            self.w = before + self._definite.metric.solve(bound * (self.w - before))
            self.state["work"] += 20 * len(self.w) + 50_000
        if isinstance(problem.metric, Semidefinite):
            closed &= (
                self._recentre(problem.metric) <= self._caution * self.run.tol * self.state["value"]
            )
        return closed

    def _recentre(self, H: Semidefinite) -> float:
        """Move the centre halfway to w's free part, as for b. Returns what their distance costs."""
        move = 0.5 * (H.null_part(self._primal()) - self._centre)
        self._centre += move
        self.w += move
        self.state["work"] += 20 * len(self.w) + 50_000
        return 4 * float(move.dot(self._definite.metric.apply(move))) / self._definite.C

    def _recompute_w(self) -> None:
        problem = self.frame.problem
        pull = self.frame.design.combine(problem.sample_weight * self.alpha)
        self.w = problem.C * self._definite.metric.solve(pull) + self._centre
        self.state["balance"] = problem.C * problem.sample_weight.dot(self.alpha)
