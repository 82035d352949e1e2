"""The certificate's functions, block by block. Usually one round proves a point."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from erm_dual.arrays import EPS, Floats
from erm_dual.certificate.certificate import Certificate, PrimalPoint
from erm_dual.certificate.equalities import balanced
from erm_dual.certificate.evaluation import (
    RowSums,
    certificate_at,
    conclude,
    quick_rounding,
    rounding_of_penalty,
    rounding_of_risk,
    sum_rows,
)
from erm_dual.certificate.judge import Candidate, concluded, judge
from erm_dual.certificate.kkt import RowResiduals, row_residuals
from erm_dual.certificate.witness import Witness, find_witness
from erm_dual.chunked import repair
from erm_dual.chunked.design import ChunkedDesign, over_blocks
from erm_dual.problem import Problem
from erm_dual.problem.blocks import Largest
from erm_dual.problem.design import Design
from erm_dual.problem.problem import weighted_mean


class _Findings(NamedTuple):
    certificate: Certificate
    score_error: float
    least_margin: float
    slopes: Floats  #: of the risk, at `repair.probes` from b


@certificate_at.register(ChunkedDesign)
def _certificate_at(
    problem: Problem, w: Floats, b: float, alpha: Floats, tol: float
) -> Certificate:
    return _evaluate(problem, w, b, problem.design.aligned(alpha), tol).certificate


def _evaluate(
    problem: Problem, w: Floats, b: float, alpha: Floats, tol: float, exact: bool = False
) -> _Findings:
    exact |= problem.metric.null is not None
    job = partial(_block_sums, w, b, exact, repair.probes(problem))
    *sums, risk, rounding, margin, slopes = over_blocks(problem, job, alpha)
    scores = problem.design.scores(w, b)
    result = conclude(problem, w, b, alpha, scores, RowSums(*sums), tol, exact)
    value = risk + problem.penalty(w)
    value = math.inf if math.isnan(value) else value
    if not exact:
        rounding = quick_rounding(problem, value, result, tol)
    if rounding is None or result.needs_more_digits:
        return _evaluate(problem, w, b, alpha, tol, exact=True)
    primal = PrimalPoint(
        w, b, scores, value, (b, b), rounding + rounding_of_penalty(problem, w, value)
    )
    return _Findings(
        Certificate(problem, primal, result.dual), result.score_error, -margin.value, slopes
    )


def _block_sums(
    w: Floats, b: float, exact: bool, probes: Floats, block: Problem, first: int, alpha: Floats
) -> tuple[Any, ...]:
    scores, sums = sum_rows(block, w, b, alpha, exact)
    errors = np.full(len(scores), EPS**2 * sums.score_size.value)
    margin = np.min(block.y * scores, initial=math.inf, where=block.sample_weight > 0)
    return (
        *sums,
        block.risk(scores),
        rounding_of_risk(block, scores, errors) if exact and w.any() else 0.0,
        Largest(-margin if block.loss.kink_at_unit_margin else -math.inf),
        repair.slopes(block, scores, probes),
    )


@judge.register(ChunkedDesign)
def _judge(problem: Problem, candidate: Candidate, tol: float) -> Certificate:
    """Each repair or polish that proves necessary costs another round or more."""
    w, b, alpha = candidate
    b = float(b) if problem.intercept and abs(b) < math.inf else 0.0
    w = w if w is not None and w.dot(w) < math.inf else None
    alpha = repair.feasible(problem, alpha, w, b)
    w = problem.recover(alpha) if w is None else w
    w = w if problem.separable is None else problem.separable.clip(w)
    if problem.metric.null is not None:
        alpha = balanced(problem, alpha, w)
    found = _evaluate(problem, w, b, alpha, tol)
    dual, point = found.certificate.dual, (w, b)
    is_unbalanced = abs(dual.imbalance) > 1e-12 * dual.size
    if is_unbalanced:
        alpha = repair.with_zero_sum(problem, alpha)
    low, high = repair.flat_shifts(problem, w, b, found.slopes)
    if high > low:
        b += (low + high) / 2
    elif (0.0 if problem.has_hard_margin else 1 - tol) < found.least_margin < 1:
        t = (1 + min(found.score_error + 2 * EPS, tol / 8)) / found.least_margin
        if problem.separable is None or problem.separable.keeps_bounds(w, t):
            w, b = t * w, t * b
    if is_unbalanced or w is not point[0] or b != point[1]:
        found = _evaluate(problem, w, b, alpha, tol)
    _, primal, dual = found.certificate
    primal = primal._replace(intercept_interval=(b - (high - low) / 2, b + (high - low) / 2))
    return concluded(Certificate(problem, primal, dual), tol)


@weighted_mean.register(ChunkedDesign)
def _weighted_mean(problem: Problem, weighted_sum: Callable[..., float], x: Floats) -> float:
    def job(block: Problem, first: int, x: Floats) -> tuple[float]:
        return (weighted_mean(block, weighted_sum, x),)

    return float(over_blocks(problem, job, problem.design.aligned(x))[0])


@row_residuals.register(ChunkedDesign)
def _row_residuals(problem: Problem, scores: Floats, given: Floats, first: int = 0) -> RowResiduals:
    def job(block: Problem, first: int, scores: Floats, alpha: Floats) -> RowResiduals:
        return row_residuals(block, scores, alpha, first)

    return RowResiduals(*over_blocks(problem, job, scores, given))


@find_witness.register(ChunkedDesign)
def _find_witness(
    problem: Problem, suspicion: Floats, effort: float, give_up: Callable[[], bool]
) -> Witness | None:
    """A witness is made of rows, so here alone some travel: the most suspect few times d."""
    count = min(200 + 10 * problem.design.d, 10**7 // problem.design.d + 2)
    (found,) = over_blocks(problem, partial(_Suspects.of, count), suspicion)
    y, X = found.y, found.X.toarray() if found.X.shape[1] < 1000 else found.X
    few = problem._replace(design=Design(X), y=y, sample_weight=np.ones(len(y)))
    witness = find_witness(few, found.suspicion, min(effort, 1e10), give_up)
    return witness and replace(witness, rows=found.rows[witness.rows])


class _Suspects(NamedTuple):
    most: int
    suspicion: Floats
    rows: Any
    y: Floats
    X: Any

    @classmethod
    def of(cls, count: int, block: Problem, first: int, suspicion: Floats) -> tuple[_Suspects]:
        rows = _top(np.abs(suspicion), count)
        rows = rows[block.sample_weight[rows] > 0]
        X = sp.csr_array(block.design.take(rows))
        return (cls(count, np.abs(suspicion[rows]), first + rows, block.y[rows], X),)

    def __add__(self, other: Any) -> _Suspects:
        suspicion, rows, y = (
            np.concatenate(pair) for pair in zip(self[1:4], other[1:4], strict=True)
        )
        top = _top(suspicion, self.most)
        X = sp.vstack([self.X, other.X], format="csr")[top]
        return _Suspects(self.most, suspicion[top], rows[top], y[top], X)


def _top(merit: Floats, count: int) -> Any:
    return np.sort(np.argsort(-merit, kind="stable")[:count])
