"""Measures Dask input: a race with dask-ml, and data on disk that the workers cannot hold."""

import argparse
import pickle
import tempfile
import threading
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import dask
import dask.array as da
import datasets
import numpy as np
import psutil
from distributed import Client, LocalCluster, wait

import erm_dual as ed
from erm_dual.chunked import design, rounds
from erm_dual.comparison.scoring import Referee
from erm_dual.comparison.timing import LADDER, median_seconds

COLUMNS, BLOCK_ROWS, WORKER_BYTES = 50, 100_000, 1_000_000_000


@contextmanager
def cluster(memory_limit="auto"):
    settings = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(host="127.0.0.1", memory_limit=memory_limit, **settings) as c, Client(c):
        yield


@contextmanager
def traffic():
    """For each round, the bytes of the job that a block is sent, and of the sums it returns."""
    sizes = []

    def counted(job, arrays):
        result = rounds.add_up(job, arrays)
        sizes.append((len(pickle.dumps(job)), len(pickle.dumps(result))))
        return result

    design.add_up = counted
    yield sizes
    design.add_up = rounds.add_up


@contextmanager
def peak_memory():
    """Of this process, which also runs the scheduler."""
    peak, done = [0], threading.Event()

    def watch():
        while not done.wait(0.02):
            peak[0] = max(peak[0], psutil.Process().memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    yield peak
    done.set()


def write(path: Path, n: int) -> None:
    rng = da.random.default_rng(0)
    X = rng.standard_normal((n, COLUMNS), chunks=(BLOCK_ROWS, COLUMNS))
    y = X @ np.linspace(-0.5, 0.5, COLUMNS) + rng.logistic(size=n, chunks=BLOCK_ROWS) > 0.5
    stores = (da.to_zarr(a, path / name, compute=False) for name, a in (("X", X), ("y", y)))
    dask.compute(*stores)


def on_disk(folder: Path | None, losses: list[str]) -> None:
    most = int(2.2 * 2 * WORKER_BYTES / (8 * COLUMNS) / BLOCK_ROWS) * BLOCK_ROWS
    print("| loss | rows | GB | seconds | rounds | most sent, returned | driver, MB |")
    print("| --- " * 7 + "|")
    with tempfile.TemporaryDirectory(dir=folder) as path, cluster(WORKER_BYTES):
        write(Path(path), most)
        X, y = (da.from_zarr(Path(path) / name) for name in ("X", "y"))
        for loss in losses:
            ed.solve(ed.Problem(X.blocks[:2], y.blocks[:2], loss, C=1, intercept=True))  # warms up
            for n in (most // BLOCK_ROWS // part * BLOCK_ROWS for part in (10, 3, 1)):
                with traffic() as sizes, peak_memory() as peak:
                    started = time.perf_counter()
                    solution = ed.solve(ed.Problem(X[:n], y[:n], loss, C=1, intercept=True))
                    seconds = time.perf_counter() - started
                sent, returned = np.max(sizes, axis=0)
                print(
                    f"| {loss}, {solution.status} | {n:,} | {8e-9 * n * COLUMNS:.1f} |"
                    f" {seconds:.1f} | {1 + len(sizes)} | {sent:,}, {returned:,} |"
                    f" {peak[0] / 1e6:.0f} |",
                    flush=True,
                )


def dask_ml_seconds(X, y, referee: Referee, target: float, cap: float) -> tuple[float, str]:
    """Its fastest solver and tolerance that come within the target."""
    from dask_ml.linear_model import LogisticRegression

    best = (np.inf, "none")
    for solver in ("lbfgs", "newton", "admm"):
        for tol in LADDER[2::2]:
            settings = {"abstol": tol, "reltol": tol} if solver == "admm" else None
            model = LogisticRegression(
                solver=solver, fit_intercept=False, tol=tol, max_iter=300, solver_kwargs=settings
            )
            started = time.perf_counter()
            excess = referee.suboptimality(model.fit(X, y > 0).coef_)
            seconds = time.perf_counter() - started
            print(f"  dask-ml {solver}, tol {tol:g}: {seconds:.1f} s, {excess:.0e}", flush=True)
            if excess <= target:
                best = min(best, (seconds, solver))
            if excess <= target or seconds > min(cap, best[0]):
                break
    return best


def race(folder: Path | None, name: str, cap: float) -> None:
    X, y = datasets.prepared(folder, name, "standardized")

    def solve(X, y):
        assert ed.solve(ed.Problem(X, y, "logistic", C=1)).status == "optimal"

    def seconds(X, y):
        solve(X, y)
        return median_seconds(partial(solve, X, y))

    referee = Referee.certified(ed.Problem(X, y, "logistic", C=1), 1e-6, 600)
    lazy = da.from_array(X, (-(-len(y) // 8), -1)), da.from_array(y, -(-len(y) // 8))
    print(f"in memory {seconds(X, y):.2f} s; on Dask's threads {seconds(*lazy):.2f} s")
    with cluster():
        wait(held := dask.persist(*lazy))
        print(f"on two workers {seconds(*held):.2f} s", flush=True)
        print("dask-ml there: {:.1f} s, by {}".format(*dask_ml_seconds(*held, referee, 1e-6, cap)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["race", "disk"])
    parser.add_argument("--data", type=Path, help="race: a folder of sets; disk: where to write")
    parser.add_argument("--only", default="generated_tall", help="the set to race on")
    parser.add_argument("--cap", type=float, default=20.0, help="seconds for one run of dask-ml")
    parser.add_argument("--losses", nargs="+", default=["logistic", "hinge"])
    options = parser.parse_args()
    if options.job == "race":
        race(options.data, options.only, options.cap)
    else:
        on_disk(options.data, options.losses)


if __name__ == "__main__":
    main()
