"""Proximal-point steps on the dual, each solved in (w, b) by semismooth Newton.

With a(z) = step(anchor, z, q), the inner problem is smooth and convex, and its gradient is

    ridge H w - sum s_i a_i x_i,   with ridge = lam S,

so its Hessian holds only the rows whose a_i moves with z_i. The anchor is the centre of a proximal
term on alpha, and q is that term's weight. Once the inner problem is nearly solved, the anchor
moves to a and q shrinks. A smooth loss needs no anchor: with q = 0 this is Newton's method on P.
A point is (w, b) in one vector, and all values are S times those of P.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from erm_dual.arrays import EPS, Floats
from erm_dual.backends.newton import proximal
from erm_dual.backends.newton.risk import Risk, Settings
from erm_dual.backends.newton.schedule import Shrinking, cautious_q, typical
from erm_dual.backends.protocol import Run
from erm_dual.canonical import Candidate
from erm_dual.canonical.metric import Identity

NAME = "newton"
#: A warm start is near the optimum, so it needs active only the rows near their kinks.
_COLD_Q, _WARM_Q = 1.2, 0.05
#: After so many vanishing steps, or points that only seemed optimal, rounding is in the way.
_MOST_SETBACKS = 6
#: A point is offered as a perfect fit whenever P has fallen by this factor.
_COLLAPSE = 1e-9
_KEEP_ANCHOR = -1.0


class _Step(NamedTuple):
    direction: Floats
    length: float
    decrement: float  # twice the fall that the quadratic model predicts
    left: float  # at most this much more could fall, if the model was not solved exactly
    is_void: bool  # nothing is left to gain on the inner problem
    ends_inner: bool  # it solves the inner problem well enough to move the anchor
    may_close: bool  # it is worth estimating the gap after it


class Iteration:
    """The state of one Newton solve. `begin` it, and then draw its `candidates`."""

    def __init__(self, rows: Risk, run: Run) -> None:
        self.rows, self.run = rows, run
        self.steps = run.iteration if run.backend == NAME else 0  # a restart goes on counting
        problem = self.problem = rows.problem
        self.d, self._has_metric = problem.design.d, not isinstance(problem.metric, Identity)
        self._scales = np.full(
            len(rows.negative_gradient), 1 / problem.loss_weight
        )  # of the penalty, which spares b
        self._scales[self.d :] = 0.0
        # l1 and the bounds, over a whole point and on the scale of the values.
        h, added = problem.penalty.separable, len(rows.negative_gradient) - self.d
        self._h = h and h.rescaled(1.0, problem.total_weight).with_free_entries(added)

    def begin(self, start: Candidate | None, cautious: bool = False) -> None:
        """Set the first point and q. A `cautious` q is so large that the penalty dominates."""
        problem, rows = self.problem, self.rows
        self.point, self.q, self._trust_factor = rows.place(None), 0.0, 1.0
        if start is not None or not problem.loss.smooth:
            cold_value, typical_q = self._typical(of_anchor=False)
            self.q = 0.0 if problem.loss.smooth else _COLD_Q * typical_q
        if cautious or problem.has_hard_margin:
            self.q = cautious_q(problem, rows.mean_square_norm())
        if start is not None:
            self.point = rows.place(start)
            if self.q > 0 and not problem.has_hard_margin:
                self.q = _WARM_Q * self._typical(of_anchor=start.alpha is not None)[1]
        needs_anchor = start is not None and start.alpha is None and self.q > 0
        self._advance(0.0, self.q if needs_anchor else _KEEP_ANCHOR)
        self._value_when_exact = self.value
        if start is not None and not self.value <= 10 * cold_value * problem.total_weight:
            self.begin(None)  # it is worse than no start

    def _typical(self, of_anchor: bool) -> tuple[float, float]:
        return typical(self.rows.survey(of_anchor), self.problem.penalty(self.point[: self.d]))

    def candidates(self, last_step: int, rough: float = 0.0) -> Iterator[Candidate]:
        """Offer each point whose gap seems below tol or below `rough`, and the last one."""
        run, rows, total = self.run, self.rows, self.problem.total_weight
        shrinking, setbacks, next_look = Shrinking(), 0, 0
        may_be_perfect, reference = not self.problem.penalty.is_strongly_convex, self.value
        while True:
            self.steps += 1
            tol = max(run.tol, rough)
            goal = tol * (self.value or self._young_gap)  # a hard margin has 0 at w = 0
            step = self._newton_step(goal)
            value, gap, closed = self.value, self._young_gap + step.decrement / 2, False
            if step.may_close:
                candidate, value, gap = self._prediction(step)
                closed = not gap > tol * value or (step.is_void and self._young_gap < 0.1 * goal)
            run.passes += 1
            after = partial(self._after, step)
            yield from run.iterated(NAME, self.steps, value / total, (value - gap) / total, after)
            is_due = step.ends_inner and self.steps >= next_look
            if closed or (is_due and run.seeks_witness(self.problem)):
                yield candidate
                next_look = 3 * self.steps // 2
            vanishes = step.length < 1e-6 and step.length * step.decrement < 1e-13 * self.value
            setbacks += closed and rows.is_whole
            curved = rows.curved_rows()[0] if vanishes else 0
            self._take(step, closed, shrinking, goal)
            # However short a step is, it is progress if it brings another row to a kink.
            setbacks += vanishes and rows.curved_rows()[0] <= curved
            if may_be_perfect and self.value < _COLLAPSE * reference:  # no gap closes where P* = 0
                yield rows.candidate(self.point)
                reference = self.value
            reference = max(reference, self.value)
            if self.steps >= last_step or setbacks >= _MOST_SETBACKS or run.time_left() <= 0:
                yield rows.candidate(self.point)
                return

    def _after(self, step: _Step) -> Candidate:
        """The point that this step leads to, with the multipliers that its model predicts."""
        point = self._moved(step.length * step.direction)
        return self.rows.candidate(point)._replace(alpha=self._prediction(step)[0].alpha)

    def _take(self, step: _Step, was_rejected: bool, shrinking: Shrinking, goal: float) -> None:
        rows = self.rows
        self.point = self._moved(step.length * step.direction)
        if was_rejected:  # a frozen row has moved, or rounding errors have gathered
            self._recompute(self.q if step.ends_inner and rows.is_whole else _KEEP_ANCHOR)
        elif step.ends_inner:
            next_q = shrinking.next_q(self.q, self.steps, self._young_gap, goal)
            self._advance(step.length, next_q if self._trust_factor == 1 else self.q)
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

    def _recompute(self, next_q: float = _KEEP_ANCHOR) -> None:
        self.rows.thaw(self.point)
        self._advance(0.0, next_q)
        self._value_when_exact = self.value

    def _stiffness(self, point: Floats) -> Floats:
        """The penalty's gradient at a point."""
        product: Floats = self._scales * point
        if self._has_metric:
            product[: self.d] = self.problem.metric.apply(product[: self.d])
        return product

    def _value(self, risk: float, point: Floats, stiffness: Floats) -> float:
        """A hard margin's risk is infinite until the certificate rescales the point, and then 0."""
        value = 0.5 * stiffness.dot(point) + (0.0 if self.problem.has_hard_margin else risk)
        return float(value if self._h is None else value + self._h.l1.dot(np.abs(point)))

    def _advance(self, t: float, next_q: float = _KEEP_ANCHOR) -> None:
        """Follow the point's move by t, and given next_q, move the anchor."""
        sums = self.rows.advance(self.point, t, self.q, next_q)
        self._risk, self._young_gap, self._distance = sums
        self.q = self.q if next_q == _KEEP_ANCHOR else next_q
        self._penalty_gradient = self._stiffness(self.point)
        self.value = self._value(self._risk, self.point, self._penalty_gradient)

    def _direction(self, gradient: Floats, goal: float) -> tuple[Floats, float, float]:
        """Also the rise of h over a full step, and what the model may have left to gain."""
        problem, rows = self.problem, self.rows
        one_row = problem.total_weight / problem.design.n / (self.q or 1.0)
        settings = Settings(1 / problem.loss_weight, one_row, 0.1 * goal, self.run)
        if self._h is None:
            return rows.direction(gradient, settings), 0.0, 0.0
        ridges = np.full(len(gradient), one_row)
        ridges[: self.d] = rows.definite.metric.diagonal / problem.loss_weight
        model = rows.model(settings._replace(ridge=self._trust_factor / problem.loss_weight))
        direction, left, effort = proximal.direction(
            model, self._h, self.point, gradient, ridges, settings.floor
        )
        # With more free columns than rows the model is nearly flat, and its minimum hard to find.
        # A larger ridge in it, as in a trust region, keeps the step short until that has passed.
        left += 0.5 * (self._trust_factor - 1) ** 2 * ridges.dot(direction**2)
        factor = 10.0 if effort >= 1 else 0.7 if effort >= 0.6 else 0.2
        self._trust_factor = max(factor * self._trust_factor, 1.0)
        rise = self._h.l1.dot(np.abs(self.point + direction) - np.abs(self.point))
        return direction, float(rise), left

    def _newton_step(self, goal: float) -> _Step:
        gradient, q = self._penalty_gradient - self.rows.negative_gradient, self.q
        direction, rise, left = self._direction(gradient, goal)
        decrement = -gradient.dot(direction) - rise
        is_void = not decrement > 1e-6 * goal
        offset = self._penalty_gradient.dot(direction) + rise  # h is below its chord
        rate = self._stiffness(direction).dot(direction)
        # Where few rows are curved, the decrement can be far more than there is to gain. A slope
        # that is small only beside it would let the search overshoot, and raise the value.
        at_stake = max(min(decrement, self.value or np.inf), 1e-6 * goal)
        t, slope = self.rows.search(direction, q, offset, rate, 0.1 * at_stake)
        if q == 0:  # the next decrement is at least slope^2 / decrement
            ends_inner, may_close = False, is_void or slope**2 < goal * decrement
        else:  # a nearly full step that gains less than the outer step has at stake
            is_small = t > 0.9 and decrement < min(
                self._young_gap, q * self._distance, self.value or np.inf
            )
            ends_inner = may_close = is_void or is_small
        return _Step(direction, t, decrement, left, is_void, ends_inner, may_close)

    def _prediction(self, step: _Step) -> tuple[Candidate, float, float]:
        """The point after a full step with the multipliers that its model predicts; P and the gap.

        Those multipliers recover w to the last digit, which a(z) does not when lam is small.
        """
        point, metric = self._moved(step.direction), self.problem.metric
        candidate, clipped, risk, gap = self.rows.predict(point)
        gap += (
            0.5 * self.problem.loss_weight * clipped[: self.d].dot(metric.solve(clipped[: self.d]))
        )
        return candidate, self._value(risk, point, self._stiffness(point)), gap + step.left

    def _smooth_if_nearly_kinked(self) -> None:
        """Newton's model fails where hardly any row is curved, as under Huber's loss with a small
        delta. The proximal term then serves a smooth loss as it does a kinked one.
        """
        curved, squares = self.rows.curved_rows()
        if curved < min(3 * len(self.point), 0.5 * self.problem.design.n):
            self.q = self.value / (squares or 1.0)
            self.rows.drop_anchor()
            self._advance(0.0)
