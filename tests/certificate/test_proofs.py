"""Verdicts and bounds, judged in exact arithmetic. `benchmarks/exact_search.py` runs more seeds."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import search
from data import breast_cancer
from exact import exactly
from sklearn.datasets import load_digits

import erm_dual as ed


@pytest.mark.parametrize("first", range(0, 240, 40))
def test_no_claim_is_false_and_every_ordinary_problem_is_proved(first):
    outcomes = {seed: search.trial(seed) for seed in range(first, first + 40)}
    assert {seed: outcome.faults for seed, outcome in outcomes.items() if outcome.faults} == {}
    statuses = {seed: outcome.status for seed, outcome in outcomes.items() if outcome.is_ordinary}
    assert len(statuses) > 15
    assert [seed for seed, status in statuses.items() if status == "not_converged"] == []


def test_the_search_catches_a_solver_that_claims_too_much(monkeypatch):
    solve = ed.solve

    def boastful(problem, *arguments, **options):
        return replace(solve(problem, "sdca", max_iter=1), status="optimal", tol=1e-6)

    monkeypatch.setattr(ed, "solve", boastful)
    monkeypatch.setattr(search, "_another_solve", lambda rng, exact: [])
    ordinary = (s for s in range(30) if search.draw(s).exact.root.trace() == 5)
    faults = [fault for seed in ordinary for fault in search.trial(seed).faults]
    assert any("it says optimal at" in fault for fault in faults)


def one_hot_problem():
    X = np.eye(3)[np.arange(30) % 3]
    y = X @ [1.0, 2, 3] + np.random.default_rng(3).normal(size=30)
    return ed.Problem(X, y, "squared", lam=1, H=np.zeros(3), intercept=True)


def test_huge_coefficients_do_not_excuse_their_own_error():
    """One-hot columns and an intercept are dependent, so plain QR gives coefficients near 1e15."""
    result = ed.certify(one_hot_problem(), w=np.array([3.0, 2, 1]) + 1e15, intercept=-1e15)
    assert result.verdict == "fail"  # P = 1.7117, and P* = 0.6058


def test_a_solution_names_the_columns_that_it_treated_as_dependent():
    solution = ed.solve(one_hot_problem())
    assert solution.dependent_columns.tolist() == [0, 1, 2]
    assert "treated as dependent" in str(solution)
    X, y = breast_cancer()
    solution = ed.solve(ed.Problem(X[:, :3], y, "hinge", lam=1, H=np.zeros(3), intercept=True))
    assert len(solution.dependent_columns) == 0


def test_unpenalized_unix_times():
    digits = np.array([[8, 2, 2, 4, 7, 7, 9, 0, 4, 3, 6], [2, 7, 5, 3, 5, 1, 7, 6, 3, 3, 0]]).T
    X, y = digits + 1.7e9, np.array([-1, 1, 1, -1, -1, -1, -1, 1, -1, 1, -1])
    solution = ed.solve(ed.Problem(X, y, "hinge", lam=1, H=[0, 0], intercept=True))
    assert solution.status == "optimal"
    assert min(y * (exactly(X) @ exactly(solution.w) + exactly([solution.intercept]))) >= 1


@pytest.mark.parametrize(
    ("seed", "penalty", "right"),
    [(4, {"l1": 0.01}, 23224.47), (87, {"bounds": (0, None)}, 11404.52)],
)
def test_a_difference_penalty_with_large_targets(seed, penalty, right):
    rng = np.random.default_rng(seed)
    X, scale = rng.normal(size=(100, 12)), rng.choice([1, 1e2, 1e4, 1e6])
    y = scale * (X @ np.sin(np.arange(12) / 2) + rng.normal(size=100))
    D = np.diff(np.eye(12), rng.integers(1, 3), axis=0)
    loss = str(rng.choice(["squared", "absolute", "huber", "quantile"]))
    solution = ed.solve(ed.Problem(X, y, loss, C=1, H=D.T @ D, intercept=True, **penalty))
    assert solution.status == "optimal"
    assert solution.primal_value == pytest.approx(right, rel=2e-6)


@pytest.mark.filterwarnings("ignore::erm_dual.ConvergenceWarning")
def test_a_reported_dual_value_is_a_lower_bound_whatever_the_status():
    case = dict(np.load(Path(__file__).parents[1] / "cases" / "dual_above_optimum.npz"))
    tol, optimum = float(case.pop("tol")), float(case.pop("optimum"))  # from exact arithmetic
    case |= {"lam": float(case["lam"]), "intercept": bool(case["intercept"])}
    assert ed.solve(ed.Problem(loss="squared", **case), tol=tol).dual_value <= optimum * (1 + 1e-9)


@pytest.mark.parametrize("loss", ["absolute", "squared", "huber", "quantile"])
def test_all_zero_targets(loss):
    X = np.random.default_rng(0).uniform(size=(200, 5))
    assert ed.ERMRegressor(loss).fit(X, np.zeros(200)).certificate_.status == "optimal"


@pytest.mark.parametrize("positive", [[5, 6, 7, 8, 9], [1, 3, 5, 7, 9], [8], [0]])
def test_a_huge_C_on_raw_pixels(positive):
    X, digit = load_digits(return_X_y=True)
    problem = ed.Problem(16 * X, np.isin(digit, positive), "hinge", C=1e10, intercept=True)
    assert ed.solve(problem).status == "optimal"


def test_a_wrong_conjugate_is_named():
    class Slip(ed.losses.SmoothedHinge):
        def conjugate(self, alpha, y):
            return self.gamma * alpha * alpha / 4 - alpha * y  # it should be / 2

    with pytest.raises(ed.InputError, match=r"conjugate of .*Slip.* is wrong.*check_loss"):
        ed.solve(ed.Problem(*breast_cancer(), Slip(), lam=0.01))


@pytest.mark.parametrize(
    ("seed", "status"),
    [
        (1846, "not_converged"),  # an offset of 1e12 spoils the first correction of alpha
        (2046, "infeasible"),  # two equal rows, with bounds that the witness does not need
        (6295, "refused"),  # separable along free columns that share a large offset
        (7958, "optimal"),  # an equality whose terms are all an interior point's zeros
        (9225, "optimal"),  # bounds, and Huber's loss with hardly a row on its curved part
        (12225, "optimal"),  # a perfect fit that needs an exact zero under l1
        (14324, "optimal"),  # l1 along a free direction that changes the scores only as b does
        (39690, "optimal"),  # D is summed from a w'Hw that is far larger, and has its rounding
        (18567, "not_converged"),  # an offset of 1e15 turns the last digit of sum alpha into v's
    ],
)
def test_rare_problems_of_the_long_search(seed, status):
    outcome = search.trial(seed, is_varied=False)
    assert (outcome.faults, outcome.status) == ([], status)
