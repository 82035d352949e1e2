"""Singular H, l1 and bounds, against the same problems written by hand in cvxpy."""

from functools import cache

import cvxpy as cp
import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp
from data import breast_cancer, random_data, random_metric, random_weights, stated
from exact import BY_HAND
from reference import (
    CONJUGATE,
    EXPONENTIAL_CONE,
    LOSSES,
    VALUE,
    dense,
)
from routes import CONIC
from sklearn.linear_model import ElasticNet

import erm_dual as ed
from erm_dual.backends.conic import installed_solvers

D, LAM, INF = 8, 0.02, np.inf


def differences(d, order):
    A = sp.eye_array(d, format="csr")
    for _ in range(order):
        A = A[1:] - A[:-1]
    return (A.T @ A).tocsr()


PENALTIES = {
    "l1": {"l1": 0.03},
    "signs": {"bounds": (0, None)},
    "box": {
        "l1": np.linspace(0, 0.04, D),
        "bounds": (
            [-INF, 0.05, -0.1, 0.2, -INF, 0, -3, -INF],
            [INF, INF, 0.1, 0.2, -0.1, 1, 3, INF],
        ),
        "H": np.linspace(0.5, 2, D),
    },
    "free columns": {"H": np.array([0, 1, 1, 0, 2, 1, 1, 1.0])},
    "free columns with l1": {"H": np.array([0, 1, 1, 0, 2, 0, 1, 1.0]), "l1": [0] + [0.03] * 7},
    "second differences": {"H": differences(D, 2)},
    "dense H with l1": {"H": random_metric(D), "l1": 0.03, "bounds": (-0.4, 0.5)},
    "fused": {"H": differences(D, 1), "l1": 0.02, "bounds": (-0.3, None)},
}
CONIC_ONLY = ["dense H with l1", "fused"]


def spelled_out(d, H=None, l1=0.0, bounds=(None, None)):
    H = np.eye(d) if H is None else np.diag(H) if H.ndim == 1 else dense(H)
    ends = (
        np.full(d, far if end is None else end)
        for end, far in zip(bounds, (-INF, INF), strict=True)
    )
    return H, np.full(d, l1), *ends


def by_hand(X, y, loss, lam, s, intercept, **penalty):
    H, l1, lower, upper = spelled_out(X.shape[1], **penalty)
    w, b = cp.Variable(X.shape[1]), cp.Variable() if intercept else 0
    z = X[s > 0] @ w + b
    limits = [w[j] >= lower[j] for j in np.flatnonzero(lower > -INF)]
    limits += [w[j] <= upper[j] for j in np.flatnonzero(upper < INF)]
    limits += [cp.multiply(y[s > 0], z) >= 1] * (loss == "hard_margin")
    value = s[s > 0] @ BY_HAND[loss](z, y[s > 0]) / s.sum() + l1 @ cp.abs(w)
    value += lam / 2 * cp.quad_form(w, cp.psd_wrap(H))
    return cp.Problem(cp.Minimize(value), limits).solve("CLARABEL"), w.value


def assert_proved(solution, X, y, loss, lam, s, **penalty):
    """By the formulas for P and for D(alpha, mu), with its equalities."""
    assert solution.status == "optimal"
    assert solution.kkt.ok
    H, l1, lower, upper = spelled_out(X.shape[1], **penalty)
    w, alpha, used, s = solution.w, solution.alpha, s > 0, s / s.sum()
    assert ((lower <= w) & (w <= upper)).all()
    P = s[used] @ VALUE[loss](X[used] @ w + solution.intercept, y[used])
    P += lam / 2 * w @ H @ w + l1 @ abs(w)
    mu = solution.multipliers.get("penalty", 0 * w)
    assert ((mu <= l1) | (upper < INF)).all()
    assert ((mu >= -l1) | (lower > -INF)).all()
    corners = np.nan_to_num([lower, upper, 0 * w], posinf=0, neginf=0).clip(lower, upper)
    v = (s * alpha) @ X - mu
    recovered = np.linalg.lstsq(H, v, rcond=1e-13)[0]
    assert abs(H @ recovered - v).max() <= 1e-10 * (s * abs(alpha) @ abs(X)).max()
    dual = -s[used] @ CONJUGATE[loss](-alpha[used], y[used]) - v @ recovered / (2 * lam)
    dual -= (mu * corners - l1 * abs(corners)).max(axis=0).sum()
    assert abs(P - dual) <= 1e-6 * P
    assert solution.primal_value == pytest.approx(P, rel=1e-9)
    assert solution.dual_value == pytest.approx(dual, rel=1e-8)


@cache
def case(loss, name):
    X, y = random_data(loss, n=50, d=D, seed=3)
    if loss == "hard_margin":  # separable within every box
        y = np.sign(X @ [1, 0.3, 0.05, 0.2, 0, 0.5, 0.4, 0.1])
        X = 20 * (X + 0.3 * np.outer(y, [1, 1, 0, 0, 0, 0, 1, 0]))
    s, intercept = random_weights(len(y)), len(name) % 2 == 1
    return X, y, s, intercept, *by_hand(X, y, loss, LAM, s, intercept, **PENALTIES[name])


@pytest.mark.parametrize("name", PENALTIES)
@pytest.mark.parametrize("loss", LOSSES)
def test_every_loss_agrees_with_cvxpy_by_hand(loss, name):
    X, y, s, intercept, optimum, w = case(loss, name)
    problem = stated(X, y, loss, LAM, sample_weight=s, intercept=intercept, **PENALTIES[name])
    routes = [("auto", None), ("clarabel", "dual"), (CONIC[-1], "primal")]
    routes += [("osqp", "dual")] * (loss not in EXPONENTIAL_CONE)
    routes += [("sdca", None), ("newton", None)] * (name not in CONIC_ONLY)
    for backend, form in routes:
        solution = ed.solve(problem, backend, form=form)
        assert_proved(solution, X, y, loss, LAM, s, **PENALTIES[name])
        assert solution.primal_value == pytest.approx(optimum, rel=2e-6, abs=1e-7), backend
        if "l1" in PENALTIES[name]:
            assert (solution.w[abs(w) < 1e-9] == 0).all(), backend


@pytest.mark.parametrize("name", CONIC_ONLY)
def test_auto_sends_l1_with_a_full_H_to_a_conic_solver(name):
    problem = stated(*random_data("huber", d=D), "huber", LAM, **PENALTIES[name])
    assert ed.solve(problem).backend == "clarabel"
    absent = set() if "ecos" in installed_solvers() else {"ecos primal", "ecos dual"}
    assert set(ed.cross_check(problem).skipped) == {"sdca", "newton"} | absent
    with pytest.raises(ed.UnsupportedError, match=r"only with a diagonal H.*auto.*clarabel"):
        ed.solve(problem, "newton")


@pytest.mark.parametrize("backend", ["sdca", "newton"])
@pytest.mark.parametrize("shape", [(80, 20), (40, 600)])
@pytest.mark.parametrize("positive", [False, True])
def test_the_elastic_net_is_scikit_learns(shape, positive, backend):
    X, y = random_data("squared", *shape)
    theirs = ElasticNet(0.2, l1_ratio=0.4, positive=positive, tol=1e-12, max_iter=10**5).fit(X, y)
    bounds = (0, INF) if positive else None
    for data in (X, sp.csr_array(X)):
        problem = ed.Problem(data, y, "squared", lam=0.12, l1=0.08, intercept=True, bounds=bounds)
        solution = ed.solve(problem, backend, 1e-12)
        np.testing.assert_allclose(solution.w, theirs.coef_, atol=1e-5)
        assert ((solution.w == 0) == (theirs.coef_ == 0)).all()


@pytest.mark.parametrize("loss", ["hinge", "logistic", "squared_hinge"])
def test_unscaled_features_at_a_small_lam(loss):
    X, y = breast_cancer()
    for penalty in ({"l1": 1e-3}, {"bounds": (-0.5, 0.01)}, {"H": 1.0 * (np.arange(30) > 3)}):
        solution = ed.solve(ed.Problem(X, y, loss, lam=1e-5, intercept=True, **penalty))
        assert_proved(solution, X, y, loss, 1e-5, np.ones(len(y)), **penalty)


@pytest.mark.parametrize(("d", "storage"), [(3000, sp.csr_array), (500, dense)])
def test_second_differences_keep_their_tiny_eigenvalues(d, storage):
    rng, t = np.random.default_rng(0), np.linspace(0, 1, d)
    X = rng.normal(size=(40, d)).cumsum(axis=1) / d
    y, lam = X @ np.sin(5 * t) + 0.3 * rng.normal(size=40), 1e-6 * d**4
    solution = ed.solve(ed.Problem(X, y, "squared", lam=lam, H=storage(differences(d, 2))))
    assert solution.problem.metric.null.shape == (d, 2)
    # Ridge on the second differences themselves, with a free line.
    tails = X[:, ::-1].cumsum(axis=1).cumsum(axis=1)[:, ::-1][:, 2:]
    rest = np.linalg.qr(X @ np.vander(t, 2), mode="complete")[0][:, 2:].T
    K, r = rest @ tails @ tails.T @ rest.T / (lam * 40), rest @ y
    assert solution.primal_value == pytest.approx(r @ np.linalg.solve(np.eye(38) + K, r) / 80, 1e-6)


def test_the_rank_of_H_does_not_depend_on_units_or_rounding():
    rng = np.random.default_rng(1)
    X, y = random_data("squared", n=200, d=60)
    A, unit = rng.normal(size=(47, 60)), 10.0 ** rng.integers(-5, 5, 60)
    weights = np.diag(rng.random(19)) + 0.0
    edges = np.diff(np.eye(20), axis=0)
    forest = sp.kron(sp.eye(3), edges.T @ weights @ edges)
    for H, data, free in [
        (A.T @ A, X, 13),
        (A.T @ A * np.outer(unit, unit), X * unit, 13),
        ((A.T @ A).astype(np.float32), X, 13),
        (forest, X, 3),
        (np.zeros(60), X, 60),
    ]:
        problem = ed.Problem(data, y, "absolute", lam=0.01, H=H)
        assert problem.metric.null.shape[1] == free
        assert ed.solve(problem).status == "optimal"


def test_a_free_direction_that_the_data_cannot_see_or_that_repeats_the_intercept():
    X, y = random_data("hinge", d=D)
    for data in (X - X.mean(axis=1, keepdims=True), X - X.mean(axis=1, keepdims=True) + 1):
        solution = ed.solve(
            ed.Problem(data, y, "hinge", lam=LAM, intercept=True, H=differences(D, 1))
        )
        assert_proved(solution, data, y, "hinge", LAM, np.ones(len(y)), H=differences(D, 1))


@pytest.mark.filterwarnings("ignore::erm_dual.ConvergenceWarning")
@pytest.mark.parametrize("loss", ["squared", "hinge"])
@pytest.mark.parametrize("bits", [10, 30, 37, 44])
def test_nearly_dependent_free_columns_give_no_false_proof(loss, bits):
    X, y = random_data("hinge", d=4)
    X[:, :2] = np.round(8 * X[:, :2]) / 8
    true = ed.solve(ed.Problem(X, y, loss, lam=0.1, H=[0, 0, 1, 1])).primal_value
    X[:, 0] = X[:, 1] + 2.0**-bits * X[:, 0]  # exactly, so that the free columns' span is the same
    for rows in (X, da.from_array(X, (30, 4))):
        problem = ed.Problem(rows, y, loss, lam=0.1, H=[0, 0, 1, 1])
        solution = ed.solve(problem, max_iter=40 if bits > 10 else None)
        assert solution.status == "optimal" or bits > 10
        assert solution.dual_value <= true
        assert solution.primal_value >= true * (1 - 1e-6)


def test_bounds_far_from_w_cost_no_proof():
    X, y = random_data("logistic", d=4)
    problem = ed.Problem(X, y, "logistic", lam=0.01, H=np.zeros(4), bounds=(-1e15, 1e15))
    assert ed.solve(problem).status == "optimal"


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge", "hard_margin", "squared", "absolute"])
def test_free_directions_that_fit_exactly_are_optimal(loss):
    X = random_data(loss, d=D)[0]
    z = X @ np.linspace(-1, 2, D) + 0.5
    y = z if loss in ("squared", "absolute") else np.sign(z)
    solution = ed.solve(ed.Problem(X, y, loss, lam=1.0, intercept=True, H=differences(D, 2)))
    assert solution.status == "optimal"
    assert abs(solution.primal_value) < 1e-14


@pytest.mark.parametrize("loss", ["logistic", "exponential", "poisson"])
def test_a_loss_that_falls_for_ever_along_a_free_direction_has_no_minimizer(loss):
    X, y = random_data(loss, n=400, d=3)
    X[:, 1] = -1.0 * ((y <= 0) & (np.arange(400) % 50 < 9))  # it marks only some rows of one kind
    H = [1, 0, 1]
    with pytest.raises(ed.InputError, match=r"no minimizer.*column 1"):
        ed.Problem(X, y, loss, lam=0.1, H=H, intercept=True, bounds=(0, None))
    for remedy in ({"l1": 0.01}, {"bounds": (None, 5)}):
        assert ed.solve(ed.Problem(X, y, loss, lam=0.1, H=H, **remedy)).status == "optimal"
    X[np.flatnonzero(y > 0)[-1], 1] = -1
    assert ed.solve(ed.Problem(X, y, loss, lam=0.1, H=H, intercept=True)).status == "optimal"


@pytest.mark.parametrize("bounds", [(0, None), (-0.05, 0.05)])
def test_bounds_that_rule_out_every_separator_get_a_witness(bounds):
    X, y = random_data("hard_margin")
    solution = ed.solve(ed.Problem(X, y, "hard_margin", intercept=True, bounds=bounds))
    assert solution.status == "infeasible"
    signed = solution.witness.weights * y[solution.witness.rows]
    pull = signed @ X[solution.witness.rows]
    assert abs(signed.sum()) < 1e-14
    assert pull.max() < 1e-14 if bounds[1] is None else 0.05 * abs(pull).sum() < 1


@pytest.mark.parametrize("name", PENALTIES)
def test_programs_paths_and_the_lagrangian(name):
    X, y, s, intercept, optimum, _ = case("huber", name)
    problem = stated(X, y, "huber", LAM, sample_weight=s, intercept=intercept, **PENALTIES[name])
    for program in (ed.primal(problem), ed.dual(problem)):
        assert program.cvxpy.solve("CLARABEL") == pytest.approx(optimum, rel=1e-6)
    lams = [1.0, 0.1, 0.05, LAM]
    for lam, solution in zip(lams, ed.path(problem, lams), strict=True):
        assert_proved(solution, X, y, "huber", lam, s, **PENALTIES[name])
    point = {"intercept": solution.intercept, "multipliers": solution.multipliers}
    assert ed.lagrangian(problem).value(solution.w, **point) == pytest.approx(optimum, rel=2e-6)
    assert ("penalty_slackness" in solution.kkt) == (problem.penalty.separable is not None)


@pytest.mark.parametrize("tol", [1e-2, 6.5e-4, 1e-6])
def test_a_hard_margin_leaves_zero_however_heavy_its_l1(tol):
    X, y = random_data("hard_margin", n=3, d=4, seed=1435)
    problem = ed.Problem(X, y, "hard_margin", lam=1.6211574278810992e-6, l1=0.02, intercept=True)
    assert (y * ed.solve(problem, tol=tol).decision_function(X) >= 1).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"l1": -1}, r"l1 is negative \(-1\)"),
        ({"l1": [0, 1, -2]}, r"l1\[2\] is negative"),
        ({"l1": [0, np.nan, 1]}, r"l1\[1\] is NaN"),
        ({"l1": [1, 2]}, "l1 must have one entry for each of X's 3 columns"),
        ({"bounds": ([0, 2, 0], 1)}, r"crossed: lower\[1\] is 2, above upper\[1\] = 1"),
        ({"bounds": (INF, INF)}, r"lower\[0\] is \+inf"),
        ({"bounds": (0, [1, np.nan, None])}, r"upper\[1\] is NaN"),
        ({"bounds": 1}, "must be a pair"),
        ({"H": [[0, 1, 0], [1, 1, 0], [0, 0, 1]]}, "indefinite.*eigenvalue -0.618"),
        ({"H": dense(differences(3, 1)) - 1e-9 * np.eye(3)}, "indefinite.*eigenvalue -1e-09"),
        ({"l1": 1, "kernel": "rbf"}, "kernel cannot go with l1"),
        ({"bounds": (0, 1), "kernel": "rbf"}, "kernel cannot go with bounds"),
    ],
)
def test_a_bad_penalty_is_refused_with_its_cause(options, message):
    with pytest.raises(ed.InputError, match=message):
        ed.Problem(*random_data("squared", d=3), "squared", lam=1, **options)
