"""The risk's side of a Newton step, computed on all rows or only on those near a kink.

The loss of a row far from every kink is linear in (w, b). Such rows can be frozen into one linear
term, and the others packed together. Thawing recomputes all rows, and so corrects any wrong guess.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from erm_dual import costs
from erm_dual.arrays import Floats, Indices
from erm_dual.backends.damping import damped, free_squares, penalized_square
from erm_dual.backends.frame import Frame, first_point
from erm_dual.backends.newton import proximal, sweeps
from erm_dual.backends.newton.risk import Model, Risk, Settings
from erm_dual.backends.newton.schedule import free_square, survey
from erm_dual.backends.newton.systems import Systems
from erm_dual.canonical import Candidate, CanonicalForm
from erm_dual.compiled import line
from erm_dual.compiled.line import ANCHOR, DZ, S, Y, Z
from erm_dual.runtime.threads import run_all
from erm_dual.sources.design import Design


class _Rows:
    """Some rows with their state (see `sweeps`), split among the threads."""

    def __init__(
        self, problem: CanonicalForm, design: Design, state: Floats, index: Indices | None
    ) -> None:
        self.code, self.design, self.state, self.index = problem.code, design, state, index
        self.work = design.work + 10 * design.n
        self.parts = design.split(self.work)
        self.systems = Systems(problem, design, state[S])

    def map(self, kernel: Callable[..., Any], *arguments: Any) -> list[Any]:
        return run_all(lambda part: kernel(self.design.rows, *part, *arguments), self.parts)

    def sum(self, kernel: Callable[..., Any], *arguments: Any) -> Any:
        """Each of a kernel's results, summed over the parts."""
        if len(self.parts) == 1:
            return kernel(self.design.rows, 0, self.design.n, self.code, self.state, *arguments)
        results = self.map(kernel, self.code, self.state, *arguments)
        return [sum(terms) for terms in zip(*results, strict=True)]


class WorkingSet(Risk):
    def __init__(self, frame: Frame) -> None:
        self.frame, design = frame, frame.design
        problem = self.problem = self.definite = frame.problem
        if (null := problem.metric.null) is not None:
            scores = problem.rows.plus_offset(np.full(design.n, frame.intercept_of(None)))
            cold = survey(problem, scores, None)
            square = free_square(problem, cold, penalized_square(problem, design))
            self.definite = damped(problem, free_squares(null, design, problem.rows.shares), square)
        self.size = design.d + problem.intercept
        state = np.zeros((sweeps.FIELDS, design.n))
        state[Y], state[S] = problem.y, problem.sample_weight
        self.all = self.live = _Rows(self.definite, design, state, None)
        self.negative_gradient, self._is_fresh = np.zeros(self.size), True
        # The frozen rows' risk is constant - vector' point.
        self._frozen: tuple[float, Floats] | None = None
        self._marked_scores: Floats | None = None
        self._work_since_thaw = 0.0

    def place(self, start: Candidate | None) -> Floats:
        frame, state = self.frame, self.all.state
        if not self._is_fresh:
            state[ANCHOR:] = self.negative_gradient[:] = 0.0
        w = None if start is None else start.w
        if start is not None:
            state[ANCHOR] = frame.multipliers_of(start)
            w = frame.recover(state[ANCHOR]) if w is None else w
        point = first_point(self.problem, w, frame.intercept_of(start))
        self._fill_scores(point, is_zero=w is None and self.problem.penalty.allows_scaling)
        return point

    def _fill_scores(self, point: Floats, is_zero: bool = False) -> None:
        """With `is_zero`, the caller knows that w = 0, which saves the pass over X."""
        z, d, offset = self.all.state[Z], self.problem.design.d, self.problem.rows.offset
        if is_zero:
            z[:] = point[-1] if len(point) > d else 0.0
        else:
            self.all.map(sweeps.project, point, z)
        if offset is not None:
            z += offset

    def survey(self, of_anchor: bool) -> tuple[float, float, float]:
        state = self.all.state
        return survey(self.problem, state[Z], state[ANCHOR] if of_anchor else None)

    def mean_square_norm(self) -> float:
        return self.all.design.mean_square_norm

    def advance(
        self, point: Floats, t: float, q: float, next_q: float
    ) -> tuple[float, float, float]:
        change, risk, young, distance = self.live.sum(sweeps.advance, self.size, t, q, next_q)
        self.negative_gradient += change
        self._work_since_thaw += self.live.work + costs.STEP_CALLS
        self._is_fresh = False
        return self._total_risk(risk, point), young, distance

    def _total_risk(self, live_risk: float, point: Floats) -> float:
        if self.problem.has_hard_margin:
            return 0.0
        if self._frozen is None:
            return live_risk
        return live_risk + self._frozen[0] - float(self._frozen[1].dot(point))

    def direction(self, gradient: Floats, settings: Settings) -> Floats:
        live = self.live
        direction, self._weights = live.systems.direction(live.state[sweeps.H], gradient, *settings)
        return direction

    def model(self, settings: Settings) -> Model:
        model, self._weights = proximal.model_of(
            self.live.systems,
            self.live.state[sweeps.H],
            settings,
            self.problem.penalty.lasso_columns is not None,
        )
        return model

    def search(
        self, direction: Floats, q: float, offset: float, rate: float, tolerance: float
    ) -> tuple[float, float]:
        live = self.live
        if self._frozen is not None:
            offset -= self._frozen[1].dot(direction)
        if q > 0:
            parts = live.map(sweeps.probe_kinked, live.code, live.state, direction, q)
            near, constant = parts[0]
            if len(parts) > 1:
                near, constant = np.hstack([p[0] for p in parts]), sum(p[1] for p in parts)
            return line.root(
                live.code, near, q, offset + constant, rate, 0.0, 1.0, 1.0, tolerance, 0.0
            ), 0.0
        slope, curvature = live.sum(sweeps.probe_smooth, direction)
        slope += offset + rate
        if abs(slope) <= tolerance or (slope < 0 and self.problem.penalty.separable is not None):
            return 1.0, slope
        low, high = (1.0, math.inf) if slope < 0 else (0.0, 1.0)
        guess = 1 - slope / (curvature + rate)
        t = min(guess, 4.0) if low < guess < high else 0.5 + 1.5 * low
        return line.root(
            live.code, live.state, 0.0, offset, rate, low, high, t, tolerance, 0.0
        ), slope

    def predict(self, point: Floats) -> tuple[Candidate, Floats, float, float]:
        alpha = np.empty(self.live.design.n)
        clipped, risk, gap = self.live.sum(sweeps.linearize, self.size, self._weights, alpha)
        return self._candidate(point, alpha), clipped, self._total_risk(risk, point), gap

    def candidate(self, point: Floats) -> Candidate:
        return self._candidate(point, self.live.state[sweeps.A])

    def _candidate(self, point: Floats, alpha: Floats) -> Candidate:
        if not self.is_whole:
            live_alpha, alpha = alpha, self.all.state[sweeps.A].copy()
            alpha[self.live.index] = live_alpha
        d = self.problem.design.d
        return self.frame.candidate(point[:d], point[-1] if len(point) > d else 0.0, alpha)

    def curved_rows(self) -> tuple[int, float]:
        return sweeps.curved_rows(self.live.state)

    def drop_anchor(self) -> None:
        self.live.state[ANCHOR] = 0.0

    def is_due_to_thaw(self) -> bool:
        """Often enough to keep a wrong guess short, and seldom enough to keep the saving."""
        return not self.is_whole and self._work_since_thaw > 3 * self.all.work

    def thaw(self, point: Floats) -> None:
        state = self.all.state
        if (
            self.is_whole
        ):  # also forget the rounding errors that the updates of the gradient gathered
            state[sweeps.A] = self.negative_gradient[:] = 0.0
        else:
            state[ANCHOR] = state[sweeps.A]
            state[:, self.live.index] = self.live.state
        self.live, self._frozen, self._marked_scores = self.all, None, None
        self.is_whole = True
        self._fill_scores(point)

    def freeze_settled_rows(self, point: Floats, risk: float, q: float) -> None:
        """Freeze the rows that would not reach a kink by moving as far as since the last call."""
        live = self.live
        if live.work < costs.STEP_CALLS:
            return
        if self._marked_scores is not None:
            moves = np.abs(
                np.subtract(live.state[Z], self._marked_scores, live.state[DZ]), live.state[DZ]
            )
            moves += 2 * moves.mean()
            parts = run_all(
                lambda part: line.changing_rows(live.code, live.state, *part, q, -1.0, 1.0)[0],
                live.parts,
            )
            near = np.concatenate(parts)
            if 0 < len(near) < live.design.n / 3:
                self._keep(near, point, risk, q)
        self._marked_scores = self.live.state[Z].copy()

    def _keep(self, rows: Indices, point: Floats, risk: float, q: float) -> None:
        old = self.live
        if old.index is None:
            self._work_since_thaw = 0.0
        else:
            self.all.state[:, old.index] = old.state
        state = line.gather(old.state, sweeps.FIELDS, rows)
        state[sweeps.A] = 0.0
        index = rows if old.index is None else old.index[rows]
        self.live = _Rows(self.definite, old.design.subset(rows), state, index)
        live_part, live_risk, *_ = self.live.sum(sweeps.advance, self.size, 0.0, q, -1.0)
        frozen_part = self.negative_gradient - live_part
        self._frozen = (risk - live_risk + frozen_part.dot(point), frozen_part)
        self.is_whole = False
