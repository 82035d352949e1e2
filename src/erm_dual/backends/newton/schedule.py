"""How large the proximal weight q starts, and how it shrinks."""

import numpy as np

from erm_dual.arrays import Floats
from erm_dual.canonical import AnyForm
from erm_dual.compiled import loss_calls

_SAMPLE = 512


def survey(problem: AnyForm, scores: Floats, alpha: Floats | None) -> tuple[float, float, float]:
    """From a sample of the rows: the sums of s phi, of s alpha^2 (or phi's slope^2), and of s."""
    stride = 1 + len(scores) // _SAMPLE
    z, y, s = (
        np.ascontiguousarray(x[::stride]) for x in (scores, problem.y, problem.sample_weight)
    )
    code = problem.code
    if alpha is None:
        a = loss_calls.steps(code, np.zeros(len(z)), z, code.smallest_q, y)[0]
    else:
        a = alpha[::stride]
    return stride * loss_calls.risk(code, z, y, s), stride * (s * a).dot(a), stride * s.sum()


def typical(sums: tuple[float, float, float], penalty: float) -> tuple[float, float]:
    """From a survey: P, and P over the mean square of alpha.

    The second is a typical distance from a kink over a typical multiplier. With that for q, most
    rows are active.
    """
    risk, squares, total = sums
    value, size = risk / (total or 1.0) + penalty, squares / (total or 1.0)
    return value, value / size if 0 < value < np.inf and 0 < size < np.inf else 1.0


def free_square(problem: AnyForm, cold: tuple[float, float, float], penalized: float) -> float:
    """For `damped`, given a typical x' H^+ x. The damping must be far below both the curvature
    that one row gives a free direction, and what it costs to imitate one by the others.
    """
    q = 0.0 if problem.has_hard_margin else typical(cold, 0.0)[1]
    # The system over the rows, which wide data needs, loses as many digits as this factor has.
    factor = 1e9 if problem.design.d <= 150 else 1e5
    return factor * max(q * problem.penalty.lam * problem.design.n, penalized) or 1.0


def cautious_q(problem: AnyForm, mean_square_norm: float) -> float:
    """A tenth of SDCA's typical q, at which the first inner problem is well conditioned.

    It is the only scale that a hard margin has, and the right one for any nearly perfect fit.
    """
    typical_row = mean_square_norm / problem.metric.smallest_pivot
    return 0.1 * problem.loss_weight * typical_row * problem.total_weight / problem.design.n or 1.0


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
