"""The problems next to the stated one, which a solver may be solving by mistake."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from erm_dual import losses
from erm_dual.arrays import Matrix
from erm_dual.canonical import Candidate
from erm_dual.canonical.metric import Diagonal, Identity
from erm_dual.canonical.separable import as_separable
from erm_dual.errors import InputError
from erm_dual.kernels import Precomputed
from erm_dual.problem import Problem
from erm_dual.problem.minimizer import require_minimizer
from erm_dual.validation.bias import with_penalized_intercept
from erm_dual.validation.diagnosis.hypothesis import Hypothesis
from erm_dual.validation.diagnosis.other_kernels import mistaken_kernels
from erm_dual.validation.diagnosis.other_lam import usual_ratios


def neighbours(problem: Problem, half: Candidate) -> Iterator[Hypothesis]:
    """Problems that differ from the stated one in one thing other than lam, and can be solved."""
    for hypothesis in _neighbours(problem, half):
        with suppress(InputError):
            require_minimizer(hypothesis.problem)
            yield hypothesis


def _neighbours(problem: Problem, half: Candidate) -> Iterator[Hypothesis]:
    if problem.intercept:
        if half.intercept == 0:
            claim = "the intercept is missing: it solves the problem with b = 0"
            yield Hypothesis("missing_intercept", claim, problem._replace(intercept=False), half)
        yield from _penalized_intercept(problem, half)
    elif half.w is None:
        claim = "it solves the problem with an intercept, which the stated one does not have"
        yield Hypothesis("extra_intercept", claim, problem._replace(intercept=True), half)
    for changes in (
        _other_weights,
        _other_offsets,
        _other_penalties,
        _other_losses,
        _other_kernels,
    ):
        for cause, claim, other in changes(problem):
            yield Hypothesis(cause, claim, other, half)


def _penalized_intercept(problem: Problem, half: Candidate) -> Iterator[Hypothesis]:
    claim = "the intercept is penalized: it solves the problem with (lam/2) b^2 added"
    if (kernel := problem.kernel) is None:
        other = with_penalized_intercept(problem)
        half = half if half.w is None else Candidate(np.append(half.w, half.intercept))
    else:  # that is the kernel k + 1, whose b is sum coef
        if half.w is not None and not np.isclose(half.w.sum(), half.intercept, 1e-6, 0):
            return
        if isinstance(kernel, Precomputed):
            other = _with_kernel(problem, kernel, problem.design.take(slice(None)) + 1, False)
        else:
            other = _with_kernel(problem, lambda A, B: kernel(A, B) + 1, problem.X, False)
        half = half._replace(intercept=0.0)
    yield Hypothesis("penalized_intercept", claim, other, half)


def _with_kernel(problem: Problem, kernel: Any, X: Matrix, intercept: bool) -> Problem:
    settings: dict[str, Any] = {
        "lam": problem.lam,
        "sample_weight": problem.sample_weight,
        "offset": problem.offset,
    }
    return Problem(X, problem.y, problem.loss, intercept=intercept, kernel=kernel, **settings)


def _other_kernels(problem: Problem) -> Iterator[tuple[str, str, Problem]]:
    for difference, kernel in mistaken_kernels(problem.kernel):
        claim = f"it solves the problem with another kernel: {difference}"
        yield "other_kernel", claim, _with_kernel(problem, kernel, problem.X, problem.intercept)


def _other_weights(problem: Problem) -> Iterator[tuple[str, str, Problem]]:
    s = problem.sample_weight
    changes = []
    if problem.is_weighted:
        claim = "the sample weights are ignored: it solves the problem without them"
        changes.append(("ignored_weights", claim, np.ones(len(s))))
    for which, row in (("first", 0), ("last", len(s) - 1)):
        if 0 < s[row] < problem.total_weight:
            claim = f"the {which} row is skipped: it solves the problem without it"
            changes.append(("skipped_row", claim, np.where(np.arange(len(s)) == row, 0.0, s)))
    for cause, claim, weights in changes:
        other = problem._replace(rows=problem.rows.with_weights(weights))
        yield cause, f"{claim}, at the same lam", other
        if problem.lam:
            yield (
                cause,
                f"{claim}, at the same C",
                other.with_lam(1 / (problem.C * other.total_weight)),
            )


def _other_offsets(problem: Problem) -> Iterator[tuple[str, str, Problem]]:
    if problem.offset is not None:
        other = problem._replace(rows=problem.rows._replace(offset=None))
        yield "ignored_offset", "the offsets are ignored: it solves the problem without them", other
        other = problem._replace(rows=problem.rows._replace(offset=-problem.offset))
        yield "offset_sign", "the offsets are subtracted from the scores, not added", other


def _other_penalties(problem: Problem) -> Iterator[tuple[str, str, Problem]]:
    H, d = problem.metric, problem.design.d
    if problem.has_metric and problem.lam:
        plain = problem.with_H(Identity(d))
        yield "ignored_H", "H is ignored: it solves the problem with H = I", plain
        if not H.is_diagonal and H.diagonal.min() > 0:
            diagonal = problem.with_H(Diagonal(H.diagonal))
            yield "ignored_H", "it solves the problem with only the diagonal of H", diagonal
    if np.any(problem.l1):
        other = problem.with_separable(as_separable(0.0, problem.bounds, d))
        yield "ignored_l1", "l1 is ignored: it solves the problem without it", other
    is_lasso = problem.lam == 0 and np.any(problem.l1)
    for reason, ratio in usual_ratios(problem).items() if is_lasso else ():
        other = problem.with_separable(as_separable(ratio * problem.l1, problem.bounds, d))
        claim = f"it solves the problem with {ratio:.6g} times the stated l1, as when {reason}"
        yield "other_l1", claim, other
    if problem.bounds is not None:
        other = problem.with_separable(as_separable(problem.l1, None, d))
        yield "ignored_bounds", "the bounds are ignored: it solves the problem without them", other


def _other_losses(problem: Problem) -> Iterator[tuple[str, str, Problem]]:
    loss = problem.loss
    others = [
        kind() for kind in losses.BY_NAME.values() if kind.classification == loss.classification
    ]
    if isinstance(loss, losses.Quantile):
        others.append(losses.Quantile(1 - loss.quantile))
    if "epsilon" in loss.parameters:
        tubes = (losses.EpsilonInsensitive, losses.SquaredEpsilonInsensitive)
        others += [tube(loss.parameters["epsilon"]) for tube in tubes]
    # The hard margin is the hinge at a small lam, and the Poisson loss needs counts.
    unfit = (losses.HardMargin, losses.Poisson) if problem.y.min() <= 0 else losses.HardMargin
    for other in dict.fromkeys(others):
        if other != loss and not isinstance(other, unfit):
            claim = f"it solves the problem with another loss: {other!r}, not {loss!r}"
            yield "other_loss", claim, problem._replace(loss=other)
