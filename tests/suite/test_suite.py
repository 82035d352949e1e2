"""The conformance suite passes a sound solver, and catches each bug that is planted in it."""

import json
import os
import sys
import time
from collections import Counter
from functools import partial
from importlib import resources
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import small_solver
from reference import LOSSES
from sklearn.datasets import load_svmlight_file

import erm_dual as ed

pytest_plugins = ["pytester"]
EVERY_CASE = ed.suite.cases(grade="all")
PROGRAM = [sys.executable, small_solver.__file__, "{problem}", "{answer}"]


def ours(statement):
    return ed.solve(ed.suite.as_problem(statement), tol=1e-9)


def test_the_catalogue():
    assert len({case.name for case in EVERY_CASE}) == len(EVERY_CASE)
    assert len(ed.suite.cases()) >= 60
    assert {case.loss for case in ed.suite.cases(grade="basic")} == set(LOSSES)
    assert {case.grade for case in ed.suite.cases()} == {"basic", "degenerate"}
    assert set().union(*(case.features for case in ed.suite.cases())) == set(ed.suite.FEATURES)
    for case in EVERY_CASE:
        assert case.about.endswith(".")
        assert case.data.keys() <= {"X", "y", "loss", "loss_params", "lam", *ed.suite.FEATURES}
        assert ("lam" in case.data) == (case.loss != "hard_margin")


def test_selection():
    chosen = ed.suite.cases("huber", feature="intercept", without=["H", "kernel", "sample_weight"])
    assert "huber_intercept" in [case.name for case in chosen]
    assert all(
        case.loss == "huber" and case.data["intercept"] and "H" not in case.data for case in chosen
    )
    assert {case.grade for case in ed.suite.cases(grade="badly scaled")} == {"badly_scaled"}
    with pytest.raises(ed.InputError, match="loss='hing' is unknown"):
        ed.suite.cases("hing")
    with pytest.raises(ed.InputError, match="no case"):
        ed.suite.cases(feature="H", without="H")


def test_the_callers_own_mistakes_are_errors_and_no_failed_case():
    case = EVERY_CASE[0]
    with pytest.raises(ed.InputError, match="tol"):
        case.judge(case.expect, tol=2)
    with pytest.raises(ed.InputError, match="loss='hing' is unknown"):
        ed.suite.as_problem(case.data | {"loss": "hing"})


@pytest.mark.filterwarnings("ignore::erm_dual.ConvergenceWarning")
def test_every_optimum_is_certified_and_our_solver_reaches_it():
    solutions = {case.name: ours(case.data) for case in EVERY_CASE}
    unproved = {name for name, solution in solutions.items() if solution.status == "not_converged"}
    assert unproved <= {"timestamp_feature_svm"}  # the last digit of its b is worth 3.7e-9
    report = ed.suite.run(ours, EVERY_CASE)
    assert report.counts["pass"] == len(EVERY_CASE), report
    for case in EVERY_CASE:
        assert case.judge(case.expect).status == "pass", case.name
        assert case.expect.get("gap", 0) <= 2e-9 * case.expect.get("objective", 1), case.name


def test_fixed_cases_have_the_objectives_that_were_worked_out_for_them():
    files = list(Path(str(resources.files("erm_dual.suite.catalogue"))).glob("fixed/*/*.json"))
    assert len(files) >= 10
    for file in files:
        known, found = (
            json.loads(file.read_text())["expect"],
            ed.suite.cases(name=file.stem)[0].expect,
        )
        assert found.get("status") == known.get("status")
        assert found.get("objective", 1) == pytest.approx(known.get("objective", 1), 1e-8)


def caught(case, **changes):
    """Whether the optimum of the case with these changes fails it, from w alone."""
    answer = ours(case.statement() | changes)
    return ed.certify(case.problem, answer.w, answer.intercept, tol=1e-8).verdict == "fail"


@pytest.mark.parametrize("loss", LOSSES)
def test_for_every_loss_each_row_each_weight_and_lam_matter(loss):
    [case] = ed.suite.cases(name=f"{loss}_every_weight")
    weights = case.statement()["sample_weight"]
    for row in np.eye(len(weights)):
        assert caught(case, sample_weight=weights * (1 - row))
        assert loss == "hard_margin" or caught(case, sample_weight=weights * (1 + row / 50))
    for name in ("plain", "intercept") if loss != "hard_margin" else ():
        [case] = ed.suite.cases(name=f"{loss}_{name}")
        assert caught(case, lam=1.002 * case.data["lam"])
        for row in np.eye(len(case.data["y"]))[[0, -1]]:
            assert caught(case, sample_weight=1 - row)
    assert caught(ed.suite.cases(name=f"{loss}_intercept")[0], intercept=False)


def test_every_row_matters_where_a_case_says_so():
    for case in (case for case in EVERY_CASE if case.name.endswith("every_row")):
        assert all(caught(case, sample_weight=1 - row) for row in np.eye(len(case.data["y"])))


def test_every_feature_matters_where_it_is_used():
    plain = {"H": None, "l1": 0.0, "bounds": (-np.inf, np.inf)}
    for case in EVERY_CASE:
        for name in case.features & plain.keys():
            assert caught(case, **{name: plain[name]}), (case.name, name)


def test_the_small_solver_passes():
    report = ed.suite.run(small_solver.solve)
    assert report, report
    assert report.counts["pass"] >= 45


#: Each bug, and the cause that the diagnosis should give most often.
BUGS = {
    "lam off by 0.2%": "other_lam",
    "sums": "other_lam",
    "no half": "other_lam",
    "n - 1": "other_lam",
    "n for S": "other_lam",
    "wrong box": "other_lam",
    "no lower bound": "infeasible",
    "skips the first row": "skipped_row",
    "skips the last row": "skipped_row",
    "penalizes b": "penalized_intercept",
    "no intercept": "missing_intercept",
    "rho for b": "intercept_sign",
    "b from the mean": "wrong_intercept",
    "ignores weights": "ignored_weights",
    "ignores H": "ignored_H",
    "diagonal of H": "ignored_H",
    "hinge for squared hinge": "other_loss",
    "quantile upside down": "other_loss",
    "flips the labels": "flipped_sign",
    "negates alpha": "alpha_sign",
    "unsigned alpha": "alpha_sign",
    "alpha as dual_coef": "alpha_scale",
    "four digits": "too_few_digits",
    "stops early": "stopped_early",
    "divides by a norm": None,
}


@pytest.mark.parametrize("bug", BUGS)
def test_a_planted_bug_is_caught_and_named(bug):
    def solver(statement):
        answer = small_solver.solve(statement, bug)
        needs_alpha = "alpha" in bug or bug in ("no lower bound", "stops early")
        return answer if needs_alpha else answer | {"alpha": None}

    loss = {"hinge for squared hinge": "squared_hinge", "quantile upside down": "quantile"}
    report = ed.suite.run(solver, loss=loss.get(bug, "hinge"))
    results = [report.outcomes[name].result for name in report.failures]
    causes = Counter(None if result is None else result.diagnosis.cause for result in results)
    assert report.verdict == "fail"
    assert causes[BUGS[bug]] > len(results) / 2, causes


def test_the_report_names_a_broken_constraint_once_and_admits_an_unknown_cause():
    [case] = ed.suite.cases(name="hinge_intercept")
    reason = case.judge(case.expect | {"alpha": case.data["y"]}).reason
    assert reason.startswith("Diagnosis: the answer is infeasible: sum s alpha is not 0")
    assert reason.count("sum s alpha") == 1
    assert "Diagnosis: no known cause" in case.judge({"w": case.expect["w"][::-1]}).reason


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (None, "returned None"),
        ({}, "has no 'w'"),
        ({"status": "infeasible"}, "there is an optimum"),
        ({"status": "diverged"}, "its status is 'diverged'"),
        ([1.0], "one entry for each of X's 2 columns"),
        (([0.5, np.nan], 0.0), "w[1] is NaN"),
        ((0.5, 0.4), "off the optimum by 0.0"),
        ({"w": [0.5, 0.5], "intercept": 1}, "stated without one"),
        ({"w": {"a": 1}}, "not a number"),
        ("0.5 0.5", "real numbers"),
    ],
)
def test_nonsense_fails_with_its_reason(answer, reason):
    assert reason in ed.suite.run(lambda _: answer, name="zero_rows").failures["zero_rows"]


def test_only_infeasible_passes_an_inseparable_case():
    run = partial(ed.suite.run, name="hard_margin_inseparable")
    assert run(lambda _: {"status": "infeasible"}).verdict == "pass"
    assert run(lambda _: ([1, 1], 0)).verdict == "fail"


def test_a_solver_cannot_change_a_case():
    def vandal(statement):
        statement["X"][:] = 0
        statement["loss_params"].clear()
        sys.exit(1)

    assert "raised SystemExit" in ed.suite.run(vandal, name="huber_plain").failures["huber_plain"]
    assert ed.suite.run(small_solver.solve, name="huber_plain")


def test_skipping_every_case_is_no_pass():
    report = ed.suite.run(lambda _: {"status": "unsupported"})
    assert (report.ok, report.verdict) == (False, "undecided")
    assert ElementTree.fromstring(report.junit())[0].get("errors") == "1"


def test_as_pytest(pytester):
    pytester.makepyfile("""
        import erm_dual as ed, small_solver
        names = ["hinge_plain", "hinge_intercept", "logistic_plain"]
        test_sound = ed.suite.as_pytest(small_solver.solve, name=names)
        test_bug = ed.suite.as_pytest(lambda p: small_solver.solve(p, "penalizes b"), name=names)
        test_idle = ed.suite.as_pytest(small_solver.solve, name="logistic_plain")
    """)
    failed = pytester.inline_run().getfailures()
    assert [report.head_line for report in failed] == [
        "test_bug[hinge_intercept]",
        "test_idle[some_case_ran]",
    ]
    assert "the intercept is penalized" in failed[0].longreprtext


def test_export_loses_no_digit(tmp_path):
    assert ed.suite.export(tmp_path / "new") == EVERY_CASE
    for case in EVERY_CASE:
        stem = tmp_path / "new" / case.name
        written = json.loads(stem.with_suffix(".json").read_text())
        assert written == case.data | {"about": case.about, "expect": case.expect}
        X, y = load_svmlight_file(stem.with_suffix(".libsvm"), zero_based=False)
        assert (X.toarray().tolist(), y.tolist()) == (case.data["X"], case.data["y"])
        if "sample_weight" in case.data:
            assert np.loadtxt(stem.with_suffix(".weights")).tolist() == case.data["sample_weight"]


def test_a_program_passes_or_fails():
    names = ["hinge_weighted_intercept", "logistic_plain"]
    counts = ed.suite.run_program(PROGRAM, name=names).counts
    assert counts == {"pass": 1, "fail": 0, "undecided": 0, "skipped": 1}
    report = ed.suite.run_program([*PROGRAM, "ignores weights"], name=names[0])
    assert "weights are ignored" in report.failures[names[0]]


def run_code(code, **options):
    command = [
        sys.executable,
        "-S",
        "-c",
        f"import os, sys; out = sys.argv[2]; {code}",
        *PROGRAM[2:],
    ]
    return ed.suite.run_program(command, name=["zero_rows", "hinge_plain"], **options)


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("1 / 0", "exit status 1; it last printed"),
        ("os.kill(os.getpid(), 9)", "crashed with signal 9"),
        ("print('\\x1b[31m<oops> & \\0')", "wrote no answer file"),
        ("os.mkdir(out)", "wrote no answer file"),
        ("input()", "EOFError"),
        ("open(out, 'w')", "is empty"),
        ("open(out, 'w').write('{\"w\": [nan, 0]}')", "not valid JSON (line 1, at 'nan, 0]}')"),
        ("open(out, 'w').write('{\"w\": [0, 0, 0]}')", "one entry for each"),
        ("open(out, 'w').write('[' * 10**5)", "not valid JSON"),
        ("open(out, 'w').write('[1, 2]')", "must hold a JSON object"),
        ("open(out, 'w').write(' ' * 2 * 10**7)", "larger than"),
        ("open(out, 'wb').write(b'\\xe9\\xe9\\xe9')", "not valid JSON"),
        ("open(out, 'w').write('{\"status\": \"unsupported\"}'); sys.exit(7)", "exit status 7"),
    ],
)
def test_a_broken_program_fails_each_case_and_the_run_goes_on(code, reason):
    report = run_code(code)
    assert [reason in text for text in report.failures.values()] == [True, True]
    failures = ElementTree.fromstring(report.junit()).findall("*/testcase/failure")
    assert [failure.get("message") for failure in failures] == list(report.failures.values())


@pytest.mark.skipif(not hasattr(os, "fork"), reason="the program forks")
def test_a_program_that_hangs_is_killed_with_its_children(tmp_path):
    pulse = tmp_path / "pulse"
    code = f"os.fork(); f = open({str(pulse)!r}, 'ab', 0)\nwhile True: print('x' * f.write(b'.'))"
    assert ["time limit" in r for r in run_code(code, time_limit=0.3).failures.values()] == [
        True,
        True,
    ]
    size = pulse.stat().st_size
    time.sleep(0.05)
    assert pulse.stat().st_size == size


def test_arguments_reach_the_program_untouched():
    code = "import sys; sys.exit(repr(sys.argv[1]) + sys.argv[2][:5] + sys.argv[3][-5:])"
    command = [sys.executable, "-c", code, "$HOME; * {x}", "--in={problem}", "{answer}"]
    assert "'$HOME; * {x}'--in=.json" in str(ed.suite.run_program(command, name="zero_rows"))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("solver {problem}", "must be a list"),
        (["./absent"], "not found"),
        (PROGRAM[:3], "{answer}"),
    ],
)
def test_a_bad_command_is_refused(command, message):
    with pytest.raises(ed.InputError, match=message):
        ed.suite.run_program(command)
