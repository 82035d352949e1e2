"""Proximal-point steps on the dual, each solved in (w, b) by semismooth Newton.

With a(z) = step(anchor, z, q), the inner problem is smooth and convex, and its gradient is

    ridge H w - sum s_i a_i x_i,   with ridge = lam S,

so its Hessian holds only the rows whose a_i moves with z_i. Once it is nearly solved, the anchor
moves to a and q shrinks. A smooth loss needs no anchor: with q = 0 this is Newton's method on P.
All values here are S times those of P.
"""

import math
from collections.abc import Iterator

import numpy as np

from erm_dual.arrays import Floats
from erm_dual.backends.frame import Frame
from erm_dual.backends.newton import sweeps
from erm_dual.backends.newton.rowset import RowSet
from erm_dual.backends.protocol import Run
from erm_dual.certificate.judge import Candidate
from erm_dual.compiled import line, loss_calls
from erm_dual.compiled.line import ANCHOR, DZ, S, Y, Z

NAME = "newton"
T = dict(inner=1.0, q0=1.2, ls=0.1, verbose=False, rad=1.0, thaw=3.0, minwork=1e5, warm=0.1)


class Iteration:
    def __init__(self, frame: Frame, run: Run, start: Candidate | None) -> None:
        self.frame, self.run = frame, run
        self.problem, design = problem, design = frame.problem, frame.design
        self.ridge, self.d, self.size = 1 / problem.C, design.d, design.d + problem.intercept
        self._hard, self._plain = problem.has_hard_margin, not problem.has_metric
        self._scales = np.full(self.size, self.ridge)  # of the penalty: none for b
        self._scales[self.d :] = 0.0
        state = np.zeros((sweeps.FIELDS, design.n))
        state[Y], state[S] = problem.y, problem.sample_weight
        self.all = self.live = RowSet(problem, design, state)
        self.steps = 0
        self.point = np.zeros(self.size)
        self.pull = np.zeros(self.size)
        self._frozen_risk, self._frozen_pull = 0.0, None
        if problem.intercept:
            state[Z] = self.point[-1] = frame.intercept_of(None)
        warm = start is not None and self._start_from(start)
        self.q = 0.0 if problem.loss.smooth else T["q0"] * self._natural_q() * (T["warm"] if warm else 1)
        if warm and start.alpha is None and self.q > 0:
            self._advance(0.0, self.q)
        else:
            self._advance(0.0)

    def _start_from(self, start: Candidate) -> bool:
        problem, state = self.problem, self.all.state
        alpha = self.frame.multipliers_of(start)
        point = self.point.copy()
        point[: self.d] = self.frame.recover(alpha) if start.w is None else start.w
        point[self.d :] = self.frame.intercept_of(start)
        self.all.map(sweeps.project, point, state[DZ])
        if not problem.risk(state[DZ]) + problem.penalty(point[: self.d]) <= 10 * problem.risk(state[Z]):
            return False
        self.point, state[Z], state[ANCHOR] = point, state[DZ], alpha
        return True

    def _natural_q(self) -> float:
        """A typical distance of a score from its kink, over a typical multiplier."""
        problem, state = self.problem, self.all.state
        if self._hard:
            return 0.1 * problem.C * self.all.design.mean_square_norm * problem.total_weight / len(problem.y) or 1.0
        code, z = problem.code, state[Z]
        slopes = loss_calls.steps(code, state[DZ] * 0.0, z, code.smallest_q, problem.y)[0]
        size = (problem.sample_weight * slopes).dot(slopes)
        return problem.risk(z) * problem.total_weight / size if size > 0 else 1.0

    def _stiffness(self, point: Floats) -> Floats:
        """The penalty's gradient at a point."""
        product = self._scales * point
        if not self._plain:
            product[: self.d] = self.problem.metric.apply(product[: self.d])
        return product

    def _value(self, point: Floats, stiffness: Floats, live_risk: float) -> float:
        value = 0.5 * stiffness.dot(point)
        if self._frozen_pull is not None:
            live_risk += self._frozen_risk - self._frozen_pull.dot(point)
        return value if self._hard else value + live_risk

    def _advance(self, t: float, next_q: float = -1.0) -> None:
        change, self._risk, self.young = self.live.sum(sweeps.advance, self.size, t, self.q, next_q)
        self.q = self.q if next_q < 0 else next_q
        self.pull += change
        self.stiffness = self._stiffness(self.point)
        self.value = self._value(self.point, self.stiffness, self._risk)

    def _freeze(self, radii: Floats) -> None:
        near = self.live.near_kinks(radii, self.q)
        if near is None:
            return
        if self.live is not self.all:
            self.all.state[:, self.live.rows] = self.live.state
        value, self.live = self.value, near
        near.state[sweeps.A] = 0.0
        live_pull, risk, _ = near.sum(sweeps.advance, self.size, 0.0, self.q, -1.0)
        self._frozen_pull, self._frozen_risk = self.pull - live_pull, 0.0
        self._frozen_risk = value - self._value(self.point, self.stiffness, risk)

    def _thaw(self) -> None:
        live, state = self.live, self.all.state
        if live is not self.all:
            state[ANCHOR] = state[sweeps.A]
            state[:, live.rows] = live.state
        self.live, self._frozen_pull = self.all, None
        self.all.map(sweeps.project, self.point, state[Z])
        self._advance(0.0)

    def _step_length(self, direction: Floats, decrement: float) -> tuple[float, float]:
        live, code = self.live, self.problem.code
        offset, rate = self.stiffness.dot(direction), self._stiffness(direction).dot(direction)
        if self._frozen_pull is not None:
            offset -= self._frozen_pull.dot(direction)
        tolerance = T["ls"] * decrement
        if self.q > 0:
            parts = live.map(sweeps.probe_kinked, code, live.state, direction, self.q)
            near, constant = parts[0]
            if len(parts) > 1:
                near, constant = np.hstack([part[0] for part in parts]), sum(part[1] for part in parts)
            return line.root(code, near, self.q, offset + constant, rate, 0.0, 1.0, 1.0, tolerance, 0.0), 0.0
        slope, curvature = live.sum(sweeps.probe_smooth, direction)
        slope += offset + rate
        if abs(slope) <= tolerance:
            return 1.0, slope
        guess = 1 - slope / (curvature + rate)
        low, high = (1.0, math.inf) if slope < 0 else (0.0, 1.0)
        t = min(guess, 4.0) if low < guess < high else 0.5 + 1.5 * low
        return line.root(code, live.state, 0.0, offset, rate, low, high, t, tolerance, 0.0), slope

    def _predicted(self, direction: Floats, weights: Floats) -> tuple[Floats, Floats, float, float]:
        """The point after a full step with its linearized multipliers, and their P and gap."""
        alpha, point = np.empty(self.live.design.n), self.point + direction
        clipped, risk, gap = self.live.sum(sweeps.linearize, self.size, weights, alpha)
        clipped = clipped[: self.d]
        gap += clipped.dot(self.problem.metric.solve(clipped)) / (2 * self.ridge)
        return point, alpha, self._value(point, self._stiffness(point), risk), gap

    def _candidate(self, point: Floats, alpha: Floats) -> Candidate:
        if self.live is not self.all:
            live_alpha, alpha = alpha, self.all.state[sweeps.A].copy()
            alpha[self.live.rows] = live_alpha
        return self.frame.candidate(point[: self.d], point[-1] if self.size > self.d else 0.0, alpha)

    def candidates(self, max_steps: int) -> Iterator[Candidate]:
        problem, run, total = self.problem, self.run, self.problem.total_weight
        failures, since, shrink, last_young, relaxed = 0, 0, 2.0, 0.0, False
        mark, spent = None, 0.0
        while True:
            live = self.live
            self.steps += 1
            since += 1
            gradient = self.stiffness - self.pull
            goal = run.tol * self.value
            idle = total / len(problem.y) / (self.q or 1.0)
            direction, weights = live.systems.direction(live.state[sweeps.H], gradient, self.ridge, idle, 0.1 * goal, run)
            decrement = -gradient.dot(direction)
            flat = not decrement > 1e-6 * goal
            t, slope = self._step_length(direction, max(decrement, 1e-6 * goal))
            spent += live.design.work + 1e5
            if self.q > 0:
                solved = flat or (t > 0.9 and decrement < T["inner"] * self.young)
                close = solved and (self.young < 100 * goal or since == 1 or self._hard or flat)
            else:
                solved = False
                close = flat or slope * slope < goal * decrement
            last = self.steps >= max_steps or run.time_left() <= 0
            if T["verbose"]:
                print(f"{self.steps} n {live.design.n} q {self.q:.1e} act {np.count_nonzero(live.state[sweeps.H])} P {self.value:.8g} dec {decrement/self.value:.1e} young {self.young/self.value:.1e} t {t:.3g} cg {live.systems.iterations:.0f} {run.history[-1].seconds*1e3 if run.history else 0:.2f}")
            value, gap = self.value, self.young + decrement / 2
            if close or last:
                point, alpha, value, gap = self._predicted(direction, weights)
                if T["verbose"]:
                    print(f"     gap {gap/value:.1e}")
            run.report(NAME, self.steps, value / total, (value - gap) / total)
            closed = close and (not gap > run.tol * value or (flat and self.young < 0.1 * goal))
            if closed or last or (solved and self._hard):
                yield self._candidate(point, alpha)
                failures += closed and live is self.all
                if last or failures > 5:
                    return
            self.point += t * direction
            if closed:
                if live is self.all:
                    live.state[sweeps.A], self.pull[:] = 0.0, 0.0
                self._thaw()
                mark, spent = None, 0.0
                if live is not self.all or self.q == 0:
                    continue
                t = 0.0
            if solved:
                shrink = min(2 * shrink, 30.0) if since <= 1 else 2.0 if since > 3 else shrink
                q = self.q / shrink if self.young > max(0.2 * last_young, 0.1 * goal) else self.q
                if problem.loss.smooth and 0 < q * live.state[sweeps.H].max() < 0.3:
                    q = 0.0
                since, last_young = 0, self.young
                self._advance(t, q)
                if live is not self.all and (q == 0 or spent > T["thaw"] * self.all.design.work):
                    self._thaw()
                    spent, mark = 0.0, None
                live = self.live
                if live.design.work > T["minwork"] and q > 0:
                    if mark is not None:
                        moves = np.abs(live.state[Z] - mark)
                        self._freeze(T["rad"] * (moves + 2 * moves.mean()))
                        spent = 0.0 if live is self.all else spent
                    mark = self.live.state[Z].copy()
            elif self.q == 0 and not relaxed and (t < 0.2 or t > 100) and not live.state[sweeps.H].all():
                # Too few rows are curved for Newton's model to hold: smooth the rest for a while.
                self._advance(t)
                a = live.state[sweeps.A]
                relaxed, since, self.q = True, 0, self.value / ((live.state[S] * a).dot(a) or 1.0)
                live.state[ANCHOR] = 0.0
                self._advance(0.0)
            else:
                self._advance(t)
