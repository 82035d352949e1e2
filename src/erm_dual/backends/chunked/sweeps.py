"""What the rounds of a Newton solve do in each block."""

from typing import Any, NamedTuple

import numpy as np

from erm_dual.arrays import Floats, Matrix
from erm_dual.backends.damping import free_squares
from erm_dual.backends.newton import sweeps
from erm_dual.backends.newton.hessian import Hessian
from erm_dual.backends.newton.schedule import survey
from erm_dual.backends.newton.sweeps import A, H
from erm_dual.canonical import CanonicalForm
from erm_dual.compiled import line
from erm_dual.compiled.jit import kernel
from erm_dual.compiled.line import ANCHOR, DZ, S, Y, Z
from erm_dual.compiled.loss_calls import LossCode, fill_steps
from erm_dual.compiled.rows import Rows, entry, span
from erm_dual.sources.design import Design

#: Two more rows of the state: the weights that the driver's Hessian holds, and predicted alpha.
_HELD, _ALPHA, _FIELDS = range(sweeps.FIELDS, sweeps.FIELDS + 3)


class Position(NamedTuple):
    """All that the multipliers depend on, besides the rows.

    Each move of the anchor was a step at some point under some q, so replaying those restores it.
    """

    centre: Floats | None  #: of the coordinates
    point: Floats
    q: float = 0.0
    anchors: tuple[tuple[Floats, float], ...] = ()


class _Block:
    """A block at a position, with the state that `newton.sweeps` works on."""

    def __init__(self, block: CanonicalForm, at: Position, direction: Floats | None = None) -> None:
        self.problem, self.q, self.size = block, at.q, len(at.point)
        self.design = Design(block.design.matrix, at.centre)
        self.rows = self.design.rows, 0, self.design.n
        # NumPy asks for huge pages from 4 MB on, which spares a worker most of its page faults.
        size = _FIELDS * self.design.n
        memory = np.zeros(max(size, 2**20) if size > 2**17 else size)
        self.state = state = memory[:size].reshape(_FIELDS, -1)
        state[Y], state[S] = block.y, block.sample_weight
        for z, (_, q) in zip(self._earlier_scores(at), at.anchors, strict=True):
            state[Z] = block.rows.plus_offset(z)
            _fill_steps(block.code, state, q)
            state[ANCHOR] = state[A]
        direction = 0 * at.point if direction is None else direction
        _project(self.design.rows, np.array([at.point, direction]), state)
        if block.rows.offset is not None:
            state[Z] += block.rows.offset

    def _earlier_scores(self, at: Position) -> Floats:
        if not at.anchors:
            return np.empty((0, 0))
        points, d = np.array([point for point, _ in at.anchors]), self.design.d
        b = points[:, d:].sum(axis=1) - (0.0 if at.centre is None else points[:, :d] @ at.centre)
        return np.ascontiguousarray(points[:, :d] @ self.design.matrix.T + b[:, None])

    def weigh(self) -> Floats:
        """Update a and h, and return the rows' weights in the Hessian."""
        _fill_steps(self.problem.code, self.state, self.q)
        return self._rounded(self.state[H])

    def _rounded(self, h: Floats) -> Floats:
        """Where h may never stop moving it keeps three bits, so a step changes few weights."""
        if self.q == 0 and self.problem.loss.never_flat and not self.problem.loss.quadratic:
            bits = h.view(np.int64)
            bits += 1 << 49
            bits &= -1 << 50
        return h

    def advance(self, t: float, whole_hessian: bool) -> tuple[Any, ...]:
        """`sweeps.advance`, `curved_rows`, and the Hessian's diagonal or else its sum.

        After `linearize`, that sum is only of what has changed since.
        """
        block, state = self.problem, self.state
        state[A] = 0.0
        sums = sweeps.advance(*self.rows, block.code, state, self.size, t, self.q, -1.0)
        curved, weights = sweeps.curved_rows(state), self._rounded(state[H])
        if whole_hessian:
            weights -= state[_HELD]
            curvature = Hessian(self.design, block.metric, state[S], self.size).total(weights)
        else:
            c = state[S] * weights
            curvature = np.append(self.design.column_squares(c), c.sum())[: self.size]
        return *sums, *curved, curvature

    def linearize(self) -> tuple[Any, ...]:
        state, code = self.state, self.problem.code
        state[_HELD] = self.weigh()
        return sweeps.linearize(*self.rows, code, state, self.size, state[_HELD], state[_ALPHA])


@kernel
def _project(X: Rows, points: Floats, state: Floats) -> None:
    """The scores of a point and of a direction, in one pass."""
    w, dw, z, dz = points[0], points[1], state[Z], state[DZ]
    b, db = (w[-1], dw[-1]) if len(w) > X.width else (0.0, 0.0)
    for i in range(len(z)):
        start, length = span(X, i)
        score, change = b, db
        for k in range(length):
            j, x = entry(X, start, k)
            score, change = score + x * w[j], change + x * dw[j]
        z[i], dz[i] = score, change


@kernel
def _fill_steps(loss: LossCode, state: Floats, q: float) -> None:
    fill_steps(loss, state[ANCHOR], state[Z], q, state[Y], state[A], state[H])
    for i in range(state.shape[1]):
        if state[S, i] == 0.0:
            state[A, i] = state[H, i] = 0.0


def first_look(at: Position, null: Matrix, block: CanonicalForm, first: int) -> tuple[Any, ...]:
    """`survey`, the sum of the rows' square norms, and `free_squares` if H has a null space."""
    here = _Block(block, at)
    free = 0.0 if null is None else free_squares(null, here.design, block.rows.shares)
    return *survey(here.problem, here.state[Z], None), here.design.square_norms.sum(), free


def advance(at: Position, whole_hessian: bool, block: CanonicalForm, first: int) -> tuple[Any, ...]:
    return _Block(block, at).advance(0.0, whole_hessian)


def explore(
    at: Position,
    direction: Floats,
    lengths: Floats,
    whole_hessian: bool,
    block: CanonicalForm,
    first: int,
) -> tuple[Any, ...]:
    """The slope and curvature at each length, and `linearize`; for q = 0, `advance` at length 1."""
    here = _Block(block, at, direction)
    predicted = here.linearize()
    along, constant = here.state, 0.0
    if at.q > 0:
        rows, constant, _ = line.changing_rows(block.code, along, 0, here.design.n, at.q, 0.0, 1.0)
        along = line.gather(along, line.FIELDS, rows)
    slopes = [line.slope_at(block.code, along, 0, along.shape[1], at.q, t) for t in lengths]
    ahead = here.advance(1.0, whole_hessian) if at.q == 0 else ()
    return np.add(slopes, [constant, 0.0]), *predicted, *ahead


def hessian_product(
    at: Position, vector: Floats, block: CanonicalForm, first: int
) -> tuple[Floats]:
    here = _Block(block, at, vector)
    c = here.state[S] * here.weigh() * here.state[DZ]
    return (np.append(here.design.combine(c), c.sum())[: here.size],)


def multipliers(at: Position, direction: Floats | None, block: CanonicalForm, first: int) -> Floats:
    """Those that the model predicts after a full step in a direction, or else the present ones."""
    here = _Block(block, at, direction)
    here.linearize()
    return np.array(here.state[_ALPHA])
