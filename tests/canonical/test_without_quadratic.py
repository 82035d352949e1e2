"""lam = 0: the lasso and its relatives, and fits with no penalty at all."""

from fractions import Fraction

import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp
from by_hand import assert_optimum, optimum
from data import random_data, random_weights, stated
from exact import exactly
from reference import EXPONENTIAL_CONE, LOSSES
from routes import every_route
from sklearn.linear_model import Lasso

import erm_dual as ed

N, D = 60, 5
PENALTIES = [
    {"l1": 0.02},
    {
        "l1": np.array([0, 0.1, 0.02, 0, 0.05]),
        "intercept": True,
        "sample_weight": random_weights(N),
    },
    {"l1": 0.02, "bounds": (-0.5, 9), "offset": np.linspace(-1, 1, N)},
    {"intercept": True},
]


def penalties(loss):
    """Under the others a hard margin is infeasible, or has P* = 0."""
    return PENALTIES[:1] if loss == "hard_margin" else PENALTIES


@every_route
@pytest.mark.parametrize("loss", LOSSES)
def test_every_route_agrees_with_cvxpy(loss, backend, form):
    if backend == "osqp" and loss in EXPONENTIAL_CONE:
        return
    X, y = random_data(loss, seed=4)
    for options in penalties(loss):
        solution = ed.solve(stated(X, y, loss, 0, **options), backend, form=form)
        assert_optimum(solution, optimum(X, y, loss, 0, **options))


@pytest.mark.parametrize("loss", ["squared", "logistic", "hinge", "quantile"])
@pytest.mark.parametrize("storage", [sp.csr_array, lambda X: da.from_array(X, 25)])
def test_sparse_rows_and_dask_agree_with_cvxpy(loss, storage):
    X, y = random_data(loss, seed=4)
    for options in PENALTIES:
        solution = ed.solve(stated(storage(X), y, loss, 0, **options))
        assert_optimum(solution, optimum(X, y, loss, 0, **options))


def test_the_lasso_has_the_textbook_dual_and_exact_zeros():
    X, y = random_data("squared", 40, 200)
    problem = ed.Problem(X, y, "squared", lam=0, l1=0.1)
    solution, theirs = ed.solve(problem, tol=1e-10), Lasso(0.1, fit_intercept=False, tol=1e-12)
    np.testing.assert_allclose(solution.w, theirs.fit(X, y).coef_, atol=1e-7)
    assert ((solution.w == 0) == (theirs.coef_ == 0)).all()
    alpha = solution.alpha
    assert abs(X.T @ alpha / 40).max() <= 0.1 * (1 + 1e-14)
    assert solution.dual_value == pytest.approx(np.mean(y * alpha - alpha**2 / 2), rel=1e-12)
    assert (problem.lam, problem.C, problem.H) == (0, np.inf, None)
    assert "|(1/n) X'alpha|_inf <= 0.1" in str(ed.dual(problem))
    assert ed.certify(problem, solution.w, alpha=alpha).verdict == "pass"
    outside = ed.certify(problem, alpha=1.01 * alpha)
    assert (outside.verdict, outside.kkt.free_direction_balance.ok) == ("fail", False)


@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_text_is_not_too_large(loss):
    rng = np.random.default_rng(0)
    X = sp.random_array((3000, 200_000), density=1e-4, format="csr", rng=rng)
    X = sp.hstack([sp.random_array((3000, 300), density=0.05, rng=rng), X], "csr")
    y = np.sign(X[:, :300] @ rng.normal(size=300) + 0.5 * rng.normal(size=3000))
    solution = ed.solve(ed.Problem(X, y, loss, lam=0, l1=1e-3, intercept=True))
    assert solution.status == "optimal"
    assert 0 < np.count_nonzero(solution.w) < 1000
    assert abs(X.T @ solution.alpha / 3000).max() <= 1e-3 * (1 + 1e-14)
    cause = "no minimizer" if loss == "logistic" else "200,300 directions.*Give them l1"
    with pytest.raises(ed.InputError, match=cause):
        ed.Problem(X, y, loss, lam=0)


@pytest.mark.parametrize("loss", EXPONENTIAL_CONE)
def test_separable_rows_have_no_minimizer(loss):
    X, y = random_data("hard_margin")
    X, y = (np.column_stack([X, y > 0]), 1.0 * (y < 0)) if loss == "poisson" else (X, y)
    with pytest.raises(ed.InputError, match="no minimizer"):
        ed.Problem(X, y, loss, lam=0, intercept=True)
    with pytest.raises(ed.InputError, match="no minimizer"):
        ed.Problem(X, y, loss, lam=1).with_lam(0)
    assert ed.solve(ed.Problem(X, y, loss, lam=0, l1=1e-3)).status == "optimal"


def test_separable_rows_on_dask_have_no_minimizer():
    X, y = random_data("hard_margin")
    with pytest.raises(ed.InputError, match="no minimizer"):
        ed.Problem(da.from_array(X, 25), y, "logistic", lam=0)


def exact_least_squares(X, y):
    """By Gauss-Jordan elimination of the normal equations, in fractions."""
    M = exactly(X).T @ exactly(np.column_stack([X, y]))
    for k in range(len(M)):
        M[k] /= Fraction(M[k, k])
        M -= np.outer(np.where(np.arange(len(M)) == k, 0, M[:, k]), M[k])
    return M[:, -1].astype(float)


@pytest.mark.parametrize("degree", [3, 6, 10, 14])
@pytest.mark.parametrize("noise", [1e-9, 0.1])
def test_least_squares_is_as_accurate_as_qr(degree, noise):
    t = np.linspace(0, 1, 80)
    X, y = np.vander(t, degree + 1), np.exp(t) + noise * np.random.default_rng(0).normal(size=80)
    Q, R = np.linalg.qr(X)
    truth, solution = (
        exact_least_squares(X, y),
        ed.solve(ed.Problem(X, y, "squared", lam=0), tol=1e-4),
    )
    ours, by_qr = (np.linalg.norm(w - truth) for w in (solution.w, np.linalg.solve(R, Q.T @ y)))
    assert (solution.status, solution.method) == ("optimal", "least squares")
    assert ours <= max(by_qr, 1e-15 * np.linalg.norm(truth))


def test_a_path_can_start_from_lam_0_and_end_there(tmp_path):
    X, y = random_data("logistic")
    H, lams = np.arange(1.0, D + 1), [0.1, 0, 0.01]
    solutions = ed.path(ed.Problem(X, y, "logistic", lam=0, H=H, l1=0.01), lams)
    for solution, lam in zip(solutions, lams, strict=True):
        alone = ed.solve(ed.Problem(X, y, "logistic", lam=lam, H=H, l1=0.01))
        assert solution.primal_value == pytest.approx(alone.primal_value, rel=2e-6)
    solutions[1].save(tmp_path / "model.npz")
    assert np.inf == ed.load(tmp_path / "model.npz").C


def test_the_checks_take_lam_0():
    X, y = random_data("squared")
    problem = ed.Problem(X, y, "squared", lam=0, l1=0.1, intercept=True)
    report = ed.cross_check(problem)
    assert "verdict: pass" in str(report)
    plain = ed.solve(ed.Problem(X, y, "squared", lam=0, intercept=True))
    result = ed.certify(problem, plain.w, plain.intercept)
    assert result.diagnosis.cause == "ignored_l1"
    assert np.isnan(result.lam_ratio)
    summed = ed.solve(ed.Problem(X, y, "squared", lam=0, l1=0.1 / N, intercept=True), tol=1e-10)
    assert "summed" in ed.certify(problem, summed.w, summed.intercept).diagnosis.message
    assert "fail" in str(result)


@pytest.mark.parametrize("seed", range(4))
def test_non_negative_least_squares_that_fits_perfectly(seed):
    X, y = random_data("squared", 20, 80, seed)
    problem = ed.Problem(X, y, "squared", lam=0, bounds=(0, None))
    solution = ed.solve(problem, "newton")
    assert (solution.status, solution.w.min()) == ("optimal", 0)
    assert solution.iterations < 30
    np.testing.assert_allclose(X @ solution.w, y, atol=1e-13)
    assert "((1/n) X'alpha)_j <= 0" in str(ed.dual(problem))


def test_a_kernel_needs_a_penalty():
    with pytest.raises(ed.InputError, match="lam=0 cannot go with a kernel"):
        ed.Problem(*random_data("squared"), "squared", lam=0, kernel="rbf")
