"""What SDCA's compiled code keeps between calls, so that a pass can be cut anywhere."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from erm_dual.arrays import Floats, Indices
from erm_dual.backends.sdca.prox import Prox
from erm_dual.compiled.jit import kernel

SAMPLINGS = ("permutation", "uniform", "importance", "cyclic")
PERMUTATION, UNIFORM, IMPORTANCE, CYCLIC = range(4)
#: What a visit found: the row is to stay, to be set aside, or to be visited again soon.
PLAIN, IDLE, BUSY = range(3)

PROGRESS = np.dtype(
    [
        ("b", np.float64),
        ("balance", np.float64),  # sum C s_i alpha_i
        ("gain", np.float64),  # a running mean of q_i (a - alpha_i)^2, over recent visits
        ("length", np.float64),  # likewise, of the cost of a visit
        # Sums over the visits of this pass:
        ("gap_sum", np.float64),  # of s_i times the Fenchel-Young gap
        ("value_sum", np.float64),  # of s_i phi_i
        ("pairing", np.float64),  # of s_i alpha_i (z_i - o_i) / 2, which makes S g(w)
        ("drift", np.float64),  # of the squared change of the row's score
        ("moved", np.float64),  # of the rows that would change
        # What earlier passes found:
        ("gap", np.float64),  # in the last one
        ("rate", np.float64),  # its gap over that of the one before
        ("full_gap", np.float64),  # in the last one over all rows
        ("value", np.float64),  # likewise
        ("guard", np.float64),  # a row is idle if its score could move this far unnoticed
        ("work", np.float64),  # in entries read
        ("recheck_at", np.float64),  # the work at which idle rows return at the latest
        ("passes", np.int64),
        ("visits", np.int64),  # to rows, in all passes
        ("streak", np.int64),  # extrapolations since the momentum last started, or -1
        ("active", np.int64),  # the first so many of `order` are in play
        ("lead", np.int64),  # the first so many `visits` repeat busy rows; the rest are the pass
        ("cursor", np.int64),  # in `visits`
        ("random", np.uint64),
    ]
)


def fresh_progress(b: float, seed: int) -> NDArray[Any]:
    """An array of one PROGRESS record."""
    progress = np.zeros(1, PROGRESS)
    state = progress[0]
    state["b"], state["random"], state["guard"], state["streak"] = b, seed % 2**64, np.inf, -1
    return progress


class Sweep(NamedTuple):
    y: Floats
    s: Floats
    C: float
    column: float  # the square of the virtual constant feature, or 0 without an intercept
    sampling: int
    shrinking: bool
    momentum: bool
    q: Floats
    order: Indices  # the rows of positive weight, active ones first
    visits: Indices
    marks: NDArray[np.uint8]
    trail: Floats  # alpha before, and after, the last extrapolation
    prox: Prox | None = None
    offset: Floats | None = None


@kernel
def row_arrays(
    s: Floats, norms: Floats, C: float, column: float
) -> tuple[Floats, Indices, Indices, NDArray[np.uint8], Floats]:
    """The fields of a `Sweep` from q to the trail."""
    q, order, count = np.empty(len(s)), np.empty(len(s), dtype=np.int64), 0
    for i in range(len(s)):
        q[i] = max(C * s[i] * (norms[i] + column), 1e-100)  # an empty row would divide by 0
        order[count] = i
        count += s[i] != 0.0
    return (
        q,
        order[:count],
        np.empty(2 * count, dtype=np.int64),
        np.zeros(len(s), dtype=np.uint8),
        np.empty((2, len(s))),
    )
