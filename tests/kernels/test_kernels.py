"""Kernel values, and kernel problems on every route, against formulas and scikit-learn."""

import itertools
import pickle
from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse as sp
from data import breast_cancer, random_data, random_weights, real_data, standardized, stated
from reference import EXPONENTIAL_CONE, LOSSES, assert_proved_with_kernel, dense
from routes import every_route
from scipy.spatial.distance import cdist
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import KernelCenterer
from sklearn.svm import SVC, SVR

import erm_dual as ed
from erm_dual.kernels import RBF, Laplacian, Linear, Polynomial

FORMULAS = {
    Linear(): lambda A, B: A @ B.T,
    RBF(0.2): lambda A, B: np.exp(-0.2 * cdist(A, B, "sqeuclidean")),
    Laplacian(0.1): lambda A, B: np.exp(-0.1 * cdist(A, B, "cityblock")),
    Polynomial(0.1, 3, 1.0): lambda A, B: (0.1 * A @ B.T + 1) ** 3,
}
rbf = FORMULAS[RBF(0.2)]


def mostly_zeros(n, d, seed):
    """With a few full columns, many rare ones, and an empty row."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d)) * (rng.random((n, d)) < 0.9 / np.arange(1, d + 1))
    X[3] = 0
    return X


@pytest.mark.parametrize("kernel", FORMULAS, ids=repr)
@pytest.mark.parametrize("d", [3, 40])
def test_values_match_their_formula_in_every_storage(kernel, d):
    A, B = mostly_zeros(70, d, 0), mostly_zeros(300, d, 1)
    for first, second in itertools.product([np.asarray, sp.csr_array, sp.coo_matrix], repeat=2):
        values = kernel(first(A), second(B))
        np.testing.assert_allclose(values, FORMULAS[kernel](A, B), rtol=1e-13, atol=1e-14)


@pytest.mark.parametrize(("rows", "columns"), [(1, 33), (40, 64), (33, 95)])
def test_products_of_sparse_rows_with_hundreds_of_common_columns(rows, columns):
    A, B = (sp.random(n, 500, 0.25, "csr", random_state=n) for n in (rows, columns))
    np.testing.assert_allclose(Linear()(A, B), (A @ B.T).toarray(), rtol=1e-13)


@pytest.mark.parametrize("width", [30, 20_000])
def test_a_block_of_the_gram_matrix_from_one_triangle(width):
    X = mostly_zeros(1000, 30, 0)
    padded = sp.hstack([sp.csr_array(X), sp.csr_array((1000, width - 30))])
    K = ed.Problem(padded, X[:, 0], "squared", C=1, kernel=RBF(0.2)).design.values
    np.testing.assert_allclose(K.square(np.arange(1000)), rbf(X, X), rtol=1e-13)


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("unit", [1.0, 1e-60, 1e60])
def test_working_sets_solve_targets_in_any_unit(unit, intercept):
    X, y = random_data("squared", n=1300, d=4)
    problem = ed.Problem(X, unit * y, "squared", C=1, intercept=intercept, kernel=RBF(0.2))
    solution = ed.solve(problem, "sdca")
    scores = rbf(X, X) @ solution.coef + solution.intercept
    np.testing.assert_allclose(solution.coef / unit, y - scores / unit, atol=0.02)


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
def test_rbf_keeps_its_digits_in_clusters_far_from_the_origin_and_each_other(storage):
    X = mostly_zeros(60, 30, 2)
    X[:, 0] += 2.0**30 + 2.0**24 * (np.arange(60) % 3)
    np.testing.assert_allclose(RBF(0.2)(storage(X), storage(X)), rbf(X, X), rtol=1e-12, atol=1e-25)


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
def test_gamma_scale_is_scikit_learns(storage):
    X, y = mostly_zeros(50, 30, 3) + np.eye(50, 30), np.arange(50) % 2
    weights = random_weights(50)
    problem = ed.soft_margin_svm(storage(X), y, kernel="rbf", sample_weight=weights)
    assert problem.kernel.gamma == pytest.approx(SVC().fit(X, y, weights)._gamma, rel=1e-13)
    assert RBF().fitted(storage(np.full((7, 3), 0.1))).gamma == 1


@every_route
@pytest.mark.parametrize("loss", LOSSES)
def test_route_reaches_the_true_gap(loss, backend, form):
    if backend == "osqp" and loss in EXPONENTIAL_CONE:
        return
    X, y = (part[:60] for part in random_data(loss))
    for intercept, weights in [(False, None), (True, random_weights(len(y)))]:
        options = {"intercept": intercept, "sample_weight": weights}
        problem = stated(X, y, loss, 0.01, kernel=RBF(0.2), **options)
        solution = ed.solve(problem, backend, form=form)
        assert_proved_with_kernel(solution, rbf(X, X), y, loss, 0.01, **options)


@pytest.mark.parametrize("loss", LOSSES)
def test_the_linear_kernel_agrees_with_no_kernel(loss):
    X, y = real_data(loss)
    plain = ed.solve(stated(X, y, loss, 0.01, intercept=True), tol=1e-9)
    for data, kernel in [(X, "linear"), (X @ X.T, "precomputed")]:
        solution = ed.solve(stated(data, y, loss, 0.01, intercept=True, kernel=kernel), tol=1e-9)
        assert solution.w is None
        assert solution.primal_value == pytest.approx(plain.primal_value, rel=2e-9)
        np.testing.assert_allclose(X.T @ solution.coef, plain.w, atol=2e-3)
        assert solution.decision_function(data) == pytest.approx(
            X @ X.T @ solution.coef + solution.intercept
        )


@pytest.mark.parametrize("backend", ["auto", "sdca", "newton"])
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge", "logistic", "squared", "quantile"])
def test_a_budget_far_below_the_gram_matrix_is_enough(loss, backend):
    X, y = random_data(loss, n=1200, d=4)
    options = {"intercept": True, "sample_weight": random_weights(len(y))}
    solution = ed.solve(stated(X, y, loss, 1e-3, kernel=RBF(0.2), **options), backend, cache_size=2)
    assert_proved_with_kernel(solution, rbf(X, X), y, loss, 1e-3, **options)
    assert solution.problem.design.values.cache.size == 0


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("kernel", FORMULAS, ids=repr)
def test_every_way_to_give_a_kernel_predicts_the_same(kernel, storage):
    X, new, formula = mostly_zeros(120, 30, 4), mostly_zeros(9, 30, 5), FORMULAS[kernel]
    y = np.sign(X[:, 0] * X[:, 1] + 0.1)
    ways = [
        (storage(X), kernel, new),
        (storage(X), lambda A, B: formula(dense(A), dense(B)), storage(new)),
        (storage(formula(X, X)), "precomputed", formula(new, X)),
    ]
    for data, way, rows in ways:
        solution = ed.solve(ed.soft_margin_svm(data, y, intercept=True, kernel=way))
        assert_proved_with_kernel(solution, formula(X, X), y, "hinge", 1 / 120, intercept=True)
        expected = formula(new, X) @ solution.coef + solution.intercept
        np.testing.assert_allclose(solution.decision_function(rows), expected, atol=1e-11)


def test_scikit_learns_svc_svr_and_kernel_ridge_agree():
    X, y = breast_cancer()
    X = standardized(X)
    ours = ed.solve(ed.soft_margin_svm(X, y, 3.0, intercept=True, kernel="rbf"), tol=1e-10)
    theirs = SVC(C=3.0, tol=1e-9).fit(X, y)
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-4)
    assert ours.support.tolist() == sorted(theirs.support_)

    X, y = real_data("squared")
    problem = ed.Problem(X, y, "epsilon_insensitive", C=2, intercept=True, kernel="rbf")
    expected = SVR(C=2, tol=1e-9).fit(X, y).predict(X)
    np.testing.assert_allclose(ed.solve(problem, tol=1e-10).predict(X), expected, atol=1e-4)
    ridge = ed.solve(ed.Problem(X, y, "squared", C=4, kernel=RBF(0.2)))
    expected = KernelRidge(alpha=0.25, kernel="rbf", gamma=0.2).fit(X, y).dual_coef_
    np.testing.assert_allclose(ridge.coef, expected, atol=1e-10)


@pytest.mark.parametrize("lam", [1e-6, 1e-8])
@pytest.mark.parametrize("loss", ["hinge", "logistic", "squared", "absolute", "poisson"])
def test_a_nearly_singular_gram_matrix_at_small_lam(loss, lam):
    X, y = random_data(loss, n=150, d=2)
    solution = ed.solve(stated(X, y, loss, lam, intercept=True, kernel=RBF(0.2)))
    assert_proved_with_kernel(solution, rbf(X, X), y, loss, lam, intercept=True)


def test_the_linear_kernel_proves_unscaled_data():
    X, y = breast_cancer()
    plain, ours = (ed.solve(ed.soft_margin_svm(X, y, 10, kernel=k)) for k in (None, "linear"))
    assert ours.primal_value == pytest.approx(plain.primal_value, rel=2e-6)


def test_a_kernel_whose_values_have_too_few_digits_is_not_called_optimal():
    X, y = breast_cancer()
    with pytest.warns(ed.ConvergenceWarning):
        solution = ed.solve(ed.soft_margin_svm(X[::8] + 1e7, y[::8], 1e4, kernel=Polynomial(1, 1)))
    assert solution.status == "not_converged"


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("kernel", FORMULAS, ids=repr)
def test_an_inseparable_problem_gets_a_witness(kernel, intercept):
    X, y = random_data("hinge", n=80, d=2)
    if isinstance(kernel, RBF | Laplacian):
        X[70], y[70] = X[5], -y[5]
    solution = ed.solve(ed.hard_margin_svm(X, y, intercept=intercept, kernel=kernel))
    assert solution.status == "infeasible"
    witness = solution.witness
    signed = witness.weights * y[witness.rows]
    assert witness.weights.min() > 0
    assert abs(FORMULAS[kernel](X, X[witness.rows]) @ signed).max() < 1e-13
    assert not intercept or abs(signed.sum()) < 1e-14


def test_distinct_rows_are_never_called_inseparable_under_rbf():
    X, y = np.linspace(0, 1, 40)[:, None], np.arange(40) % 2
    with pytest.warns(ed.ConvergenceWarning):
        assert ed.solve(ed.hard_margin_svm(X, y, kernel=RBF(0.01))).status == "not_converged"


YEARS, ALTERNATING = 2000.0 + np.arange(4)[:, None], np.linspace(0, 1, 15)[:, None]


@pytest.mark.filterwarnings("ignore::erm_dual.ConvergenceWarning")
@pytest.mark.parametrize(
    ("X", "kernel"),
    [
        (YEARS, Polynomial(1, 3, 1)),
        (ALTERNATING, Polynomial(1, 15, 1)),
        ([[1, 1e-8], [1, -1e-8]], Polynomial(1, 1, 0)),
        (rbf(ALTERNATING, ALTERNATING), "precomputed"),
    ],
)
def test_a_gram_matrix_that_only_looks_singular_proves_nothing_inseparable(X, kernel):
    assert ed.solve(ed.hard_margin_svm(X, np.arange(len(X)) % 2, kernel=kernel)).witness is None


def test_a_precomputed_matrix_of_clearly_low_rank_gets_a_witness():
    X, y = random_data("hinge", n=80, d=3)
    svm = ed.hard_margin_svm(X @ X.T, y, intercept=True, kernel="precomputed")
    witness = ed.solve(svm).witness
    assert abs((witness.weights * y[witness.rows]) @ X[witness.rows]).max() < 1e-13


@pytest.mark.filterwarnings("ignore::erm_dual.ConvergenceWarning")
def test_the_linear_kernels_value_is_that_of_the_coef_returned():
    X, y = random_data("hinge", d=4)
    problem = ed.Problem(X + 1e7, y, "hinge", lam=0.01, kernel="linear", intercept=True)
    solution = ed.solve(problem)
    exact = np.vectorize(Fraction, otypes=[object])
    w = exact(solution.coef) @ exact(X + 1e7)
    z = (exact(X + 1e7) @ w + Fraction(solution.intercept)).astype(float)
    value = np.maximum(1 - y * z, 0).mean() + 0.005 * float(w @ w)
    assert solution.primal_value == pytest.approx(value, rel=1e-6)


def test_paths_warm_starts_cross_checks_and_pickles():
    X, y = random_data("hinge", n=70)
    problem = stated(X, y, "hinge", 0.01, intercept=True, kernel=RBF(0.2))
    lams = [1e-3, 1e-1, 1e-2]
    for lam, solution in zip(lams, ed.path(problem, lams), strict=True):
        assert_proved_with_kernel(solution, rbf(X, X), y, "hinge", lam, intercept=True)
    assert ed.solve(problem, warm_start=solution).history[-1].iteration <= 1
    assert ed.cross_check(problem).ok
    copy = pickle.loads(pickle.dumps(solution))
    assert copy.kkt.ok
    assert (copy.decision_function(X) == solution.decision_function(X)).all()


@pytest.mark.parametrize("state", [ed.primal, ed.dual])
def test_the_programs_show_k_and_have_the_optimal_value(state):
    X, y = random_data("hinge", n=30)
    for problem in (
        ed.soft_margin_svm(X, y, intercept=True, kernel=RBF(0.2)),
        stated(X, y, "hinge", 0.01, kernel=RBF(0.2)),
    ):
        program, solution = state(problem), ed.solve(problem, tol=1e-10)
        assert "k(x_i, x_j) = exp(-gamma |x_i - x_j|^2)" in str(program)
        assert program.cvxpy.solve("CLARABEL") == pytest.approx(solution.primal_value, rel=1e-6)
        np.testing.assert_allclose(program.candidate().w, solution.coef, atol=2e-3)
        value = ed.lagrangian(problem).value(solution.coef, solution.alpha, solution.intercept)
        assert value == pytest.approx(solution.primal_value)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_the_callers_buffer_may_be_reused_after_a_solve(kernel):
    X, y = random_data("hinge")
    buffer, expected = X.copy(), ed.solve(ed.soft_margin_svm(X, y, kernel=kernel))
    solution = ed.solve(ed.soft_margin_svm(buffer, y, kernel=kernel))
    buffer[:] = 0
    np.testing.assert_array_equal(solution.decision_function(X), expected.decision_function(X))


def test_a_nearly_diagonal_gram_matrix_is_proved_at_a_huge_C():
    X, y = random_data("absolute", n=600, d=300)
    solution = ed.solve(stated(X, y, "absolute", 3e-9, kernel=RBF(0.2), intercept=True))
    assert_proved_with_kernel(solution, rbf(X, X), y, "absolute", 3e-9, intercept=True)


def test_a_score_that_overflows_is_no_prediction():
    X, y = random_data("hinge")
    models = ed.solve(ed.soft_margin_svm(X, y, kernel="poly")), ed.ERMClassifier(kernel="poly")
    for model in (models[0], models[1].fit(X, y)):
        with pytest.raises(ed.InputError, match=r"score of X\[1\] overflows"):
            model.predict(X[:2] * [[1], [1e110]])


@pytest.mark.parametrize("as_matrix", [False, True])
def test_mirror_entries_that_differ_by_rounding_give_way_to_their_mean(as_matrix):
    def lopsided(A, B):
        return rbf(A, B) + 1e-7 * np.sign(A[:, :1] - B[:, 0])

    X, y = random_data("hinge", n=100)
    data, kernel = (lopsided(X, X), "precomputed") if as_matrix else (X, lopsided)
    solution = ed.solve(stated(data, y, "hinge", 1e-5, kernel=kernel))
    assert_proved_with_kernel(solution, rbf(X, X), y, "hinge", 1e-5)


def test_a_gram_matrix_that_is_semidefinite_up_to_float32_is_accepted():
    X, y = random_data("hinge", n=300, d=3)
    single = np.vstack([X, X]).astype(np.float32)
    for K in (
        single @ single.T,
        (single @ single.T).astype(float),
        rbf(single, single).astype("f"),
    ):
        problem = ed.soft_margin_svm(K, np.tile(y, 2), intercept=True, kernel="precomputed")
        assert ed.solve(problem).status == "optimal"


def changed(K, i, j, value):
    K = K.copy()
    K[i, j] = value
    return K


X20, Y20 = random_data("hinge", n=20, d=2)
K20 = rbf(X20, X20)


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (changed(K20, 2, 5, 0.01), {}, r"not symmetric: K\[2, 5\] is 0.01"),
        (changed(K20, 4, 4, -1), {}, r"indefinite.*K\[4, 4\] is -1"),
        (changed(K20, 4, 4, 0), {}, "indefinite.*more than its diagonal"),
        (K20 - 1e-4 * np.eye(20), {}, "indefinite.*eigenvalue of -0.0001"),
        (X20, {}, "square Gram matrix"),
        (X20, {"kernel": lambda A, B: np.tanh(A @ B.T + 1)}, "indefinite"),
        (X20, {"kernel": Polynomial(1, 2, -1.0)}, "indefinite"),
        (X20, {"kernel": lambda A, B: A @ B.T + 0.1 * A[:, :1] ** 2}, "not symmetric"),
        (X20, {"kernel": lambda A, B: 1.0}, r"shape \(20, 20\)"),
        (X20, {"kernel": lambda A, B: A @ B.T * np.nan}, "NaN"),
        (X20 * 1e9, {"kernel": Polynomial(1, 20)}, "overflows"),
        (X20, {"kernel": "sigmoid"}, "kernel='sigmoid' is unknown"),
        (X20, {"kernel": RBF}, "instance"),
        (X20, {"kernel": {"name": "rbf", "degree": 2}}, "'degree' is unknown"),
        (X20, {"kernel": {"name": "rbf", "gamma": 0}}, "gamma must be a positive"),
        (X20, {"kernel": {"name": "poly", "degree": 2.5}}, "degree must be a whole"),
        (X20, {"kernel": "rbf", "H": [1, 2]}, "kernel cannot go with H"),
    ],
)
def test_a_bad_kernel_is_refused_with_its_cause(X, options, message):
    with pytest.raises(ed.InputError, match=message):
        ed.soft_margin_svm(X, Y20, **{"kernel": "precomputed"} | options)


@pytest.mark.parametrize("centred_in", [np.float32, np.float64])
@pytest.mark.parametrize(("n", "d", "gamma"), [(150, 3, 0.01), (150, 1, 1e-3), (1200, 30, 1e-4)])
def test_a_centred_float32_gram_matrix_is_ordinary_input(n, d, gamma, centred_in):
    """With an intercept, centring K changes neither the optimum nor the predictions."""
    X, y = random_data("hinge", n=n, d=d)
    K = rbf_kernel(X.astype(np.float32), gamma=gamma).astype(centred_in)
    centred = KernelCenterer().fit_transform(K)
    ours = ed.solve(ed.soft_margin_svm(centred, y, 10, intercept=True, kernel="precomputed"))
    true = ed.solve(ed.soft_margin_svm(X, y, 10, intercept=True, kernel=RBF(gamma)))
    assert ours.status == "optimal"
    assert ours.primal_value == pytest.approx(true.primal_value, rel=1e-4)
    with pytest.raises(ed.InputError, match="indefinite"):
        ed.soft_margin_svm(changed(centred, 0, 0, 0), y, kernel="precomputed")


def test_a_slightly_indefinite_float32_matrix_is_still_refused():
    X, y = random_data("hinge", n=150, d=3)
    with pytest.raises(ed.InputError, match="indefinite"):
        ed.soft_margin_svm(np.float32(np.tanh(0.01 * X @ X.T)), y, kernel="precomputed")


def test_nothing_is_proved_where_the_indefinite_part_decides():
    """Rounding leaves an eigenvalue of about -0.1, which at this C outweighs the true penalty."""
    X, y = random_data("hinge", n=150, d=3)
    K = np.float32(X + 300) @ np.float32(X + 300).T
    problem = ed.soft_margin_svm(K, y, intercept=True, kernel="precomputed")
    with pytest.warns(ed.ConvergenceWarning, match="a Gram matrix in float64"):
        solution = ed.solve(problem)
    assert solution.dual_value <= ed.solve(ed.soft_margin_svm(X, y, intercept=True)).primal_value
    with pytest.warns(ed.ConvergenceWarning, match="a Gram matrix in float64"):
        ed.ERMClassifier(kernel="precomputed").fit(K, y)
