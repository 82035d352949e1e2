"""`compare`: who reaches which accuracy, and what it says of those who do not."""

import csv
import io
import json
import math
import os
import time

import numpy as np
import pytest
from data import random_data, random_metric, random_weights
from routes import Offers
from sklearn.linear_model import ElasticNet
from sklearn.metrics.pairwise import rbf_kernel

import erm_dual as ed
from erm_dual.comparison import Comparison, ComparisonSet, supervision, timing
from erm_dual.comparison.scoring import Referee
from erm_dual.comparison.trials import Trial, _restated
from erm_dual.solving import solve as solving

X, y = random_data("squared")
RIDGE = ed.Problem(X, y, "squared", C=2.0)
EXACT = np.linalg.solve(X.T @ X + np.eye(5) / 2, X.T @ y)


@pytest.fixture(autouse=True)
def _without_pauses(monkeypatch):
    monkeypatch.setattr(timing, "SETTLE", 0.0)
    monkeypatch.setattr(supervision, "SETTLE", 0.0)


def reached(report, name):
    return [seconds < math.inf for seconds in report.seconds[name].values()]


def ridge_value(w):
    return np.mean((X @ w - y) ** 2) / 2 + RIDGE.lam / 2 * w @ w


def gradient_descent(problem, tol):
    w = np.zeros(5)
    while np.linalg.norm(gradient := X.T @ (X @ w - y) / 60 + problem.lam * w) > tol:
        w -= 0.3 * gradient
    return w


@pytest.mark.parametrize("isolate", [True, False])
def test_backends_and_functions_are_judged_by_their_answers(isolate):
    def sloppy(problem, tol):
        return 1.005 * EXACT, 0.0

    solvers = ["newton", ed.SDCA(), gradient_descent, sloppy, lambda problem: EXACT[None]]
    report = ed.compare(RIDGE, solvers, isolate=isolate)
    assert {name: reached(report, name) for name in report.seconds} == {
        "newton": [True, True],
        "sdca": [True, True],
        "gradient_descent": [True, True],
        "sloppy": [True, False],
        "<lambda>": [True, True],
    }
    assert report.ok
    assert report.optimum == pytest.approx(ridge_value(EXACT), rel=1e-9)
    excess = ridge_value(1.005 * EXACT) / ridge_value(EXACT) - 1
    assert report.curves["sloppy"][0].suboptimality == pytest.approx(excess, rel=1e-4)
    assert report.notes == {"sloppy": f"its best was {excess:.1e} above the optimum"}
    assert len(report.curves["<lambda>"]) == 1
    assert "not reached" in next(line for line in str(report).splitlines() if "sloppy " in line)


def test_the_ladder_stops_at_the_finest_target_and_tries_half_a_rung_back():
    tried = []

    def solver(problem, tol):
        tried.append(tol)
        return EXACT * (tol < 0.05)

    ed.compare(RIDGE, [solver], targets=1e-4, isolate=False)
    assert list(dict.fromkeys(tried[1:])) == pytest.approx([10, 1, 0.1, 0.01, 0.01 * 10**0.5])


def test_a_function_may_refuse_some_tolerances():
    report = ed.compare(RIDGE, {"mine": lambda problem, tol: ed.solve(problem, tol=tol)})
    assert reached(report, "mine") == [True, True]
    assert not report.notes


@pytest.mark.parametrize(
    ("solver", "note"),
    [
        (lambda problem, tol: 1 / 0, "ZeroDivisionError"),
        (lambda problem, tol: None, "must return w or (w, b)"),
        (lambda problem, tol: EXACT[:3], "5 columns"),
        (lambda problem, tol: (EXACT, 0.1), "no intercept"),
        (lambda problem, tol: EXACT * np.nan, "inf above"),
        (lambda problem, tol: time.sleep(600), "took more than"),
        (lambda problem, tol: os._exit(3), "exit code 3"),
    ],
)
def test_a_broken_function_gets_a_note_and_no_time(solver, note):
    report = ed.compare(RIDGE, {"mine": solver}, time_limit=0.2 if "took" in note else 30)
    assert note in report.notes["mine"]
    assert reached(report, "mine") == [False, False]
    assert not report.ok


def test_json_holds_the_table_and_nothing_infinite():
    problem = ed.Problem(*random_data("logistic"), "logistic", C=1.0)
    report = ed.compare(problem, ["newton", "osqp", lambda problem: np.zeros(5)], targets=[1e-5])
    data = json.loads(report.to_json(), parse_constant=pytest.fail)
    assert data["seconds"] == {"newton": [report.seconds["newton"][1e-5]], "<lambda>": [None]}
    assert data["fastest"] == ["newton"]
    assert list(data["skipped"]) == ["osqp"]


def test_a_hard_margin_answer_is_scaled_out_of_the_margin():
    svm = ed.hard_margin_svm(*random_data("hard_margin"))
    w, referee = ed.solve(svm, tol=1e-10).w, Referee.certified(svm, 1e-6, 60)
    assert abs(referee.suboptimality(0.999 * w)) < 1e-7
    assert referee.suboptimality(-w) == math.inf


@pytest.mark.parametrize(
    "options",
    [
        {"H": random_metric(5)},
        {"H": np.arange(1.0, 6)},
        {"sample_weight": random_weights(60)},
        {"kernel": "rbf"},
        {"l1": 0.05, "bounds": (-0.5, None)},
    ],
)
def test_each_run_gets_the_same_problem_afresh(options):
    problem = ed.Problem(*random_data("hinge"), "hinge", C=3.0, intercept=True, **options)
    again = _restated(problem)
    assert again.design is not problem.design
    assert ed.solve(again).primal_value == ed.solve(problem).primal_value


@pytest.mark.parametrize(
    ("problem", "options", "message"),
    [
        (RIDGE, {"backends": "sdca"}, "must be a list"),
        (RIDGE, {"backends": []}, "at least one"),
        (RIDGE, {"backends": ["sdac"]}, "unknown"),
        (RIDGE, {"backends": [lambda X, y, C: 0]}, r"must take \(problem, tol\)"),
        (RIDGE, {"targets": [1e-3, 2]}, "below 1"),
        (RIDGE, {"targets": 1e-30}, "cannot verify"),
        (RIDGE, {"seeds": 0}, "seeds"),
        ({}, {}, "at least one problem"),
        ({"good": RIDGE, "bad": X}, {}, "problem 'bad'"),
        (RIDGE, {"time_limit": 0}, "time_limit"),
        (ed.hard_margin_svm([[1.0], [1.0]], [0, 1]), {}, "infeasible"),
        (ed.Problem(X, 0 * y, "squared", C=1), {}, "optimum is 0"),
    ],
)
def test_bad_input_is_named(problem, options, message):
    with pytest.raises(ed.InputError, match=message):
        ed.compare(problem, **options)


def test_a_function_answers_a_kernel_problem_with_coef():
    problem = ed.Problem(X, y, "squared", C=2.0, kernel=ed.kernels.RBF(0.3))
    coef = np.linalg.solve(rbf_kernel(X, gamma=0.3) + np.eye(60) / 2, y)
    report = ed.compare(problem, {"right": lambda _: coef, "wrong": lambda _: 1.01 * coef})
    assert reached(report, "right") == [True, True]
    assert not reached(report, "wrong")[-1]


def test_l1_counts_and_an_answer_is_clipped_to_the_bounds():
    problem = ed.Problem(X, y, "squared", lam=0.1, l1=0.1, bounds=(0, None))
    w = ElasticNet(0.2, fit_intercept=False, positive=True, tol=1e-12).fit(X, y).coef_
    referee = Referee.certified(problem, 1e-6, 60)
    assert abs(referee.suboptimality(w - 1e-12)) < 1e-7
    assert referee.suboptimality(np.linalg.solve(X.T @ X + 6 * np.eye(5), X.T @ y)) > 1e-2


def test_a_backend_reaches_a_target_without_a_proof():
    problem = ed.Problem(*random_data("hinge"), "hinge", C=1.0)
    best = ed.solve(problem, tol=1e-12)
    solvers = {
        "w": Offers(ed.Candidate(0 * best.w), ed.Candidate(best.w)),
        "alpha": Offers(ed.Candidate(alpha=best.alpha)),
        "wrong": Offers(ed.Candidate(-best.w)),
    }
    report = ed.compare(problem, solvers)
    assert [reached(report, name) for name in solvers] == [[True, True]] * 2 + [[False, False]]
    assert [row[1e-6] < math.inf for row in report.proof_seconds.values()] == [False, True, False]
    assert list(report.notes) == ["wrong"]


def test_a_broken_backend_gets_a_note_and_the_others_go_on():
    report = ed.compare(RIDGE, [Offers(ed.Candidate(np.zeros(2))), "newton"])
    assert "5 columns" in report.notes["offers"]
    assert reached(report, "newton") == [True, True]


def test_a_backend_is_charged_neither_for_its_scoring_nor_for_its_certificate(monkeypatch):
    """On a clock that only the backend, the referee and the certificate move."""
    now = [0.0]
    monkeypatch.setattr(timing, "time", type("Clock", (), {"perf_counter": lambda: now[0]}))

    def taking(seconds, function):
        return lambda *arguments: now.__setitem__(0, now[0] + seconds) or function(*arguments)

    class Slow(Offers):
        def candidates(self, problem, run):
            return map(taking(1.0, lambda point: point), self.points)

    referee = Referee.certified(RIDGE, 1e-6, 60)
    monkeypatch.setattr(Referee, "suboptimality", taking(10.0, Referee.suboptimality))
    monkeypatch.setattr(solving, "judge", taking(100.0, solving.judge))
    points = [ed.Candidate(share * EXACT) for share in (0.0, 0.5, 1.0, 2.0)]
    watch = timing.Stopwatch(Slow(*points), referee)
    solving.solve_quietly(RIDGE, watch)
    assert watch.seconds == 3.0
    assert watch.last is points[2]


def test_several_problems_and_seeds():
    seen = set()

    def lucky(problem, seed):
        seen.add(seed)
        return EXACT * (seed != 7)

    problems = {"ridge": RIDGE, "logistic": ed.Problem(*random_data("logistic"), "logistic", C=1.0)}
    report = ed.compare(problems, ["sdca", "osqp", lucky], seeds=[3, 5, 7], isolate=False)
    assert seen == {3, 5, 7}
    assert report.seconds["ridge"]["lucky"][1e-6] < math.inf  # with two seeds of three
    assert report.seconds["logistic"]["lucky"][1e-6] == math.inf
    assert (
        report.seconds["logistic"]["sdca"][1e-3] <= report.proof_seconds["logistic"]["sdca"][1e-3]
    )
    assert report.profile(1e-6)["osqp"][1] == math.inf
    assert "ridge, lucky: it missed the finest target with 1 of 3 seeds" in str(report)
    assert len(list(csv.DictReader(io.StringIO(report.to_csv())))) == (3 + 2) * 3 * 2
    assert json.loads(report.to_json(), parse_constant=pytest.fail)["ok"]


def known_times(**problems):
    def comparison(name, times):
        trials = {solver: {0: Trial([timing.Point(t, 0.0)])} for solver, t in times.items()}
        return Comparison(name, 1.0, (1e-6,), 10.0, trials)

    return ComparisonSet({name: comparison(name, times) for name, times in problems.items()})


def test_the_summaries_follow_their_definitions():
    report = known_times(p={"a": 1.0, "b": 3.0}, q={"a": 7.0, "b": math.inf})
    assert report.shifted_geometric_means(shift=1.0) == pytest.approx({"a": 3, "b": 44**0.5 - 1})
    assert report.profile(1e-6) == {"a": [1.0, 1.0], "b": [3.0, math.inf]}
    assert report.speedups("a") == {"p": 3.0}
    assert r"p & \textbf{1.00} & 3.00 \\" in report.to_latex()
    assert r"q & \textbf{7.00} & -- \\" in report.to_latex()
    with pytest.raises(ed.InputError, match="those that were timed"):
        report.plot_profile(1e-3)


def test_names_stay_text_in_csv_and_latex():
    report = known_times(**{'[a_b] 5%, "c"': {r"=\input{x}&": 1.0}})
    (row,) = csv.DictReader(io.StringIO(report.to_csv()))
    assert (row["problem"], row["solver"]) == ('[a_b] 5%, "c"', r"'=\input{x}&")
    assert r"{}[a\_b] 5\%" in report.to_latex()
    assert r"=\textbackslash{}input\{x\}\&" in report.to_latex()
