"""l1 and the bounds as further rows of SDCA, for a metric that is not diagonal.

h_j(w_j) is the loss of a row whose score is w_j, and mu_j is that row's multiplier. Its step is a
soft threshold and a clip. Values are on the scale of C sum s_i phi_i.
"""

import numpy as np
from numpy.typing import NDArray

from erm_dual.arrays import Floats
from erm_dual.canonical import CanonicalForm
from erm_dual.canonical.separable import Separable
from erm_dual.compiled.jit import kernel


class SeparableRows:
    """One for each column on which h acts. There are none if the problem has no h."""

    def __init__(self, problem: CanonicalForm) -> None:
        h = problem.penalty.separable or Separable(*np.empty((3, 0)))
        self.columns = j = np.flatnonzero(h.acts_on)
        self._h = h.take(j).rescaled(1.0, 1 / problem.penalty.lam)
        self.mu, self._w = np.zeros(len(j)), self._h.knots[1].copy()  # as the last steps left them

    @property
    def on_kinks(self) -> NDArray[np.bool_]:
        """The rows whose mu_j is free to move, as a multiplier on its margin is."""
        return np.asarray(np.not_equal(*self._h.slopes(self._w)))

    def move_to(self, T: Floats) -> None:
        """Into the coordinates u in which the point is T u."""
        self.rows = np.ascontiguousarray(T[self.columns])

    def visit(self, u: Floats) -> float:
        """A pass over these rows. Returns the sum of the squares of the changes to u."""
        h = self._h
        return len(self.mu) and _visit(self.rows, h.l1, h.lower, h.upper, self.mu, self._w, u)

    def snap(self, point: Floats) -> None:
        """Put exactly on their kinks the entries that the steps left there."""
        point[self.columns] = np.where(self.on_kinks, self._w, self._h.clip(point[self.columns]))


@kernel
def _visit(
    rows: Floats, l1: Floats, lower: Floats, upper: Floats, mu: Floats, w: Floats, u: Floats
) -> float:
    moved = 0.0
    for j in range(len(rows)):
        row, q, free = rows[j], 0.0, 0.0
        for k in range(len(u)):
            q += row[k] * row[k]
            free += row[k] * u[k]
        free += q * mu[j]  # what w_j would be without its multiplier
        slope = min(max(free / q, -l1[j]), l1[j])
        shrunk = free - q * slope if abs(free) > q * l1[j] else 0.0
        w[j] = min(max(shrunk, lower[j]), upper[j])
        change = (slope if w[j] == shrunk else (free - w[j]) / q) - mu[j]
        mu[j] += change
        moved += q * change * change
        for k in range(len(u)):
            u[k] -= change * row[k]
    return moved
