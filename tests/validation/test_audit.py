"""Each mapping of `audit`: a tight fit with sample and class weights passes, a loose one fails."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from data import breast_cancer, random_data, random_weights
from sklearn import linear_model as lm
from sklearn import svm
from sklearn.base import clone, is_classifier
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler, TargetEncoder

import erm_dual as ed

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X, TARGETS = random_data("squared", n=70, d=4)
X, TARGETS = X + 0.3, TARGETS + 1.0
COUNTS = np.round(np.exp(TARGETS / 2))
TWO = np.where(TARGETS > 0.6, "yes", "no")
FOUR = np.array(["c", "yes", "a", "no"])[np.digitize(TARGETS, [0.3, 0.8, 1.7])]
WEIGHTS = random_weights(70)

TIGHT = {"tol": 1e-11, "max_iter": 10**6}
SGD = {"alpha": 0.3, "learning_rate": "adaptive", "eta0": 0.01, "n_iter_no_change": 600} | TIGHT
SGD |= {"random_state": 0}
CLASSIFIERS = [
    svm.LinearSVC(C=0.3, **TIGHT),
    svm.LinearSVC(C=0.3, loss="hinge", intercept_scaling=2.5, **TIGHT),
    svm.LinearSVC(C=0.3, fit_intercept=False, **TIGHT),
    svm.SVC(C=2, tol=1e-9),
    svm.SVC(kernel="poly", degree=2, coef0=1.0, gamma="auto", tol=1e-9),
    lm.RidgeClassifier(7.0, solver="lsqr", **TIGHT),
    lm.SGDClassifier("log_loss", **SGD),
]
BINARY = [
    *(lm.SGDClassifier(loss, **SGD) for loss in ("hinge", "modified_huber", "squared_hinge")),
    lm.SGDClassifier("huber", epsilon=0.7, **SGD),
    svm.SVC(C=0.3, kernel="linear", tol=1e-9),
    lm.LogisticRegression(C=0.3, l1_ratio=0.6, solver="saga", random_state=0, **TIGHT),
    lm.SGDClassifier("log_loss", penalty="elasticnet", **SGD),
    lm.LogisticRegression(C=0.3, **TIGHT),
    lm.LogisticRegression(alpha=0.0, **TIGHT),
    lm.LogisticRegression(alpha=3.0, l1_ratio=1.0, solver="saga", random_state=0, **TIGHT),
    svm.LinearSVC(C=0.3, penalty="l1", random_state=0, **TIGHT),
    lm.LogisticRegression(alpha=3.0, l1_ratio=0.4, **TIGHT),
    lm.LogisticRegression(C=0.3, solver="liblinear", intercept_scaling=0.5, **TIGHT),
    lm.LogisticRegression(solver="liblinear", **TIGHT),
    lm.LogisticRegression(C=0.3, solver="newton-cg", fit_intercept=False, **TIGHT),
]
REGRESSORS = [
    svm.LinearSVR(C=0.3, epsilon=0.2, **TIGHT),
    svm.LinearSVR(C=0.3, loss="squared_epsilon_insensitive", intercept_scaling=3, **TIGHT),
    svm.SVR(C=2, epsilon=0.3, gamma=0.4, tol=1e-9),
    svm.SVR(C=0.3, kernel="linear", tol=1e-9),
    lm.Ridge(7.0, solver="lsqr", **TIGHT),
    lm.Ridge(7.0, fit_intercept=False, solver="sparse_cg", **TIGHT),
    lm.Lasso(0.05, **TIGHT),
    lm.ElasticNet(0.05, l1_ratio=0.3, positive=True, fit_intercept=False, **TIGHT),
    lm.PoissonRegressor(alpha=0.0, **TIGHT),
    lm.PoissonRegressor(alpha=0.3, **TIGHT),
    lm.PoissonRegressor(alpha=0.3, l1_ratio=0.4, **TIGHT),
    *(
        lm.SGDRegressor(loss, epsilon=0.4, **SGD)
        for loss in ("squared_error", "huber", "epsilon_insensitive", "squared_epsilon_insensitive")
    ),
]
WEIGHED = [
    (e, y, w)
    for e in CLASSIFIERS
    for y in (TWO, FOUR)
    for w in ("balanced", {"yes": 3.0, "no": 0.5})
]
WEIGHED += [(e, TWO, w) for e in BINARY for w in ("balanced", {"yes": 3.0, "no": 0.5})]
WEIGHED += [
    (e, COUNTS if isinstance(e, lm.PoissonRegressor) else TARGETS, None) for e in REGRESSORS
]


def short(value):
    return f"{len(set(value))} values" if isinstance(value, np.ndarray) else str(value)[:40]


@pytest.mark.parametrize(("estimator", "y", "class_weight"), WEIGHED, ids=short)
def test_tight_passes_and_loose_fails(estimator, y, class_weight):
    estimator, is_sgd = clone(estimator), "SGD" in type(estimator).__name__
    tol = 1e-4 if is_sgd else 1e-6
    if is_classifier(estimator):
        estimator.set_params(class_weight=class_weight)
    result = ed.audit(estimator.fit(X, y, sample_weight=WEIGHTS), X, y, WEIGHTS, tol)
    assert result.verdict == "pass", result
    assert len(result.parts) == (1 if y is not FOUR else 6 if isinstance(estimator, svm.SVC) else 4)
    loose = {"tol": 1.5} if hasattr(estimator, "shrinking") else {"max_iter": 1}
    estimator.set_params(**loose).fit(X, y, sample_weight=WEIGHTS)
    assert ed.audit(estimator, X, y, WEIGHTS, tol).verdict == "fail"


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"kernel": "rbf"},
        {"kernel": "poly", "gamma": 0.3, "degree": 2},
        {"kernel": "laplacian", "gamma": 0.3, "alpha": [0.5, 2.0]},
        {"kernel": "cosine"},
        {"kernel": "precomputed"},
    ],
    ids=str,
)
def test_kernel_ridge(settings):
    data = rbf_kernel(X) if settings.get("kernel") == "precomputed" else X
    Y = np.column_stack([TARGETS, COUNTS])
    model = KernelRidge(**{"alpha": 0.7} | settings).fit(data, Y, sample_weight=WEIGHTS + 0.1)
    assert ed.audit(model, data, Y, WEIGHTS + 0.1, 1e-8).verdict == "pass"
    model.dual_coef_[:, 1] *= 0.9  # it has no tolerance to loosen
    result = ed.audit(model, data, Y, WEIGHTS + 0.1)
    assert [part.verdict for part in result.parts.values()] == ["pass", "fail"]
    assert (result.verdict, result.worst) == ("fail", "target 1")


def test_positive_ridge():
    model = lm.Ridge(7.0, positive=True, tol=1e-10).fit(X, TARGETS, WEIGHTS)
    assert ed.audit(model, X, TARGETS, WEIGHTS, 1e-8).verdict == "pass"
    model.coef_ = np.maximum(lm.Ridge(7.0).fit(X, TARGETS, WEIGHTS).coef_, 0)
    assert ed.audit(model, X, TARGETS, WEIGHTS, 1e-8).verdict == "fail"


def test_the_figure_is_that_of_the_estimators_own_objective():
    X, y = breast_cancer()
    loose, tight = svm.LinearSVC().fit(X, y), svm.LinearSVC(tol=1e-14, max_iter=10**5).fit(X, y)

    def objective(model):
        shortfalls = np.maximum(1 - y * model.decision_function(X), 0)
        return ((model.coef_**2).sum() + model.intercept_[0] ** 2) / 2 + shortfalls @ shortfalls

    result = ed.audit(loose, X, y)
    assert result.verdict == "fail"
    excess = objective(loose) / objective(tight) - 1
    assert result.suboptimality == pytest.approx((excess, excess), 0.01)
    assert result.changed_predictions == (loose.predict(X) != tight.predict(X)).sum()
    assert "SquaredHinge" in result.objective
    assert "intercept is penalized" in str(result)


@pytest.mark.parametrize(
    "storage", [sp.csr_matrix, np.ndarray.tolist, pd.DataFrame], ids=["csr", "list", "frame"]
)
def test_other_forms_of_data(storage):
    for estimator in (svm.SVC(tol=1e-9), svm.LinearSVC(**TIGHT)):
        estimator.fit(storage(X), list(FOUR), sample_weight=WEIGHTS + 0.1)
        assert ed.audit(estimator, storage(X), list(FOUR), WEIGHTS + 0.1, 1e-6).verdict == "pass"


def test_a_precomputed_kernel():
    K, estimator = rbf_kernel(X), svm.SVC(kernel="precomputed", tol=1e-9)
    for model in (estimator, OneVsOneClassifier(estimator), OneVsRestClassifier(estimator)):
        assert ed.audit(model.fit(K, FOUR), K, FOUR, tol=1e-6).verdict == "pass"


def test_a_kernel_function_and_the_zero_weights_that_break_it():
    model = svm.SVC(kernel=rbf_kernel, tol=1e-9, class_weight="balanced")
    assert (
        ed.audit(model.fit(X, FOUR, WEIGHTS + 0.1), X, FOUR, WEIGHTS + 0.1, 1e-6).verdict == "pass"
    )
    with pytest.raises(ed.UnsupportedError, match="predicts from the wrong rows"):
        ed.audit(model.fit(X, TWO, WEIGHTS), X, TWO, WEIGHTS)
    with pytest.raises(ed.UnsupportedError, match="a class whose weights are all 0"):
        ed.audit(svm.SVC().fit(X, FOUR, FOUR != "no"), X, FOUR, FOUR != "no")
    with pytest.raises(ed.UnsupportedError, match="whose weights are all 0"):
        ed.audit(svm.LinearSVC().fit(X, FOUR, FOUR != "no"), X, FOUR, FOUR != "no")


@pytest.mark.parametrize("wrapper", [OneVsRestClassifier, OneVsOneClassifier])
@pytest.mark.parametrize("y", [TWO, FOUR], ids=short)
def test_multiclass_wrappers(wrapper, y):
    for steps, verdict in ((1000, "pass"), (1, "fail")):
        inner = lm.LogisticRegression(tol=1e-10, max_iter=steps, class_weight="balanced")
        model = wrapper(make_pipeline(StandardScaler(), inner)).fit(X, y)
        result = ed.audit(model, X, y, tol=1e-6)
        assert {part.verdict for part in result.parts.values()} == {verdict}
        assert len(result.parts) == len(model.estimators_)


def test_a_pipeline_with_text_columns_inside_a_search():
    frame = pd.DataFrame(X, columns=list("abcd")).assign(kind=FOUR)
    columns = make_column_transformer((OneHotEncoder(), ["kind"]), remainder=StandardScaler())
    search = GridSearchCV(
        make_pipeline(columns, "passthrough", lm.Ridge()), {"ridge__alpha": [3, 9]}, cv=2
    )
    search.fit(frame, COUNTS)
    assert ed.audit(search, frame[frame.columns[::-1]], COUNTS, tol=1e-9).verdict == "pass"


def test_support_vectors_may_be_sorted_by_row():
    """As scikit-learn-intelex's SVC has them, for two classes."""
    for tol, verdict in ((1e-9, "pass"), (1.5, "fail")):
        model = svm.SVC(tol=tol).fit(X, TWO)
        order = np.argsort(model.support_)
        assert (np.diff(order) < 0).any()
        model.support_, model.dual_coef_ = model.support_[order], model.dual_coef_[:, order]
        model.support_vectors_ = model.support_vectors_[order]
        assert ed.audit(model, X, TWO).verdict == verdict
        with pytest.raises(ed.InputError, match="other labels"):
            ed.audit(model, X, np.where(TWO == "yes", "no", "yes"))


@pytest.mark.parametrize(
    "model",
    [
        lm.Ridge(tol=1e-9),
        make_pipeline(StandardScaler(with_mean=False), lm.Ridge(tol=1e-9)),
        OneVsOneClassifier(lm.LogisticRegression(tol=1e-9)),
    ],
    ids=short,
)
def test_a_sparse_frame_stays_sparse(model):
    frame = pd.get_dummies(np.arange(6000) % 1000, prefix="is", sparse=True, dtype=float)
    y = 1.0 * (np.arange(6000) % 1000 % 3)
    ed.audit(model.fit(frame, y), frame, y)  # compiles
    tracemalloc.start()
    try:
        assert ed.audit(model, frame[frame.columns[::-1]], y).verdict == "pass"
        assert tracemalloc.get_traced_memory()[1] < 8 * frame.size / 2
    finally:
        tracemalloc.stop()


def test_a_failure_is_not_blamed_on_a_model_whose_rows_have_changed():
    exact, rough = PCA(2), PCA(2, svd_solver="randomized", iterated_power=0, n_oversamples=1)
    loose = make_pipeline(exact, lm.LogisticRegression(max_iter=1))
    for rows in (X, X.astype(np.float32)):
        assert ed.audit(loose.fit(rows, TWO), rows, TWO, tol=1e-8).verdict == "fail"
    tight = make_pipeline(rough.set_params(random_state=0), lm.Ridge()).fit(X, TARGETS)
    with pytest.raises(ed.UnsupportedError, match="PCA: in fitting, that step gave other rows"):
        ed.audit(tight, X, TARGETS, tol=1e-8)


def test_an_infinite_C_is_the_hard_margin():
    for tol, verdict in ((1e-9, "pass"), (0.5, "fail")):
        result = ed.audit(svm.SVC(C=np.inf, gamma=1.0, tol=tol).fit(X, TWO), X, TWO)
        assert (result.verdict, result.problem.has_hard_margin) == (verdict, True)


def test_a_constant_target_is_fitted_perfectly_but_for_rounding():
    y = np.full(len(X), 7.3)
    model = lm.Ridge().fit(X, y, WEIGHTS)
    model.coef_ += 1e-16
    assert ed.audit(model, X, y, WEIGHTS).verdict == "pass"
    model.intercept_ += 1e-9
    assert ed.audit(model, X, y, WEIGHTS).verdict == "fail"


@pytest.mark.parametrize(
    ("estimator", "y"),
    [
        (ed.ERMClassifier(class_weight="balanced"), TWO),
        (ed.ERMClassifier("logistic", class_weight="balanced", l1=0.01), FOUR),
        (ed.ERMClassifier("squared", [0.1, 1.0], class_weight={"no": 0}, cv=2), FOUR),
        (ed.ERMClassifier(kernel="linear", class_weight={"yes": 3.0}), FOUR),
        (ed.ERMClassifier(kernel="rbf", class_weight={"a": 0, "c": 0}), FOUR),
        (ed.ERMClassifier(kernel="poly", degree=2, class_weight={"c": 0}), FOUR),
        (ed.ERMClassifier(kernel="precomputed"), FOUR),
        (ed.ERMRegressor("huber", H=[1, 2, 3, 4], bounds=(0, 1), fit_intercept=False), TARGETS),
        (ed.ERMRegressor("poisson", kernel="rbf"), COUNTS),
    ],
    ids=short,
)
def test_our_own_estimators(estimator, y):
    data = rbf_kernel(X) if estimator.kernel == "precomputed" else X
    result = ed.audit(estimator.fit(data, y, WEIGHTS), data, y, WEIGHTS, 1e-8)
    assert result.verdict == "pass", result
    total = sum(part.primal.value for part in result.parts.values())
    assert total == pytest.approx(estimator.certificate_.primal_value, 1e-9)
    assert ed.audit(estimator, data, y, WEIGHTS + 0.5, 1e-8).verdict == "fail"


@pytest.mark.filterwarnings("ignore::erm_dual.ConvergenceWarning")
@pytest.mark.parametrize(
    ("estimator", "y"),
    [
        (svm.SVC(max_iter=3), TWO),
        (svm.SVC(max_iter=3), FOUR),
        (svm.SVR(max_iter=3), TARGETS),
        (svm.LinearSVC(loss="hinge", max_iter=2, random_state=0), FOUR),
        (make_pipeline(StandardScaler(), lm.LogisticRegression(max_iter=1)), TWO),
        (lm.Ridge(solver="lsqr", max_iter=1), TARGETS),
        (lm.SGDRegressor(max_iter=2, random_state=0), TARGETS),
        (ed.ERMClassifier(backend="sdca", max_iter=2), TWO),
    ],
    ids=short,
)
def test_an_estimator_that_reached_max_iter_stopped_early(estimator, y):
    result = ed.audit(estimator.fit(X, y), X, y)
    assert result.diagnosis.cause == result.parts[result.worst].diagnosis.cause == "stopped_early"
    assert "stopped early: the estimator reached max_iter" in str(result)


@pytest.mark.parametrize("estimator", [lm.Ridge(), svm.SVR(), lm.SGDRegressor(random_state=0)])
def test_a_finished_fit_to_other_targets_has_no_known_cause(estimator):
    assert "no known cause" in str(ed.audit(estimator.fit(X, TARGETS), X, TARGETS + X[:, 0]))


def test_only_the_pair_that_reached_max_iter_is_said_to_have():
    counts = svm.SVC().fit(X, FOUR).n_iter_
    result = ed.audit(svm.SVC(max_iter=counts.max() - 1).fit(X, FOUR), X, FOUR, tol=1e-10)
    said = ["max_iter" in str(part) for part in result.parts.values()]
    assert said == list(counts >= counts.max() - 1)


def test_forgotten_weights_show():
    model = lm.Ridge().fit(X, TARGETS)
    assert ed.audit(model, X, TARGETS, WEIGHTS).diagnosis.cause == "ignored_weights"


@pytest.mark.parametrize(
    "estimator",
    [
        lm.LinearRegression(),
        lm.LinearRegression(positive=True),
        lm.Ridge(0.0),
        lm.QuantileRegressor(quantile=0.8, alpha=0.02),
        lm.QuantileRegressor(alpha=0, fit_intercept=False),
    ],
    ids=short,
)
def test_direct_solvers_without_a_quadratic_penalty(estimator):
    model = clone(estimator).fit(X, TARGETS, sample_weight=WEIGHTS)
    assert ed.audit(model, X, TARGETS, WEIGHTS, 1e-8).verdict == "pass"
    assert ed.audit(model, X, TARGETS, tol=1e-8).verdict == "fail"


@pytest.mark.parametrize(
    ("estimator", "y", "words"),
    [
        (lm.LogisticRegression(), FOUR, "multinomial"),
        (svm.NuSVC(), TWO, "NuSVC: a nu-SVM"),
        (svm.NuSVR(), TARGETS, "NuSVR: a nu-SVM"),
        (svm.SVC(kernel="sigmoid"), TWO, "sigmoid"),
        (svm.LinearSVC(multi_class="crammer_singer"), FOUR, "crammer_singer"),
        (lm.SGDClassifier(early_stopping=True), TWO, "early_stopping"),
        (lm.SGDClassifier("perceptron"), TWO, "perceptron"),
        (lm.RidgeCV(), TARGETS, "RidgeCV"),
        (make_pipeline(TargetEncoder(), lm.Ridge()), TARGETS, "TargetEncoder"),
    ],
    ids=short,
)
def test_what_cannot_be_mapped_is_refused_by_name(estimator, y, words):
    with pytest.raises(ed.UnsupportedError, match=words):
        ed.audit(estimator.fit(X, y), X, y)


def test_other_data_than_it_was_fitted_on_is_refused():
    model = svm.SVC().fit(X, TWO)
    for data, y, words in [
        (X[:, :3], TWO, "3 columns, not 4"),
        (X[:50], TWO[:50], "50 rows, not 70"),
        (X, TWO[:50], "y must have one entry"),
        (X, TWO == "yes", "the labels"),
        (X, TWO[::-1], "other labels"),
        (2 * X, TWO, "support vectors are not at their places"),
    ]:
        with pytest.raises(ed.InputError, match=words):
            ed.audit(model, data, y)
    ours = ed.ERMClassifier(kernel="rbf").fit(X, TWO)
    for data, y, words in [(X, FOUR, "the labels"), (X[::-1], TWO, "not at their places")]:
        with pytest.raises(ed.InputError, match=words):
            ed.audit(ours, data, y)
    with pytest.raises(ed.InputError, match="not fitted"):
        ed.audit(svm.SVC(), X, TWO)
