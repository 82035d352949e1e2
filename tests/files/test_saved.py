"""A loaded solution is the one that was saved, and a bad file is refused."""

import datetime
import json
import os
from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from data import loss_object, random_data
from numpy.testing import assert_allclose, assert_array_equal
from sample_files import rewrite

import erm_dual as ed

VERSION_1 = Path(__file__).parents[1] / "saved"
ATTRIBUTES = "status backend tol w coef intercept alpha support primal_value dual_value gap"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model"


@pytest.fixture(scope="module")
def solution():
    return ed.solve(ed.soft_margin_svm(*random_data("hinge", n=12, d=2), intercept=True))


def assert_round_trip(solution, path, X, **code):
    solution.save(path)
    loaded = ed.load(path, **code)
    for name in ATTRIBUTES.split():
        assert_array_equal(getattr(loaded, name), getattr(solution, name), strict=True)
    np.testing.assert_equal(loaded.multipliers, solution.multipliers)
    assert_array_equal(loaded.decision_function(X), solution.decision_function(X))
    assert_array_equal(loaded.predict(X), solution.predict(X), strict=True)
    return loaded


@pytest.mark.parametrize("loss", ed.losses.BY_NAME)
def test_every_loss(loss, path):
    X, y = random_data(loss)
    solution = ed.solve(ed.Problem(X, y, loss_object(loss), lam=0.1, intercept=True))
    loaded = assert_round_trip(solution, path, X + 0.5)
    assert repr(loaded.model.loss) == repr(solution.problem.loss)


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "linear", {"name": "poly", "degree": 2}])
def test_a_kernel_model_keeps_only_its_support(kernel, storage, path):
    X, y = random_data("hard_margin")
    solution = ed.solve(ed.soft_margin_svm(storage(X), y, C=10, kernel=kernel, intercept=True))
    rows = assert_round_trip(solution, path, X + 0.5).model.rows
    assert rows is None or rows.shape[0] == np.count_nonzero(solution.coef) < len(X)


def test_l1_and_bounds_keep_their_zeros_and_their_multiplier(path):
    X, y = random_data("logistic")
    solution = ed.solve(ed.Problem(X, y, "logistic", lam=0.1, l1=0.05, bounds=(0, np.inf)))
    loaded = assert_round_trip(solution, path, X)
    assert (loaded.w.min(), "penalty" in loaded.multipliers) == (0, True)


def test_a_solution_on_dask_is_saved_without_gathering_its_rows(path):
    X, y = random_data("logistic")
    chunked = ed.Problem(da.from_array(X, (25, -1)), da.from_array(y, 25), "logistic", C=1)
    (solution := ed.solve(chunked)).save(path)
    loaded = ed.load(path)
    assert (loaded.alpha, loaded.support, loaded.multipliers) == (None, None, {})
    assert_array_equal(loaded.predict(X), solution.predict(X))
    assert str(loaded).startswith("saved, optimal")


def test_a_wide_sparse_model_makes_a_small_file(path):
    X = sp.csr_array(([1.0, 1.0], ([0, 1], [0, 99_999])))
    assert_round_trip(ed.solve(ed.Problem(X, [1, -1], "hinge", C=1)), path, X)
    assert path.stat().st_size < 10_000


def test_a_precomputed_kernel(path):
    X, y = random_data("squared")
    solution = ed.solve(ed.Problem(X @ X.T, y, "squared", lam=0.1, kernel="precomputed"))
    assert_round_trip(solution, path, X[:7] @ X.T)


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["é", "日本"]),
        np.array(["a", "b"], object),
        np.array([False, True]),
        np.int8([3, 7]),
    ],
)
def test_labels_and_column_names_are_kept(labels, path):
    X, y = random_data("hinge", d=3)
    frame = pd.DataFrame(X, columns=["größe", 7, ("a", 1)])
    solution = ed.solve(ed.Problem(frame, labels[(y > 0) * 1], "hinge", C=1))
    assert_round_trip(solution, path, frame.iloc[:, ::-1])


def test_code_is_not_saved_but_can_be_given_back(path):
    class Doubled(ed.losses.Squared):
        def prediction(self, scores):
            return 2 * scores

    class Plain(ed.losses.Squared):
        pass

    def kernel(A, B):
        return (1 + A @ B.T) ** 2

    X, y = random_data("squared")
    assert_round_trip(ed.solve(ed.Problem(X, y, Plain(), C=1)), path, X)
    for name, code in [("loss", Doubled()), ("kernel", kernel)]:
        problem = ed.Problem(X, y, **{"loss": "squared", name: code}, C=1)
        assert_round_trip(ed.solve(problem), path, X, **{name: code})
        with pytest.raises(ed.InputError, match=rf"load\(path, {name}="):
            ed.load(path)


@pytest.mark.parametrize(("y", "bounds"), [([1, -1], None), ([1, 1], (0, 0.5))])
def test_an_infeasible_solution_keeps_its_witness(path, y, bounds):
    solution = ed.solve(ed.Problem([[1.0], [2.0]], y, "hard_margin", bounds=bounds))
    solution.save(path)
    loaded = ed.load(path)
    assert (loaded.status, str(loaded.witness)) == ("infeasible", str(solution.witness))
    with pytest.raises(ed.Error, match="infeasible"):
        loaded.predict([[1.0]])


def test_a_failed_save_leaves_the_old_file_and_nothing_else(solution, path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    path.write_text("old")
    days = [datetime.date(2020, 1, day) for day in (1, 2)]
    with pytest.raises(ed.InputError, match="cannot save the label"):
        ed.solve(ed.Problem([[1.0], [-1.0]], days, "hinge", C=1)).save(path)
    for use in (solution.save, ed.load):
        with pytest.raises(ed.InputError, match="path must be the name of a file"):
            use(None)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(ed.InputError, match="No space left"):
        solution.save(path)
    assert (path.read_text(), list(path.parent.iterdir())) == ("old", [path])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 2}, "version 2, which is newer"),
        ({"format": "other"}, "not a model that erm_dual saved"),
        ({"model": {}}, "damaged"),
        ({"layout": {"width": 2, "features": [1, 2]}}, "damaged"),
        ({"arrays": {"w": np.eye(2)}}, "coefficients"),
        ({"arrays": {"alpha": np.array([None])}}, "pickled"),
    ],
)
def test_a_newer_or_foreign_file_is_refused(solution, path, changes, message):
    solution.save(path)
    rewrite(path, **changes)
    with pytest.raises(ed.InputError, match=message):
        ed.load(path)


def test_files_of_version_1_are_still_read():
    """Never write these files anew. The expected values are worked out by hand."""
    # The hard margin between x = 1 ("no") and x = 3 ("sí") is f(x) = x - 2.
    linear = ed.load(VERSION_1 / "linear.npz")
    assert_allclose([*linear.w, linear.intercept, linear.primal_value], [1, -2, 0.5], rtol=1e-6)
    assert (linear.status, linear.support.tolist()) == ("optimal", [0, 1])
    assert linear.predict(pd.DataFrame({"x": [0, 5]})).tolist() == ["no", "sí"]
    assert (linear.layout.columns, linear.layout.target) == (["x", "answer"], "answer")
    # Between x = 1 and x = 2, with k = exp(-|x - x'|^2), coef = (-1, 1) / (1 - 1/e).
    rbf = ed.load(VERSION_1 / "rbf.npz")
    assert_allclose(
        rbf.decision_function([[3.0]]), (np.exp(-1) - np.exp(-4)) / (1 - 1 / np.e), 1e-6
    )
    assert (rbf.w, rbf.layout.index_base) == (None, 1)


def test_files_of_release_0_3_open_whole(path):
    """Never write these files anew. The expected scores are those that 0.3.0 gave."""
    rows = np.array([[0.189, -0.523, -0.413], [-2.441, 1.8, 1.144]])
    expected = {
        "bounded": (rows, [0.05005838639001509, -1.7520611239444361]),
        "svm": (rows, [0.999999751517851, -0.9999994215398325]),
        "table": (np.hstack([rows, [[1, 0]] * 2]), [0.8698400476240027, -7.102645905785649]),
    }
    for name, (X, scores) in expected.items():
        loaded = ed.load(old := VERSION_1 / f"{name}.model")
        assert_allclose(loaded.decision_function(X), scores, rtol=1e-12)
        assert (loaded.status, loaded.alpha.shape) == ("optimal", (45,))
        loaded.save(path)
        before, after = dict(np.load(old)), dict(np.load(path))
        assert json.loads(after.pop("header").item()) == json.loads(before.pop("header").item())
        np.testing.assert_equal(after, before)
    mu = ed.load(VERSION_1 / "bounded.model").multipliers["penalty"]
    assert_allclose(mu, [0.01, -0.67803892, 0.01])


def test_results_print_as_text_and_as_escaped_html(solution, path):
    solution.save(path)
    for shown in (solution, solution.kkt, ed.load(path)):
        assert repr(shown) == str(shown)
        assert str(shown).splitlines()[-1] in shown._repr_html_()
    rewrite(path, backend="<script>")
    assert "&lt;script&gt;" in ed.load(path)._repr_html_()
    assert ed.dual(solution.problem)._repr_html_() is None  # so that its LaTeX is shown
