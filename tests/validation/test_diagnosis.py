"""An answer to a neighbouring problem is traced to it, and no other answer is."""

import warnings

import dask
import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp
import smo
from data import breast_cancer, random_weights, real_data, standardized, stated
from reference import LOSSES
from scipy.spatial.distance import cdist
from sklearn.svm import SVC

import erm_dual as ed
from erm_dual.kernels import RBF, Laplacian, Polynomial

LAM = 0.05


def diagnosed(problem, other, half="w"):
    answer = ed.solve(other, tol=1e-12)
    w = answer.w if other.kernel is None else answer.coef
    given = {"w": w, "intercept": answer.intercept} if half == "w" else {"alpha": answer.alpha}
    result = ed.certify(problem, **given, tol=1e-8)
    assert result.verdict == "fail"
    return result.diagnosis


@pytest.mark.parametrize("half", ["w", "alpha"])
@pytest.mark.parametrize("loss", [loss for loss in LOSSES if loss != "hard_margin"])
def test_another_lam_is_found_with_its_ratio(loss, half):
    problem = stated(*real_data(loss), loss, LAM, intercept=True)
    found = diagnosed(problem, problem.with_lam(3.7 * LAM), half)
    assert found.cause == "other_lam"
    assert found.lam_ratio == pytest.approx(3.7, 1e-2)
    assert found.problem.lam == pytest.approx(found.lam_ratio * LAM)
    assert "as when" not in found.message


@pytest.mark.parametrize("loss", ["hinge", "logistic"])
@pytest.mark.parametrize(
    ("ratio", "words"), [(1 / 143, "summed"), (2, "1/2"), (142 / 143, "n - 1")]
)
def test_a_usual_ratio_is_named(loss, ratio, words):
    problem = stated(*real_data(loss), loss, LAM)
    found = diagnosed(problem, problem.with_lam(ratio * LAM))
    assert (found.cause, found.lam_ratio) == ("other_lam", pytest.approx(ratio, 1e-12))
    assert words in found.message


def test_the_implied_lam_shows_a_slip_that_passes():
    X, y = breast_cancer()
    problem = ed.Problem(standardized(X), y, "logistic", C=1)
    result = ed.certify(problem, ed.solve(problem.with_lam(problem.lam * 568 / 569), tol=1e-13).w)
    assert (result.verdict, result.diagnosis) == ("pass", None)
    assert result.lam_ratio == pytest.approx(568 / 569, 1e-4)


@pytest.mark.parametrize("half", ["w", "alpha"])
def test_ignored_weights_and_a_missing_intercept(half):
    X, y = real_data("hinge")
    weights = random_weights(len(y)) + 0.1
    problem = ed.Problem(X, y, "hinge", C=0.1, intercept=True, sample_weight=weights)
    unweighted = ed.Problem(X, y, "hinge", C=0.1, intercept=True)
    assert diagnosed(problem, unweighted, half).cause == "ignored_weights"
    through_the_origin = ed.Problem(X, y, "hinge", C=0.1, sample_weight=weights)
    assert diagnosed(problem, through_the_origin, half).cause == "missing_intercept"


def test_a_penalized_intercept_is_named_even_where_it_leaves_w_as_it_was():
    X, y = real_data("squared")
    X, y = X - X.mean(axis=0), y + 3
    w = np.linalg.solve(X.T @ X + len(y) * LAM * np.eye(10), X.T @ y)
    problem = stated(X, y, "squared", LAM, intercept=True)
    for b, cause in [(3 / (1 + LAM), "penalized"), (0, "missing"), (2, "wrong")]:
        assert ed.certify(problem, w, b).diagnosis.cause == f"{cause}_intercept"


def test_a_constant_factor_is_found():
    problem = stated(*real_data("logistic"), "logistic", LAM, intercept=True)
    best = ed.solve(problem, tol=1e-12)
    assert "0.7 times" in ed.certify(problem, 0.7 * best.w, best.intercept).diagnosis.message
    assert "0.7 * alpha" in ed.certify(problem, alpha=0.7 * best.alpha).diagnosis.message


def test_textbook_multipliers_are_recognized():
    svm = ed.soft_margin_svm(*real_data("hinge"), C=3.0, intercept=True)
    found = ed.certify(svm, alpha=ed.solve(svm, tol=1e-10).multipliers["margin"]).diagnosis
    assert (found.cause, "y * C * s * alpha" in found.message) == ("alpha_scale", True)


@pytest.mark.parametrize("loss", ["hinge", "logistic", "huber", "quantile"])
@pytest.mark.parametrize("passes", [2, 6])
def test_an_early_stop_is_blamed_on_no_other_problem(loss, passes):
    problem = stated(*real_data(loss), loss, LAM, intercept=True)
    with warnings.catch_warnings(action="ignore", category=ed.ConvergenceWarning):
        early = ed.solve(problem, "sdca", max_iter=passes)
    found = ed.certify(problem, early.w, early.intercept).diagnosis
    # From w alone, and this far from the optimum, nothing shows why it fails.
    assert (found.cause, found.problem) == ("unexplained", None)


def assert_stopped_early(result, evidence):
    assert result.diagnosis.cause == "stopped_early"
    assert "stopped early" in str(result)
    assert evidence in result.diagnosis.message


def assert_no_known_cause(result):
    assert result.diagnosis.cause == "unexplained"
    assert "no known cause" in str(result)
    assert "stopped early" not in str(result)


def svm_statement(**more):
    X, y = real_data("hinge")
    return {"X": X, "y": y, "loss": "hinge", "lam": LAM, "intercept": True} | more


@pytest.mark.parametrize("steps", [1, 10, 30])
@pytest.mark.parametrize("rule", smo.RULES)
def test_a_truncated_smo_shows_by_its_multipliers_that_it_stopped_early(rule, steps):
    statement = svm_statement()
    problem, answer = ed.suite.as_problem(statement), smo.solve(statement, rule, steps=steps)
    assert_stopped_early(ed.certify(problem, **answer), "the duality gap is still open")
    assert_no_known_cause(ed.certify(problem, answer["w"], answer["intercept"]))


def test_a_loose_tolerance_is_an_early_stop():
    problem = ed.suite.as_problem(svm_statement())
    model = SVC(C=problem.C, kernel="linear").fit(problem.X, problem.y)
    result = ed.certify(problem, model.coef_, model.intercept_, tol=1e-8)
    assert_stopped_early(result, "within 0.0001 of the optimum")


@pytest.mark.parametrize("loss", ["hinge", "logistic", "squared"])
def test_noise_and_unrelated_answers_have_no_known_cause(loss):
    (X, y), random = real_data(loss), np.random.default_rng(0)
    problem = stated(X, y, loss, LAM)
    best = ed.solve(problem).w
    noise = random.normal(size=len(best))
    for w in (3 * noise, best + 0.05 * noise, random.permutation(best), 0 * best):
        assert_no_known_cause(ed.certify(problem, w))
    other = ed.solve(stated(random.permutation(X), y, loss, LAM), tol=1e-12)
    assert_no_known_cause(ed.certify(problem, other.w, alpha=other.alpha))


def test_multipliers_that_are_noise_are_no_iterate():
    problem = stated(*real_data("squared"), "squared", LAM)
    alpha = np.random.default_rng(0).normal(size=len(problem.y))
    assert_no_known_cause(ed.certify(problem, problem.recover(alpha), alpha=alpha))


def test_a_solver_that_converged_with_an_unlisted_bug_did_not_stop_early():
    """Each of these answers is feasible, and has w = w(alpha)."""
    problem = ed.suite.as_problem(svm_statement())
    box = np.where(problem.y > 0, 0.5, 1.0)  # one class gets half its C
    halved = ed.Problem(
        problem.X, problem.y, "hinge", C=problem.C, intercept=True, sample_weight=box
    )
    other = ed.solve(halved, tol=1e-12)
    assert_no_known_cause(ed.certify(problem, other.w, other.intercept, box * other.alpha))

    X, y = real_data("huber")
    stated_one, narrow = (ed.Problem(X, y, ed.losses.Huber(d), lam=LAM) for d in (0.8, 0.3))
    other = ed.solve(narrow, tol=1e-12)
    assert_no_known_cause(ed.certify(stated_one, other.w, alpha=other.alpha))

    problem = ed.suite.as_problem(svm_statement(kernel={"name": "rbf", "gamma": 0.1}))
    answer = smo.solve(svm_statement(kernel={"name": "rbf", "gamma": 0.13}), smo.second_order)
    assert_no_known_cause(ed.certify(problem, **answer))


@pytest.mark.parametrize(
    ("change", "broken"), [(-0.3, "sum s alpha is not 0"), (3.0, "outside [0, 1]")]
)
def test_a_broken_constraint_is_named_although_w_fits_another_lam(change, broken):
    problem = ed.suite.as_problem(svm_statement())
    other = ed.solve(problem.with_lam(3.7 * LAM), tol=1e-12)
    assert ed.certify(problem, other.w, other.intercept).diagnosis.cause == "other_lam"
    alpha = other.alpha + change * (np.arange(len(problem.y)) == other.alpha.argmax())
    result = ed.certify(problem, other.w, other.intercept, alpha)
    assert result.diagnosis.cause == "infeasible"
    assert broken in result.diagnosis.message
    assert (str(result).count(broken), "another lam" in str(result)) == (1, False)


@pytest.mark.parametrize("with_w", [False, True])
@pytest.mark.parametrize(("ratio", "words"), [(0.5, "1/2"), (0.3, "0.3 times")])
def test_a_bound_that_another_C_breaks_is_named_before_that_C(ratio, words, with_w):
    problem = ed.suite.as_problem(svm_statement())
    other = ed.solve(problem.with_lam(ratio * LAM), tol=1e-12)
    w = (other.w, other.intercept) if with_w else ()
    found = ed.certify(problem, *w, alpha=other.alpha / ratio).diagnosis
    assert (found.cause, found.lam_ratio) == ("other_lam", pytest.approx(ratio))
    assert found.message.startswith("the answer is infeasible: alpha[")
    assert words in found.message


def test_a_broken_constraint_is_named_before_its_cause():
    X, y = real_data("hinge")
    found = diagnosed(
        stated(X, y, "hinge", LAM, intercept=True), stated(X, y, "hinge", LAM), "alpha"
    )
    assert found.cause == "missing_intercept"
    assert found.message.startswith("the answer is infeasible: sum s alpha is not 0")
    bounded = stated(X, y, "hinge", LAM, bounds=(-0.3, 0.3))
    for lam, cause in [(LAM, "ignored_bounds"), (LAM / 2, "infeasible")]:
        found = diagnosed(bounded, stated(X, y, "hinge", lam))
        assert found.cause == cause
        assert found.message.startswith("the answer is infeasible: w[")


@pytest.mark.parametrize(
    ("written", "words"),
    [
        (lambda w: [float(f"{x:.4g}") for x in w], "at most 4 significant digits"),
        (lambda w: w.round(3), "at most 3 significant digits"),
        (np.float32, "float32"),
    ],
)
def test_too_few_digits_are_named(written, words):
    problem = stated(*real_data("hinge"), "hinge", LAM)
    result = ed.certify(problem, written(ed.solve(problem, tol=1e-13).w), tol=1e-10)
    assert result.verdict == "fail"
    assert words in result.notes[0]
    assert result.diagnosis.cause == "too_few_digits"


def test_enough_digits_are_not_blamed():
    problem = stated(*real_data("logistic"), "logistic", LAM)
    result = ed.certify(problem, ed.solve(problem.with_lam(2 * LAM), tol=1e-12).w.round(6))
    assert (result.notes, result.diagnosis.cause) == ([], "other_lam")


@pytest.mark.parametrize("precomputed", [False, True])
def test_mistakes_with_a_kernel(precomputed):
    X, y = (part[:50] for part in real_data("hinge"))
    rbf = ed.kernels.RBF(gamma=0.1)
    K = rbf(X, X)
    data, kernel = (K, "precomputed") if precomputed else (X, rbf)
    problem = stated(data, y, "hinge", LAM, intercept=True, kernel=kernel)

    def cause(coef, b):
        return ed.certify(problem, coef=coef, intercept=b).diagnosis.cause

    best, other = (ed.solve(problem.with_lam(lam), tol=1e-11) for lam in (LAM, 1.5 * LAM))
    assert cause(best.alpha, best.intercept) == "w_scale"
    assert cause(np.abs(best.coef), best.intercept) == "flipped_sign"
    assert cause(other.coef, other.intercept) == "other_lam"
    coef = ed.solve(stated(K + 1, y, "hinge", LAM, kernel="precomputed"), tol=1e-11).coef
    assert cause(coef, coef.sum()) == "penalized_intercept"
    halved = ed.kernels.RBF(gamma=0.05)
    other = ed.solve(stated(X, y, "hinge", LAM, intercept=True, kernel=halved), tol=1e-11)
    assert (cause(other.coef, other.intercept) == "other_kernel") != precomputed


def unsquared(A, B):
    return np.exp(-0.3 * cdist(A, B))


@pytest.mark.parametrize("half", ["w", "alpha"])
@pytest.mark.parametrize("storage", [np.array, sp.csr_array])
@pytest.mark.parametrize(
    ("kernel", "used", "words"),
    [
        (Polynomial(0.1, 2, 1.5), Polynomial(0.1, 2, 0.0), "coef0 = 1.5 is left out"),
        (Polynomial(0.1, 3, 0.0), Polynomial(0.1, 3, 1.0), "coef0 = 1, not 0"),
        (RBF(0.3), unsquared, "the distance is not squared"),
        (Laplacian(0.3), unsquared, "the distance is Euclidean"),
    ],
)
def test_a_slip_in_a_kernels_formula_is_named(kernel, used, words, storage, half):
    X, y = (np.resize(part[:45], (50, *part.shape[1:])) for part in real_data("hinge"))  # 5 twice
    problem = stated(storage(X), y, "hinge", LAM, intercept=True, kernel=kernel)
    found = diagnosed(problem, stated(X, y, "hinge", LAM, intercept=True, kernel=used), half)
    assert (found.cause, words in found.message) == ("other_kernel", True)
    np.testing.assert_allclose(found.problem.kernel(X, X), used(X, X), 1e-12)


def test_mistakes_with_l1_and_bounds():
    X, y = real_data("logistic")
    options = {"l1": 0.02, "bounds": (-0.3, 0.3), "intercept": True}
    problem = stated(X, y, "logistic", LAM, **options)
    for change, cause in [({"l1": 0.0}, "ignored_l1"), ({"bounds": None}, "ignored_bounds")]:
        assert diagnosed(problem, stated(X, y, "logistic", LAM, **options | change)).cause == cause
    assert diagnosed(problem, problem.with_lam(3 * LAM)).lam_ratio == pytest.approx(3, 1e-3)


def test_another_lam_is_found_on_dask_input():
    X, y = real_data("squared")
    problem = stated(da.from_array(X, (80, -1)), y, "squared", LAM, intercept=True)
    with dask.config.set(scheduler="synchronous"):
        assert diagnosed(problem, stated(X, y, "squared", 2 * LAM, intercept=True)).lam_ratio == 2
