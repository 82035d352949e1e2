"""A seeded search for false verdicts and false bounds. Each seed is one problem, judged exactly."""

import math
import warnings
from dataclasses import replace
from typing import NamedTuple

import dask.array as da
import numpy as np
import scipy.sparse as sp
from data import loss_object
from exact import ExactProblem
from reference import CLASSIFICATION, LOSSES

import erm_dual as ed

#: What a reported number may miss by: the rounding of a short sum.
_LAST_DIGITS = 1e-13


class Draw(NamedTuple):
    exact: ExactProblem
    #: Its columns are at most a million times their spread, and none is nearly dependent.
    is_ordinary: bool
    #: If it has columns that are dependent only to within rounding, how much that can move P.
    ambiguity: float


class Outcome(NamedTuple):
    faults: list[str]  #: the claims that are false
    is_ordinary: bool
    status: str  #: with default settings, or "refused" if the problem has no minimizer
    endings: tuple[str, ...] = ()  #: the backend and the method of each solve that was proved


def _pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def _columns(rng, n, d):
    """On a binary grid, so that sums and shifts of columns are exact. Also what was drawn."""
    X = np.round(rng.normal(size=(n, d)) * (grid := _pick(rng, 2, 1024, 1024))) / grid
    kind = _pick(rng, *["plain"] * 4, "one-hot", "copy", "sum", "constant", "rounded", "close")
    if d < 3:
        return X, "plain"
    if kind == "one-hot":
        X[:, :3] = np.eye(3)[rng.integers(3, size=n)]
    X[:, 0] = {
        "copy": X[:, 1],
        "sum": X[:, 1] + X[:, 2],
        "constant": 1.0,
        "rounded": 0.1 * X[:, 1] + 0.3 * X[:, 2],
        "close": X[:, 1] + 2.0 ** -rng.integers(10, 41) * X[:, 0],
    }.get(kind, X[:, 0])
    return X, kind


def _targets(rng, loss, X):
    n, d = X.shape
    z = X @ _pick(rng, np.ones(d), np.arange(d) - 1.0, np.round(8 * rng.normal(size=d)) / 8)
    noisy = z + _pick(rng, 0, 0.1, 1, 1, 3) * rng.normal(size=n)
    if loss in CLASSIFICATION:
        return np.where(z > 0 if loss == "hard_margin" and rng.random() < 0.7 else noisy > 0, 1, -1)
    if loss == "poisson":
        return rng.poisson(_pick(rng, 1, 10, 1e4) * np.exp(0.5 * z / (z.std() or 1)))
    scaled = noisy * _pick(rng, 2.0**-10, 1, 1, 128, 16384, 2**20)
    return _pick(rng, *[scaled] * 12, scaled + 1000 * scaled.std(), 0 * z, 0 * z + 0.3)


def _root_of_H(rng, d):
    kind = _pick(rng, "identity", "some free", "some free", "all free", "differences", "dense")
    if kind == "differences" and d > 2:
        return np.diff(np.eye(d), rng.integers(1, 3), axis=0)
    if kind == "dense":
        return rng.integers(-2, 3, size=(rng.integers(1, d + 2), d)).astype(float)
    return np.diag(1.0 * (rng.random(d) < {"some free": 0.5, "all free": 0}.get(kind, 1)))


def draw(seed, is_varied=True):
    """A quarter of the varied problems have lam = 0, and a quarter have offsets."""
    (exact, *facts), rng = _draw(seed), np.random.default_rng([seed, 2])
    if is_varied and rng.random() < 0.25:
        exact = replace(exact, lam=0.0)
    if is_varied and rng.random() < 0.25:
        is_residual = exact.loss not in (*CLASSIFICATION, "poisson")
        size = (exact.y.std() if is_residual else 1.0) * _pick(rng, 0.01, 1, 1, 3)
        offset = size * (rng.normal(size=len(exact.y)) + _pick(rng, 0, 0, 2))
        exact = replace(exact, offset=_pick(rng, offset, offset, np.round(offset)))
    return Draw(exact, *facts)


def _draw(seed):
    rng = np.random.default_rng(seed)
    loss, n, d = LOSSES[seed % len(LOSSES)], _pick(rng, 8, 20, 20, 50), _pick(rng, 1, 2, 3, 5, 8)
    X, kind = _columns(rng, n, d)
    y, mean = _targets(rng, loss, X), 0.0
    if kind not in ("rounded", "close") and rng.random() < 0.5:
        mean = _pick(rng, 1e2, 1e4, 1e6, 1.7e9, 1e12)
        X = X + np.round(mean * _pick(rng, 1, rng.uniform(-1, 1, d), rng.random(d) < 0.5))
    if rng.random() < 0.3:
        X = X * 2.0 ** rng.integers(-10, 11, d)
    none = np.full(d, np.inf)
    lower, upper = _pick(
        rng,
        *[(-none, none)] * 4,
        (np.zeros(d), none),
        (np.full(d, -0.5), rng.choice([1, np.inf], d)),
    )
    l1 = _pick(rng, 0, 0, 0, 1, rng.random(d) < 0.5) * np.full(d, 10 ** rng.uniform(-4, -1))
    s = _pick(rng, np.ones(n), np.ones(n), rng.uniform(0.1, 3, n) * (np.arange(n) % 7 < 6))
    lam, intercept = 10 ** rng.uniform(-5, 1), bool(rng.random() < 0.7)
    exact = ExactProblem(X, 1.0 * y, loss, lam, intercept, s, _root_of_H(rng, d), l1, lower, upper)
    ambiguity = 1e-12 * (kind == "rounded") + 1e-2 * (mean == 1e12)
    return Draw(exact, mean <= 1e6 and kind != "close", ambiguity)


def stated(exact, storage=np.asarray):
    return ed.Problem(
        storage(exact.X),
        exact.y,
        loss_object(exact.loss),
        lam=exact.lam,
        intercept=exact.intercept,
        sample_weight=exact.s,
        offset=exact.offset,
        H=exact.root.T @ exact.root,
        l1=exact.l1,
        bounds=(exact.lower, exact.upper),
    )


def _another_solve(rng, exact):
    """By another route, on another kind of storage, or cut short."""
    storage = _pick(rng, *[np.asarray] * 12, *[sp.csr_array] * 7, lambda X: da.from_array(X, 16))
    backend = _pick(rng, "auto", "newton", "sdca", "clarabel", "osqp")
    tol, max_iter = _pick(rng, 1e-2, 1e-6, 1e-10), _pick(rng, 1, 3, 10, 40)
    try:
        return [ed.solve(stated(exact, storage), backend, tol, max_iter=max_iter)]
    except ed.UnsupportedError:
        return []


def _an_answer(rng, exact, point):
    """As someone else's solver might give it: nearly right, or far along a dependence."""
    A = np.hstack([exact.X, np.full((len(exact.y), 1), float(exact.intercept))])
    size = np.where(A.any(axis=0), np.abs(A).max(axis=0), 1.0)
    weakest = np.linalg.svd(A[:, : A.shape[1] - (not exact.intercept)])[2][-1]
    weakest = np.append(weakest, [0.0] * (not exact.intercept))
    answer = _pick(
        rng,
        point,
        point * (1 + 10 ** rng.uniform(-9, -2) * rng.normal(size=len(point))),
        point + 10 ** rng.uniform(-6, -1) * rng.normal(size=len(point)) / size,
        point + 10 ** rng.uniform(6, 16) * weakest,
        np.linalg.lstsq(A, exact.y, rcond=1e-300)[0].clip(-1e30, 1e30),
    )
    w = answer[:-1].clip(exact.lower, exact.upper)
    return np.append(w, answer[-1] * exact.intercept)


def _point(primal):
    return np.append(primal.w, primal.intercept)


def _solution_faults(exact, solution, value, least, slack):
    """`value` is the exact P at its point, and `least` the lowest that is known anywhere."""
    if solution.status == "infeasible":
        yield from ["it says infeasible"] * (least < math.inf)
        return
    if solution.primal_value < value * (1 - _LAST_DIGITS):
        yield f"primal_value is {solution.primal_value}, but P is {value}"
    if solution.dual_value > least * (1 + slack):
        yield f"dual_value is {solution.dual_value}, but P* <= {least}"
    is_proved = value * (1 - solution.tol) <= least * (1 + slack)
    if solution.status == "optimal" and not (is_proved or exact.fits_perfectly(_point(solution))):
        yield f"it says optimal at P = {value}, but P* <= {least}"


def _certification_faults(exact, result, answer, least, slack):
    # It may scale a point up to meet the hard margin, and then judges that point.
    judged = _point(result.primal.point) if exact.loss == "hard_margin" else answer
    value, (low, high) = exact.value(judged), result.optimal_value
    if low > least * (1 + slack):
        yield f"certify says that P* >= {low}, but P* <= {least}"
    if high < exact.value(_point(result._best.certificate.primal)) * (1 - _LAST_DIGITS):
        yield f"certify says that P* <= {high}, which its point does not show"
    is_close = value <= least * (1 + result.tol + slack)
    if result.verdict == "pass" and not (is_close or exact.fits_perfectly(judged)):
        yield f"certify passes P = {value}, but P* <= {least}"
    # To fail an answer it needs a better point, which is its own.
    better = exact.value(_point(result.bracket.certificate.primal))
    if result.verdict == "fail" and math.inf > value <= better * (1 + result.tol - _LAST_DIGITS):
        yield f"certify fails P = {value}, but its own point has {better}"


def _can_be_held(exact, point, optimum):
    """Whether a regression's optimum survives in float64.

    It does not if it is nearly 0, and rounding w and b moves the scores beyond a perfect fit.
    """
    if exact.loss in CLASSIFICATION or optimum > 1e-8 * exact.value(0 * point):
        return True
    point = np.abs(point.astype(float))
    return bool((np.abs(exact.X) @ point[:-1] + point[-1]).max() <= 16 * np.abs(exact.y).mean())


def trial(seed, is_varied=True):
    """Solve with default settings and in one other way, and certify an answer."""
    (exact, is_ordinary, ambiguity), rng = draw(seed, is_varied), np.random.default_rng([seed, 1])
    try:
        problem = stated(exact)
    except ed.InputError as error:
        if not any(cause in str(error) for cause in ("no minimizer", "only one class")):
            raise
        return Outcome([], False, "refused")
    with warnings.catch_warnings(action="ignore", category=ed.ConvergenceWarning):
        solutions = [ed.solve(problem), *_another_solve(rng, exact)]
    answer = _an_answer(rng, exact, _point(solutions[0]))
    result = ed.certify(problem, answer[:-1], answer[-1], tol=_pick(rng, 1e-3, 1e-6))
    values = [exact.value(_point(solution)) for solution in solutions]

    # Where columns count as dependent, a point that tells them apart is no evidence.
    is_ambiguous = ambiguity > 0 and len(solutions[0].dependent_columns) > 0
    good = exact.good_point(1e-13 if is_ambiguous else 1e-15)
    known = [] if is_ambiguous else [*values, exact.value(answer)]
    least = min([math.inf if good is None else exact.value(good), *known])
    slack = _LAST_DIGITS + ambiguity * is_ambiguous
    faults = list(_certification_faults(exact, result, answer, least, slack))
    for solution, value in zip(solutions, values, strict=True):
        found = _solution_faults(exact, solution, value, least, slack)
        faults += [f"{solution.backend}: {fault}" for fault in found]
    is_ordinary = is_ordinary and (good is None or _can_be_held(exact, good, least))
    endings = (f"{s.backend}, {s.method}".strip(", ") for s in solutions if s.status == "optimal")
    return Outcome(faults, is_ordinary, solutions[0].status, tuple(endings))
