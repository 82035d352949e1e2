"""The estimators with kernels, against LIBSVM, KernelRidge and each other."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from data import random_weights, real_data
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import datasets, svm
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import check_estimator

import erm_dual as ed
from erm_dual import ERMClassifier, ERMRegressor
from erm_dual.estimators import classifier, cores, sharing
from erm_dual.sources.design import as_design

DIGITS, LABELS = datasets.load_digits(n_class=4, return_X_y=True)
X, y, NEW = DIGITS[:260] / 16, LABELS[:260], DIGITS[260:360] / 16


def gaussian(A, B):
    return rbf_kernel(A, B, gamma=0.2)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "estimator",
    [
        ERMClassifier(kernel="rbf"),
        ERMClassifier("logistic", kernel="laplacian"),
        ERMClassifier("squared_hinge", kernel="linear"),
        ERMRegressor(kernel=gaussian),
        ERMRegressor("epsilon_insensitive", kernel=ed.kernels.RBF()),
    ],
    ids=["rbf", "laplacian", "linear", "function", "object"],
)
def test_scikit_learns_checks_pass(estimator):
    check_estimator(estimator)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    ("estimator", "refusal"),
    [
        (ERMClassifier(kernel="precomputed"), "the Gram matrix is"),
        (ERMRegressor(kernel={"name": "precomputed"}), "the Gram matrix is"),
        (ERMClassifier("hard_margin", kernel="laplacian"), "is infeasible"),
    ],
    ids=["classifier", "regressor", "hard margin"],
)
def test_a_check_fails_only_where_its_problem_has_no_solution(estimator, refusal):
    unmet = {"check_class_weight_classifiers": "weights do not move a hard margin"}
    unmet = unmet if estimator.loss == "hard_margin" else None
    results = check_estimator(estimator, on_fail=None, expected_failed_checks=unmet)
    errors = [result["exception"] for result in results if result["status"] == "failed"]
    assert len(errors) <= 3
    assert all(refusal in str(error.__cause__ or error) for error in errors)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    "options",
    [
        {"kernel": "rbf", "class_weight": {0: 0.1}},
        {"kernel": "poly", "degree": 2, "coef0": 1.0, "gamma": "auto"},
        {"kernel": "linear", "C": 0.05},
    ],
    ids=str,
)
def test_it_is_libsvms_classifier(options, classes, monkeypatch):
    monkeypatch.setattr(classifier, "_MOST_SCORES", 200)
    ours = ERMClassifier(tol=1e-12, **options).fit(X, y % classes)
    theirs = svm.SVC(tol=1e-8, break_ties=True, **options).fit(X, y % classes)
    assert_allclose(ours.decision_function(NEW), theirs.decision_function(NEW), atol=1e-4)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-4)
    assert_array_equal(ours.support_, np.sort(theirs.support_))
    pairs = ours.dual_coef_ @ ours.kernel_(X[ours.support_], NEW) + ours.intercept_[:, None]
    theirs.set_params(decision_function_shape="ovo")
    assert_allclose(pairs.T.squeeze(), theirs.decision_function(NEW), atol=1e-4)
    if options["kernel"] == "linear":
        assert_allclose(ours.coef_, theirs.coef_, atol=1e-4)
    else:
        assert not hasattr(ours, "coef_")
        assert_array_equal(ours.support_vectors_, X[ours.support_])


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (ERMRegressor("epsilon_insensitive", 3), svm.SVR(C=3, tol=1e-8)),
        (ERMRegressor(C=4, fit_intercept=False), KernelRidge(alpha=0.25)),
    ],
)
def test_it_is_scikit_learns_regressor(ours, theirs):
    X, y = real_data("squared")
    s = random_weights(len(y)) + 0.1
    ours.set_params(kernel="rbf", gamma=0.1, tol=1e-11).fit(X, y, s)
    theirs.set_params(kernel="rbf", gamma=0.1).fit(X, y, s)
    assert_allclose(ours.predict(-X), theirs.predict(-X), atol=1e-4)


@pytest.mark.parametrize("C", [1.0, [0.03, 1.0]], ids=str)
@pytest.mark.parametrize("way", ["table", "sparse", "function", "precomputed", "sparse Gram"])
def test_every_way_to_give_a_kernel_gives_one_model(way, C, monkeypatch):
    s, options = random_weights(len(y)), {"C": C, "tol": 1e-11, "cv": 3}
    monkeypatch.setattr(sharing, "_LOOKUP_COST", np.inf)
    expected = ERMClassifier(kernel="rbf", gamma=0.2, threads=1, **options).fit(X, y, s)
    monkeypatch.setattr(sharing, "_LOOKUP_COST", 0)
    monkeypatch.setattr(cores, "_WORTH_A_THREAD", 1)
    kernel, convert = {
        "table": (ed.kernels.RBF(0.2), np.asarray),
        "sparse": (ed.kernels.RBF(0.2), sp.csr_array),
        "function": (gaussian, np.asarray),
        "precomputed": ("precomputed", lambda A: gaussian(A, X)),
        "sparse Gram": ("precomputed", lambda A: sp.csr_array(gaussian(A, X))),
    }[way]
    fitted = ERMClassifier(kernel=kernel, threads=2, **options).fit(convert(X), y, s)
    fitted = pickle.loads(pickle.dumps(fitted))
    scores = fitted.decision_function(convert(NEW))
    assert_allclose(scores, expected.decision_function(NEW), atol=1e-4)
    assert_array_equal(fitted.support_, expected.support_)
    assert s[fitted.support_].all()
    assert_allclose(getattr(fitted, "cv_scores_", 0), getattr(expected, "cv_scores_", 0))
    assert len(pickle.dumps(fitted)) < 8 * len(y) ** 2 / 2  # the Gram matrix is not kept


def test_the_shared_table_is_the_gram_matrix():
    rows = np.random.default_rng(0).normal(size=(1100, 100))
    numbers, table, left = sharing.share(as_design(rows), ed.kernels.RBF(0.01), True, 100)
    assert left == pytest.approx(100 - 8e-6 * 1100**2)
    assert_allclose(table(numbers, numbers), rbf_kernel(rows, gamma=0.01), rtol=1e-12)
    assert sharing.share(as_design(rows), ed.kernels.RBF(0.01), True, 9).X is rows


def test_a_list_of_C_is_searched_as_by_a_grid():
    estimator = ERMClassifier("logistic", kernel="precomputed", tol=1e-11)
    options, K = {"scoring": "neg_log_loss", "cv": 3}, gaussian(X, X)
    grid = GridSearchCV(estimator, {"C": [0.1, 10]}, **options).fit(K, y)
    fitted = estimator.set_params(C=[0.1, 10], **options).fit(K, y)
    assert_allclose(fitted.cv_scores_.mean(1), grid.cv_results_["mean_test_score"], rtol=1e-4)


def test_a_scorer_gets_the_callers_rows_though_training_used_a_table():
    def scorer(model, rows, labels):
        return np.average(model.predict(rows) == labels, weights=rows.sum(axis=1) ** 4)

    estimator = ERMClassifier(kernel="rbf", gamma=0.5, tol=1e-9)
    grid = GridSearchCV(estimator, {"C": [0.3, 3]}, scoring=scorer, cv=3).fit(X, y)
    fitted = estimator.set_params(C=[0.3, 3], scoring=scorer, cv=3).fit(X, y)
    assert_allclose(fitted.cv_scores_.mean(1), grid.cv_results_["mean_test_score"])


def test_pairwise_odds_that_agree_give_the_probabilities_that_they_came_from():
    labels = np.repeat([0, 1, 2], [1, 3, 4])
    for loss in ("logistic", "exponential"):
        blind = ERMClassifier(loss, kernel="rbf").fit(np.zeros((8, 1)), labels)
        assert_allclose(blind.predict_proba([[0.0]]), [[1 / 8, 3 / 8, 4 / 8]], rtol=1e-6)


def test_a_warm_start_saves_steps_and_survives_another_kernel():
    fitted = ERMClassifier("logistic", 100, "rbf", warm_start=True).fit(X, y)
    cold = fitted.n_iter_
    assert fitted.fit(X, y).n_iter_ < cold / 2
    for kernel in ("linear", "poly", None):
        expected = ERMClassifier("logistic", 100, kernel).fit(X, y).certificate_.primal_value
        value = fitted.set_params(kernel=kernel).fit(X, y).certificate_.primal_value
        assert value == pytest.approx(expected, rel=2e-6)


def test_gamma_is_resolved_on_all_the_rows_and_reaches_a_kernel_object():
    assert ERMClassifier(kernel="rbf").fit(X, y).kernel_.gamma == pytest.approx(1 / (64 * X.var()))
    fitted = ERMRegressor(kernel=ed.kernels.Polynomial(degree=2), gamma=0.5).fit(X, y)
    assert fitted.kernel_ == ed.kernels.Polynomial(0.5, degree=2)


def test_a_model_without_support_vectors_predicts_its_intercept():
    fitted = ERMRegressor(ed.losses.EpsilonInsensitive(9), kernel="rbf").fit(X, y)
    assert len(fitted.support_) == 0
    assert_allclose(fitted.predict(NEW), 1.5)


@pytest.mark.parametrize(
    ("options", "X", "message"),
    [
        ({"kernel": "sigmoid"}, X, "unknown"),
        ({"kernel": "rbf", "gamma": -1}, X, "gamma"),
        ({"kernel": "rbf", "H": np.ones(64)}, X, "cannot go with H"),
        ({"kernel": "precomputed"}, X, "square"),
        ({"kernel": "precomputed"}, -X @ X.T, "indefinite"),
        ({"kernel": "rbf"}, np.r_[X[:-1], X[:1] * np.nan], r"X\[259, 0\] is NaN"),
        ({"kernel": "rbf", "loss": "hard_margin"}, np.r_[X[:-1], X[:1]], r"rows \[0, 259\]"),
    ],
)
def test_bad_input_is_named(options, X, message):
    with pytest.raises(ed.InputError, match=message):
        ERMClassifier(**options).fit(X, np.r_[0, y[1:-1], 2])
