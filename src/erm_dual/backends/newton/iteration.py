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

from erm_dual.arrays import Floats
from erm_dual.backends.frame import Frame
from erm_dual.backends.newton import sweeps
from erm_dual.backends.newton.schedule import Shrinking, survey
from erm_dual.backends.newton.working_set import WorkingSet
from erm_dual.backends.protocol import Run
from erm_dual.certificate.judge import Candidate
from erm_dual.compiled.line import ANCHOR, S, Z

NAME = "newton"
T = dict(inner=1.0, q0=1.2, ls=0.1, verbose=False, warm=0.1, few=3)
#: After so many points that seemed optimal and were not, rounding is in the way.
_MOST_REJECTIONS = 6
_KEEP_ANCHOR = -1.0


class _Step(NamedTuple):
    direction: Floats
    weights: Floats  # of the rows, in the Hessian that gave it
    length: float
    decrement: float  # twice the fall that the quadratic model predicts
    is_void: bool  # nothing is left to gain on the inner problem
    ends_inner: bool  # it solves the inner problem well enough to move the anchor
    may_close: bool  # it is worth estimating the gap after it


class Iteration:
    def __init__(self, frame: Frame, run: Run, start: Candidate | None, steps_done: int = 0) -> None:
        self.frame, self.run, self.steps = frame, run, steps_done
        self.problem, self.d = frame.problem, frame.design.d
        self.rows = WorkingSet(self.problem, frame.design)
        self.begin(start)

    def begin(self, start: Candidate | None) -> None:
        problem, rows, state = self.problem, self.rows, self.rows.all.state
        self._scales = np.full(rows.size, 1 / problem.C)  # of the penalty, which spares b
        self._scales[self.d :] = 0.0
        self.point = np.zeros(rows.size)
        if problem.intercept:
            state[Z] = self.point[-1] = self.frame.intercept_of(None)
        self.q = 0.0
        if start is not None or not problem.loss.smooth:
            cold_risk, q = survey(problem, state[Z])
            if problem.has_hard_margin:  # only the rows' norms give its multipliers a scale
                q = 0.1 * problem.C * rows.all.design.mean_square_norm * problem.sample_weight.mean() or 1.0
            self.q = 0.0 if problem.loss.smooth else T["q0"] * q
        if start is None:
            self._advance(0.0)
            return
        state[ANCHOR] = self.frame.multipliers_of(start)
        self.point[: self.d] = self.frame.recover(state[ANCHOR]) if start.w is None else start.w
        self.point[self.d :] = self.frame.intercept_of(start)
        rows.all.map(sweeps.project, self.point, state[Z])
        if self.q > 0 and not problem.has_hard_margin:
            self.q = T["warm"] * min(self.q, survey(problem, state[Z])[1])
        self._advance(0.0, self.q if start.alpha is None and self.q > 0 else _KEEP_ANCHOR)
        if not self.value <= 10 * cold_risk * problem.total_weight:  # worse than no start
            state[ANCHOR:] = rows.pull[:] = 0.0
            self.begin(None)

    def candidates(self, last_step: int) -> Iterator[Candidate]:
        """Offer each point whose gap seems closed, and the last one."""
        run, rows, total = self.run, self.rows, self.problem.total_weight
        shrinking, rejections = Shrinking(), 0
        while True:
            self.steps += 1
            goal = run.tol * self.value
            step = self._newton_step(goal)
            is_last = self.steps >= last_step or run.time_left() <= 0
            value, gap, closed = self.value, self.young + step.decrement / 2, False
            if step.may_close or is_last:
                candidate, value, gap = self._prediction(step)
                closed = not gap > run.tol * value or (step.is_void and self.young < 0.1 * goal)
            if T["verbose"]:
                print(f"{self.steps} n {rows.live.design.n} q {self.q:.1e} act {np.count_nonzero(rows.live.state[sweeps.H])} P {self.value:.8g} dec {step.decrement/self.value:.1e} young {self.young/self.value:.1e} t {step.length:.3g} gap {gap/value:.1e} cg {rows.live.systems.iterations:.0f} {run.history[-1].seconds*1e3 if run.history else 0:.2f}")
            run.report(NAME, self.steps, value / total, (value - gap) / total)
            # A hard margin's diverging multipliers point to its witness.
            if closed or is_last or (step.ends_inner and self.problem.has_hard_margin):
                yield candidate
                rejections += closed and rows.is_whole
                if is_last or rejections == _MOST_REJECTIONS:
                    return
            self.point += step.length * step.direction
            if closed:
                moves_on = step.ends_inner and rows.is_whole
                rows.thaw(self.point)
                self._advance(0.0, self.q if moves_on else _KEEP_ANCHOR)
            elif step.ends_inner:
                self._advance(step.length, shrinking.next_q(self.q, self.steps, self.young, goal))
                if rows.is_due_to_thaw():
                    rows.thaw(self.point)
                    self._advance(0.0)
                rows.freeze_settled_rows(self.point, self._risk, self.q)
            else:
                self._advance(step.length)
                if self.q == 0 and not 0.2 < step.length < 100:
                    self._smooth_if_nearly_kinked()

    def _stiffness(self, point: Floats) -> Floats:
        """The penalty's gradient at a point."""
        product = self._scales * point
        if self.problem.has_metric:
            product[: self.d] = self.problem.metric.apply(product[: self.d])
        return product

    def _advance(self, t: float, next_q: float = _KEEP_ANCHOR) -> None:
        """Follow the point's move by t, and given next_q, move the anchor."""
        risk, self.young = self.rows.advance(t, self.q, next_q)
        self.q = self.q if next_q == _KEEP_ANCHOR else next_q
        self._penalty_gradient = self._stiffness(self.point)
        self._risk = 0.0 if self.problem.has_hard_margin else risk + self.rows.frozen_risk(self.point)
        self.value = self._risk + 0.5 * self._penalty_gradient.dot(self.point)

    def _newton_step(self, goal: float) -> _Step:
        problem, live, q = self.problem, self.rows.live, self.q
        gradient = self._penalty_gradient - self.rows.pull
        one_row = problem.total_weight / len(problem.y) / (q or 1.0)
        direction, weights = live.systems.direction(
            live.state[sweeps.H], gradient, 1 / problem.C, one_row, 0.1 * goal, self.run
        )
        decrement = -gradient.dot(direction)
        is_void = not decrement > 1e-6 * goal
        offset, rate = self._penalty_gradient.dot(direction), self._stiffness(direction).dot(direction)
        t, slope = self.rows.search(direction, q, offset, rate, T["ls"] * max(decrement, 1e-6 * goal))
        if q == 0:  # the next decrement is at least slope^2 / decrement
            return _Step(direction, weights, t, decrement, is_void, False, is_void or slope**2 < goal * decrement)
        ends_inner = is_void or (t > 0.9 and decrement < T["inner"] * self.young)
        return _Step(direction, weights, t, decrement, is_void, ends_inner, ends_inner)

    def _prediction(self, step: _Step) -> tuple[Candidate, float, float]:
        """The point after a full step with the multipliers that its model predicts; P and the gap.

        Those multipliers recover w to the last digit, which a(z) does not when lam is small.
        """
        problem, rows, d = self.problem, self.rows, self.d
        alpha, point = np.empty(rows.live.design.n), self.point + step.direction
        clipped, risk, gap = rows.live.sum(sweeps.linearize, rows.size, step.weights, alpha)
        gap += 0.5 * problem.C * clipped[:d].dot(problem.metric.solve(clipped[:d]))
        value = 0.5 * self._stiffness(point).dot(point)
        value += 0.0 if problem.has_hard_margin else risk + rows.frozen_risk(point)
        b = point[d] if problem.intercept else 0.0
        return self.frame.candidate(point[:d], b, rows.all_multipliers(alpha)), value, gap

    def _smooth_if_nearly_kinked(self) -> None:
        """Newton's model fails where hardly any row is curved, as under Huber's loss with a small
        delta. The proximal term then serves a smooth loss as it does a kinked one.
        """
        state = self.rows.live.state
        if np.count_nonzero(state[sweeps.H]) < min(T["few"] * self.rows.size, 0.5 * state.shape[1]):
            a = state[sweeps.A]
            self.q = self.value / ((state[S] * a).dot(a) or 1.0)
            state[ANCHOR] = 0.0
            self._advance(0.0)
