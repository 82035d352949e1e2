"""The demo, the examples in the manual, and what a fresh process imports and compiles."""

import doctest
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import scipy
from numba.core import caching

import erm_dual as ed
from erm_dual.cli.main import main
from erm_dual.compiled import lapack
from erm_dual.compiled.jit import kernel

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_the_demo_states_solves_and_cross_checks(capsys):
    assert main(["demo"]) == 0
    output = capsys.readouterr().out
    for expected in (
        "Primal: soft-margin SVM",
        "Dual: soft",
        "osqp dual",
        "All 5 routes are proved",
    ):
        assert expected in output


def test_without_ecos_the_demo_says_so_and_uses_clarabel(capsys, monkeypatch):
    monkeypatch.setattr("erm_dual.backends.conic.installed_solvers", lambda: ["osqp", "clarabel"])
    assert main(["demo"]) == 0
    output = capsys.readouterr().out
    assert "ECOS is not installed" in output
    assert "clarabel dual" in output


@pytest.mark.parametrize(
    "page", [page for page in PAGES if ">>>" in page.read_text()], ids=lambda p: p.name
)
def test_the_examples_on_a_page_print_what_it_shows(page):
    code = "\n\n".join(re.findall(r"```pycon\n(.*?)```", page.read_text(), re.DOTALL))
    test = doctest.DocTestParser().get_doctest(code, {"__name__": "example"}, page.name, None, 0)
    result = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test)
    assert result.attempted > 0
    assert result.failed == 0


def test_ci_runs_the_test_command_of_the_readme():
    command = next(
        line for line in (ROOT / "README.md").read_text().splitlines() if "pytest" in line
    )
    assert command in (ROOT / ".ci" / "run").read_text()


SOLVE = """
import sys
from numba.core import event
import erm_dual as ed
with event.install_recorder("numba:compile") as compiled:
    problem = ed.soft_margin_svm([[0.0], [1.0], [3.0]], [0, 0, 1], intercept=True)
    assert ed.solve(problem, "sdca").status == "optimal" and str(ed.dual(problem))
print(len(compiled.buffer), sorted({"cvxpy", "sklearn"} & set(sys.modules)))
"""


def test_a_later_process_compiles_nothing_and_imports_neither_cvxpy_nor_sklearn():
    for _ in range(2):
        output = subprocess.run(
            [sys.executable, "-c", SOLVE], capture_output=True, text=True, check=True
        )
    assert output.stdout == "0 []\n"


def test_help_needs_no_numpy():
    command = [sys.executable, "-X", "importtime", "-m", "erm_dual", "--help"]
    output = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "demo" in output.stdout
    assert "numpy" not in output.stderr


def test_kernels_compile_where_no_cache_folder_is_writable(monkeypatch):
    def refuse(self):
        raise PermissionError(os.strerror(13))

    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", refuse)
    doubled = kernel(lambda x: 2 * x)
    assert doubled(4) == 8
    assert doubled.stats.cache_path is None


WITHOUT_JIT = """
import numba
import erm_dual as ed
from erm_dual.compiled.jit import helper, kernel

class Mine(ed.losses.Squared):  # a user's loss is never on disk, and nor are these two functions
    pass

doubled = helper(lambda x: 2 * x)
print(kernel(lambda x: doubled(x) + 1)(4))
print(ed.solve(ed.Problem([[0.0], [1.0], [3.0]], [0, 1, 2], Mine(), C=1)).status)
print(type(numba.njit(lambda: 0)).__name__)
"""


def test_numba_disable_jit_holds_for_the_callers_code_alone():
    command, settings = [sys.executable, "-c", WITHOUT_JIT], os.environ | {"NUMBA_DISABLE_JIT": "1"}
    output = subprocess.run(command, capture_output=True, text=True, env=settings)
    assert output.stdout.split() == ["9", "optimal", "function"], output.stderr


def test_a_lapack_with_64_bit_integers_is_refused(monkeypatch):
    blas = scipy.show_config(mode="dicts")["Build Dependencies"]["blas"]
    monkeypatch.setitem(blas, "has ilp64", True)  # SciPy may use those itself, and export others
    assert runpy.run_path(lapack.__file__)["LAPACK"] == lapack.LAPACK
    monkeypatch.setitem(blas, "cython blas ilp64", True)
    with pytest.raises(ed.Error, match="64-bit integers"):
        runpy.run_path(lapack.__file__)
