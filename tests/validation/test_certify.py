"""`certify`'s bounds and verdicts, against objectives that are computed without the library."""

from functools import cache
from types import SimpleNamespace

import cvxpy as cp
import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from data import breast_cancer, random_data, random_metric, random_weights, real_data, stated
from reference import LOSSES, VALUE, objectives
from scipy.optimize import brentq

import erm_dual as ed

TOL, LAM = 1e-6, 0.02


@cache
def solved(loss, rich=False):
    """A problem, its optimum, and a function that gives the reference's (P, D) at any point."""
    X, y = real_data(loss)
    options = {"intercept": rich}
    if rich:
        options |= {"sample_weight": random_weights(len(y)), "H": random_metric(X.shape[1])}
    problem = stated(X, y, loss, LAM, **options)
    best = ed.solve(problem, tol=1e-12)

    def values(w=best.w, intercept=best.intercept, alpha=best.alpha):
        point = SimpleNamespace(w=w, intercept=intercept, alpha=alpha)
        return objectives(point, X, y, loss, LAM, **options)

    return problem, best, values


def off_by(excess, loss, rich):
    """(w, b) at this suboptimality. For the hard margin it stays feasible."""
    _, best, values = solved(loss, rich)
    direction = np.random.default_rng(0).normal(size=len(best.w))
    if loss == "hard_margin":
        t = np.sqrt(1 + excess)
        return t * best.w, t * best.intercept
    target = values()[1] * (1 + excess)
    t = brentq(lambda t: values(best.w + t * direction)[0] - target, 0, 9, xtol=1e-18)
    return best.w + t * direction, best.intercept


@pytest.mark.parametrize("rich", [False, True])
@pytest.mark.parametrize("loss", LOSSES)
def test_bounds_from_w_alone_are_true_and_sharp(loss, rich):
    problem, _, values = solved(loss, rich)
    above, below = values()
    for excess in (0.01 * TOL, 0.09 * TOL, 0.11 * TOL, 0.49 * TOL, 2.01 * TOL, 1e-3, 1.0):
        w, b = off_by(excess, loss, rich)
        result, P = ed.certify(problem, w=w, intercept=b), values(w, b)[0]
        lower, upper = result.suboptimality
        assert lower <= P / below - 1 <= upper + 1e-12  # below <= P* <= above, 1e-12 apart
        assert P / above - 1 <= upper
        assert upper <= 1.1 * excess or upper < TOL / 10
        assert result.verdict == ("pass" if excess < TOL else "fail")
        least, most = result.absolute_suboptimality
        assert least <= P - below
        assert P - above <= most <= 1.01 * upper * above


@pytest.mark.parametrize("loss", LOSSES)
def test_alpha_is_judged_by_its_dual_value(loss):
    problem, best, values = solved(loss, True)
    assert ed.certify(problem, alpha=best.alpha).verdict == "pass"
    result = ed.certify(problem, alpha=0.9 * best.alpha)
    deficit = 1 - values(alpha=0.9 * best.alpha)[1] / values()[1]
    assert (result.verdict, result.primal) == ("fail", None)
    assert result.suboptimality.lower <= deficit <= result.suboptimality.upper <= 1.001 * deficit


def test_given_both_each_is_judged_and_so_is_their_consistency():
    problem, best, _ = solved("logistic")
    for w, alpha, verdicts in [
        (best.w, best.alpha, ("pass", "pass", "pass", True)),
        (best.w, 0.9 * best.alpha, ("fail", "pass", "fail", False)),
        (0.9 * best.w, best.alpha, ("fail", "fail", "pass", False)),
        (problem.recover(0.9 * best.alpha), 0.9 * best.alpha, ("fail", "fail", "fail", True)),
    ]:
        r = ed.certify(problem, w=w, alpha=alpha)
        assert (r.verdict, r.primal.verdict, r.dual.verdict, r.consistency.ok) == verdicts
        assert r.kkt.ok == (r.verdict == "pass")


def test_multipliers_need_not_be_ours():
    problem = ed.Problem([[1.0], [1.0], [-1.0]], [1, 1, -1], "hinge", lam=0.1)
    for alpha in ([0.3, 0, 0], [0, 0.1, -0.2]):
        assert ed.certify(problem, w=[1.0], alpha=alpha).verdict == "pass"


def test_an_infeasible_alpha_cannot_pass_on_its_higher_dual_value():
    X, y = real_data("hinge")
    problem = solved("hinge")[0]
    wide = ed.solve(stated(X, y, "hinge", LAM / 1.001), tol=1e-10).alpha * 1.001
    result = ed.certify(problem, alpha=wide)
    assert result.verdict == "fail"
    assert "outside [" in result.notes[0]
    assert result.kkt.failures[0] == "dual_feasibility"
    unbalanced = ed.certify(
        stated(X, y, "hinge", LAM, intercept=True), alpha=solved("hinge")[1].alpha
    )
    assert unbalanced.verdict == "fail"
    assert "sum s alpha is not 0" in unbalanced.notes[0]


def test_constraints_may_be_missed_by_rounding_but_no_more():
    problem, best, _ = solved("hinge", True)
    noisy = best.alpha + 1e-9 * np.random.default_rng(0).normal(size=len(best.alpha))
    noisy[problem.sample_weight == 0] = np.nan
    assert ed.certify(problem, alpha=noisy).verdict == "pass"
    problem, best, _ = solved("hard_margin")
    close, short = (ed.certify(problem, w=best.w * (1 - miss)) for miss in (1e-9, 1e-5))
    assert (close.verdict, short.verdict) == ("pass", "fail")
    assert "scaled up" in close.notes[0]
    assert short.suboptimality == (np.inf, np.inf)
    assert short.kkt.failures[0] == "primal_feasibility"


def test_w_is_never_polished():
    problem, best, _ = solved("hinge", True)
    assert ed.certify(problem, best.w, best.intercept + 0.01).verdict == "fail"
    assert ed.certify(problem, 0.999 * best.w, 0.999 * best.intercept).verdict == "fail"


def test_no_answer_passes_an_inseparable_hard_margin():
    svm = ed.hard_margin_svm([[0], [1], [2]], [1, -1, 1], intercept=True)
    for result in (ed.certify(svm, [0.0], 1.0), ed.certify(svm, alpha=[1, -2, 1])):
        assert result.verdict == "fail"
        assert "no hyperplane" in str(result)


def test_an_optimum_of_zero():
    problem = ed.Problem([[1.0], [2.0]], [3.0, 3.0], "squared", lam=1, intercept=True)
    assert ed.certify(problem, [0.0], 3.0, [0.0, 0.0]).verdict == "pass"
    result = ed.certify(problem, [1.0], 1.5)
    assert result.verdict == "fail"
    assert result.absolute_suboptimality == pytest.approx((0.625, 0.625))
    assert "P* is 0" in str(result)


def test_what_cannot_be_proved_is_undecided():
    problem, best, _ = solved("squared")
    assert ed.certify(problem, best.w, tol=1e-17).verdict == "undecided"
    assert ed.certify(problem, *off_by(TOL, "squared", False)).verdict == "undecided"
    raw = ed.Problem(*breast_cancer(), "hinge", C=100)
    hurried = ed.certify(raw, ed.solve(raw, tol=1e-10).w, time_limit=1e-9)
    assert hurried.verdict == "undecided"
    assert "bracketed no closer" in hurried.notes[0]


@pytest.mark.parametrize("loss", ["hinge", "exponential", "poisson", "hard_margin"])
def test_a_wild_answer_fails_quietly(loss):
    problem, best, _ = solved(loss)
    result = ed.certify(problem, np.full(len(best.w), 1e140), alpha=1e140 * best.alpha)
    assert (result.primal.verdict, result.dual.verdict) == ("fail", "fail")
    assert "Diagnosis" in str(result)


def test_distance_and_changed_predictions():
    X, _ = real_data("logistic")
    problem, best, _ = solved("logistic")
    w, _ = off_by(1.0, "logistic", False)
    result = ed.certify(problem, w)
    lower, upper = result.distance
    assert 0.99 * upper < lower <= np.linalg.norm(w - best.w) <= upper
    assert result.changed_predictions == ((X @ w > 0) != (X @ best.w > 0)).sum() > 0
    assert ed.certify(solved("huber")[0], solved("huber")[1].w).changed_predictions is None


def test_an_svm_form_reports_on_its_own_scale():
    X, y = random_data("hinge")
    svm, w = ed.soft_margin_svm(X, y, C=2.0), np.ones(5)
    optimum = ed.solve(svm, tol=1e-13).dual_value
    excess = w @ w / 2 + 2 * VALUE["hinge"](X @ w, y).sum() - optimum
    lower, upper = ed.certify(svm, w).absolute_suboptimality
    assert 0.99 * upper < lower <= excess <= upper


def test_vectors_come_as_solvers_return_them():
    X, y = random_data("logistic")
    frame = pd.DataFrame(X, columns=list("abcde"))
    problem = ed.Problem(frame, y, "logistic", C=1, intercept=True)
    best = ed.solve(problem, tol=1e-10)
    named = pd.Series(best.w, frame.columns)[::-1]
    for w in (list(best.w), best.w[None], best.w[:, None], sp.csr_matrix(best.w), named):
        assert (
            ed.certify(problem, w, np.array([best.intercept]), best.alpha[None]).verdict == "pass"
        )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "nothing to certify"),
        ({"w": [1, 2]}, r"w must have one entry for each of X's 5 columns, but has shape \(2,\)"),
        ({"w": [0, 0, np.nan, 0, 0]}, r"w\[2\] is NaN"),
        ({"w": ["a"] * 5}, "w must hold real numbers"),
        ({"coef": [0] * 60}, "coef is for a problem with a kernel"),
        ({"alpha": [np.inf] * 60}, r"alpha\[0\] is infinite"),
        ({"w": [0] * 5, "intercept": 0.5}, "stated without one"),
        ({"w": [0] * 5, "intercept": True}, "the value of b"),
        ({"w": [0] * 5, "intercept": [0, 0]}, "one number"),
        ({"w": [0] * 5, "tol": 0}, "tol must be"),
        ({"w": [0] * 5, "time_limit": 0}, "time_limit must be"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ed.InputError, match=message):
        ed.certify(stated(*random_data("hinge"), "hinge", 0.1), **arguments)


@pytest.mark.parametrize("loss", LOSSES)
def test_bounds_with_a_kernel(loss):
    X, y = random_data(loss, n=40)
    K = np.exp(-0.2 * ((X[:, None] - X) ** 2).sum(axis=2))
    problem = stated(X, y, loss, LAM, intercept=True, kernel=ed.kernels.RBF(gamma=0.2))
    best = ed.solve(problem, tol=1e-10)

    def P(coef, b):
        return VALUE[loss](K @ coef + b, y).mean() + LAM / 2 * coef @ K @ coef

    assert ed.certify(problem, best.coef, best.intercept, best.alpha).verdict == "pass"
    coef, b = 1.05 * best.coef, 1.05 * best.intercept
    result, excess = ed.certify(problem, coef=coef, intercept=b), P(coef, b) / best.dual_value - 1
    assert result.verdict == "fail"
    assert (
        result.suboptimality.lower <= excess <= result.suboptimality.upper + 1e-10 <= 1.1 * excess
    )


LAPLACIAN = np.diff(np.eye(5), axis=0).T @ np.diff(np.eye(5), axis=0)
PENALTIES = {
    "l1": {"l1": 0.03},
    "bounds": {"bounds": (-0.1, [9, 9, 9, 0.2, 0.3])},
    "singular": {"H": LAPLACIAN},
    "l1 and H": {"l1": 0.03, "H": random_metric(5)},
    "all": {"l1": 0.03, "bounds": (-0.1, 9), "H": LAPLACIAN},
}


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("loss", ["hinge", "logistic", "huber"])
def test_bounds_with_other_penalties(loss, penalty):
    (X, y), options = random_data(loss), PENALTIES[penalty]
    problem = stated(X, y, loss, LAM, intercept=True, **options)
    best = ed.solve(problem, tol=1e-10)
    assert ed.certify(problem, best.w, best.intercept, best.alpha).verdict == "pass"
    w, b = 0.95 * best.w, best.intercept
    P = VALUE[loss](X @ w + b, y).mean() + options.get("l1", 0) * np.abs(w).sum()
    excess = (P + LAM / 2 * w @ options.get("H", np.eye(5)) @ w) / best.dual_value - 1
    result = ed.certify(problem, w, b, 0.8 * best.alpha)
    assert (result.primal.verdict, result.dual.verdict) == ("fail", "fail")
    assert result.suboptimality.lower <= excess <= result.suboptimality.upper + 1e-9 <= 1.1 * excess
    assert "Diagnosis" in str(result)


def test_a_dual_value_that_depends_on_mu_is_bracketed():
    (X, y), H = random_data("squared"), random_metric(5)
    problem = stated(X, y, "squared", LAM, l1=0.2, H=H)
    best = ed.solve(problem, tol=1e-12)
    alpha, w = best.alpha + 0.05 * X[:, 0], cp.Variable(5)
    lagrangian = LAM / 2 * cp.quad_form(w, H) + 0.2 * cp.norm1(w) - alpha @ X @ w / len(y)
    D = cp.Problem(cp.Minimize(lagrangian)).solve("CLARABEL") - np.mean(alpha * (alpha / 2 - y))
    lower, upper = ed.certify(problem, alpha=alpha).absolute_suboptimality
    assert 0 < lower <= best.primal_value - D <= upper


def test_bounds_on_w_may_be_missed_by_rounding_but_no_more():
    problem = stated(*random_data("squared"), "squared", LAM, bounds=(0, None))
    w = ed.solve(problem, tol=1e-12).w
    close, beyond = (ed.certify(problem, w - miss * (w == 0)) for miss in (1e-9, 1e-4))
    assert (close.verdict, beyond.verdict) == ("pass", "fail")
    assert "beyond its bound, 0, by 0.0001" in str(beyond)


def test_an_ignored_bound_fails_however_small_its_columns_weight_is():
    X = np.array([[1e7, 0.0], [0.0, 1.0]])
    w = ed.solve(ed.Problem(X, [-1, 1], "squared", lam=LAM), tol=1e-12).w
    result = ed.certify(ed.Problem(X, [-1, 1], "squared", lam=LAM, bounds=(0, None)), w)
    assert (result.verdict, result.diagnosis.cause) == ("fail", "ignored_bounds")


def test_only_a_pass_is_true():
    problem, best, _ = solved("squared")
    assert ed.certify(problem, best.w)
    assert not ed.certify(problem, 2 * best.w)
    assert not ed.certify(problem, best.w, tol=1e-17)
    assert ed.cross_check(problem, ["newton"])
    assert not ed.cross_check(problem, ["sdca"], max_iter=1)


def test_a_solve_takes_up_the_looser_gap_that_a_far_off_answer_allows():
    problem = ed.Problem(*breast_cancer(), "hinge", C=1)
    rough = ed.certify(problem, 2 * ed.solve(problem).w, tol=1e-10).bracket
    assert rough.is_reached
    assert rough.certificate.relative_gap > 1e-8


def test_an_alpha_that_ignores_a_free_direction_is_infeasible():
    X, y = random_data("squared")
    alpha = ed.solve(stated(X, y, "squared", LAM, H=LAPLACIAN + np.eye(5))).alpha
    result = ed.certify(stated(X, y, "squared", LAM, H=LAPLACIAN), alpha=alpha)
    assert (result.verdict, "free direction" in result.notes[0]) == ("fail", True)


@pytest.mark.parametrize("loss", ["hinge", "logistic", "hard_margin", "huber"])
def test_dask_input_gets_the_verdicts_of_rows_in_memory(loss, monkeypatch):
    monkeypatch.setattr(da.Array, "__array__", lambda *_, **__: pytest.fail("rows were gathered"))
    (X, y), weights = random_data(loss), random_weights(60)
    options = {"intercept": True, "sample_weight": weights}
    plain, chunked = (stated(x, y, loss, LAM, **options) for x in (X, da.from_array(X, (35, 5))))
    best = ed.solve(plain, tol=1e-11)
    with dask.config.set(scheduler="synchronous"):
        near = ed.certify(chunked, best.w * (1 - 1e-9), best.intercept, best.alpha * (1 + 1e-9))
        assert (near.verdict, near.changed_predictions or 0) == ("pass", 0)
        for answer in ({"w": -best.w, "intercept": -best.intercept}, {"alpha": -best.alpha / 2}):
            expected = ed.certify(plain, **answer)
            lazy = {name: da.from_array(x) if name == "alpha" else x for name, x in answer.items()}
            result = ed.certify(chunked, **lazy)
            assert result.verdict == "fail"
            assert result.suboptimality == pytest.approx(expected.suboptimality, 0.01)
            assert result.changed_predictions == expected.changed_predictions
            assert ("sign is flipped" in str(result)) == ("w" in answer)
        with pytest.raises(ed.InputError, match=r"alpha\[0\] is NaN"):
            ed.certify(chunked, alpha=np.nan * best.alpha)
