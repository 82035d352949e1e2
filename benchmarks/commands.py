"""Times the file readers against pandas and scikit-learn, and whole commands, on generated files.

python benchmarks/commands.py [read] [run]
"""

import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import scipy.sparse as sp
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from erm_dual.files.data import Reading
from erm_dual.files.reading import read_data
from erm_dual.text import table

PEERS = {
    "small.svm": load_svmlight_file,
    "small.csv": pd.read_csv,
    "text.svm": load_svmlight_file,
    "tall.csv": pd.read_csv,
    "commas.csv": partial(pd.read_csv, sep=";", decimal=","),
    "narrow.csv": pd.read_csv,
    "wide.csv": pd.read_csv,
}
RUN = ("small.svm", "small.csv", "text.svm", "tall.csv")  #: whole commands are timed on these


def write_files(folder):
    rng = np.random.default_rng(0)

    def labelled(X):
        scores = X @ rng.normal(size=X.shape[1])
        return X, np.sign(scores + scores.std() * rng.normal(size=len(scores)))

    def write_table(name, X, y, **form):
        pl.DataFrame(X).with_columns(label=y).write_csv(folder / name, **form)

    small, tall = labelled(rng.normal(size=(300, 13))), labelled(rng.normal(size=(50_000, 50)))
    text = labelled(sp.csr_matrix(sp.random_array((20_000, 50_000), density=1e-3, rng=rng)))
    dump_svmlight_file(*small, str(folder / "small.svm"))
    dump_svmlight_file(*text, str(folder / "text.svm"))
    write_table("small.csv", *small)
    write_table("tall.csv", *tall)
    write_table("commas.csv", *tall, separator=";", decimal_comma=True)
    write_table("narrow.csv", *labelled(rng.integers(256, size=(1_000_000, 3)) - 128))
    write_table("wide.csv", *labelled(rng.integers(1000, size=(200, 10_000)) - 500))


def seconds(job):
    """The median of three runs."""
    times = []
    for _ in range(3):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return f"{statistics.median(times):.3f}"


def command(*arguments):
    line = [sys.executable, "-m", "erm_dual", *arguments]
    return seconds(partial(subprocess.run, line, check=True, capture_output=True))


def main(parts):
    with tempfile.TemporaryDirectory() as folder:
        write_files(Path(folder))
        rows, model = [], str(Path(folder, "model"))
        for name, peer in PEERS.items():
            path = str(Path(folder, name))
            row = [name, f"{Path(path).stat().st_size / 1e6:.1f}", *["-"] * 4]
            if "read" in parts:
                row[2:4] = (
                    seconds(partial(read_data, path, Reading())),
                    seconds(partial(peer, path)),
                )
            if "run" in parts and name in RUN:
                row[4] = command("solve", path, "--loss", "logistic", "--C", "1", "-o", model)
                row[5] = command("predict", model, path)
            rows.append(row)
    print(table(["file", "MB", "read", "peer reads", "solve -o", "predict"], rows))
    print("--help", command("--help"))


if __name__ == "__main__":
    main(sys.argv[1:] or ["read", "run"])
