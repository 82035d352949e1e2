"""The rows' side of the Newton iteration, in rounds: one a step for a smooth loss, else two."""

from functools import cached_property, partial
from typing import Any

import numpy as np

from erm_dual.arrays import Floats, Indices
from erm_dual.backends.chunked import sweeps
from erm_dual.backends.damping import damped
from erm_dual.backends.frame import centring_intercept, first_point
from erm_dual.backends.linear_algebra import conjugate_gradients, descend
from erm_dual.backends.newton.hessian import symmetric
from erm_dual.backends.newton.proximal import formed_model
from erm_dual.backends.newton.risk import Model, Risk, Settings
from erm_dual.backends.newton.schedule import free_square
from erm_dual.canonical import Candidate, CanonicalForm
from erm_dual.chunked.design import ChunkedDesign
from erm_dual.sources.compensated import exact_dot

#: Up to this many columns the blocks' Hessians are summed (18 MB each). Beyond it, CG is used.
MOST_COLUMNS = 1500
#: CG stops once the model's error is this share of its decrease, or after so many rounds.
_PRECISION, _MOST_ITERATIONS = 0.05, 200
#: The step lengths that one round tries.
_KINKED_LENGTHS = np.concatenate([[0.0], np.geomspace(1e-7, 0.5, 36), np.linspace(0.6, 1, 5)])
_SMOOTH_LENGTHS = np.array([0.0, 0.3, 1.0])


class ChunkedRisk(Risk):
    def __init__(self, problem: CanonicalForm[ChunkedDesign]) -> None:
        design = problem.design
        self.problem = self.definite = problem
        self._centre = design.mean if problem.intercept and not design.is_sparse else None
        self._b = centring_intercept(problem.loss, design.mean_target, design.mean_offset)
        self._is_narrow = design.d <= MOST_COLUMNS
        self.negative_gradient = np.zeros(design.d + problem.intercept)
        self._curved: list[Any] = []
        self._curvature = np.empty(0)
        self._peak_trace = 0.0  # the Hessian's largest, since it was last summed afresh
        self._ahead: tuple[Any, ...] = ()  # the results of `advance` after a full step
        if problem.metric.null is not None:
            self.place(None)
            penalized = self.mean_square_norm() / problem.metric.smallest_pivot
            wanted = free_square(problem, self.survey(False), penalized)
            self.definite = damped(problem, self._cold_look[4], wanted)

    def place(self, start: Candidate | None) -> Floats:
        w, b = None, self._b
        if start is not None and start.w is not None:
            w, b = start.w, self._moved_origin(start.w, start.intercept)
        self._at = sweeps.Position(self._centre, first_point(self.problem, w, b))
        self._is_cold = w is None
        return self._at.point

    def _moved_origin(self, w: Floats, b: float) -> float:
        return b if self._centre is None else exact_dot(self._centre, w, b)

    def _round(self, job: Any, *arguments: Any) -> Any:
        return self.problem.add_up(partial(job, self._at, *arguments))

    @cached_property
    def _cold_look(self) -> Any:
        return self._round(sweeps.first_look, self.problem.metric.null)

    def survey(self, of_anchor: bool) -> tuple[float, float, float]:
        risk, squares, total, *_ = (
            self._cold_look if self._is_cold else self._round(sweeps.first_look, None)
        )
        return risk, squares, total

    def mean_square_norm(self) -> float:
        return float(self._cold_look[3] / self.problem.design.n)

    def advance(
        self, point: Floats, t: float, q: float, next_q: float
    ) -> tuple[float, float, float]:
        self._at = at = self._at._replace(point=point, q=q)
        if next_q >= 0:
            self._at = at._replace(q=next_q, anchors=(*at.anchors, (point, q)) if q > 0 else ())
        results = self._ahead if t == 1 and self._at.q == 0 else ()
        if results and self._is_narrow:  # the blocks sent only the change of the Hessian's sum
            total = self._curvature + results[-1]
            is_precise = 100 * total.trace() > self._peak_trace
            results = (*results[:-1], total) if is_precise else ()
        if not results:
            results = self._round(sweeps.advance, self._is_narrow)
            self._peak_trace = 0.0
        self.negative_gradient, risk, young, distance, *self._curved, self._curvature = results
        if self._is_narrow:
            self._peak_trace = max(self._peak_trace, self._curvature.trace())
        self._ahead = ()
        return risk, young, distance

    def direction(self, gradient: Floats, settings: Settings) -> Floats:
        return self.model(settings).solve(np.arange(len(gradient)), gradient)

    def model(self, settings: Settings) -> Model:
        metric, d, (ridge, idle, floor, run) = self.definite.metric, self.problem.design.d, settings
        if self._is_narrow:
            return formed_model(symmetric(self._curvature, metric, ridge, idle))
        diagonal = self._curvature.copy()
        diagonal[:d] += ridge * metric.diagonal
        lacking = idle * (diagonal[d:] == 0)
        diagonal[d:] += lacking

        def apply(x: Floats) -> Floats:
            own = np.append(ridge * metric.apply(x[:d]), lacking * x[d:])
            return np.asarray(own + self._round(sweeps.hessian_product, x)[0])

        def solve(free: Indices, gradient: Floats) -> Floats:
            def apply_to_free(x: Floats) -> Floats:
                whole = np.zeros(len(diagonal))
                whole[free] = x
                return apply(whole)[free]

            step = np.zeros(len(free))
            steps = conjugate_gradients(
                apply_to_free, lambda r: r / diagonal[free], -gradient, step
            )
            descend(
                steps,
                lambda r: r.dot(r) / (2 * ridge * metric.smallest_pivot),
                _PRECISION,
                floor,
                lambda count: count < _MOST_ITERATIONS and run.time_left() > 0,
            )
            return step

        return Model(apply, solve, 6)

    def search(
        self, direction: Floats, q: float, offset: float, rate: float, tolerance: float
    ) -> tuple[float, float]:
        """Many lengths in one round. A finer grid follows only if the slope leaps between two."""
        self._direction, lengths = direction, _KINKED_LENGTHS if q > 0 else _SMOOTH_LENGTHS
        for attempt in range(4):
            found, *others = self._round(sweeps.explore, direction, lengths, self._is_narrow)
            self._predicted, self._ahead = others[:3], tuple(others[3:])
            slopes, curvatures = found[:, 0] + offset + rate * lengths, found[:, 1] + rate
            if attempt == 0:
                steepest, at_one = abs(slopes[0]), float(slopes[-1])
                if at_one <= tolerance:
                    return 1.0, at_one
            k = max(int(np.argmax(~(slopes < 0))), 1)  # an overflow counts as too far
            if slopes[k] < 30 * steepest and k > 1:
                break
            if attempt == 3:
                return float(lengths[k - 1]), at_one
            low, high = lengths[k - 1 : k + 1]
            lengths = np.linspace(low, high, 17) if low else high * _KINKED_LENGTHS
        # A slope that bends upward crosses 0 before either end's tangent does.
        low, high = lengths[k - 1 : k + 1]
        crossings = (lengths - slopes / curvatures)[k - 1 : k + 1]
        secant = low + (high - low) * slopes[k - 1] / (slopes[k - 1] - slopes[k])
        return float(min((t for t in crossings if low < t <= high), default=secant)), at_one

    def predict(self, point: Floats) -> tuple[Candidate, Floats, float, float]:
        clipped, risk, gap = self._predicted
        return self._candidate(point, self._direction), clipped, risk, gap

    def candidate(self, point: Floats) -> Candidate:
        return self._candidate(point, None)

    def _candidate(self, point: Floats, direction: Floats | None) -> Candidate:
        w, b = np.split(point, [self.problem.design.d])
        alpha = self.problem.by_rows(partial(sweeps.multipliers, self._at, direction))
        return Candidate(w, self._moved_origin(-w, float(b.sum())), alpha)

    def curved_rows(self) -> tuple[int, float]:
        count, squares = self._curved
        return count, squares

    def drop_anchor(self) -> None:
        self._at = self._at._replace(anchors=())
