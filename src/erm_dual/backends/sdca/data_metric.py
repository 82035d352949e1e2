"""SDCA with a proximal term in the data's own metric, so that the scale of X does not matter.

Here a point is (w, b) in one vector, x_i ends with a 1 for the intercept, and H has no penalty for
b. On the scale of C sum s_i phi_i, the problem gains the term

    (1/2) sum kappa_i (x_i'(point - centre))^2

A pass is an ordinary one of SDCA, with M = H + sum kappa_i x_i x_i' in place of H. Then the centre
moves toward the point, so the limit solves the problem itself. That also covers the intercept and
H's free directions, and l1 and bounds enter as further rows. With M = L L', the passes work on
u = L' point, so their metric is I.

The weights kappa_i favour the rows whose multipliers still move, and are renewed every few passes.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.linalg
from numpy.typing import NDArray

from erm_dual import costs
from erm_dual.arrays import Floats, Indices
from erm_dual.backends.frame import Frame, first_point
from erm_dual.backends.linear_algebra import cholesky_solver
from erm_dual.backends.protocol import Run
from erm_dual.backends.sdca.ascent import Ascent
from erm_dual.backends.sdca.passes import run_passes
from erm_dual.backends.sdca.separable_rows import SeparableRows
from erm_dual.backends.sdca.state import Sweep, row_arrays
from erm_dual.canonical import Candidate, CanonicalForm
from erm_dual.compiled import loss_calls
from erm_dual.refinement.repair import room_of
from erm_dual.sources.design import Design

#: The passes need a dense copy of X, and factor matrices with a row for each of its columns.
_MOST_COLUMNS, _MOST_CELLS = 3000, 50_000_000
#: kappa_i is this many times the row's curvature, times d over the number of rows that are curved.
_WEIGHT = 30.0
#: Under a smooth loss it is at most this share of the curvature, or the centre would move slowly.
_MOST_SHARE = 0.3
#: Every row counts with at least this share of the mean curvature.
_FLOOR = 0.005
#: At a kink, the curvature is this share of how far multipliers moved, over how far scores did.
_SECANT = 0.1
#: The metric is this many times stiffer for an entry of w that l1 or a bound holds on a kink.
_HELD = 30.0
#: The term is weakened while the centre's lag adds this many times more to the gap than alpha does.
_LAG = 100.0
#: The centre moves this share of the way to the point. All the way, it can oscillate.
_DAMPING = 0.7
#: The metric is renewed after the work of this many full passes, plus as much as renewing costs.
_PERIOD = 8


def is_affordable(problem: CanonicalForm) -> bool:
    design = problem.design
    fits = not design.is_sparse or design.n * design.d <= _MOST_CELLS
    return fits and design.d <= _MOST_COLUMNS


def period_work(n: int, d: int) -> float:
    """Of one metric, with the passes that use it."""
    return _PERIOD * n * (d + costs.VISIT) + 2 * _renewal_work(n, d)


def _renewal_work(n: int, d: int) -> float:
    return 2 * n * (d + costs.VISIT) + d * d * (n + d) / 15 + 10 * costs.PASS_CALLS


class DataMetricAscent(Ascent):
    def __init__(
        self, frame: Frame, run: Run, start: Candidate, sampling: int, progress: NDArray[Any]
    ) -> None:
        super().__init__(frame, run, progress, sampling)
        problem = self._problem = frame.problem
        n, d = frame.design.n, frame.design.d
        self.pass_work, size = n * (d + costs.VISIT), d + problem.intercept
        self._H = np.zeros((size, size))
        self._H[:d, :d] = problem.metric.toarray()
        self._all_rows = self._moments(frame.design, np.arange(n), problem.sample_weight)
        self._rows = np.empty((n, size))  # x_i' L'^-1
        self._separable = SeparableRows(problem)
        self.alpha = frame.multipliers_of(start)
        point = first_point(problem, start.w, frame.intercept_of(start))
        self.state["b"] = self.state["balance"] = self.state["cursor"] = 0
        self._before: tuple[Floats, Floats] | None = None  # alpha and the scores, at the renewal
        self._centre_lags, self._strength = False, 1.0
        self._renew(point, point)

    def _blocks(self, design: Design, rows: Indices) -> Iterator[tuple[Indices, Floats]]:
        """These rows as dense blocks, with the intercept's 1 if the design lacks that column."""
        for part in np.array_split(rows, 1 + len(rows) * design.d // 2**18):
            Z, X = np.ones((len(part), len(self._H))), design.take(part)
            Z[:, : design.d] = X.toarray() if design.is_sparse else X
            yield part, Z

    def _moments(self, design: Design, rows: Indices, weights: Floats) -> Floats:
        """sum weight_i x_i x_i', over these rows."""
        total = np.zeros(self._H.shape)
        for part, Z in self._blocks(design, rows):
            Z *= np.sqrt(weights[part, None])
            total += Z.T @ Z
        return total

    def _scores(self, point: Floats) -> Floats:
        d = self.frame.design.d
        return self._problem.rows.plus_offset(self.frame.design.scores(point[:d], point[d:].sum()))

    def _curvatures(self, z: Floats, penalty: float) -> Floats:
        """For each row, about how fast its multiplier changes with its score."""
        problem, alpha, s = self._problem, self.alpha, self._problem.sample_weight
        slopes, h = loss_calls.steps(problem.code, 0 * z, z, problem.code.smallest_q, problem.y)
        if self._before is None:  # a typical multiplier, over a typical distance from a kink
            moved = np.full(len(z), True)
            value = problem.risk(z) + penalty
            self._kink = s.dot(slopes**2) / problem.total_weight / value if value > 0 else 1.0
            if not 0 < self._kink < math.inf:
                self._kink = 1 / (problem.loss_weight * self.frame.design.mean_square_norm or 1.0)
        else:
            d_alpha, dz = alpha - self._before[0], z - self._before[1]
            moved = d_alpha != 0
            # Rows on a kink keep their scores, however far the others' have yet to go.
            travel = np.maximum(dz**2, s.dot(dz**2) / problem.total_weight)[moved].sum()
            secant = _SECANT * np.sqrt(d_alpha.dot(d_alpha) / travel)
            if 0 < secant < math.inf:
                self._kink = math.sqrt(self._kink * secant)
        self._before = alpha.copy(), z
        if not problem.loss.smooth:
            h = self._kink * (moved | (room_of(problem, alpha) > 0))
        elif not problem.loss.never_flat:
            h = np.maximum(h, moved * h.max())
        h = np.where(s > 0, h, 0.0)
        return np.asarray(h if 0 < h.max() < math.inf else self._kink * (s > 0))

    def _renew(self, point: Floats, centre: Floats) -> None:
        """Choose the weights kappa_i, and move the rows and both points to the new metric."""
        problem, size, s = self._problem, len(point), self._problem.sample_weight
        h = self._curvatures(self._scores(point), problem.penalty(point[: problem.design.d]))
        mass = s * h / (s * h).max()
        share = _WEIGHT * size * mass.dot(mass) / mass.sum() ** 2
        share = min(share, _MOST_SHARE) if problem.loss.smooth else share
        self._strength = self._strength / 10 if self._centre_lags else min(3 * self._strength, 1.0)
        floor = self._strength * _FLOOR * s.dot(h) / problem.total_weight
        moments = self._moments(self.frame.design, np.flatnonzero(h > floor), s * h)
        moments += floor * self._all_rows
        M, held = (
            self._H + problem.loss_weight * self._strength * share * moments,
            self._separable.columns,
        )
        held = held[self._separable.on_kinks & (self._separable.mu != 0)]
        M[held, held] *= _HELD
        L = _lower_factor(M)
        self._T = scipy.linalg.solve_triangular(L, np.eye(size), lower=True).T  # point = T u
        self._separable.move_to(self._T)
        for part, Z in self._blocks(self.frame.design, np.arange(len(s))):
            self._rows[part] = Z @ self._T
        self._design, self._stiffness = Design(self._rows), self._T.T @ self._H @ self._T
        arrays = row_arrays(s, self._design.square_norms, problem.loss_weight, 0.0)
        self._sweep = Sweep(
            problem.y,
            s,
            problem.loss_weight,
            0.0,
            self.sampling,
            True,
            False,
            *arrays,
            None,
            problem.rows.offset,
        )
        self._centre, self._last = centre @ L, point @ L
        self._u = self._centre + self._imbalance(self._centre)
        self.state["active"] = self.state["recheck_at"] = 0
        self._renew_at = self.work + period_work(len(s), size)
        self.state["work"] += _renewal_work(len(s), size)

    def _imbalance(self, u: Floats) -> Floats:
        """What the recovery formula lacks at this point: C sum s_i alpha_i x_i - mu - H point."""
        problem = self._problem
        combination = self._design.combine(problem.sample_weight * self.alpha)
        mu = self._separable.mu @ self._separable.rows
        return np.asarray(problem.loss_weight * combination - mu - self._stiffness @ u)

    def _advance(self, last_pass: int, last_work: float) -> bool:
        problem, state = self._problem, self.state
        while (passes := int(state["passes"])) < last_pass and self.work < last_work:
            if self.work >= self._renew_at and state["cursor"] == 0:
                self._renew(self._T @ self._last, self._T @ self._centre)
            rows, u = self._design.rows, self._u
            arguments = self._sweep, self.progress, u, self.alpha, 0.0, passes + 1, last_work
            run_passes(rows, rows, problem.code, *arguments)
            if state["cursor"] > 0:
                break
            shifted = self._separable.visit(u)
            self._last, move = u.copy(), u - self._centre
            self._centre += _DAMPING * move
            u += _DAMPING * (move - self._stiffness @ move)
            state["work"] += len(u) ** 2 / 3 + costs.PASS_CALLS
            in_centre = (move.dot(move) + shifted) / problem.loss_weight
            self._centre_lags = in_centre > _LAG * state["gap"]
            gap = state["gap"] = state["gap"] + in_centre
            if max(gap, state["full_gap"] / 100) <= self._goal * self.run.tol * state["value"]:
                state["recheck_at"] = 0.0
                return True
        return False

    def _after_rejection(self) -> None:
        self._goal *= 0.3

    def candidate(self) -> Candidate:
        """The point, with multipliers that recover it.

        The passes' own alpha recovers w only once the centre has come to rest. So a copy of it is
        corrected by least squares, in which `ease` says how freely each multiplier may change.
        """
        problem, u, d = self._problem, self._last, self.frame.design.d
        room = room_of(problem, self.alpha)
        if problem.loss.smooth:
            z = problem.rows.plus_offset(self._design.scores(u))
            ease = loss_calls.steps(problem.code, self.alpha, z, 0.0, problem.y)[1] * (room > 0)
        else:
            ease = 1e3 * self._kink * room / (np.abs(self.alpha).max() or 1.0)
        weights = problem.loss_weight * problem.sample_weight * ease
        system = self._moments(self._design, np.flatnonzero(ease), weights)
        system += self._stiffness + 1e-14 * np.eye(len(u))
        held = self._separable.rows[self._separable.on_kinks]
        system += 1e6 * system.diagonal().max() * (held.T / np.vecdot(held, held)) @ held
        shift = self._design.scores(cholesky_solver(system.copy)(self._imbalance(u)))
        self._separable.snap(point := self._T @ u)
        return self.frame.candidate(point[:d], point[d:].sum(), self.alpha - ease * shift)


def _lower_factor(M: Floats) -> Floats:
    """Of M or, where dependent columns leave that singular, of a slightly larger matrix."""
    unit = np.sqrt(np.where(M.diagonal() > 0, M.diagonal(), 1.0))
    scaled = M / unit / unit[:, None] + 1e-14 * len(M) * np.eye(len(M))
    return np.asarray(unit[:, None] * np.linalg.cholesky(scaled))
