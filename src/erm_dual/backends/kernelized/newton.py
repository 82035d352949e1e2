"""The Newton method of `backends.newton`, in the coefficients of a kernel expansion.

With a = step(anchor, z, q) and h = -da/dz, the inner problem is solved where c = C s a. Linearized,

    dc + D^2 (K dc + db) = C s a - c,   with D^2 = C s h,

so a row with h = 0 gets its dc at once, and only the others enter a linear system.
"""

from collections.abc import Callable, Iterator

import numpy as np

from erm_dual.arrays import Floats
from erm_dual.backends.kernelized.part import Part
from erm_dual.backends.kernelized.systems import Systems
from erm_dual.backends.newton.schedule import Shrinking
from erm_dual.backends.protocol import Run
from erm_dual.canonical import Candidate
from erm_dual.compiled import line, loss_calls

#: b moves like the weight of a constant feature that outweighs the others by this factor.
_INTERCEPT_SCALE = 1e3
_MOST_SETBACKS = 6
_WARM_Q = 5.0


class Iteration:
    """Starts from a part's point, and leaves the part as it is."""

    def __init__(self, part: Part, run: Run) -> None:
        self.part, self.code, self.C = part, part.problem.code, part.problem.loss_weight
        self.systems = Systems(part, run)
        self.c, self.f, self.b, self.anchor = part.coef, part.f, part.b, part.alpha
        self.value, self.gap = part.values()
        self.q = 0.0 if part.problem.loss.smooth else self._first_q()

    def _first_q(self) -> float:
        """A typical violation over a typical multiplier, so that few rows start out active."""
        part, z = self.part, self.f + self.b
        stiffness, used = part.typical_q, part.s[part.alpha != 0].sum()
        if used == 0 and part.problem.has_hard_margin:
            return 0.1 * stiffness
        a = loss_calls.steps(self.code, part.alpha, z, stiffness if used else 1e-150, part.y)[0]
        if used == 0:
            return float(self.gap / (part.s * a).dot(a)) or stiffness
        size = (part.s * part.alpha).dot(part.alpha) / used
        q = _WARM_Q * self.gap / (size * part.s[a != part.alpha].sum())
        return float(q) if 0 < q < np.inf else stiffness

    @property
    def alpha(self) -> Floats:
        """The multipliers that c stands for, clipped to their domain."""
        part = self.part
        alpha = np.divide(self.c, self.C * part.s, out=np.zeros(len(self.c)), where=part.s > 0)
        return np.clip(alpha, *part.domain)

    def candidate(self) -> Candidate:
        return Candidate(self.c, self.b, self.alpha)

    def dual_gain(self) -> float:
        """How much higher the Lagrangian dual is at `alpha` than at the part's own."""
        part, alpha, s = self.part, self.alpha, self.part.s
        move = s * (alpha - part.alpha)
        before, after = (
            loss_calls.conjugate_risk(self.code, a, part.y, s) for a in (part.alpha, alpha)
        )
        scores = part.f + self.b + 0.5 * self.C * part.K.combine(move)
        return float(before - after - move.dot(scores))

    def steps(self, goal: Callable[[float], float]) -> Iterator[bool]:
        """After each step, whether the gap seems below goal(value). Ends if rounding stalls it."""
        part, shrinking, setbacks, count = self.part, Shrinking(), 0, 0
        at_stake = self.gap
        while setbacks < _MOST_SETBACKS:
            count, target = count + 1, goal(self.value)
            error = 0.0 if part.problem.loss.quadratic else 0.02 * at_stake
            t, decrement = self._step(max(error, 0.3 * target if self.q == 0 else 0.0), target)
            z, alpha = self.f + self.b, self.alpha
            self.value, self.gap = part.values_at(z, alpha, self.c)
            clipped = self.c - self.C * part.s * alpha
            self.gap += (clipped * clipped).dot(part.diagonal) / (2 * self.C)
            at_stake = min(self.gap, max(decrement, 1e-3 * at_stake))
            closed = not self.gap > target
            yield closed
            setbacks += closed or (t < 1e-6 and t * decrement < 1e-13 * abs(self.value))
            if self.q > 0:
                a = loss_calls.steps(self.code, self.anchor, z, self.q, part.y)[0]
                distance = self.q * part.s.dot((a - self.anchor) ** 2)
                if t > 0.9 and (decrement < min(self.gap, distance) or decrement < 1e-6 * target):
                    self.anchor, self.q = a, shrinking.next_q(self.q, count, self.gap, target)
                    at_stake = min(at_stake, distance)

    def _step(self, error: float, goal: float) -> tuple[float, float]:
        """Move along the Newton direction. Returns the step's length, and its decrement."""
        part, C, z = self.part, self.C, self.f + self.b
        a, h = loss_calls.steps(self.code, self.anchor, z, self.q, part.y)
        pull = np.where(part.s > 0, part.s * a, 0.0)
        dc, df, db = self._direction(C * pull - self.c, C * part.s * h, C * error)
        along = np.array([part.y, part.s, self.anchor, z, df + db])
        offset, rate = self.c.dot(df) / C - db * part.fixed_sum, max(dc.dot(df), 0.0) / C
        decrement, t = float(pull.dot(along[line.DZ]) - offset), 1.0
        if abs(decrement) > 1e-6 * goal:  # else only c's part in K's null space is left to settle
            tolerance = 0.1 * abs(decrement)
            t = line.root(self.code, along, self.q, offset, rate, 0.0, 1.0, 1.0, tolerance, 0.0)
        self.c, self.f, self.b = self.c + t * dc, self.f + t * df, self.b + t * db
        return t, decrement

    def _direction(
        self, shortfall: Floats, stiffness: Floats, error: float
    ) -> tuple[Floats, Floats, float]:
        """dc, K dc and db, given C s a - c and D^2."""
        part = self.part
        negligible = 1e-8 * min(1 / max(part.diagonal.sum(), 1e-300), stiffness.max())
        rows = np.flatnonzero(stiffness > negligible)
        if len(rows) > max(len(part) / 4, len(part.K.cache) / 2):
            part.K.fold()
        D, dc = np.sqrt(stiffness[rows]), shortfall.copy()
        dc[rows] = 0.0
        df = part.K.combine(dc)
        rho = excess = 0.0
        if part.problem.intercept:
            excess = self.C * part.fixed_sum + self.c.sum() + dc.sum()
            idle = self.C * part.s.mean() / (self.q or 1.0)  # as if one row were active
            rho = _INTERCEPT_SCALE * (part.typical_square + 1 / D.dot(D)) if len(D) else 1 / idle
        v = shortfall[rows] / D - D * (df[rows] + rho * excess)
        solved = np.zeros(len(dc))
        solved[rows] = D * self.systems.solve(rows, D, rho, v, error)
        return dc + solved, df + part.K.combine(solved), rho * (excess + solved.sum())
