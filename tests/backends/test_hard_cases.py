"""Problems of the kinds that break other solvers, with default settings."""

import json
import warnings
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from data import random_data, stated
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import CLASSIFICATION, LOSSES, assert_proved, objectives

import erm_dual as ed

# The conformance suite carries those that have an answer.
PATHS = [*Path(__file__).parents[1].glob("cases/*.json")]
PATHS += Path(ed.__file__).parent.glob("suite/catalogue/fixed/*/*.json")
CASES = {path.stem: json.loads(path.read_text()) for path in sorted(PATHS)}


def solve_case(case, storage):
    options = {"intercept": case["intercept"], "sample_weight": case.get("sample_weight")}
    return ed.solve(
        ed.Problem(storage(case["X"]), case["y"], case["loss"], lam=case.get("lam"), **options)
    )


@pytest.mark.parametrize("storage", [np.array, sp.csr_array])
@pytest.mark.parametrize("name", CASES)
def test_case_gives_its_expected_result(name, storage):
    case, expect = CASES[name], CASES[name]["expect"]
    if "error" in expect:
        with pytest.raises(ed.InputError, match=expect["error"]):
            solve_case(case, storage)
        return
    solution = solve_case(case, storage)
    assert solution.status == expect.get("status", "optimal")
    if solution.status == "infeasible":
        assert solution.witness.weights == pytest.approx([0.25, 0.5, 0.25])
        return
    options = {"intercept": case["intercept"], "sample_weight": case.get("sample_weight")}
    assert_proved(solution, case["X"], case["y"], case["loss"], case["lam"], **options)
    assert solution.primal_value == pytest.approx(expect["objective"], 1e-6)
    radius = np.sqrt(2e-6 * expect["objective"] / case["lam"])  # all that the gap can promise
    assert np.linalg.norm(solution.w - expect["w"]) <= radius


def test_float32_gives_the_same_answer():
    case = CASES["float32_collinear_ridge"]
    solution = solve_case(case | {"y": np.float32(case["y"])}, np.float32)
    assert solution.w == pytest.approx(case["expect"]["w"], 1e-6)


def test_rows_without_weight_are_not_in_the_support():
    assert solve_case(CASES["zero_weight_rows"], np.array).support.tolist() == [3, 4]


def distorted(loss, seed, kind):
    """A random problem with one kind of trouble, or with all of them."""
    rng = np.random.default_rng(seed)
    n, d = rng.choice([12, 60, 300]), rng.choice([1, 4, 20])
    X, y = random_data(loss, n, d, seed)
    if loss in CLASSIFICATION:
        X, y = np.vstack([X, -X[0]]), np.append(y, -y[0])  # both classes
    weights, intercept = None, bool(rng.integers(2))
    if kind in ("shift", "all"):
        X, intercept = (
            X + rng.choice([-1, 1], d) * 10 ** rng.uniform(0, 7, d),
            intercept or kind == "shift",
        )
    if kind in ("scale", "all"):
        X = X * 10 ** rng.uniform(-6, 9, d)
    if kind in ("targets", "all") and loss not in CLASSIFICATION:
        y = y * 10 ** rng.uniform(-6, 9)
    if kind in ("duplicates", "all"):
        rows = np.append(np.arange(len(y)), rng.integers(0, 3, 2 * n))
        X, y = X[rows], y[rows]
    if kind in ("weights", "all"):
        weights = 10 ** rng.uniform(-4, 4, len(y))
    return X, y, 10 ** rng.uniform(-5, 0), {"intercept": intercept, "sample_weight": weights}


seeds = st.integers(0, 10**6)


@pytest.mark.parametrize("kind", ["scale", "shift", "targets", "duplicates", "weights"])
@pytest.mark.parametrize("loss", LOSSES)
@settings(max_examples=12)
@given(seed=seeds)
def test_each_kind_of_trouble_is_proved(loss, kind, seed):
    X, y, lam, options = distorted(loss, seed, kind)
    with warnings.catch_warnings(action="ignore", category=ed.ConvergenceWarning):
        solution = ed.solve(stated(X, y, loss, lam, **options))
    if solution.status == "optimal" or not is_beyond_float64(solution):
        assert_proved(solution, X, y, loss, lam, **options)


def is_beyond_float64(solution):
    """Whether the last digit of alpha, or of the scores, can move the gap by the tolerance."""
    problem, eps = solution.problem, np.finfo(float).eps
    weights = problem.sample_weight / problem.total_weight
    drift = eps * (weights * abs(solution.alpha)) @ abs(problem.X)
    in_dual = drift @ drift / (2 * problem.lam)
    in_primal = 0 if problem.loss.classification else 10 * eps * weights @ abs(problem.y)
    return in_dual + in_primal > 1e-6 * solution.primal_value


@pytest.mark.parametrize("loss", LOSSES)
@settings(max_examples=12)
@given(seed=seeds)
def test_all_troubles_at_once_never_give_a_false_optimal(loss, seed):
    X, y, lam, options = distorted(loss, seed, "all")
    with warnings.catch_warnings(action="ignore"):
        solution = ed.solve(stated(X, y, loss, lam, **options))
        P, D = objectives(solution, X, y, loss, lam, **options)
    assert solution.dual_value <= P * (1 + 1e-9)  # whatever the status, both values are bounds
    assert solution.primal_value >= min(P, D) * (1 - 1e-9)
    assert solution.status != "optimal" or abs(P - D) <= 1e-6 * P or P < 1e-25


@pytest.mark.filterwarnings("ignore::erm_dual.ConvergenceWarning")
def test_the_scores_rounding_counts_even_where_alpha_is_nearly_zero():
    """The point that plain float64 takes for optimal has a gap of 5% in exact arithmetic."""
    x, y = (
        [1.2087691383205574e12, 1.2087692591974712e12],
        [-1.5166520442303597, -0.5313000741827346],
    )
    loss, lam = "squared_epsilon_insensitive", 7.418662696044627e-10
    solution = ed.solve(ed.Problem(np.c_[x], y, loss, lam=lam, intercept=True))
    w, b = Fraction(solution.w[0]), Fraction(solution.intercept)
    misses = [abs(w * Fraction(x[i]) + b - Fraction(y[i])) - Fraction(0.1) for i in range(2)]
    exact = sum(max(miss, 0) ** 2 for miss in misses) / 2 + Fraction(lam) * w * w / 2
    # The least slope that brings both scores into the tube is optimal, but for a share of 1e-19.
    optimum = lam / 2 * ((y[1] - y[0] - 0.2) / (x[1] - x[0])) ** 2
    assert solution.dual_value <= optimum * (1 + 1e-12)
    assert exact <= solution.primal_value
    assert solution.status == ("optimal" if solution.gap <= 1e-6 * exact else "not_converged")


@pytest.mark.filterwarnings("ignore::erm_dual.ConvergenceWarning")
def test_halves_of_two_certificates_are_no_proof_until_judged_together():
    X = [
        [1.0001e8, 1.00000001e6, 0.198, 0, 3e22, 1.9998e16],
        [1e8, 1.000000000003e6, 0.2, 0, 2.97e22, 2.00000001e16],
    ]
    problem = ed.Problem(X, [1, -1], "smoothed_hinge", lam=0.0008624061868959294, intercept=True)
    solution = ed.solve(problem)
    w, b = [*map(Fraction, solution.w)], Fraction(solution.intercept)
    first, second = (sum(Fraction(x) * v for x, v in zip(row, w, strict=True)) + b for row in X)
    risk = (max(1 - first, 0) ** 2 + max(1 + second, 0) ** 2) / 4
    assert solution.dual_value <= risk + Fraction(problem.lam) * sum(v * v for v in w) / 2
    assert risk <= solution.primal_value
