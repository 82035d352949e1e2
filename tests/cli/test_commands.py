"""The commands give the library's answers, with the documented output and exit statuses."""

import io
import json
import os
import shlex
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from data import random_data, random_metric, random_weights
from numpy.testing import assert_allclose
from sklearn.datasets import dump_svmlight_file

import erm_dual as ed
from erm_dual.cli.main import COMMANDS, main, parser

X, Y = random_data("hinge", n=40, d=3)
LABELS = np.where(Y > 0, "sí", "no")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command line in a folder that holds the same data in three formats."""

    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    def run(line):
        status = main(shlex.split(line))
        out, err = capsys.readouterr()
        fields = json.loads(out, parse_constant=refuse) if "--json" in line else None
        return SimpleNamespace(status=status, out=out, err=err, json=fields)

    monkeypatch.chdir(tmp_path)
    pd.DataFrame(X, columns=list("abc")).assign(kind=LABELS).to_csv("data.csv", index=False)
    dump_svmlight_file(X, Y, "data.svm", zero_based=False)
    np.savez("data.npz", X=X, y=Y)
    return run


@pytest.mark.parametrize("name", ["data.csv", "data.svm", "data.npz"])
def test_train_and_predict(run, name):
    expected = ed.solve(ed.soft_margin_svm(X, Y, C=2, intercept=True), tol=1e-10)
    solved = run(f"solve {name} --svm soft --C 2 --intercept --tol 1e-10 -o model --json")
    assert (solved.status, solved.json["status"], solved.json["kkt"]["ok"]) == (0, "optimal", True)
    for key in ("w", "intercept", "alpha", "primal_value", "dual_value", "support"):
        assert_allclose(solved.json[key], getattr(expected, key), atol=1e-4)
    assert_allclose(solved.json["multipliers"]["margin"], expected.multipliers["margin"], atol=1e-4)
    signs = expected.predict(X)
    words = np.where(signs > 0, *(("sí", "no") if name == "data.csv" else ("1", "-1")))
    predicted = run(f"predict model {name}")
    assert (predicted.status, predicted.out.split()) == (0, words.tolist())
    assert f"({(signs == Y).sum()} of 40 rows)" in predicted.err
    assert run(f"predict model {name} --json").json["accuracy"] == (signs == Y).mean()
    run(f"predict model {name} --scores -o scores")
    assert_allclose(np.loadtxt("scores"), ed.load("model").decision_function(X), rtol=1e-12)


@pytest.mark.parametrize(
    ("arguments", "settings"),
    [
        ("--loss Squared-Hinge", {"loss": "squared_hinge"}),
        ("--loss huber --delta 0.2", {"loss": ed.losses.Huber(0.2)}),
        ("--loss quantile --quantile 0.9", {"loss": ed.losses.Quantile(0.9)}),
        ("--loss epsilon_insensitive --epsilon 0", {"loss": ed.losses.EpsilonInsensitive(0)}),
        ("--loss smoothed_hinge --gamma 0.3", {"loss": ed.losses.SmoothedHinge(0.3)}),
        (
            "--loss smoothed_hinge --loss-gamma 0.3 --kernel rbf --gamma 2",
            {"loss": ed.losses.SmoothedHinge(0.3), "kernel": {"name": "rbf", "gamma": 2}},
        ),
        (
            "--loss hinge --kernel polynomial --degree 2 --coef0 1",
            {"loss": "hinge", "kernel": {"name": "polynomial", "degree": 2, "coef0": 1}},
        ),
        ("--loss logistic --weights s", {"loss": "logistic", "sample_weight": random_weights(40)}),
        ("--loss logistic --l1 0.05", {"loss": "logistic", "l1": 0.05}),
        ("--loss hinge --l1 l1", {"loss": "hinge", "l1": [0, 0.1, 0.2]}),
        ("--loss hinge --bounds -1e-1 inf", {"loss": "hinge", "bounds": (-0.1, np.inf)}),
        ("--loss hinge --bounds low 0.1", {"loss": "hinge", "bounds": ([-np.inf, 0, 0.1], 0.1)}),
        ("--loss logistic --H free", {"loss": "logistic", "H": [1, 0, 2]}),
        ("--loss logistic --H H", {"loss": "logistic", "H": random_metric(3)}),
    ],
)
def test_options_state_the_problem_that_python_does(run, arguments, settings):
    np.savetxt("s", random_weights(40))
    np.savetxt("H", random_metric(3))
    for name, text in {"l1": "0,0.1,0.2", "low": "-inf\n0\n0.1", "free": "1 0 2"}.items():
        Path(name).write_text(text)
    expected = ed.solve(ed.Problem(X, Y, lam=0.1, **settings))
    found = run(f"solve data.npz --lam 0.1 {arguments} --json").json
    assert found["primal_value"] == pytest.approx(expected.primal_value, rel=2e-6)
    assert (found["w"] is None) == (found["coef"] is not None) == ("kernel" in settings)


@pytest.mark.parametrize("kernel", ["", "--kernel linear", "--kernel rbf", "--kernel precomputed"])
def test_a_model_file_holds_nothing_by_row_unless_asked_and_can_be_certified(run, kernel):
    rows, labels = np.vstack([X, X[:3]]), np.append(Y, Y[:3])
    np.savez("train.npz", X=rows @ rows.T if "pre" in kernel else rows, y=labels)
    problem = f"train.npz --svm soft --intercept {kernel}"
    solved = run(f"solve {problem} --tol 1e-9 -o whole --keep-dual --json").json
    run(f"solve {problem} --tol 1e-9 -o small")
    whole, small = ed.load("whole"), ed.load("small")
    assert whole.alpha.tolist() == solved["alpha"]
    assert (small.coef, small.alpha, small.support, small.multipliers) == (None, None, None, {})
    by_row = [name for name, array in np.load("small").items() if array.shape[:1] == (43,)]
    assert by_row == ["model.weights"] * ("pre" in kernel)  # which prediction needs
    assert (small.status, small.relative_gap) == ("optimal", solved["relative_gap"])
    assert run("predict small train.npz --json").json == run("predict whole train.npz --json").json
    for name in ("small", "whole"):
        assert run(f"certify {problem} --model {name}").status == 0
        assert run(f"certify {problem} --model {name} --C 0.01").status == 1


def test_a_model_is_certified_only_on_its_own_rows_columns_and_kernel(run):
    run("solve data.csv --svm soft --kernel rbf --gamma 1 -o model")
    frame = pd.read_csv("data.csv", dtype=str)
    others = {
        "": frame[::-1],
        "not a row of DATA": frame.assign(a=frame.b),
        "has the features": frame[["b", "a", "c", "kind"]],
        "has the labels": frame.replace("no", "nay"),
    }
    for message, other in others.items():
        other.to_csv("other", index=False)
        result = run("certify other --svm soft --kernel rbf --gamma 1 --model model")
        assert (result.status, message in result.err) == (2 if message else 0, True)
    assert "has the kernel RBF(gamma=1.0)" in run("certify data.csv --svm soft --model model").err


def test_regression_is_scored_by_its_errors(run):
    run("solve data.csv --target a --one-hot kind --loss squared --C 1 --tol 1e-13 -o model")
    A = np.column_stack([X[:, 1:], Y < 0, Y > 0])
    fitted = A @ np.linalg.solve(A.T @ A + np.eye(4), A.T @ X[:, 0])
    found = run("predict model data.csv --json").json
    assert_allclose(found["predictions"], fitted, atol=1e-6)
    assert found["rmse"] == pytest.approx(np.sqrt(np.mean((fitted - X[:, 0]) ** 2)))


@pytest.mark.parametrize("kernel", ["", "--kernel rbf --gamma 0.5"])
def test_a_libsvm_test_file_may_have_fewer_or_more_features(run, kernel):
    run(f"solve data.svm --loss hinge --C 1 --tol 1e-10 {kernel} -o model")
    padded = np.column_stack([X, np.zeros(40)])
    settings = {"kernel": ed.kernels.RBF(0.5)} if kernel else {}
    expected = ed.solve(ed.Problem(padded, Y, "hinge", C=1, **settings), tol=1e-10)
    for text, row in [("1 2:1", [0, 1, 0, 0]), ("1:1 4:2", [1, 0, 0, 2])]:
        Path("test").write_text(text)
        found = run("predict model test --json").json["decision_function"]
        assert_allclose(found, expected.decision_function([row]), atol=1e-4)


def test_models_pass_between_python_and_the_command_line(run):
    frame = pd.read_csv("data.csv")
    frame.iloc[:, ::-1].to_csv("reversed.csv", index=False)
    np.savetxt("bare", X)
    for features, names in [(frame[list("abc")], "reversed.csv bare"), (X, "data.csv bare")]:
        solution = ed.solve(ed.Problem(features, LABELS, "hinge", C=1))
        solution.save("model")
        for name in names.split():
            assert run(f"predict model {name}").out.split() == solution.predict(X).tolist()
    run("solve data.csv --loss hinge --C 1 -o model")
    assert ed.load("model").predict(frame.iloc[:, ::-1]).tolist() == solution.predict(X).tolist()


def test_labels_stay_text_in_a_spreadsheet_and_strange_ones_are_not_scored(run):
    Path("train").write_text('x,kind\n1,"=a,b"\n-1,+\n')
    run("solve train --svm hard -o model")
    assert "accuracy 100%" in run("predict model train -o out.csv").out
    assert Path("out.csv").read_text() == '"\'=a,b"\n+\n'
    Path("test").write_text("x,kind\n1,other\n")
    result = run("predict model test --json")
    assert "accuracy" not in result.json
    assert "line 2: the label 'other'" in result.err


def test_the_exit_status_follows_the_proof(run):
    Path("model").write_text("old")
    infeasible = run("solve data.svm --svm hard -o model --json")
    assert (infeasible.status, infeasible.json["primal_value"]) == (1, None)
    witness = infeasible.json["witness"]
    assert_allclose((Y[:, None] * X)[witness["rows"]].T @ witness["weights"], 0, atol=1e-12)
    assert Path("model").read_text() == "old"
    unfinished = "data.svm --loss hinge --C 100 --max-iter 1 --backend sdca"
    assert run(f"solve {unfinished} -o model").status == run(f"check {unfinished}").status == 3
    assert "not proved optimal" in run("predict model data.svm").err


def test_the_printed_solution_names_features_and_lines(run):
    Path("train").write_text("size,kind\n\n0.5,b\n-2,a\n")
    assert run("solve train --svm hard --tol 1e-12").out.split()[-2:] == ["size", "2"]
    Path("train").write_text("size,kind\n\n0.5,b\n2,a\n")
    assert "lines 3, 4 of train" in run("solve train --svm hard").out


def test_show_check_and_compare(run):
    problem, arguments = ed.Problem(X, Y, "hinge", C=1), "data.npz --loss hinge --C 1"
    assert str(ed.dual(problem)) in run(f"show {arguments}").out
    assert ed.primal(problem).latex() in run(f"show {arguments} --latex").out
    assert run(f"show {arguments} --json").json["lagrangian"] == str(ed.lagrangian(problem))
    assert run(f"show {arguments} --derivation").out == f"{ed.derivation(problem)}\n"
    steps = run(f"show {arguments} --derivation --json").json
    assert steps["latex"] == {"derivation": ed.derivation(problem).latex()}
    checked = run(f"check {arguments} --backends sdca,osqp --json")
    assert (checked.status, checked.json["ok"]) == (0, True)
    assert list(checked.json["solutions"]) == ["sdca", "osqp primal", "osqp dual"]
    raced = run(f"compare {arguments} --backends sdca newton --tol 1e-4 --plot race.png --json")
    assert (raced.status, list(raced.json["seconds"])) == (0, ["sdca", "newton"])
    assert Path("race.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("solve absent --svm soft", "cannot read absent"),
        ("solve . --svm soft", "cannot read ."),
        ("solve data.svm", "give a loss"),
        ("solve data.svm --loss hinge", "exactly one of --C and --lam"),
        ("solve data.svm --loss hinge --C 1 --lam 1", "exactly one of --C and --lam"),
        ("solve data.svm --loss hing --C 1", "choose one of: hinge"),
        ("solve data.svm --loss hinge --C -1e-3", "C must be a positive"),
        ("solve data.svm --loss hinge --C one", "invalid float"),
        ("solve data.svm --svm soft --loss logistic", "has the hinge loss"),
        ("solve data.svm --svm soft --lam 1", "takes --C"),
        ("solve data.svm --svm soft --l1 1", "give --loss hinge in its place"),
        ("solve data.svm --svm soft --delta 1", "no parameter delta"),
        ("solve data.svm --svm soft --gamma 1", "no --kernel"),
        ("solve data.svm --svm soft --degree 2", "needs --kernel"),
        ("solve data.svm --svm soft --backend fast", "backend='fast' is unknown"),
        ("solve data.svm --svm soft --target y", "--target does not apply"),
        ("solve data.csv --svm soft --encoding klingon", "klingon"),
        ("solve data.csv --svm soft --header -1", "no line -1"),
        ("solve data.csv --svm soft --target a --ignore kind", "40 labels in column 'a'"),
        ("solve data.csv --loss squared --C 1", "line 2, column 'kind'"),
        ("solve data.csv --svm soft --weights a", f"line {X[:, 0].argmin() + 2}: sample_weight"),
        ("solve data.svm --svm soft -o data.svm", "will not write over"),
        ("solve data.svm --svm soft -o absent/model", "no folder absent"),
        ("solve data.svm --svm soft --keep-dual", "goes with -o"),
        ("predict data.npz data.svm", "not a model"),
        ("predict data.csv data.svm", "not a model"),
        ("compare data.svm --svm soft --plot race", "must end in .png"),
    ],
)
def test_bad_input_gets_status_2_and_its_cause(run, line, message):
    result = run(f"{line} --json")
    assert result.status == 2
    assert message in result.json["error"]
    assert message in result.err


def test_the_progress_bar_is_for_terminals_only(run, monkeypatch):
    assert run("solve data.svm --svm soft").err == ""
    monkeypatch.setattr(sys, "stderr", terminal := io.StringIO())
    monkeypatch.setattr(terminal, "isatty", lambda: True)
    assert run("solve data.svm --svm soft --json").status == 0
    assert "|" in terminal.getvalue()


@pytest.mark.parametrize("command", sorted({*COMMANDS} - {"demo", "suite", "certify"}))
def test_the_examples_in_help_parse(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    examples = capsys.readouterr().out.split("examples:\n")[1].splitlines()
    assert {parser().parse_args(shlex.split(line)[1:]).command for line in examples} == {command}


def test_a_process_reads_a_pipe_in_any_locale_and_imports_nothing_heavy(run):
    run("solve data.csv --svm soft -o model")
    code = """
import sys
from erm_dual.cli.main import main
assert main("solve data.svm --svm soft".split()) == main("predict model -".split()) == 0
assert not {"cvxpy", "sklearn", "pandas", "matplotlib"} & set(sys.modules)
"""
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    content = Path("data.csv").read_bytes()
    done = subprocess.run(
        [sys.executable, "-c", code], input=content, capture_output=True, env=environment
    )
    assert done.returncode == 0, done.stderr
    assert b"s\\xed" in done.stdout
