"""The jobs that read files, or are whole processes."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from erm_dual.files.data import Reading
from erm_dual.files.reading import read_data
from sweep.measuring import Job, floor, peer
from sweep.shapes import Data

_ARRAYS = "import sys, numpy; X, y = numpy.load(sys.argv[1]).values()\n"
_SOLVE = "import erm_dual as ed; ed.solve(ed.Problem(X, y, 'squared_hinge', C=1, intercept=True))"
_FIT = "from sklearn.svm import LinearSVC; LinearSVC().fit(X, y)"
_LIBSVM = """import sys, sklearn.datasets
X, y = sklearn.datasets.load_svmlight_file(sys.argv[1])
X = type(X)((X.data, X.indices, X.indptr), X.shape)  # LinearSVC wants 32-bit indices
"""
_PROBLEM = ("--loss", "squared_hinge", "--C", "1", "--intercept")
READERS = {"svm": load_svmlight_file, "csv": pd.read_csv, "npz": lambda path: dict(np.load(path))}


def written(folder: Path, data: Data, suffix: str) -> str:
    X, y = data.X, data.target("hinge")
    path = str(folder / f"{data.name} {len(y)}.{suffix}")
    if suffix == "svm":
        dump_svmlight_file(sp.csr_matrix(X), y, path)
    elif suffix == "csv":
        pd.DataFrame(X.round(6)).add_prefix("x").assign(label=y).to_csv(path, index=False)
    else:
        np.savez(path, X=X, y=y)
    return path


def python(*arguments: str):
    return partial(subprocess.run, [sys.executable, *arguments], check=True, capture_output=True)


erm_dual = partial(python, "-m", "erm_dual")


def read(folder: Path, suffix: str, data: Data):
    path, reader = written(folder, data, suffix), READERS[suffix]
    yardstick = floor if suffix == "npz" else peer  # np.load checks nothing
    return partial(read_data, path, Reading()), yardstick(f"{suffix} reader", partial(reader, path))


def start_up(folder: Path, data: Data):
    path = written(folder, data, "npz")
    ours = python("-c", f"{_ARRAYS}{_SOLVE}; assert 'cvxpy' not in sys.modules", path)
    return ours, peer("LinearSVC process", python("-c", _ARRAYS + _FIT, path))


def command(folder: Path, name: str, data: Data):
    """Beside a script that reads the same file and fits LinearSVC."""
    path, model, w = written(folder, data, "svm"), str(folder / "model"), str(folder / "w.npy")
    solve = erm_dual("solve", path, *_PROBLEM, "-o", model)
    script = "LinearSVC process", python("-c", _LIBSVM + _FIT, path)
    if name == "solve":
        return solve, peer(*script)
    if name == "predict":
        solve()
        return erm_dual("predict", model, path), peer(*script)
    if name == "certify":
        np.save(w, np.zeros(data.X.shape[1]))  # far off, so that it is diagnosed too
        run = erm_dual("certify", path, *_PROBLEM, "--w", w, "--b", "0")
        return partial(run, check=False), floor(*script)
    return erm_dual(name, path, *_PROBLEM), floor(*script)


def without_data(arguments: tuple[str, ...], data: Data):
    return erm_dual(*arguments), floor("import NumPy", python("-c", "import numpy"))


def jobs(folder: Path) -> Iterator[Job]:
    """Their files go into `folder`."""
    for suffix, shapes in {"svm": ("sparse",), "csv": ("tall", "wide"), "npz": ("tall",)}.items():
        yield from (Job(f"read {suffix}", s, partial(read, folder, suffix)) for s in shapes)
    process = partial(Job, is_process=True)
    yield process("start-up", "small", partial(start_up, folder), growths=(1,))
    for name in ("solve", "predict", "show", "certify"):
        yield process(f"command {name}", "CSC", partial(command, folder, name))
    for name in ("check", "compare"):
        yield process(f"command {name}", "small", partial(command, folder, name), growths=(1,))
    for line in (("--help",), ("demo",), ("suite", "export", str(folder / "suite"))):
        name = " ".join(line[:2])
        yield process(f"command {name}", "small", partial(without_data, line), growths=(1,))
