"""Facts about the problems that hold whichever way they are solved."""

import math

import cvxpy as cp
import numpy as np
import pytest
from data import random_data, random_metric, random_weights, real_data, stated
from reference import GAMMA, LOSSES, objectives

import erm_dual as ed

every_native = pytest.mark.parametrize("backend", ["sdca", "newton"])


@every_native
@pytest.mark.parametrize(("n", "d"), [(80, 6), (15, 400)])
def test_ridge_matches_both_closed_forms(backend, n, d):
    X, y = random_data("squared", n, d)
    s, H, lam = random_weights(n), random_metric(d), 0.3
    solution = ed.solve(stated(X, y, "squared", lam, sample_weight=s, H=H), backend, 1e-12)
    p = s / s.sum()
    w = np.linalg.solve(X.T @ (p[:, None] * X) + lam * H, X.T @ (p * y))
    alpha = np.linalg.solve(np.eye(n) + X @ np.linalg.solve(H, X.T) * p / lam, y)
    assert solution.w == pytest.approx(w, abs=1e-5)
    assert solution.alpha == pytest.approx(alpha * (s > 0), abs=1e-5)


@pytest.mark.parametrize("loss", LOSSES)
def test_the_optimum_is_a_saddle_point_of_the_lagrangian(loss):
    X, y = random_data(loss)
    problem = stated(
        X, y, loss, 0.1, intercept=True, sample_weight=random_weights(60), H=random_metric(5)
    )
    best, L = ed.solve(problem, tol=1e-10), ed.lagrangian(problem)
    value, z = best.primal_value, X @ best.w + best.intercept
    assert L.value(best.w, best.alpha, best.intercept) == pytest.approx(value, 1e-9)
    rng = np.random.default_rng(0)
    for size in (1e-3, 1e-1, 1):
        dw, db, dz, dalpha = (size * rng.normal(size=shape) for shape in (5, (), 60, 60))
        dz = y * abs(dz) if loss == "hard_margin" else dz
        moved = L.value(best.w + dw, best.alpha, best.intercept + db, z=z + dz)
        assert value * (1 - 1e-9) < moved < math.inf
        assert L.value(best.w, best.alpha + dalpha, best.intercept, z=z) <= value * (1 + 1e-9)


def test_the_soft_margin_lagrangian_has_its_saddle_point():
    X, y = random_data("hinge")
    svm = ed.soft_margin_svm(X, y, 2.0, intercept=True)
    best, L = ed.solve(svm, tol=1e-10), ed.lagrangian(svm)
    rng = np.random.default_rng(0)
    dw, slack = rng.normal(size=5), rng.normal(size=60)
    # In w it is an exact parabola, and in b and the slack it is flat.
    moved = L.value(best.w + dw, intercept=3.0, slack=slack, multipliers=best.multipliers)
    assert moved == pytest.approx(best.primal_value + dw @ dw / 2, 1e-5)
    others = {"margin": rng.random(60), "slack": rng.random(60)}
    assert L.value(best.w, intercept=best.intercept, multipliers=others) < best.primal_value


def test_the_general_hinge_dual_is_the_textbook_soft_margin_dual():
    X, y = random_data("hinge")
    s, C = random_weights(60), 0.7
    a = cp.Variable(60)
    textbook = cp.Problem(
        cp.Maximize(cp.sum(a) - cp.sum_squares(X.T @ cp.multiply(a, y)) / 2),
        [a >= 0, a <= C * s, a @ y == 0],
    )
    optimum = textbook.solve("CLARABEL")
    general = ed.dual(ed.Problem(X, y, "hinge", C=C, intercept=True, sample_weight=s))
    assert general.cvxpy.solve("CLARABEL") * C * s.sum() == pytest.approx(optimum, 1e-6)
    assert C * s * y * general.variables["alpha"].value == pytest.approx(a.value, abs=1e-4)
    solution = ed.solve(ed.soft_margin_svm(X, y, C, intercept=True, sample_weight=s), tol=1e-10)
    assert solution.dual_value == pytest.approx(optimum, 1e-6)
    assert solution.multipliers["margin"] == pytest.approx(a.value, abs=1e-4)
    assert solution.multipliers["slack"] == pytest.approx(C * s - a.value, abs=1e-4)


def test_the_soft_margin_tends_to_the_hard_margin():
    X, y = real_data("hard_margin")
    hard = ed.solve(ed.hard_margin_svm(X, y, intercept=True), tol=1e-10)
    top = hard.multipliers["margin"].max()
    soft = [
        ed.solve(ed.soft_margin_svm(X, y, C * top, intercept=True), tol=1e-10)
        for C in (0.01, 0.1, 0.5, 1.01)
    ]
    assert np.all(np.diff([solution.primal_value for solution in soft]) > 0)
    assert np.linalg.norm(soft[-2].w - hard.w) > 0.01
    assert soft[-1].w == pytest.approx(hard.w, abs=1e-4)  # exact once C exceeds every multiplier
    assert soft[-1].primal_value == pytest.approx(hard.primal_value, 1e-9)


@every_native
@pytest.mark.parametrize("loss", LOSSES)
def test_weights_equal_repeated_rows(loss, backend):
    X, y = random_data(loss)
    counts = np.random.default_rng(3).integers(0, 4, 60)
    weighted = stated(X, y, loss, 0.1, intercept=True, sample_weight=counts)
    repeated = stated(X.repeat(counts, axis=0), y.repeat(counts), loss, 0.1, intercept=True)
    first, second = (ed.solve(problem, backend, 1e-10) for problem in (weighted, repeated))
    assert first.primal_value == pytest.approx(second.primal_value, 1e-9)
    assert first.w == pytest.approx(second.w, abs=2e-4)
    assert first.intercept == pytest.approx(second.intercept, abs=1e-3)


@pytest.mark.filterwarnings("ignore::erm_dual.ConvergenceWarning")
@pytest.mark.parametrize(
    ("loss", "g"),
    [("smoothed_hinge", GAMMA), ("squared_hinge", 0.5), ("logistic", 4.0), ("squared", 1.0)],
)
@pytest.mark.parametrize("eps", [1e-2, 1e-5])
def test_sdca_converges_at_the_rate_of_its_paper(loss, g, eps):
    """Theorem 5 of Shalev-Shwartz and Zhang (2013), for a (1/g)-smooth loss."""
    n, lam = 200, 2e-3
    X, y = random_data("hinge", n, 20)
    X /= np.linalg.norm(X, axis=1).max()
    k = n + 1 / (lam * g)
    passes = math.ceil(k * math.log(k / eps) / n)
    backend = ed.SDCA(sampling="uniform", shrinking=False)
    gaps = []
    for seed in range(10):
        solution = ed.solve(stated(X, y, loss, lam), backend, 1e-15, max_iter=passes, seed=seed)
        assert solution.history[-1].iteration <= passes
        gaps.append(np.subtract(*objectives(solution, X, y, loss, lam)))
    assert np.mean(gaps) <= k * math.exp(-passes * n / k) <= eps
