"""Input from pandas, and the ways in which scikit-learn's users set up a model."""

import pickle
import tracemalloc

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_selection import SelectFromModel
from sklearn.gaussian_process.kernels import RBF as TheirRBF
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

import erm_dual as ed
from erm_dual import ERMClassifier, ERMRegressor

X = np.random.default_rng(0).normal(size=(150, 3))
t = X @ [1, -2, 0.5] + 0.3 * np.random.default_rng(1).normal(size=150)
FRAME = pd.DataFrame(X, columns=list("abc"))
H = np.array([[200.0, 50, 0], [50, 100, 0], [0, 0, 3]])
MIXED = ["c", "a", "b"]


def named(values):
    return pd.Series(values, index=list("abc"))[MIXED]


ENDS = pd.DataFrame({"lower": named([-1, -1, -1]), "upper": named([0.5, 9, 0.1])})
BY_NAME = [
    ("l1", named([5, 0, 0.1]), [5, 0, 0.1]),
    ("l1", named([5, 0, 0.1]).to_frame(), [5, 0, 0.1]),
    ("l1", pd.Series([5, 0, 0.1]), [5, 0, 0.1]),
    ("bounds", (None, named([0, np.inf, np.inf])), (None, [0, None, None])),
    ("bounds", ENDS, (-1, [0.5, 9, 0.1])),
    ("bounds", ENDS.T, (-1, [0.5, 9, 0.1])),
    ("H", named([900, 1, 30]), [900, 1, 30]),
    ("H", pd.DataFrame(H, list("abc"), list("abc")).loc[MIXED, ["b", "c", "a"]], H),
    ("H", pd.DataFrame(H[::-1, ::-1], columns=list("cba")), H),
]


@pytest.mark.parametrize(("argument", "given", "plain"), BY_NAME)
def test_what_goes_by_column_is_matched_by_name(argument, given, plain):
    expected = ERMRegressor(**{argument: plain}).fit(X, t).coef_
    fitted = ERMRegressor(C=[1.0, 1.0], **{argument: given}).fit(FRAME, t)
    problem = ed.Problem(FRAME, t, "squared", C=1, intercept=True, **{argument: given})
    assert_allclose([fitted.coef_, ed.solve(problem).w], [expected, expected], atol=1e-3)
    assert ed.audit(pickle.loads(pickle.dumps(fitted)), FRAME, t).verdict == "pass"


def test_names_may_be_numbers_and_reach_the_svm_forms_and_certify():
    frame, l1 = pd.DataFrame(X, columns=[2, 0, 1]), pd.Series([0, 0, 9.0])
    fitted = ERMRegressor(l1=l1).fit(frame, t)
    assert (fitted.coef_ == 0).tolist() == [True, False, False]
    assert ed.audit(fitted, frame, t).verdict == "pass"
    svm = ed.soft_margin_svm(FRAME, t > 0, H=named([1, 2, 3]))
    assert svm.H.tolist() == [1, 2, 3]
    w = named(ed.solve(svm, tol=1e-9).w)
    assert all(ed.certify(svm, given).verdict == "pass" for given in (w, w.to_frame().T))
    with pytest.raises(ed.InputError, match=r"w is matched.*lacks \['a'\]"):
        ed.certify(svm, w.rename({"a": "A"}))


@pytest.mark.parametrize(
    ("labels", "message"),
    [("ab", r"lacks \['c'\]"), ("abcd", r"does not have: \['d'\]"), ("abca", "repeated")],
)
def test_names_that_do_not_match_are_refused(labels, message):
    with pytest.raises(ed.InputError, match=message):
        ed.Problem(FRAME, t, "squared", C=1, l1=pd.Series(1.0, index=list(labels)))


@pytest.mark.parametrize(
    "setting", [{"gamma": 0.1}, {"gamma": "scale"}, {"degree": 3}, {"coef0": 1}]
)
@pytest.mark.parametrize("kind", [ERMClassifier, ERMRegressor])
def test_a_kernels_parameter_needs_a_kernel(kind, setting):
    with pytest.raises(ed.InputError, match="needs a kernel"):
        kind(**setting).fit(X, t > 0)
    fitted = kind(kernel="linear", **setting).fit(X, t > 0)  # as in SVC, it is ignored
    assert_allclose(fitted.coef_, kind().fit(X, t > 0).coef_, atol=1e-2)


@pytest.mark.parametrize(
    "container",
    [
        lambda y: pd.Series(y, dtype="Int64"),
        lambda y: pd.Series(y, dtype="UInt64").to_frame(),
        lambda y: pd.array(y, dtype="Int64"),
        lambda y: pd.Series(y, dtype="Int64").astype("category"),
    ],
)
@pytest.mark.filterwarnings("ignore:A column-vector y")
def test_nullable_labels_keep_their_digits(container):
    y = (2**56 + np.digitize(t, [-1, 1])).tolist()
    fitted, small = (ERMClassifier().fit(X, v) for v in (container(y), np.subtract(y, 2**56)))
    assert_array_equal(fitted.predict(X) - 2**56, small.predict(X))
    assert fitted.score(X, container(y)) == small.score(X, np.subtract(y, 2**56))
    problem = ed.Problem(X, container([max(label, 2**56 + 1) for label in y]), "hinge", C=1)
    assert problem.classes.tolist() == [2**56 + 1, 2**56 + 2]


@pytest.mark.parametrize("labels", [[-1, 2**63, 2**63 + 1], [0, 2**70, 2**70 + 1]])
def test_integers_that_no_array_holds_keep_their_digits(labels):
    y = [labels[k] for k in np.digitize(t, [-1, 1])]
    assert ERMClassifier().fit(X, y).classes_.tolist() == labels
    with pytest.raises(ed.InputError, match="3 labels"):
        ed.Problem(X, y, "hinge", C=1)


@pytest.mark.parametrize(
    "y",
    [
        [[1], [1, 2]] * 75,
        [(1, 2), (1, 3)] * 75,
        pd.Series([("a",), ("a", "b")] * 75),
        pd.Series([["a"], ["a", "b"]] * 75),
        [frozenset("a"), frozenset("ab")] * 75,
        X > 0,
        sp.csr_array(X > 0),
    ],
)
@pytest.mark.parametrize("rows", [X, da.from_array(X)], ids=["memory", "dask"])
def test_a_multilabel_target_is_refused(rows, y):
    for use in (ERMClassifier().fit, lambda X, y: ed.Problem(X, y, "hinge", C=1)):
        with pytest.raises(ed.InputError, match="multilabel"):
            use(rows, y)


def test_a_sparse_frame_is_never_made_dense():
    frame = pd.get_dummies(pd.Series(np.arange(10_000) % 500), sparse=True).add_prefix("is ")
    frame["dense"], y = np.sin(np.arange(10_000)), np.arange(10_000) % 3 == 0

    def use():
        solution = ed.solve(problem := ed.Problem(frame, y, "logistic", C=1), "sdca")
        assert ed.certify(problem, solution.w, alpha=solution.alpha).verdict == "pass"
        fitted = ERMClassifier("logistic", fit_intercept=False, backend="sdca").fit(frame, y)
        assert_array_equal(fitted.predict(frame), solution.predict(frame))
        assert fitted.feature_names_in_[-1] == "dense"

    use()  # compiling takes memory too
    tracemalloc.start()
    use()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * frame.size / 3


def test_a_fill_value_counts():
    dense = FRAME.round()
    frame = dense.astype({"a": pd.SparseDtype(float, 1), "b": pd.SparseDtype(int, 0), "c": "Int64"})
    assert_array_equal(ed.Problem(frame, t, "squared", C=1).X.toarray(), dense)
    assert_allclose(ed.kernels.Linear()(frame, frame), dense @ dense.T)
    fitted = ERMRegressor().fit(frame, t)
    assert_allclose(fitted.predict(frame), ERMRegressor().fit(dense, t).predict(dense))
    with pytest.raises(ed.InputError, match="same order"):
        fitted.predict(frame[MIXED])
    gaps = dense.mask(dense.index.to_series() == 7, axis=0).astype(pd.SparseDtype(float))
    with pytest.raises(ed.InputError, match=r"X\[7, 0\] is NaN"):
        fitted.fit(gaps, t)


class Labelled:
    """Like an xarray in memory, it has Dask's method but no graph."""

    def __init__(self, values):
        self.values, self.shape = values, values.shape

    def __array__(self, dtype=None, copy=None):
        return self.values

    def __dask_graph__(self):
        return None


def test_an_array_without_a_graph_is_in_memory():
    solution = ed.solve(ed.Problem(Labelled(X), Labelled(t), "squared", C=1))
    assert isinstance(solution.alpha, np.ndarray)
    assert_allclose(solution.predict(Labelled(X)), X @ solution.w)


@pytest.mark.parametrize(("kind", "y"), [(ERMRegressor, t), (ERMClassifier, t > 0)])
def test_select_from_model_keeps_what_l1_kept(kind, y):
    rows = np.c_[X, 1e-3 * X[::-1, 0]]
    kept = SelectFromModel(kind(l1=0.01)).fit(rows, y).get_support()
    assert kept.tolist() == [True, True, True, False]
    assert SelectFromModel(kind()).fit(rows, y).get_support().sum() < 3


def test_a_loss_and_a_kernel_have_parameters_that_can_be_set():
    shared = ed.losses.Huber(3)
    for loss in ("huber", shared):
        assert ERMRegressor(loss).set_params(loss__delta=0.5).loss == ed.losses.Huber(0.5)
    assert (shared.delta, ed.losses.as_loss("huber").delta) == (3, 1)
    assert ERMRegressor().set_params(loss__quantile=0.1, loss="quantile").loss.quantile == 0.1
    grid = {"kernel__gamma": [1e3, 0.1], "loss__delta": [1e-4, 2.0]}
    search = GridSearchCV(ERMRegressor("huber", kernel="rbf", gamma=7), grid, cv=2).fit(X, t)
    assert search.best_params_ == {"kernel__gamma": 0.1, "loss__delta": 2.0}
    assert search.best_estimator_.kernel_ == ed.kernels.RBF(0.1)
    theirs = ERMRegressor(kernel=TheirRBF()).set_params(kernel__length_scale=4)
    assert theirs.kernel.length_scale == 4


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"loss__delta": 1}, "the squared loss's parameter='delta' is unknown"),
        ({"loss": "huber", "loss__delta": -1}, "delta must be"),
        ({"kernel__gamma": 1}, "kernel is None"),
    ],
)
def test_a_parameter_that_cannot_be_set_is_named(setting, message):
    with pytest.raises(ed.InputError, match=message):
        ERMRegressor().set_params(**setting)


RANK = X[:, 0].argsort().argsort()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("y", "scoring"),
    [
        *((RANK >= 147, scoring) for scoring in ("neg_log_loss", "roc_auc", "neg_brier_score")),
        *(
            (np.digitize(RANK, [50, 100, 150 - rare]), scoring)
            for rare in (1, 3)
            for scoring in ("neg_log_loss", "roc_auc_ovr", "top_k_accuracy", "f1_macro")
        ),
    ],
)
def test_a_rare_class_does_not_break_the_choice_of_C(y, scoring):
    fitted = ERMClassifier("logistic", [1e-4, 100], scoring=scoring).fit(X, y)
    assert fitted.C_ == 100 or scoring == "roc_auc"  # which a tiny C can make perfect too
    assert np.isfinite(fitted.cv_scores_).all(axis=0).sum() >= 3
    assert fitted.classes_.tolist() == np.unique(y).tolist()


@pytest.mark.filterwarnings("ignore:The least populated class")
def test_one_of_two_classes_may_have_a_single_row():
    plain = ERMClassifier("logistic", [1e-4, 100]).fit(X, RANK == 149)
    assert np.isnan(plain.cv_scores_).sum() == 2
    with pytest.warns(UserWarning, match="by accuracy"):
        fitted = ERMClassifier("logistic", [1e-4, 100], scoring="neg_log_loss").fit(X, RANK == 149)
    assert_array_equal(fitted.cv_scores_, plain.cv_scores_)


@pytest.mark.parametrize("kernel", [None, "rbf"])
def test_an_infinite_C_is_the_hard_margin(kernel):
    y, options = X[:, 0] > 0, {"intercept": True, "kernel": kernel}
    hard = ed.solve(ed.hard_margin_svm(X, y, **options))
    assert ed.solve(ed.soft_margin_svm(X, y, np.inf, **options)).primal_value == hard.primal_value
    assert ed.Problem(X, y, "squared_hinge", C=np.inf, **options).has_hard_margin
    fitted = ERMClassifier(C=np.inf, kernel=kernel, warm_start=True).fit(X, y).fit(X, y)
    assert_allclose(fitted.decision_function(X), hard.decision_function(X), rtol=1e-2)
    assert np.inf == fitted.C_
    assert ed.audit(fitted, X, y).verdict == "pass"


def test_a_list_of_C_may_hold_infinity():
    assert np.inf == ERMClassifier(C=[1e-6, np.inf]).fit(X, RANK >= 100).C_
    fitted = ERMClassifier(C=[np.inf, 1]).fit(X, np.arange(150) % 2)
    assert (fitted.C_, fitted.cv_scores_[0].max()) == (1, -np.inf)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (ERMClassifier("logistic", np.inf), "needs a hinge loss"),
        (ERMRegressor(C=[1, np.inf]), "needs a hinge loss"),
        (ERMClassifier(C=np.inf, l1=0.1), "cannot go with l1"),
        (ERMClassifier(C=np.inf), "infeasible"),
    ],
)
def test_an_infinite_C_that_means_nothing_is_refused(estimator, message):
    with pytest.raises(ed.InputError, match=message):
        estimator.fit(X, np.arange(150) % 2)


TEXTS = ["".join(word) for word in np.random.default_rng(0).choice(list("abcdefgh"), (90, 5))]


def shared_letters(A, B):
    return np.array([[sum(map(b.count, a)) for b in B] for a in A])


@pytest.mark.parametrize("container", [list, np.array, pd.Series])
@pytest.mark.parametrize("classes", [2, 3])
def test_a_kernel_function_may_take_texts(container, classes):
    y = [min(text.count("a"), classes - 1) for text in TEXTS[:60]]
    texts, new = container(TEXTS[:60]), container(TEXTS[60:])
    theirs = SVC(kernel=shared_letters, tol=1e-9).fit(TEXTS[:60], y)
    expected = theirs.decision_function(TEXTS[60:])
    ours = ERMClassifier(C=[1e-4, 1], kernel=shared_letters, cv=2, scoring="accuracy").fit(texts, y)
    ours = pickle.loads(pickle.dumps(ours))
    pairs = theirs.set_params(decision_function_shape="ovo").decision_function(TEXTS[60:])
    is_clear = abs(pairs.reshape(30, -1)).min(axis=1) > 1e-6  # a score of 0 may vote either way
    assert is_clear.sum() > 20
    assert_allclose(ours.decision_function(new)[is_clear], expected[is_clear], atol=1e-4)
    assert_array_equal(ours.kernel_(texts, new), shared_letters(texts, new))
    if classes == 2:
        svm = ed.soft_margin_svm(texts, y, intercept=True, kernel=shared_letters)
        solution = pickle.loads(pickle.dumps(ed.solve(svm, tol=1e-11)))
        assert_allclose(solution.decision_function(new), expected, atol=1e-4)
        assert ed.certify(svm, coef=2 * solution.coef).verdict == "fail"
    with pytest.raises(ed.InputError, match=r"X\[1\] is None"):
        ours.predict(["abc", None])
    with pytest.raises(ed.InputError, match="all texts or all numbers"):
        ours.predict([[1.0]])
