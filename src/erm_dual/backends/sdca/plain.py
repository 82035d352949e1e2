"""SDCA in the metric of the penalty, as Shalev-Shwartz and Zhang state it."""

import numpy as np

from erm_dual import costs
from erm_dual.arrays import Floats
from erm_dual.backends.damping import damped, free_squares, penalized_square
from erm_dual.backends.frame import Frame
from erm_dual.backends.protocol import Run
from erm_dual.backends.sdca import passes
from erm_dual.backends.sdca.ascent import Ascent
from erm_dual.backends.sdca.prox import prox_of
from erm_dual.backends.sdca.state import PERMUTATION, Sweep, fresh_progress, row_arrays
from erm_dual.canonical import Candidate, CanonicalForm
from erm_dual.canonical.geometry import directions
from erm_dual.canonical.metric import Semidefinite

#: With an intercept q is at least this. Otherwise, at a large lam, b swings from pass to pass.
_LEAST_Q = 0.015


def _with_definite_metric(frame: Frame) -> CanonicalForm:
    """H's free directions together weigh about a third as much in a row as the others do."""
    problem, design, H = frame.problem, frame.design, frame.problem.metric
    if not isinstance(H, Semidefinite):
        return problem
    wanted = max(0.3 * penalized_square(problem, design), problem.penalty.lam * design.n) / len(
        H.pins
    )
    return damped(problem, free_squares(H.null, design, problem.rows.shares), wanted)


class PlainAscent(Ascent):
    def __init__(
        self,
        frame: Frame,
        run: Run,
        start: Candidate | None,
        sampling: int = PERMUTATION,
        shrinking: bool = True,
    ) -> None:
        super().__init__(frame, run, fresh_progress(frame.intercept_of(start), run.seed), sampling)
        problem, design = frame.problem, frame.design
        self._definite = _with_definite_metric(frame)
        self.directions = directions(design, self._definite.metric)
        s, norms = problem.sample_weight, self.directions.square_norms
        column = 0.0
        if problem.intercept:  # a tenth of a typical row costs few passes, and keeps b nimble
            column = 0.1 * float(s.dot(norms)) / problem.total_weight or problem.penalty.lam
            if problem.loss.classification and not problem.has_hard_margin:
                column = max(column, _LEAST_Q * problem.penalty.lam * design.n)
        is_accelerated = sampling == PERMUTATION and shrinking
        relaxation = passes.RELAXATION if is_accelerated else 1.0
        self.sweep = Sweep(
            problem.y,
            s,
            problem.loss_weight,
            column,
            sampling,
            shrinking,
            is_accelerated,
            *row_arrays(s, norms, problem.loss_weight / relaxation, column),
            prox_of(self._definite),
            problem.rows.offset,
        )
        self.pass_work = design.entries + costs.VISIT * design.n
        self.alpha, self.w = frame.multipliers_of(start), np.zeros(design.d)
        self._centre = np.zeros(design.d)  # of the proximal term on H's free directions
        if start is not None:
            if isinstance(problem.metric, Semidefinite) and start.w is not None:
                self._centre = problem.metric.null_part(start.w)
            self._recompute_w()
            quadratic = problem.penalty.quadratic(self._primal())
            if not problem.conjugate_risk(self.alpha) + quadratic < 0:  # alpha = 0 is better
                self.alpha[:] = self.w[:] = self._centre[:] = self.state["balance"] = 0.0
                self.state["b"] = frame.intercept_of(None)

    def candidate(self) -> Candidate:
        return self.frame.candidate(self._primal(), self.state["b"], self.alpha)

    def _primal(self) -> Floats:
        return self._definite.penalty.shrunk(self.w)

    def _after_rejection(self) -> None:
        super()._after_rejection()
        if self._goal < 0.1:  # rounding errors may have gathered in w
            self._recompute_w()

    def _advance(self, last_pass: int, last_work: float) -> bool:
        problem, bound = self.frame.problem, self.directions.bound
        if bound is not None or problem.metric.null is not None:
            last_pass, before = int(self.state["passes"]) + 1, self.w.copy()
        closed = passes.run_passes(
            self.frame.design.rows,
            self.directions.rows,
            problem.code,
            self.sweep,
            self.progress,
            self.w,
            self.alpha,
            self._goal * self.run.tol,
            last_pass,
            float(last_work),
        )
        if bound is not None:
            # The steps maximized a lower model of D, with M <= H in place of H. Now apply H.
            self.w = before + self._definite.metric.solve(bound * (self.w - before))
            self.state["work"] += 20 * len(self.w) + 50_000
        if isinstance(problem.metric, Semidefinite):
            closed &= (
                self._recentre(problem.metric) <= self._goal * self.run.tol * self.state["value"]
            )
        return closed

    def _recentre(self, H: Semidefinite) -> float:
        """Move the centre halfway to w's free part, as for b. Returns what their distance costs."""
        move = 0.5 * (H.null_part(self._primal()) - self._centre)
        self._centre += move
        self.w += move
        self.state["work"] += 20 * len(self.w) + 50_000
        return 4 * float(move.dot(self._definite.metric.apply(move))) / self._definite.loss_weight

    def _recompute_w(self) -> None:
        problem = self.frame.problem
        combination = self.frame.design.combine(problem.sample_weight * self.alpha)
        self.w = problem.loss_weight * self._definite.metric.solve(combination) + self._centre
        self.state["balance"] = problem.loss_weight * problem.sample_weight.dot(self.alpha)
