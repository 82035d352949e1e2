"""Dask input gives what the same rows give in memory, locally and on a cluster of two workers."""

import os
import signal

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from data import breast_cancer, random_data, random_metric, random_weights, stated
from distributed import Client, LocalCluster
from reference import LOSSES, assert_proved

import erm_dual as ed
from erm_dual.backends.chunked import risk

ROWS = (70, 0, 1, 120, 9)


def chunked(X, rows=ROWS, sparse=False):
    lazy = da.from_array(X, (rows, X.shape[1]))
    return lazy.map_blocks(sp.csr_array, meta=sp.csr_array((0, 0))) if sparse else lazy


class Gathered:
    """A solution whose multipliers are in memory."""

    def __init__(self, solution):
        self._solution, self.alpha = solution, solution.alpha.compute()

    def __getattr__(self, name):
        return getattr(self._solution, name)


def assert_matches(X, y, loss, lam, lazy, **options):
    solution = ed.solve(stated(lazy, da.from_array(y, 64), loss, lam, **options))
    assert isinstance(solution.alpha, da.Array)
    assert_proved(Gathered(solution), X, y, loss, lam, **options)
    in_memory = ed.solve(stated(X, y, loss, lam, **options))
    assert solution.primal_value == pytest.approx(in_memory.primal_value, rel=2e-6)
    return solution


@pytest.mark.parametrize("loss", LOSSES)
def test_every_loss_matches_memory(loss):
    X, y = random_data(loss, n=200)
    assert_matches(X, y, loss, 0.01, chunked(X, sparse=True))
    options = {"intercept": True, "sample_weight": random_weights(200), "H": random_metric(5)}
    assert_matches(X, y, loss, 0.01, chunked(X), **options)


@pytest.mark.parametrize("loss", ["hinge", "logistic"])
def test_unscaled_columns_and_blocks_of_one_class(loss):
    X, y = breast_cancer()
    X, y = X[np.argsort(y)], np.sort(y)
    assert_matches(X, y, loss, 1e-3, da.from_array(X, (150, 7)), intercept=True)


@pytest.mark.parametrize("narrow", [True, False])
@pytest.mark.parametrize(
    "penalty", [{}, {"l1": 0.05, "bounds": (-0.3, None)}, {"H": [0, 1, 1, 0, 2]}], ids=str
)
def test_other_penalties_by_hessians_and_by_conjugate_gradients(penalty, narrow, monkeypatch):
    monkeypatch.setattr(risk, "MOST_COLUMNS", 100 * narrow)
    X, y = random_data("huber", n=200)
    ours, theirs = (
        ed.solve(stated(rows, y, "huber", 0.1, intercept=True, **penalty))
        for rows in (chunked(X, (200,)), X)
    )
    assert ours.primal_value == pytest.approx(theirs.primal_value, rel=2e-6)
    assert ours.kkt.ok
    assert ((ours.w == 0) == (theirs.w == 0)).all()


def test_paths_labels_predictions_and_printing():
    X, y = random_data("logistic", n=200)
    labels = np.where(y > 0, "yes", "no")
    ours, theirs = (
        ed.path(ed.Problem(rows, labels, "logistic", lam=1, intercept=True), [0.01, 1, 0.1])
        for rows in (chunked(X), X)
    )
    for a, b in zip(ours, theirs, strict=True):
        assert a.primal_value == pytest.approx(b.primal_value, rel=2e-6)
    assert (a.predict(chunked(X)).compute() == b.predict(X)).all()
    assert "200 of 200 rows" in str(a)


def test_an_intercept_that_is_not_unique_is_the_midpoint():
    X, y = np.array([[0.0], [1.0], [3.0], [6.0]]), np.array([-1, -1, 1, 1])
    ours, theirs = (
        ed.solve(ed.soft_margin_svm(rows, y, 1e-3, intercept=True))
        for rows in (chunked(X, (1, 3)), X)
    )
    assert ours.intercept_interval == pytest.approx(theirs.intercept_interval, abs=1e-5)
    assert ours.intercept == pytest.approx(theirs.intercept, abs=1e-5)


def test_inseparable_rows_get_a_witness_and_constant_targets_a_perfect_fit():
    X, y = random_data("hinge", n=200)
    witness = ed.solve(ed.hard_margin_svm(chunked(X), y, intercept=True)).witness
    assert abs((witness.weights * y[witness.rows]) @ X[witness.rows]).max() < 1e-14
    flat = ed.solve(ed.Problem(chunked(X), np.full(200, 0.1), "squared", lam=1, intercept=True))
    assert (flat.status, flat.primal_value) == ("optimal", 0)


def test_bad_values_in_any_block_and_what_needs_memory_are_refused():
    X, y = random_data("hinge", n=200)
    bad, weights = X.copy(), np.ones(200)
    bad[150, 2], weights[199] = np.nan, -1
    for arguments, message in [
        ({"X": chunked(bad)}, r"X\[150, 2\] is NaN"),
        ({"y": bad[:, 2], "loss": "squared"}, r"y\[150\] is NaN"),
        ({"sample_weight": da.from_array(weights)}, r"sample_weight\[199\] is negative"),
        ({"y": np.repeat([0, 1, 2], [70, 121, 9])}, "y has 3 labels"),
        ({"y": y[:-1]}, "y must have one entry for each of X's 200 rows"),
        ({"sample_weight": y > 0, "intercept": True}, "only one class has positive"),
        ({"kernel": "rbf"}, "kernel cannot go with Dask"),
    ]:
        with pytest.raises(ed.InputError, match=message):
            ed.Problem(**{"X": chunked(X), "y": y, "loss": "hinge", "lam": 1} | arguments)
    for backend in ("sdca", "osqp"):
        with pytest.raises(ed.UnsupportedError, match=r"Dask input.*These can: auto, newton$"):
            ed.solve(ed.Problem(chunked(X), y, "hinge", lam=1), backend)


def test_a_cluster_matches_memory_even_if_a_worker_is_killed():
    settings = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(host="127.0.0.1", **settings) as cluster, Client(cluster) as client:
        X, y = random_data("hinge", n=200)
        assert_matches(X, y, "logistic", 0.01, chunked(X), intercept=True)
        workers, killed = list(client.run(os.getpid).values()), []

        def kill_one(record):
            if record.iteration == 3 and not killed:
                killed.append(os.kill(workers[0], signal.SIGKILL))

        solution = ed.solve(stated(chunked(X), y, "hinge", 0.01), progress=kill_one)
        assert killed
        assert workers[0] not in client.run(os.getpid).values()
        assert_proved(Gathered(solution), X, y, "hinge", 0.01)


def test_a_frame_is_matched_by_name_and_a_bad_entry_is_placed():
    frame = pd.DataFrame({"a": [1.0, 2, 3, 4], "b": [0.0, 1, 0, 1]})
    solution = ed.solve(ed.Problem(frame, [10.0, 20, 30, 40], "squared", lam=1e-6))
    swapped = dd.from_pandas(frame[["b", "a"]], npartitions=2)
    np.testing.assert_allclose(solution.predict(swapped).compute(), solution.predict(frame))
    with pytest.raises(ed.InputError, match=r"block 1 of X: X\[0, 0\] is NaN"):
        solution.predict(swapped.mask(swapped == 3)).compute()
