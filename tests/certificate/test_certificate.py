"""The certificate accepts right answers, and each residual catches its own kind of wrong one."""

import numpy as np
import pytest
from data import breast_cancer, random_data, standardized, stated
from reference import assert_proved
from routes import Offers

import erm_dual as ed
from erm_dual.certificate.bounds import certificate_at
from erm_dual.certificate.kkt import kkt_residuals


def solved(loss, **options):
    problem = stated(*random_data(loss), loss, 0.05, **options)
    return problem, ed.solve(problem, "newton", 1e-12)


def report(problem, w, b, alpha):
    certificate = certificate_at(problem, w, b, alpha, 1e-6)
    assert not certificate.proves(1e-6)
    return kkt_residuals(certificate, 1e-6)


def test_primal_feasibility_catches_a_violated_margin():
    problem, best = solved("hard_margin")
    kkt = report(problem, 0.999 * best.w, 0.0, best.alpha)
    assert kkt.primal_feasibility.value == pytest.approx(1e-3)
    assert set(kkt.primal_feasibility.worst) <= set(best.support)
    assert kkt.dual_feasibility.ok
    assert not kkt.ok


def test_dual_feasibility_catches_a_multiplier_outside_its_box():
    problem, best = solved("hinge")
    alpha, row = best.alpha.copy(), int(np.abs(best.alpha).argmax())
    alpha[row] *= 1 + 1e-9
    kkt = report(problem, best.w, 0.0, alpha)
    assert kkt.failures == ["dual_feasibility"]
    assert kkt["dual_feasibility"].worst == (row,)


def test_balance_catches_multipliers_that_ignore_the_intercept():
    problem, _ = solved("logistic", intercept=True)
    _, without = solved("logistic")
    assert report(problem, without.w, 0.0, without.alpha).failures == ["intercept_balance"]


def test_stationarity_catches_a_w_that_the_multipliers_do_not_recover():
    problem, best = solved("squared")
    w = best.w + np.eye(5)[3] * 0.01
    kkt = report(problem, w, 0.0, problem.y - problem.X @ w)  # each row is consistent with w
    assert kkt.failures == ["stationarity"]
    assert kkt.stationarity.worst[0] == 3


def test_slackness_catches_a_multiplier_on_a_row_beyond_the_margin():
    X, y = random_data("hinge")
    best = ed.solve(stated(X, y, "hinge", 0.05), "newton", 1e-12)
    far = int((y * (X @ best.w)).argmax())
    # Row `far` and a mirror image of it get multipliers that cancel in w(alpha).
    X, y = np.vstack([X, X[far], X[far]]), np.append(y, [y[far], -y[far]])
    weights = np.append(np.ones(60), [1e-3, 1e-3])
    problem = ed.Problem(X, y, "hinge", C=1 / (0.05 * 60), sample_weight=weights)
    kkt = report(problem, best.w, 0.0, np.append(best.alpha, y[-2:]))
    assert kkt.failures == ["complementary_slackness"]
    assert kkt.complementary_slackness.worst[0] == 60


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e-8, 1.0), (1e8, 1.0), (1.0, 1e-9), (1e5, 1e9)])
def test_residuals_do_not_depend_on_units(x_unit, y_unit):
    problem, best = solved("squared")
    w, alpha = best.w * 1.01, best.alpha * 0.99
    rescaled = stated(problem.X * x_unit, problem.y * y_unit, "squared", 0.05 * x_unit**2)
    expected = report(problem, w, 0.0, alpha)
    found = report(rescaled, w * y_unit / x_unit, 0.0, alpha * y_unit)
    for name, residual in expected.items():
        assert found[name].value == pytest.approx(residual.value, 1e-8)
        assert found[name].worst == residual.worst


def test_a_users_backend_is_proved_from_w_from_alpha_or_from_both():
    problem, best = solved("logistic", intercept=True)
    for point in ({"w": best.w.tolist(), "intercept": best.intercept}, {"alpha": best.alpha}):
        solution = ed.solve(problem, Offers(ed.Candidate(**point)))
        assert_proved(solution, problem.X, problem.y, "logistic", 0.05, intercept=True)
        assert solution.backend == "offers"


@pytest.mark.parametrize("fault", [np.nan, np.inf, 1e300, 0.0, 1.01])
def test_a_wrong_point_is_never_optimal(fault):
    problem, best = solved("squared_hinge")
    with np.errstate(all="ignore"):
        wrong = ed.Candidate(best.w * fault, 0.0, best.alpha * fault)
    with pytest.warns(ed.ConvergenceWarning, match="offers stopped with"):
        solution = ed.solve(problem, Offers(wrong))
    assert solution.status == "not_converged"
    assert not solution.dual_value > best.primal_value
    assert not solution.kkt.ok


def test_the_balance_is_restored_even_when_every_multiplier_is_on_a_bound():
    problem = ed.Problem([[0]] * 3, [4.4e6, 3.4e6, 2.9e6], "huber", lam=1, intercept=True)
    solution = ed.solve(problem, Offers(ed.Candidate([0.0], 3.4e6 + 1.001, [1.0, -1.0, -1.0])))
    assert solution.alpha == pytest.approx([1, 0, -1], abs=1e-6)


def test_a_backend_must_offer_the_right_shapes():
    problem, _ = solved("hinge")
    with pytest.raises(ed.InputError, match="'offers': w must have one entry for each of X's 5"):
        ed.solve(problem, Offers(ed.Candidate(np.zeros(4))))


def test_cross_check_names_the_route_that_fails():
    problem, best = solved("hinge")
    report = ed.cross_check(
        problem, ["sdca", "osqp", Offers(ed.Candidate(best.w[::-1], 0, best.alpha))]
    )
    assert not report.ok
    assert list(report.failures) == ["offers"]
    assert "UNPROVED offers: not converged; it fails stationarity" in str(report)


def test_cross_check_skips_what_does_not_apply():
    report = ed.cross_check(solved("logistic")[0])
    assert report.ok
    assert "cones" in report.skipped["osqp dual"]
    assert not ed.cross_check(solved("logistic")[0], ["osqp"]).ok


@pytest.mark.parametrize("intercept", [False, True])
def test_every_backend_finds_the_same_support(intercept):
    X, y = breast_cancer()
    X = standardized(X)
    svm = ed.soft_margin_svm(X, y, 1.0, intercept=intercept)
    exact = ed.solve(svm, "newton", 1e-12)
    margins = y * exact.decision_function(X)
    for backend in ("sdca", "osqp", "clarabel"):  # an interior-point method leaves no exact zero
        solution = ed.solve(svm, backend, 1e-9)
        assert solution.support.tolist() == np.flatnonzero(margins < 1 + 1e-9).tolist()
        assert np.flatnonzero(solution.alpha).tolist() == solution.support.tolist()


@pytest.mark.parametrize("backend", ["sdca", "newton", "osqp", "clarabel"])
@pytest.mark.parametrize(
    ("X", "y", "loss", "lam", "interval"),
    [
        ([[0], [-1], [-2], [-3], [3]], [-1, -1, -1, -1, 1], "hinge", 6.0, (-1.0, -0.9)),
        ([[0]] * 4, [1, 2, 7, 9], "absolute", 1.0, (2.0, 7.0)),
        ([[0]] * 4, [1, 2, 7, 9], "huber", 1.0, (3.0, 6.0)),
        ([[0]] * 3, [1, 2, 7], "absolute", 1.0, (2.0, 2.0)),
        ([[0]] * 3, [1, 2, 6], "squared", 1.0, (3.0, 3.0)),
    ],
)
def test_the_intercept_is_the_midpoint_of_its_interval(backend, X, y, loss, lam, interval):
    solution = ed.solve(ed.Problem(X, y, loss, lam=lam, intercept=True), backend, 1e-9)
    assert solution.intercept_interval == pytest.approx(interval, abs=1e-4)
    assert solution.intercept == pytest.approx(np.mean(interval), abs=1e-4)


@pytest.mark.parametrize("backend", ["sdca", "newton", "clarabel"])
@pytest.mark.parametrize(
    ("loss", "y", "intercept"),
    [
        ("squared", [0.0] * 3, False),
        ("squared", [0.1 + 0.2, 0.3, 0.3], True),
        ("absolute", [1e9] * 3, True),
        ("epsilon_insensitive", [4.95, 5.0, 5.1], True),
        ("poisson", [7.0] * 3, True),
        ("poisson", [1.0] * 3, True),
    ],
)
def test_a_perfect_fit_is_optimal(backend, loss, y, intercept):
    solution = ed.solve(ed.Problem([[1], [2], [4]], y, loss, lam=1, intercept=intercept), backend)
    assert solution.status == "optimal"
    assert solution.primal_value < 1e-30
    assert solution.kkt.ok
