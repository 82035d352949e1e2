"""Every usual form of the data gives one answer, and bad input names its cause."""

import copy
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from data import random_data, random_metric, random_weights
from reference import assert_proved, dense

import erm_dual as ed

X, y = random_data("hinge")
X = np.round(X * (abs(X) > 0.5) * 8)  # sparse, and exact in every type


def with_long_indices(matrix):
    csr = sp.csr_array(matrix)
    csr.indices, csr.indptr = csr.indices.astype(np.int64), csr.indptr.astype(np.int64)
    return csr


def unsorted(matrix):
    csr = sp.csr_array(matrix[:, ::-1])
    return sp.csr_array((csr.data, 4 - csr.indices, csr.indptr), csr.shape)


def with_duplicates(matrix):
    csr = sp.csr_array(matrix)
    return sp.csr_array((csr.data.repeat(2) / 2, csr.indices.repeat(2), 2 * csr.indptr), csr.shape)


FORMS = {
    "list": np.ndarray.tolist,
    "frame": pd.DataFrame,
    "nullable frame": lambda a: pd.DataFrame(a).convert_dtypes(),
    "fortran": np.asfortranarray,
    "strided": lambda a: a.repeat(2, axis=1)[:, ::2],
    "read-only": lambda a: np.frombuffer(a.tobytes()).reshape(a.shape),
    "unaligned": lambda a: np.frombuffer(b"." + a.tobytes(), offset=1).reshape(a.shape),
    "big-endian": lambda a: a.astype(">f8"),
    "float32": lambda a: a.astype(np.float32),
    "int8": lambda a: a.astype(np.int8),
    "float32 csr": lambda a: sp.csr_matrix(a, dtype=np.float32),
    "int8 csr": lambda a: sp.csr_array(a, dtype=np.int8),
    "64-bit indices": with_long_indices,
    "unsorted": unsorted,
    "duplicates": with_duplicates,
} | {
    kind: getattr(sp, kind + "_array") for kind in ("csr", "csc", "coo", "lil", "dok", "bsr", "dia")
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_X_is_solved_and_left_unchanged(form):
    data, weights = FORMS[form](X), random_weights(60)
    before = pickle.dumps(
        copy.deepcopy((vars(data) if form in ("unsorted", "duplicates") else data, y, weights))
    )
    problem = ed.Problem(data, y, "hinge", lam=0.1, intercept=True, sample_weight=weights)
    assert sp.issparse(problem.X) == sp.issparse(data)
    for backend in ("sdca", "newton", "clarabel"):
        solution = ed.solve(problem, backend)
        assert_proved(solution, X, y, "hinge", 0.1, intercept=True, sample_weight=weights)
    assert solution.decision_function(data) == pytest.approx(X @ solution.w + solution.intercept)
    assert before == pickle.dumps(
        copy.deepcopy((vars(data) if form in ("unsorted", "duplicates") else data, y, weights))
    )


@pytest.mark.parametrize("backend", ["sdca", "newton"])
@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
def test_float32_is_not_copied(storage, backend):
    data, labels = random_data("logistic", 8000, 200)
    data = storage(data.astype(np.float32))
    ed.solve(ed.Problem(data[:3000], labels[:3000], "logistic", lam=0.1, intercept=True), backend)
    tracemalloc.start()
    ed.solve(ed.Problem(data, labels, "logistic", lam=0.1, intercept=True), backend)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8000 * 200 * 4


@pytest.mark.parametrize("backend", ["sdca", "newton", "clarabel"])
@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("kind", ["vector", "dense", "banded", "dense banded"])
def test_every_form_of_H(kind, storage, backend):
    data, labels = random_data("hinge", 50, 70)
    banded = sp.diags_array([-1.0, 2.5, -1.0], offsets=[-1, 0, 1], shape=(70, 70))
    forms = {"vector": np.linspace(0.1, 5, 70), "dense": random_metric(70), "banded": banded}
    H = forms.get(kind, dense(banded))
    solution = ed.solve(
        ed.Problem(storage(data), labels, "hinge", lam=1, intercept=True, H=H), backend
    )
    assert_proved(solution, data, labels, "hinge", 1, intercept=True, H=H)


@pytest.mark.parametrize(
    ("negative", "positive"), [(0, 1), (1, 2), (False, True), ("no", "yes"), (-3.5, -1.0)]
)
def test_any_two_labels(negative, positive):
    labels = np.where(y > 0, positive, negative)
    expected = ed.solve(ed.Problem(X, y, "logistic", C=1))
    for given in (labels, labels.tolist(), pd.Series(labels).astype("category"), labels[:, None]):
        solution = ed.solve(ed.Problem(X, given, "logistic", C=1))
        assert solution.w.tolist() == expected.w.tolist()
        assert (
            solution.predict(X).tolist()
            == np.where(X @ solution.w > 0, positive, negative).tolist()
        )


def test_minus_one_alone_means_itself():
    solution = ed.solve(ed.Problem([[1.0], [2.0]], [-1, -1], "hinge", C=1))
    assert solution.w == pytest.approx([-1], 1e-5)
    assert solution.predict([[3.0], [-3.0]]).tolist() == [-1, 1]


def test_predictions_match_a_frames_columns_by_name():
    frame = pd.DataFrame(X, columns=list("abcde"))
    solution = ed.solve(ed.Problem(frame, y, "squared", C=1))
    assert solution.predict(frame[list("edcba")]) == pytest.approx(X @ solution.w)
    with pytest.raises(ed.InputError, match=r"lacks columns.*'c'"):
        solution.predict(frame[list("abde")])
    with pytest.raises(ed.InputError, match="X has 4 columns, but the problem had 5"):
        solution.predict(X[:, :4])


@pytest.mark.parametrize("storage", [np.ascontiguousarray, np.asfortranarray, sp.csr_array])
def test_prediction_names_a_bad_entry_even_where_w_is_zero(storage):
    solution, new = ed.solve(ed.Problem(X, y, "hinge", C=1, l1=[0, 1e3, 0, 0, 0])), X.copy()
    np.testing.assert_allclose(solution.decision_function(storage(X)), X @ solution.w)
    new[7, 1] = np.inf
    with pytest.raises(ed.InputError, match=r"X\[7, 1\] is infinite"):
        solution.predict(storage(new))


def test_targets_whose_squares_vanish_are_refused():
    with pytest.raises(ed.InputError, match="y is below 1e-150 throughout"):
        ed.Problem(X, 1e-170 * y, "squared", C=1)


def test_an_integer_beyond_float64_is_named():
    with pytest.raises(ed.InputError, match=r"y\[1\] is an integer too large"):
        ed.Problem(X[:2], [0, 10**400], "squared", C=1)


def test_poisson_predicts_the_mean_count():
    data, counts = random_data("poisson")
    solution = ed.solve(ed.Problem(data, counts, "poisson", C=1, intercept=True), tol=1e-12)
    assert solution.predict(data).mean() == pytest.approx(counts.mean(), 1e-5)


def test_a_problem_is_frozen_and_pickles_with_its_solution():
    H = sp.diags_array([0.1, 1.0, 0.1], offsets=[-1, 0, 1], shape=(70, 70))
    problem = ed.Problem(*random_data("huber", 20, 70), ed.losses.Huber(0.3), lam=0.1, H=H)
    with pytest.raises(AttributeError, match="cannot change"):
        problem.lam = 2
    solution = ed.solve(problem)
    loaded = pickle.loads(pickle.dumps(solution))
    assert loaded.kkt.ok
    assert ed.solve(loaded.problem).w.tolist() == solution.w.tolist()


def changed(array, index, value):
    array = np.array(array, dtype=type(value) if isinstance(value, float) else object)
    array[index] = value
    return array


def damaged():
    csr = sp.csr_array(X)
    csr.indices[3] = 99
    return csr


LAPLACIAN = np.diag([1.0, 2, 2, 2, 1]) - np.eye(5, k=1) - np.eye(5, k=-1)
BAD = [
    ({"X": changed(X, (3, 2), np.nan)}, r"X\[3, 2\] is NaN"),
    ({"X": sp.csc_array(changed(X, (4, 1), -np.inf))}, r"X\[4, 1\] is infinite"),
    ({"X": changed(X, (0, 0), 1e200)}, r"X\[0, 0\] is 1e\+200, beyond the limit"),
    ({"X": changed(X, (5, 1), "five")}, r"X\[5, 1\] is 'five', which is not a number"),
    ({"X": changed(X, (5, 1), None)}, r"X\[5, 1\] is None"),
    ({"X": np.ma.masked_greater(X, 5)}, "X has masked"),
    ({"X": X * 1j}, "X must hold real numbers"),
    ({"X": X[:, 0]}, "X must have two dimensions"),
    ({"X": [[1, 2], [3]]}, "X is not rectangular"),
    ({"X": X[:0], "y": []}, "X has no rows"),
    ({"X": X[:, :0]}, "X has no columns"),
    ({"X": damaged()}, "X is a damaged sparse matrix"),
    ({"y": y[1:]}, "y must have one entry for each of X's 60 rows"),
    ({"y": changed(y, 9, np.nan)}, r"y\[9\] is NaN"),
    ({"y": changed(y, 9, np.inf), "loss": "squared"}, r"y\[9\] is infinite"),
    ({"y": changed(y, 9, 3.0)}, r"y has 3 labels \(-1.0, 1.0, 3.0\)"),
    ({"y": changed(["a", "b"] * 30, 9, None)}, "y has missing labels"),
    ({"y": ["a", np.nan] * 30}, "y has missing labels"),
    ({"loss": ed.losses.Hinge}, r"loss must be an instance, such as Hinge\(\)"),
    ({"lam": 10**400}, "lam must be a finite number"),
    ({"y": ["a", "b"] * 30, "loss": "squared"}, "y must hold real numbers"),
    ({"y": np.ones(60), "intercept": True}, "y has only one class"),
    ({"sample_weight": y > 0, "intercept": True}, "only one class has positive sample weight"),
    ({"loss": "poisson"}, "y has a negative count"),
    ({"loss": "poisson", "y": 0 * y, "intercept": True}, "every count is zero"),
    ({"loss": "hing"}, "loss='hing' is unknown; choose one of: hinge"),
    *(({"lam": bad}, "lam must be a finite number") for bad in (-1, np.nan, np.inf, "1", True)),
    ({"lam": 1e-320}, "too extreme"),
    ({"lam": None, "C": 0}, "C must be a positive"),
    ({"C": 1}, "exactly one of lam and C, but both"),
    ({"lam": None}, "exactly one of lam and C, but neither"),
    ({"intercept": "no"}, "intercept must be True or False"),
    ({"sample_weight": changed(np.ones(60), 2, -1.0)}, r"sample_weight\[2\] is negative"),
    ({"sample_weight": np.zeros(60)}, "sample_weight is all zero"),
    ({"sample_weight": np.ones(3)}, "sample_weight must have one entry"),
    ({"H": np.eye(4)}, r"H must have shape \(5,\) or \(5, 5\)"),
    ({"H": [1, 1, -2, 1, 1]}, "H is indefinite.*its diagonal entry 2 is -2"),
    ({"H": changed(np.eye(5), (0, 1), 0.5)}, r"H is not symmetric: H\[0, 1\] is 0.5"),
    ({"H": changed(np.eye(5), (2, 1), np.nan)}, r"H\[2, 1\] is NaN"),
    ({"H": 2 - np.eye(5)}, "H is indefinite.*eigenvalue -1"),
    (
        {"X": np.ones((60, 100)), "H": sp.kron(sp.eye(20), LAPLACIAN - 0.5 * np.eye(5))},
        "H is indefinite.*eigenvalue -0.5",
    ),
]


@pytest.mark.parametrize(("arguments", "message"), BAD)
def test_a_bad_problem_names_the_argument_and_the_cause(arguments, message):
    with pytest.raises(ValueError, match=message) as caught:
        ed.Problem(**{"X": X, "y": y, "loss": "hinge", "lam": 0.1} | arguments)
    assert isinstance(caught.value, ed.Error)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"problem": X}, "problem must be a Problem"),
        ({"backend": "libsvm"}, "backend='libsvm' is unknown; choose one of: auto"),
        ({"backend": ed.SDCA}, "backend must be a name, or an object"),
        ({"form": "both"}, "form='both' is unknown"),
        ({"tol": 0}, "tol must be a positive"),
        ({"tol": 2}, "tol is a relative gap"),
        ({"time_limit": -1}, "time_limit must be a positive"),
        ({"max_iter": 2.5}, "max_iter must be a whole number"),
        ({"threads": 0}, "threads must be a whole number of at least 1"),
        ({"seed": -1}, "seed must be a whole number"),
        ({"warm_start": np.zeros(5)}, "warm_start must be a Solution or a Candidate"),
        ({"warm_start": ed.Candidate(np.zeros(4))}, "warm_start: w must have one entry"),
        ({"warm_start": ed.Candidate(np.full(5, np.nan))}, r"warm_start.w\[0\] is NaN"),
    ],
)
def test_a_bad_solve_names_the_argument_and_the_cause(arguments, message):
    with pytest.raises(ed.InputError, match=message):
        ed.solve(**{"problem": ed.Problem(X, y, "hinge", lam=0.1)} | arguments)


@pytest.mark.parametrize(
    ("make", "value", "message"),
    [
        (ed.losses.Huber, 0, "delta"),
        (ed.losses.SmoothedHinge, np.nan, "gamma"),
        (ed.losses.Quantile, 1, "quantile"),
        (ed.losses.EpsilonInsensitive, -0.1, "epsilon"),
        (ed.losses.SquaredEpsilonInsensitive, "0.1", "epsilon"),
        (ed.SDCA, "greedy", "sampling"),
    ],
)
def test_a_bad_parameter_is_named(make, value, message):
    with pytest.raises(ed.InputError, match=message):
        make(value)


def test_an_unknown_option_is_named():
    problem = ed.Problem(X, y, "hinge", lam=0.1)
    with pytest.raises(ed.InputError, match="option='backend' is unknown"):
        ed.cross_check(problem, backend="ecos")
    with pytest.raises(ed.InputError, match="option='seeds' is unknown"):
        ed.path(problem, [1], seeds=1)


@pytest.mark.parametrize("backend", ["sdca", "osqp", "clarabel"])
def test_a_huge_iteration_limit_is_no_limit(backend):
    assert (
        ed.solve(ed.Problem(X, y, "hinge", lam=0.1), backend, max_iter=10**30).status == "optimal"
    )


def test_a_problem_too_large_for_a_conic_solver_is_refused():
    problem = ed.Problem(sp.eye_array(6000), np.ones(6000), "squared", lam=1)
    with pytest.raises(ed.UnsupportedError, match=r"too large.*These can: auto, sdca, newton$"):
        ed.solve(problem, "osqp")
