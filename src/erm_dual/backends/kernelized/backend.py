"""Runs a native backend's method on a kernel problem."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from erm_dual.backends import substitutions
from erm_dual.backends.frame import first_intercept
from erm_dual.backends.kernelized.ascent import Ascent
from erm_dual.backends.kernelized.newton import Iteration
from erm_dual.backends.kernelized.part import Part
from erm_dual.backends.newton import Newton
from erm_dual.backends.protocol import FormBackend, Run
from erm_dual.backends.sdca import SDCA
from erm_dual.canonical import Candidate, KernelForm
from erm_dual.canonical.features import on_features
from erm_dual.kernels import Linear
from erm_dual.kernels.definiteness import typical
from erm_dual.refinement.judge import judge
from erm_dual.refinement.repair import feasible_multipliers
from erm_dual.sources.feature_maps import FeatureMap
from erm_dual.sources.gram import Gram

#: Up to this many rows, a last attempt is made on a factor of K.
_FACTORED_ROWS = 2000
#: Up to this many explicit features are tried before the kernel itself.
_FEW_FEATURES = 200
#: More of them are too, if C times a typical k(x, x) is above this.
_STIFF = 1e8
_MOST_STEPS, _MOST_REJECTIONS = 300, 8


@dataclass(frozen=True)
class Kernelized:
    """ "sdca" ascends by blocks, and "newton" works on all rows. "auto" starts with the first,
    unless the loss is smooth and makes every multiplier nonzero.
    """

    linear: FormBackend

    @property
    def name(self) -> str:
        return self.linear.name

    def refusal(self, problem: KernelForm) -> None:
        return None

    def candidates(self, problem: KernelForm, run: Run) -> Iterator[Candidate]:
        gram = problem.design
        features, may_use_newton = gram.features, self.name != SDCA.name
        is_linear = isinstance(gram.kernel, Linear)
        prefers_features = is_linear or (
            may_use_newton and _prefers_features(problem.loss_weight, gram)
        )
        if features is not None and prefers_features:
            yield from run.by(
                "explicit features", _on_features(self.linear, problem, features, run)
            )
            features = None
        if not is_linear and not _is_over(run):
            yield from self._on_the_kernel(problem, run)
        if not may_use_newton or _is_over(run):
            return
        run.start = None
        if features is not None:
            yield from run.by(
                "restart on explicit features", _on_features(Newton(), problem, features, run)
            )
        elif problem.design.n <= _FACTORED_ROWS:
            change = substitutions.without_kernel(problem)
            points = map(change.restore, Newton().candidates(change.problem, run))
            yield from run.by("restart on a factor of K", points)

    def _on_the_kernel(self, problem: KernelForm, run: Run) -> Iterator[Candidate]:
        loss, may_use_newton = problem.loss, self.name != SDCA.name
        part = _first_point(problem, run.start)
        if not may_use_newton or not (
            self.name == Newton.name or (loss.smooth and loss.never_flat)
        ):
            yield from _ascend(part, run, may_use_newton)
        if may_use_newton and not run.is_over(SDCA.name):
            yield from _newton(part, run)


def _is_over(run: Run) -> bool:
    return run.is_over(SDCA.name) or run.is_over(Newton.name)


def _prefers_features(C: float, gram: Gram) -> bool:
    """Whether to solve on explicit features first. There must be at most half as many as rows."""
    if gram.features is None:
        return False
    most = np.inf if C * typical(gram.diagonal) > _STIFF else _FEW_FEATURES
    return gram.features.width <= min(gram.n / 2, most)


def _on_features(
    backend: FormBackend, problem: KernelForm, features: FeatureMap, run: Run
) -> Iterator[Candidate]:
    """The points of the linear problem on the features, each as coef."""
    linear, start = on_features(problem, features.design), run.start
    if start is not None and start.w is not None:
        run.start = start._replace(w=features.weights(start.w))
    for offered in backend.candidates(linear, run):
        if offered.alpha is not None:
            yield offered._replace(w=problem.recover(offered.alpha))
        if run.is_tracing:
            continue
        # That coef was rejected, perhaps for its rounding, so a refined one follows. The polish of
        # w comes first, because scaling coef would round it again.
        _, primal, dual = judge(linear, offered, run.tol)
        if primal.value < np.inf:
            coef = features.coefficients(primal.w, problem.recover(dual.alpha))
            yield Candidate(coef, primal.intercept, dual.alpha)
    run.start = start


def _first_point(problem: KernelForm, start: Candidate | None) -> Part:
    """The warm start, unless alpha = 0 is better."""
    w, b, alpha = start or Candidate()
    if alpha is None and w is not None:
        alpha = w / (problem.loss_weight * problem.sample_weight)  # repaired where s is 0
    if alpha is not None:
        part = Part.whole(problem, feasible_multipliers(problem, alpha), b * problem.intercept)
        if problem.conjugate_risk(part.alpha) + problem.penalty_at(part.coef, 0.0, part.f) < 0:
            return part
    return Part.whole(problem, np.zeros(problem.design.n), first_intercept(problem))


def _ascend(part: Part, run: Run, newton: bool) -> Iterator[Candidate]:
    def point() -> Candidate:
        return Candidate(part.coef, part.b, part.alpha)

    total, rejections = part.problem.total_weight, 0
    rounds = Ascent(part, run, newton).rounds(lambda value: run.tol * value / 2**rejections)
    for count, (value, gap, closed) in enumerate(rounds):
        yield from run.iterated(SDCA.name, count, value / total, (value - gap) / total, point)
        if closed or (run.seeks_witness(part.problem) and count.bit_count() == 1):
            yield point()
        if (rejections := rejections + closed) > _MOST_REJECTIONS:
            return
    yield point()


def _newton(part: Part, run: Run) -> Iterator[Candidate]:
    total, iteration, rejections = part.problem.total_weight, Iteration(part, run), 0
    steps = iteration.steps(lambda value: run.tol * value / 2**rejections)
    for count, closed in enumerate(steps, 1):
        value, gap = iteration.value / total, iteration.gap / total
        run.passes += 1
        yield from run.iterated(Newton.name, count, value, value - gap, iteration.candidate)
        if run.is_over(Newton.name) or count >= (run.max_iter or _MOST_STEPS):
            break
        if closed or (run.seeks_witness(part.problem) and count % 4 == 0):
            yield iteration.candidate()
            rejections += closed
    yield iteration.candidate()
