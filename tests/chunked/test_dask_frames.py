"""Each row of a Dask frame meets its own target and weight, or the input is refused."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, futures_of

import erm_dual as ed

N = 2000
LEFT = pd.DataFrame(np.random.default_rng(0).normal(size=(N, 2)), columns=["a", "b"])
LEFT["id"] = range(N)
#: Rows of weight 0 have wrong targets, so a weight that goes astray shows too.
TABLE = LEFT.assign(s=1.0 * (LEFT.id % 3 > 0), y=2 * LEFT.a - LEFT.b + 9 * (LEFT.id % 3 == 0))
MIXED = TABLE.sample(frac=1, random_state=0)
COLUMNS = ["a", "b"]


@pytest.fixture
def client():
    settings = {"n_workers": 1, "threads_per_worker": 2, "dashboard_address": "127.0.0.1:0"}
    with Client(processes=False, host="127.0.0.1", protocol="tcp", **settings) as client:
        yield client


def merged():
    right = MIXED[["id", "y", "s"]].reset_index(drop=True)
    return dd.from_pandas(LEFT, 4).merge(dd.from_pandas(right, 4), on="id")


def assert_paired(X, y, s):
    problem = ed.Problem(X, y, "squared", C=1e6, sample_weight=s)
    assert ed.solve(problem).w == pytest.approx([2, -1], abs=1e-4)
    fitted = ed.ERMRegressor(C=1e6).fit(X, y, s)
    assert fitted.score(X, y, s) == pytest.approx(1)
    assert fitted.coef_ == pytest.approx([2, -1], abs=1e-4)


FRAMES = {
    "plain": lambda: dd.from_pandas(TABLE, 3),
    "repeated labels": lambda: dd.from_pandas(TABLE.set_index(TABLE.id % 7), 3),
    "merged": merged,
    "merged and persisted": lambda: merged().persist(),
    "merged and filtered": lambda: merged().query("a > -1").reset_index(drop=True),
    "sorted with ties": lambda: dd.from_pandas(TABLE.assign(k=TABLE.id % 50), 3).set_index("k"),
    "unseeded": lambda: dd.from_pandas(TABLE, 3).map_partitions(lambda part: part.sample(frac=1)),
}


@pytest.mark.parametrize("name", FRAMES)
def test_columns_of_one_frame_are_paired(name):
    frame = FRAMES[name]()
    assert_paired(frame[COLUMNS], frame.y, frame.s)


def test_columns_of_a_merge_are_paired_on_a_cluster(client):
    frame = merged()
    held = ed.Problem(frame[COLUMNS], frame.a, "squared", C=1e6)  # an earlier order of the same X
    assert_paired(frame[COLUMNS], frame.y, frame.s)
    assert ed.solve(held).w == pytest.approx([1, 0], abs=1e-4)
    with pytest.raises(ed.InputError, match="by position"):
        ed.Problem(frame[COLUMNS].values, frame.y.values, "squared", C=1)


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_frames_from_files_are_paired(kind, tmp_path):
    getattr(dd.from_pandas(TABLE, 3), f"to_{kind}")(tmp_path)
    frame = dd.read_parquet(tmp_path) if kind == "parquet" else dd.read_csv(tmp_path / "*")
    assert_paired(frame[COLUMNS], frame.y, frame.s.compute())
    frame = frame.persist()
    assert_paired(frame[COLUMNS], frame.y, frame.s)


def test_unique_labels_are_matched_across_collections():
    frame, other = dd.from_pandas(TABLE, 3), dd.from_pandas(MIXED, 2, sort=False)
    assert_paired(frame[COLUMNS], other.y, MIXED.s)
    assert_paired(MIXED[COLUMNS], frame.y, frame.s)
    assert_paired(frame[COLUMNS].shuffle("a"), frame.y, frame.s.persist())
    shuffled = frame.shuffle("id")
    assert_paired(shuffled[COLUMNS].persist(), shuffled.y.persist(), shuffled.s)
    labels = (2 * MIXED.a > MIXED.b).map({True: "yes", False: "no"})
    fitted = ed.ERMClassifier("logistic").fit(frame[COLUMNS], labels)
    assert fitted.score(frame[COLUMNS], labels) > 0.99


def test_arrays_cut_from_one_shuffled_array_are_paired():
    array = merged()[["a", "b", "y", "s"]].to_dask_array(lengths=True)
    assert_paired(array[:, :2], array[:, 2], array[:, 3])


def test_what_cannot_be_matched_is_refused():
    frame, plain = merged(), dd.from_pandas(TABLE, 3)
    fitted = ed.ERMRegressor().fit(plain[COLUMNS], plain.y)
    for X, y, message in [
        (frame[COLUMNS].persist(), frame.y.persist(), "labels repeat"),
        (frame[COLUMNS], frame.y.compute(), "labels repeat"),
        (frame[COLUMNS].compute(), frame.y, "labels repeat"),
        (frame[COLUMNS], TABLE.y.to_numpy(), "by position"),
        (frame[COLUMNS].values, frame.y.values, "by position"),
        (plain[COLUMNS], TABLE.y[1:], "only one of them has the label 0"),
    ]:
        for use in (fitted.fit, fitted.score, lambda X, y: ed.Problem(X, y, "squared", C=1)):
            with pytest.raises(ed.InputError, match=message):
                use(X, y)


def test_in_memory_rows_are_paired_by_position():
    y = TABLE.y.set_axis(MIXED.index)
    assert_paired(TABLE[COLUMNS], y, TABLE.s)


def test_only_an_array_that_is_in_the_graph_is_persisted(client):
    lazy = da.random.default_rng(0).standard_normal((2000, 20), chunks=(500, 20))
    embedded, y = da.from_array(lazy.compute(), 500), np.arange(2000) % 2
    for rows, is_persisted in ((lazy, False), (embedded, True)):
        problem = ed.Problem((rows - np.zeros(20)) / np.ones(20), y, "logistic", C=1)
        assert bool(futures_of(problem.X)) == is_persisted


def test_sparse_columns_give_sparse_blocks():
    frame = dd.from_pandas(TABLE.astype({"b": pd.SparseDtype(float, 0)}), 3)
    assert ed.Problem(frame[COLUMNS], frame.y, "squared", C=1).design.is_sparse
    assert_paired(frame[COLUMNS], frame.y, frame.s)
