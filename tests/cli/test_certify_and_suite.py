"""`erm-dual certify` and `erm-dual suite`."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import small_solver
import smo
from sample_files import LABELS, LINEAR, RBF, X, Y, column, liblinear_model, libsvm_model
from sklearn import svm
from sklearn.datasets import dump_svmlight_file

import erm_dual as ed
from erm_dual.cli.main import main

HINGE = "data --loss hinge --C 2 --intercept"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command in a folder that has the file "data", and returns its status and output."""
    monkeypatch.chdir(tmp_path)
    dump_svmlight_file(X, LABELS, "data", zero_based=False)

    def run(command, *more, **files):
        for name, text in files.items():
            Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
        status = main([*command.split(), *more])
        return status, "".join(capsys.readouterr())

    return run


@pytest.fixture(scope="module")
def best():
    return ed.solve(ed.soft_margin_svm(X, Y, C=2, intercept=True), tol=1e-12)


@pytest.mark.parametrize(
    "written",
    [
        column,
        lambda w: " ".join(map(repr, w)),
        lambda w: ", ".join(map(repr, w)) + "\r\n",
        lambda w: "\ufeffw\r\n" + column(w).replace("\n", "\r\n\r\n"),
        lambda w: column(w).encode("utf-16"),
        lambda w: ";".join(map(repr, w)).replace(".", ","),
        lambda w: '"","x"\n' + "".join(f'"{i}",{x!r}\n' for i, x in enumerate(w, 1)),
        lambda w: np.array2string(np.array(w), precision=17, max_line_width=30),
        lambda w: np.array_repr(np.array(w), precision=17),
        lambda w: pd.Series(w).to_csv(),
        json.dumps,
        lambda w: json.dumps([w]),
        lambda w: json.dumps({"w": w}).encode("utf-8-sig"),
    ],
)
def test_a_vector_as_people_write_it(run, best, written):
    assert run(f"certify {HINGE} --w w --b {best.intercept!r}", w=written(best.w.tolist()))[0] == 0


def test_verdicts_and_json(run, best):
    answer = {"w": best.w.tolist(), "intercept": best.intercept, "alpha": best.alpha.tolist()}
    status, output = run(f"certify {HINGE} --answer a --json", a=json.dumps(answer))
    fields = json.loads(output)
    assert (status, fields["verdict"], fields["dual"]["verdict"]) == (0, "pass", "pass")
    lower, upper = fields["suboptimality"]
    assert 0 <= lower <= upper < 1e-7
    ridge = ed.solve(ed.Problem(X, LABELS, "squared", C=1), "newton", 1e-13).w
    assert run("certify data --loss squared --C 1 --w w --tol 1e-17", w=column(ridge))[0] == 3
    status, output = run("certify data --loss hinge --C 80 --intercept --w a --json")
    assert (status, json.loads(output)["diagnosis"]["cause"]) == (1, "other_lam")


def test_where_the_intercept_and_the_multipliers_stand(run, best):
    w, b, textbook = best.w, best.intercept, best.multipliers["margin"]
    assert run(f"certify {HINGE} --w w --b last", w=column([*w, b]))[0] == 0
    assert run(f"certify {HINGE} --w w --b first", w=column([b, *w]))[0] == 0
    assert run(f"certify {HINGE} --alpha a --alpha-as textbook", a=column(textbook))[0] == 0
    assert run(f"certify {HINGE} --alpha a --alpha-as dual_coef", a=column(Y * textbook))[0] == 0
    status, output = run(f"certify {HINGE} --alpha a")
    assert (status, "it is C * s * alpha*" in output) == (1, True)


def test_an_early_stop_needs_evidence(run):
    statement = {"X": X, "y": Y, "loss": "hinge", "lam": 1 / 80, "intercept": True}
    answer = smo.solve(statement, smo.second_order, steps=5)
    w, b, alpha = column(answer["w"]), answer["intercept"], answer["alpha"]
    command = f"certify {HINGE} --w w --b {float(b)!r}"
    assert "Diagnosis: no known cause" in run(command, w=w)[1]
    assert "stopped early" in run(f"{command} --alpha a", a=column(alpha))[1]
    output = run(f"{command} --alpha a --json", a=column(alpha * (Y > 0)))[1]
    assert "infeasible: sum s alpha is not 0" in json.loads(output)["diagnosis"]["message"]


def test_too_few_digits(run, best):
    text = " ".join(f"{x:.3f}" for x in [*best.w, best.intercept])
    status, output = run(f"certify {HINGE} --w w --b last --tol 1e-8", w=text)
    assert (status, "too few digits for tol=1e-08" in output) == (1, True)


@pytest.mark.parametrize("labels", [(7, 2), (2, 7)])
@pytest.mark.parametrize("bias", [-1, 3])
def test_a_liblinear_model(run, labels, bias):
    assert run("certify data --model m --C 2", m=liblinear_model(labels, bias))[0] == 0
    status, output = run("certify data --model m --C 1 --loss squared_hinge")
    assert (status, "C = 2)" in output) == (1, True)


@pytest.mark.parametrize("labels", [(7, 2), (2, 7), None])
@pytest.mark.parametrize(
    ("settings", "lines"),
    [
        ({"kernel": "linear"}, "linear"),
        ({"gamma": 0.25}, "rbf\ngamma 0.25"),
        ({"kernel": "poly", "gamma": 0.5, "coef0": 1}, "polynomial\ndegree 3\ngamma 0.5\ncoef0 1"),
    ],
)
def test_a_libsvm_model(run, labels, settings, lines):
    if labels is None:
        fit, more = svm.SVR(C=2, epsilon=0.3, tol=1e-9, **settings).fit(X, LABELS), "--epsilon 0.3"
    else:
        fit, more = svm.SVC(C=2, tol=1e-9, **settings).fit(X, labels[0] == LABELS), ""
    model = libsvm_model(fit, lines, labels)
    assert run(f"certify data --model m --C 2 --tol 1e-5 {more}", m=model)[0] == 0
    assert run(f"certify data --model m --C 0.1 --tol 1e-5 {more}")[0] == 1


def test_libsvms_precomputed_kernel(run):
    K = (1 + X @ X.T) ** 2
    dump_svmlight_file(np.column_stack([np.arange(1, 41), K]), LABELS, "gram")
    fit = svm.SVC(C=2, kernel="precomputed", tol=1e-9).fit(K, LABELS)
    expected, fit.support_vectors_ = fit.decision_function(K), fit.support_[:, None] + 1
    model = libsvm_model(fit, "precomputed", (7, 2)).replace(" 1:", " 0:")
    assert run("certify gram --model m --C 2 --tol 1e-4", m=model)[0] == 0
    assert run("solve gram --svm soft --C 2 --intercept --kernel precomputed -o ours")[0] == 0
    scores = json.loads(run("predict ours gram --json")[1])["decision_function"]
    assert scores == pytest.approx(expected, abs=0.02)
    swapped = Path("gram").read_text().replace(" 0:2 ", " 0:3 ")
    status, output = run("solve gram --svm soft --kernel precomputed", gram=swapped)
    assert (status, "line 2: expected the serial number 0:2" in output) == (2, True)


@pytest.mark.parametrize(
    ("arguments", "text", "message"),
    [
        (HINGE, "", "give one answer"),
        (f"{HINGE} --w f", "1 2 3", "give its value, as in --b"),
        (f"{HINGE} --w f", "1 2 3 4", "--b first or --b last"),
        (f"{HINGE} --w f --b 0", "1 2", "one entry for each of X's 3 columns"),
        (f"{HINGE} --w f --b 0", "[1, NaN, 3]", "w[1] is NaN"),
        (f"{HINGE} --answer f", '{"coef": [1]}', "has no 'w'"),
        ("data --loss hinge --w f", "1 2 3", "exactly one of --C and --lam"),
        ("data --model f", LINEAR, "does not record C"),
        ("data --model f --C 1 --loss hinge", LINEAR, "--loss is hinge, but f has squared_hinge"),
        ("data --model f --C 1 --intercept", LINEAR, "has no bias"),
        ("data --model f --C 1", LINEAR.replace("L2LOSS_SVC", "L2LOSS_SVR"), "record epsilon"),
        ("data --model f --C 1", LINEAR.replace("L2R_L2LOSS_SVC", "MCSVM_CS"), "Crammer-Singer"),
        ("data --model f --C 1", LINEAR.replace("label 7 2", "label 1 -1"), "has the labels"),
        ("data --model f --C 1", LINEAR.rsplit("\n", 2)[0], "2 weights, but announces 3"),
        ("data --model f --C 1", LINEAR + "x", "line 10: 'x' is not a finite number"),
        ("data --model f --C 1", "1 2 3", "not a whole model file"),
        ("data --model f --C 1 --gamma 2", RBF, "--gamma is 2.0, but f has 1.0"),
        ("data --model f --C 1", RBF.replace("c_svc", "nu_svc"), "nu-SVM"),
        ("data --model f --C 1", RBF.replace("rbf", "sigmoid"), "'sigmoid'"),
        ("data --model f --C 1", RBF.replace(" 1:", " 4:"), "line 9: DATA has no row"),
    ],
    ids=lambda value: value[:40],
)
def test_nothing_is_guessed(run, arguments, text, message):
    status, output = run(f"certify {arguments}", f=text)
    assert status == 2
    assert message in output


PROGRAM = ["--", sys.executable, small_solver.__file__, "{problem}", "{answer}"]


def test_suite_run(run):
    command = "suite run --name hinge_intercept,logistic_plain --junit out.xml"
    assert run(command, *PROGRAM)[0] == 0
    status, output = run(f"{command} --json", *PROGRAM, "penalizes b")
    assert (status, json.loads(output)["verdict"]) == (1, "fail")
    suite = ElementTree.parse("out.xml").find("testsuite")
    assert [suite.get(name) for name in ("tests", "failures", "skipped")] == ["2", "1", "1"]
    assert "intercept is penalized" in suite.find("testcase/failure").get("message")
    assert run("suite run --name logistic_plain", *PROGRAM)[0] == 3


@pytest.mark.skipif(sys.platform == "win32", reason="it sends signals")
@pytest.mark.parametrize("while_starting", [False, True])
def test_a_cancelled_run_takes_its_program_along(run, monkeypatch, while_starting):
    def slow_start(*arguments, start=subprocess.Popen, **options):
        process = start(*arguments, **options)
        while not Path("pid").exists():
            time.sleep(0.01)
        time.sleep(0.2)
        return process

    if while_starting:
        monkeypatch.setattr(subprocess, "Popen", slow_start)
    code = "import os, time; open('pid', 'w').write(str(os.getpid())); os.kill(os.getppid(), 15)"
    assert (
        run("suite run", "--", sys.executable, "-c", f"{code}; time.sleep(60)", *PROGRAM[3:])[0]
        == 130
    )
    with pytest.raises(ProcessLookupError):
        os.kill(int(Path("pid").read_text()), 0)


@pytest.mark.parametrize(
    "options", ["--loss hing", "--tol 0", "--time-limit -1", "--junit no/such/folder.xml"]
)
def test_suite_run_refuses_bad_options(run, options):
    assert run(f"suite run {options}", *PROGRAM)[0] == 2


def test_suite_export_and_list(run):
    assert run("suite export out --loss huber")[0] == 0
    listed = json.loads(run("suite list --loss huber --json")[1])["cases"]
    assert {path.stem for path in Path("out").glob("*.json")} == {case["name"] for case in listed}
    expect = json.loads(Path("out/huber_every_weight.json").read_text())["expect"]
    command = "certify out/huber_every_weight.libsvm --loss huber --delta 0.7 --lam 3 --answer a"
    weights = "--weights out/huber_every_weight.weights"
    assert run(f"{command} {weights} --tol 1e-10", a=json.dumps(expect))[0] == 0
    assert run("suite export data")[0] == 2
