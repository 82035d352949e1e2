"""Proximal-point steps on the dual, each solved in (w, b) by semismooth Newton.

With a(z) = step(anchor, z, q), the inner problem is smooth and convex, and its gradient is

    ridge H w - sum s_i a_i x_i,   with ridge = lam S,

so its Hessian holds only the rows whose a_i moves with z_i. Once it is nearly solved, the anchor
moves to a and q shrinks. A smooth loss needs no anchor: with q = 0 this is Newton's method on P.
A point is (w, b) in one vector, and all values are S times those of P.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from erm_dual.arrays import EPS, Floats
from erm_dual.backends.damping import damped
from erm_dual.backends.frame import Frame
from erm_dual.backends.newton import proximal, sweeps
from erm_dual.backends.newton.schedule import Shrinking, cautious_q, survey
from erm_dual.backends.newton.working_set import WorkingSet
from erm_dual.backends.protocol import Run
from erm_dual.certificate.judge import Candidate
from erm_dual.compiled.line import ANCHOR, S, Z
from erm_dual.problem import Problem
from erm_dual.problem.separable import Separable

NAME = "newton"
#: A warm start is near the optimum, so it needs active only the rows near their kinks.
_COLD_Q, _WARM_Q = 1.2, 0.05
#: After so many vanishing steps, or points that only seemed optimal, rounding is in the way.
_MOST_SETBACKS = 6
_KEEP_ANCHOR = -1.0


class _Step(NamedTuple):
    direction: Floats
    weights: Floats  # of the rows, in the Hessian that gave it
    length: float
    decrement: float  # twice the fall that the quadratic model predicts
    left: float  # at most this much more could fall, if the model was not solved exactly
    is_void: bool  # nothing is left to gain on the inner problem
    ends_inner: bool  # it solves the inner problem well enough to move the anchor
    may_close: bool  # it is worth estimating the gap after it


def _with_definite_metric(frame: Frame) -> Problem:
    """For the Hessian. A free direction gets far less curvature than one typical row gives it."""
    problem = frame.problem
    if problem.metric.null is None:
        return problem
    q = survey(problem, np.full(frame.design.n, frame.intercept_of(None)), None, 0.0)[1]
    if problem.has_hard_margin:
        q = cautious_q(problem, frame.design)
    return damped(problem, frame.design, 1e5 * q * problem.lam * frame.design.n)


class Iteration:
    """The state of one Newton solve. `begin` it, and then draw its `candidates`."""

    def __init__(self, frame: Frame, run: Run, steps_done: int = 0) -> None:
        self.frame, self.run, self.steps = frame, run, steps_done
        self.problem, self.d = frame.problem, frame.design.d
        self.rows = WorkingSet(_with_definite_metric(frame), frame.design)
        self._h = None  # l1 and the bounds, over a whole point and on the scale of the values
        if (h := self.problem.separable) is not None:
            b, total = np.ones(int(self.problem.intercept)), self.problem.total_weight
            self._h = Separable(
                np.append(total * h.l1, 0 * b),
                np.append(h.lower, -np.inf * b),
                np.append(h.upper, np.inf * b),
            )
        self._scales = np.full(self.rows.size, 1 / self.problem.C)  # of the penalty, which spares b
        self._scales[self.d :] = 0.0

    def begin(self, start: Candidate | None, cautious: bool = False) -> None:
        """Set the first point and q. A `cautious` q is so large that the penalty dominates."""
        problem, rows, state = self.problem, self.rows, self.rows.all.state
        self.point, self.q = np.zeros(rows.size), 0.0
        if problem.intercept:
            state[Z] = self.point[-1] = self.frame.intercept_of(None)
        if self._h is not None and (least := self._h.knots[1]).any():  # 0 is out of bounds
            self.point += least
            rows.all.map(sweeps.project, self.point, state[Z])
        if start is not None or not problem.loss.smooth:
            cold_penalty = 0.0 if self._h is None else problem.penalty(self.point[: self.d])
            cold_value, typical_q = survey(problem, state[Z], None, cold_penalty)
            self.q = 0.0 if problem.loss.smooth else _COLD_Q * typical_q
        if cautious or problem.has_hard_margin:
            self.q = cautious_q(problem, rows.all.design)
        if start is not None:
            self._move_to(start)
        needs_anchor = start is not None and start.alpha is None and self.q > 0
        self._advance(0.0, self.q if needs_anchor else _KEEP_ANCHOR)
        self._value_when_exact = self.value
        if start is not None and not self.value <= 10 * cold_value * problem.total_weight:
            state[ANCHOR:] = rows.pull[:] = 0.0  # it is worse than no start
            self.begin(None)

    def _move_to(self, start: Candidate) -> None:
        problem, state, w = self.problem, self.rows.all.state, self.point[: self.d]
        state[ANCHOR] = self.frame.multipliers_of(start)
        w[:] = self.frame.recover(state[ANCHOR]) if start.w is None else start.w
        self.point[self.d :] = self.frame.intercept_of(start)
        if self._h is not None:
            self.point[:] = self._h.clip(self.point)
        self.rows.all.map(sweeps.project, self.point, state[Z])
        if self.q > 0 and not problem.has_hard_margin:
            alpha = None if start.alpha is None else state[ANCHOR]
            self.q = _WARM_Q * survey(problem, state[Z], alpha, problem.penalty(w))[1]

    def candidates(self, last_step: int) -> Iterator[Candidate]:
        """Offer each point whose gap seems closed, and the last one."""
        run, rows, total = self.run, self.rows, self.problem.total_weight
        shrinking, setbacks = Shrinking(), 0
        while True:
            self.steps += 1
            goal = run.tol * self.value
            step = self._newton_step(goal)
            value, gap, closed = self.value, self._young_gap + step.decrement / 2, False
            if step.may_close:
                candidate, value, gap = self._prediction(step)
                closed = not gap > run.tol * value or (
                    step.is_void and self._young_gap < 0.1 * goal
                )
            run.report(NAME, self.steps, value / total, (value - gap) / total)
            # A hard margin's diverging multipliers point to its witness.
            if closed or (step.ends_inner and self.problem.has_hard_margin):
                yield candidate
            vanishes = step.length < 1e-6 and step.length * step.decrement < 1e-13 * self.value
            setbacks += vanishes or (closed and rows.is_whole)
            self._take(step, closed, shrinking, goal)
            if self.steps >= last_step or setbacks >= _MOST_SETBACKS or run.time_left() <= 0:
                yield self._candidate(self.point, rows.live.state[sweeps.A])
                return

    def _take(self, step: _Step, was_rejected: bool, shrinking: Shrinking, goal: float) -> None:
        rows = self.rows
        self.point = self._moved(step.length * step.direction)
        if was_rejected:  # a frozen row has moved, or rounding errors have gathered
            self._recompute(self.q if step.ends_inner and rows.is_whole else _KEEP_ANCHOR)
        elif step.ends_inner:
            self._advance(step.length, shrinking.next_q(self.q, self.steps, self._young_gap, goal))
            if rows.is_due_to_thaw():
                self._recompute()
            rows.freeze_settled_rows(self.point, self._risk, self.q)
        else:
            self._advance(step.length)
            if self.q == 0 and not 0.2 < step.length < 100:
                self._smooth_if_nearly_kinked()
        if self.value < 1e-5 * self._value_when_exact:  # errors made at that scale now matter
            self._recompute()

    def _moved(self, move: Floats) -> Floats:
        point = self.point + move
        return point if self._h is None else self._h.snapped(point, 2 * EPS * np.abs(move))

    def _separable(self, point: Floats) -> float:
        return 0.0 if self._h is None else float(self._h.values(point).sum())

    def _recompute(self, next_q: float = _KEEP_ANCHOR) -> None:
        self.rows.thaw(self.point)
        self._advance(0.0, next_q)
        self._value_when_exact = self.value

    def _candidate(self, point: Floats, live_alpha: Floats) -> Candidate:
        b = point[self.d] if self.problem.intercept else 0.0
        return self.frame.candidate(point[: self.d], b, self.rows.all_multipliers(live_alpha))

    def _stiffness(self, point: Floats) -> Floats:
        """The penalty's gradient at a point."""
        product: Floats = self._scales * point
        if self.problem.has_metric:
            product[: self.d] = self.problem.metric.apply(product[: self.d])
        return product

    def _total_risk(self, live_risk: float, point: Floats) -> float:
        """A hard margin's is infinite until the certificate rescales the point, and then 0."""
        return 0.0 if self.problem.has_hard_margin else live_risk + self.rows.frozen_risk(point)

    def _advance(self, t: float, next_q: float = _KEEP_ANCHOR) -> None:
        """Follow the point's move by t, and given next_q, move the anchor."""
        risk, self._young_gap, self._distance = self.rows.advance(t, self.q, next_q)
        self.q = self.q if next_q == _KEEP_ANCHOR else next_q
        self._penalty_gradient = self._stiffness(self.point)
        self._risk = self._total_risk(risk, self.point)
        self.value = self._risk + 0.5 * self._penalty_gradient.dot(self.point)
        self.value += self._separable(self.point)

    def _newton_step(self, goal: float) -> _Step:
        problem, live, q = self.problem, self.rows.live, self.q
        gradient = self._penalty_gradient - self.rows.pull
        one_row = problem.total_weight / len(problem.y) / (q or 1.0)
        h, settings = live.state[sweeps.H], (1 / problem.C, one_row, 0.1 * goal, self.run)
        rise = left = 0.0  # of h over a full step, and of the model's gain after it
        if self._h is None:
            direction, weights = live.systems.direction(h, gradient, *settings)
        else:
            model = proximal.model_of(live.systems, h, *settings)
            ridges = np.append(live.systems.problem.metric.diagonal / problem.C, one_row)[
                : len(gradient)
            ]
            direction, left = proximal.direction(
                model, self._h, self.point, gradient, ridges, 0.1 * goal
            )
            weights = model.weights
            rise = float(self._h.l1.dot(np.abs(self.point + direction) - np.abs(self.point)))
        decrement = -gradient.dot(direction) - rise
        is_void = not decrement > 1e-6 * goal
        offset = self._penalty_gradient.dot(direction) + rise  # h is below its chord
        rate = self._stiffness(direction).dot(direction)
        t, slope = self.rows.search(direction, q, offset, rate, 0.1 * max(decrement, 1e-6 * goal))
        if q == 0:  # the next decrement is at least slope^2 / decrement
            ends_inner, may_close = False, is_void or slope**2 < goal * decrement
        else:  # a nearly full step that gains less than the outer step has at stake
            is_small = t > 0.9 and decrement < min(self._young_gap, q * self._distance, self.value)
            ends_inner = may_close = is_void or is_small
        return _Step(direction, weights, t, decrement, left, is_void, ends_inner, may_close)

    def _prediction(self, step: _Step) -> tuple[Candidate, float, float]:
        """The point after a full step with the multipliers that its model predicts; P and the gap.

        Those multipliers recover w to the last digit, which a(z) does not when lam is small.
        """
        problem, rows, d = self.problem, self.rows, self.d
        alpha, point = np.empty(rows.live.design.n), self._moved(step.direction)
        clipped, risk, gap = rows.live.sum(sweeps.linearize, rows.size, step.weights, alpha)
        gap += 0.5 * problem.C * clipped[:d].dot(problem.metric.solve(clipped[:d]))
        value = self._total_risk(risk, point) + 0.5 * self._stiffness(point).dot(point)
        return self._candidate(point, alpha), value + self._separable(point), gap + step.left

    def _smooth_if_nearly_kinked(self) -> None:
        """Newton's model fails where hardly any row is curved, as under Huber's loss with a small
        delta. The proximal term then serves a smooth loss as it does a kinked one.
        """
        state = self.rows.live.state
        if np.count_nonzero(state[sweeps.H]) < min(3 * self.rows.size, 0.5 * state.shape[1]):
            a = state[sweeps.A]
            self.q = self.value / ((state[S] * a).dot(a) or 1.0)
            state[ANCHOR] = 0.0
            self._advance(0.0)
