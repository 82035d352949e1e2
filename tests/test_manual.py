"""The manual's links, commands and API reference. Its pycon examples run as doctests."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from data import random_data
from sklearn.datasets import dump_svmlight_file

import erm_dual as ed
from erm_dual.cli.main import main

pytest_plugins = ["pytester"]
ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [shlex.split(line, comments=True) for line in lines if line.startswith("erm-dual ")]


def test_the_api_reference_is_that_of_the_docstrings():
    made = runpy.run_path(str(ROOT / "docs" / "make_api.py"))["reference"]()
    is_fresh = made == (ROOT / "docs" / "api.md").read_text("utf-8")
    assert is_fresh, "docs/api.md is stale; run `python docs/make_api.py`"
    assert all(f"### {name}\n" in made for name in ("solve", "Problem", "RBF (Kernel)", "KKT"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_scripts_exist(page):
    text = page.read_text("utf-8")
    for script in re.findall(r"python (\w+/[\w/]+\.py)", text):
        assert (ROOT / script).is_file()
    prose = re.sub(r"(?s)```.*?```", "", text)
    for name, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", prose):
        target = page.parent / (name or page.name)
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def write_the_files_that_commands_name(page):
    X, y = random_data("hinge", n=30, d=3)
    for name in ("train", "test"):
        table = np.column_stack([X, y])
        np.savetxt(f"{name}.csv", table, delimiter=",", header="a,b,c,label", comments="")
    # Moving the rows along w gives the optimum the intercept that the examples state.
    best = ed.solve(ed.Problem(X, y, "hinge", C=1, intercept=True), tol=1e-12)
    X = X + best.w * (best.intercept + 0.25) / (best.w @ best.w)
    dump_svmlight_file(X, y, "train.svm", zero_based=False)
    np.savetxt("w.txt", best.w)
    header = "solver_type L2R_L1LOSS_SVC_DUAL\nnr_class 2\nlabel 1 -1\nnr_feature 3\nbias -1\nw"
    w = ed.solve(ed.Problem(X, y, "hinge", C=1)).w
    np.savetxt("train.svm.model", w, header=header, comments="")
    Path("svm.js").write_text("".join(blocks(page, "js")))


@pytest.mark.parametrize("page", list(filter(commands, PAGES)), ids=lambda page: page.name)
def test_the_commands_on_a_page_succeed(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_the_files_that_commands_name(page)
    for words in commands(page):
        if "--" in words and not shutil.which(program := words[words.index("--") + 1]):
            pytest.skip(f"{program} is not installed")
        assert main(words[1:]) == 0, words


def test_the_suites_pytest_example_finds_the_bug_that_its_report_shows(pytester):
    page = ROOT / "docs" / "suite.md"
    session = re.findall(r"(?m)^(?:>>>|\.\.\.) (.*)", "".join(blocks(page, "pycon")))
    pytester.makepyfile("\n".join([*session, *blocks(page, "python")]))
    result = pytester.runpytest_inprocess("-k", "squared_plain or every_weight")
    result.assert_outcomes(passed=1, failed=1)
