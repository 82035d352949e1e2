"""Seeded damage to each kind of file gives an InputError that names it, or a right result.

FUZZ_ROUNDS sets how many damaged copies of each file are tried.
"""

import gzip
import io
import json
import os
import random
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from data import random_data
from numpy.testing import assert_array_equal
from sample_files import LINEAR, RBF, npz
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

import erm_dual as ed
from erm_dual.files.answers import read_answer
from erm_dual.files.data import Reading
from erm_dual.files.libsvm_models import parse_model
from erm_dual.files.reading import read_data

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 40))
X, Y = random_data("hinge", n=12, d=3)
FRAME = pd.DataFrame(X, columns=["a", "b, c", "größe"]).assign(label=np.where(Y > 0, "sí", "no"))
TABLES = {
    "csv": FRAME.to_csv(index=False),
    "semicolons": FRAME.to_csv(sep=";", decimal=",", index=False),
    "spaces": FRAME.to_csv(sep=" ", header=False, index=False),
}
PIECES = [
    *(bytes([byte]) for byte in b'\0\t\n\r "#,-.:;[]{|\x1f\x81\xff'),
    *b"nan inf 1e999 0: qid:1 null true \xef\xbb\xbf \xc2\xb2 \xd9\xa3 4294967297".split(),
    b"# ",
    b"9" * 5000,
]


def damaged(content, path):
    """Writes each damaged copy to the path."""
    for seed in range(ROUNDS):
        rng, copy = random.Random(seed), bytearray(content)
        for _ in range(rng.choice([1, 1, 2, 5])):
            start = rng.randrange(len(copy) + 1)
            end = rng.choice([start, start + 1, start + 1, start + rng.randrange(40), len(copy)])
            pieces = [b"", rng.choice(PIECES), rng.choice(PIECES), rng.randbytes(1)]
            copy[start:end] = rng.choice([*pieces, copy[start:end] * 2])
        path.write_bytes(copy)
        yield bytes(copy)


def accepted(read, content, path):
    """The damaged copies that are read, each with its result."""
    refusals = []
    for copy in damaged(content, path):
        try:
            yield copy, read(str(path))
        except ed.InputError as error:
            refusals.append(str(error))
    assert refusals
    assert all(path.name in message and len(message) < 1000 for message in refusals)


def also_read_by(peer, copies):
    """Those of the accepted copies that the peer reads too, each with both results."""
    both = []
    for copy, ours in copies:
        with suppress(ValueError, OverflowError):
            both.append((copy, ours, peer(copy)))
    assert both
    return both


def data_in(path):
    return read_data(path, Reading())


@pytest.mark.parametrize("name", TABLES)
def test_no_whole_row_of_a_table_is_lost_or_changed(name, tmp_path):
    content = TABLES[name].encode()
    rows = dict(zip(content.splitlines()[-len(X) :], X.tolist(), strict=True))
    for copy, data in accepted(data_in, content, tmp_path / "table"):
        found = dict(zip(data.lines.tolist(), data.X.tolist(), strict=True))
        for line, text in enumerate(copy.splitlines(), 1):
            if text in rows:
                assert found[line] == rows[text], copy


def test_libsvm_text_agrees_with_scikit_learn_wherever_both_read_it(tmp_path):
    def scikit_learn(copy):
        return load_svmlight_file(io.BytesIO(copy.replace(b"\r", b"\n")))

    dump_svmlight_file(X * (X > -0.5), Y, stream := io.BytesIO(), zero_based=False)
    copies = accepted(data_in, stream.getvalue(), tmp_path / "rows")
    for copy, data, (rows, y) in also_read_by(scikit_learn, copies):
        assert_array_equal(data.X.toarray(), rows.toarray(), str(copy), strict=True)
        assert_array_equal(data.y.astype(float), y)


@pytest.mark.parametrize("kind", ["dense", "sparse", "gzip"])
def test_a_checksum_lets_only_the_same_data_through(kind, tmp_path):
    S = sp.csr_array(X)
    content = {
        "dense": npz(X=X, y=Y),
        "sparse": npz(data=S.data, indices=S.indices, indptr=S.indptr, shape=S.shape, y=Y),
        "gzip": gzip.compress(TABLES["csv"].encode(), mtime=0),
    }[kind]
    for _, data in accepted(data_in, content, tmp_path / "packed"):
        assert_array_equal(sp.csr_array(data.X).toarray(), X)


@pytest.mark.parametrize("kernel", [None, "rbf"])
def test_a_saved_solution_is_loaded_whole_or_not_at_all(kernel, tmp_path):
    solution = ed.solve(ed.soft_margin_svm(X, Y, kernel=kernel, intercept=True))
    solution.save(path := tmp_path / "model")
    for _, loaded in accepted(ed.load, path.read_bytes(), path):
        assert_array_equal(loaded.decision_function(X), solution.decision_function(X))
        assert_array_equal(loaded.alpha, solution.alpha)


@pytest.mark.parametrize("text", [LINEAR, RBF], ids=["liblinear", "libsvm"])
def test_a_model_file_gives_finite_numbers(text, tmp_path):
    def coefficients(path):
        model = parse_model(path, Path(path).read_bytes())
        return model.w if text is LINEAR else model.coef_by_row(training_rows, None, 1)

    training_rows = np.vstack([random_data("hinge", n=40, d=3)[0]] * 2)
    for _, found in accepted(coefficients, text.encode(), tmp_path / "model"):
        assert len(found) == (3 if text is LINEAR else 80)
        assert np.isfinite(found).all()


@pytest.mark.parametrize("written", [json.dumps, lambda w: json.dumps({"w": w})])
def test_an_answer_that_is_json_is_read_as_json(written, tmp_path):
    content = written(X[0].tolist()).encode()
    copies = accepted(partial(read_answer, name="w"), content, tmp_path / "answer")
    for _, answer, expected in also_read_by(partial(json.loads, parse_int=float), copies):
        np.testing.assert_equal(answer, expected if isinstance(expected, dict) else {"w": expected})


def test_a_vector_as_numpy_prints_it_gives_the_numbers_between_its_brackets(tmp_path):
    def split(copy):
        return [float(word) for word in copy.strip().strip(b"[]").replace(b",", b" ").split()]

    copies = accepted(partial(read_answer, name="w"), str(X[0]).encode(), tmp_path / "answer")
    for copy, answer, expected in also_read_by(split, copies):
        assert_array_equal(answer["w"], expected, str(copy))
