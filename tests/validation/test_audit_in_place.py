"""`audit` never blames a model for the rows that its own fit has overwritten."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from data import random_data
from sklearn import preprocessing as pre
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectFromModel
from sklearn.impute import SimpleImputer
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Lasso, LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import SVC

import erm_dual as ed

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X, TARGETS = random_data("squared", n=70, d=4)
X, LABELS = 3 * X + 15, 1 * (TARGETS > 0)
SCALER = pre.StandardScaler(copy=False)


def halved(rows):
    rows /= 2
    return rows


IN_PLACE = {
    "ridge": (Ridge(copy_X=False), "copy_X=False in Ridge"),
    "NumPy's False": (Ridge(copy_X=np.False_), "copy_X=False"),
    "one vs rest": (OneVsRestClassifier(RidgeClassifier(copy_X=False)), "copy_X=False"),
    "set by a search": (GridSearchCV(Ridge(), {"copy_X": [False]}, cv=2), "copy_X=False"),
    "last step": (make_pipeline("passthrough", Ridge(copy_X=False)), "copy_X=False"),
    "scaler": (make_pipeline(SCALER, Ridge()), "copy=False in StandardScaler"),
    "before SVC": (make_pipeline(SCALER, SVC(tol=1e-9)), "copy=False"),
    "before KernelRidge": (make_pipeline(SCALER, KernelRidge(kernel="rbf")), "copy=False"),
    "before ours": (make_pipeline(SCALER, ed.ERMClassifier()), "copy=False"),
    "before a wrapper": (make_pipeline(SCALER, OneVsRestClassifier(RidgeClassifier())), "copy="),
    "in a search": (GridSearchCV(make_pipeline(SCALER, Ridge()), {}, cv=2), "copy=False"),
    "in a union": (make_pipeline(make_union(SCALER), Ridge()), "standardscaler__copy=False"),
    "only in fitting": (
        make_pipeline(PCA(copy=False, svd_solver="full"), Ridge()),
        "copy=False in PCA",
    ),
    "binarizer": (make_pipeline(pre.Binarizer(threshold=15, copy=False), Ridge()), "copy=False"),
    "refused by a step": (
        make_pipeline(pre.PowerTransformer("box-cox", copy=False), Ridge()),
        "copy=False in PowerTransformer",
    ),
    "function": (make_pipeline(pre.FunctionTransformer(halved), Ridge()), "FunctionTransformer"),
}


@pytest.mark.parametrize("case", IN_PLACE)
def test_an_overwritten_X_is_blamed_on_its_cause_and_the_original_passes(case):
    model, cause = IN_PLACE[case]
    rows, original = X.copy(order="F"), X.copy()
    model = clone(model).fit(rows, LABELS)
    overwritten = rows.copy()
    assert not np.allclose(overwritten, X)
    with pytest.raises(ed.InputError, match=f"overwritten X, because of .*{cause}"):
        ed.audit(model, rows, LABELS)
    assert ed.audit(model, original, LABELS).verdict == "pass"
    assert (rows == overwritten).all()
    assert (original == X).all()


def test_an_imputer_that_has_erased_what_it_indicates():
    rows = np.where(np.outer(LABELS, [1, 0, 0, 0]), np.nan, X)
    model = make_pipeline(SimpleImputer(copy=False, add_indicator=True), Ridge()).fit(rows, TARGETS)
    with pytest.raises(ed.InputError, match="copy=False in SimpleImputer"):
        ed.audit(model, rows, TARGETS)


def test_a_selector_that_overwrites_the_rows_of_the_next_step():
    model = make_pipeline(SelectFromModel(Lasso(0.01, copy_X=False)), Ridge())
    with pytest.raises(ed.InputError, match="estimator__copy_X=False in SelectFromModel"):
        ed.audit(model.fit(X.copy(order="F"), TARGETS), X, TARGETS)


def test_large_targets_do_not_hide_the_change():
    rows, y = X.copy(), TARGETS + 1e9
    with pytest.raises(ed.InputError, match="copy_X=False"):
        ed.audit(Ridge(copy_X=False).fit(rows, y), rows, y)


def test_an_overwritten_sparse_matrix():
    rows = sp.csr_array(X)
    model = make_pipeline(pre.MaxAbsScaler(copy=False), Ridge(tol=1e-9)).fit(rows, TARGETS)
    with pytest.raises(ed.InputError, match="copy=False in MaxAbsScaler"):
        ed.audit(model, rows, TARGETS)


@pytest.mark.parametrize(
    "model",
    [
        Ridge(copy_X=False, solver="lsqr", max_iter=1),
        make_pipeline(SCALER, LogisticRegression(max_iter=1)),
        make_pipeline(SCALER, SVC(tol=1.5)),
    ],
    ids=["ridge", "logistic", "svc"],
)
def test_a_loose_fit_still_fails_on_the_original_rows(model):
    rows = X.copy()
    assert ed.audit(clone(model).fit(X.copy(), LABELS), rows, LABELS, tol=1e-6).verdict == "fail"
    assert (rows == X).all()


def unsorted(rows):
    matrix = sp.csr_array(rows[:, ::-1])
    return sp.csr_array((matrix.data, 3 - matrix.indices, matrix.indptr))


@pytest.mark.parametrize(
    "storage",
    [
        np.asfortranarray,
        np.ndarray.tolist,
        unsorted,
        pl.DataFrame,
        lambda rows: pd.DataFrame(rows[:, :2]).assign(a=rows[:, 2], b="text").rename(columns=str),
    ],
    ids=["fortran", "list", "sparse", "polars", "pandas"],
)
def test_steps_that_copy_are_not_suspected(storage):
    rows, columns = storage(X), make_column_transformer((pre.MaxAbsScaler(), [0, 1, 2]))
    model = make_pipeline(columns, Ridge()).fit(rows, TARGETS)
    model[-1].coef_ *= 0.5  # no fit gives this again
    assert ed.audit(model, rows, TARGETS).verdict == "fail"
