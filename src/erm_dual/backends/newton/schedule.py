"""How large the proximal weight q starts, and how it shrinks."""

import numpy as np

from erm_dual.arrays import Floats
from erm_dual.compiled import loss_calls
from erm_dual.problem import Problem
from erm_dual.problem.design import Design

_SAMPLE = 512


def survey(
    problem: Problem, scores: Floats, alpha: Floats | None, penalty: float
) -> tuple[float, float]:
    """From a sample of the rows: P, and P over the mean square of alpha (or of phi's slope).

    The second is a typical distance from a kink over a typical multiplier. With that for q, most
    rows are active.
    """
    rows = slice(None, None, 1 + len(scores) // _SAMPLE)
    z, y, s = (np.ascontiguousarray(x[rows]) for x in (scores, problem.y, problem.sample_weight))
    code, total = problem.code, s.sum() or 1.0
    a = (
        loss_calls.steps(code, np.zeros(len(z)), z, code.smallest_q, y)[0]
        if alpha is None
        else alpha[rows]
    )
    value, size = loss_calls.risk(code, z, y, s) / total + penalty, (s * a).dot(a) / total
    return value, value / size if 0 < value < np.inf and 0 < size < np.inf else 1.0


def cautious_q(problem: Problem, design: Design) -> float:
    """A tenth of SDCA's typical q, at which the first inner problem is well conditioned.

    It is the only scale that a hard margin has, and the right one for any nearly perfect fit.
    """
    typical_row = design.mean_square_norm / problem.metric.smallest_pivot
    return 0.1 * problem.C * typical_row * problem.total_weight / design.n or 1.0


class Shrinking:
    """A smaller q closes the gap in fewer outer steps, but makes each one's Newton steps harder."""

    def __init__(self) -> None:
        self._factor, self._last_gap, self._last_step = 2.0, 0.0, 0

    def next_q(self, q: float, step: int, gap: float, goal: float) -> float:
        """Bolder while each inner problem takes one step. It rests while the gap falls fast."""
        steps, is_slow = step - self._last_step, gap > max(0.2 * self._last_gap, 0.1 * goal)
        self._factor = (
            min(2 * self._factor, 30.0) if steps <= 1 else self._factor if steps <= 3 else 2.0
        )
        self._last_gap, self._last_step = gap, step
        return q / self._factor if is_slow else q
