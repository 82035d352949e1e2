"""The data that benchmarks run on: files from a folder, or bundled and generated sets."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from sklearn import datasets
from sklearn.feature_extraction.text import TfidfTransformer

#: A target with more distinct values than this is a regression target.
MOST_CLASSES = 20


def available(folder: Path | None) -> dict[str, Callable]:
    """By name, a function that loads (X, y)."""
    if folder is None:
        return BUILT_IN
    paths = [
        p for p in sorted(folder.iterdir()) if p.is_file() and p.suffix not in (".md", ".json")
    ]
    return {path.name.removesuffix(".npz"): partial(read, path) for path in paths}


def read(path: Path):
    """An .npz file with X and y, or with a CSR matrix's arrays and y; or LIBSVM text."""
    if path.suffix != ".npz":
        X, y = datasets.load_svmlight_file(path)
        X = sp.csr_matrix((X.data, X.indices, X.indptr), X.shape)  # peers want 32-bit indices
        return (X.toarray() if X.nnz > 0.5 * X.shape[0] * X.shape[1] else X), y
    with np.load(path) as arrays:
        if "X" in arrays:
            return np.ascontiguousarray(arrays["X"], dtype=float), arrays["y"].astype(float)
        indices, indptr = (arrays[name].astype(np.int32) for name in ("indices", "indptr"))
        X = sp.csr_matrix((arrays["data"].astype(float), indices, indptr), tuple(arrays["shape"]))
        return X, arrays["y"].astype(float)


def bytes_of(X) -> int:
    return X.data.nbytes + X.indices.nbytes + X.indptr.nbytes if sp.issparse(X) else X.nbytes


def is_classification(y) -> bool:
    return len(np.unique(y)) <= MOST_CLASSES


def is_counts(y) -> bool:
    return not is_classification(y) and y.min() >= 0 and bool((y == np.round(y)).all())


def is_text(X) -> bool:
    """Wide and sparse, with term counts for values."""
    return sp.issparse(X) and X.shape[1] > 5000 and bool((X.data == np.round(X.data)).all())


@cache
def prepared(folder: Path | None, name: str, scaling: str):
    """(X, y), with classes as -1 and +1 (the first half against the rest).

    `scaling` is "raw", "standardized" (sparse columns are scaled, not centred) or "tf-idf".
    """
    X, y = available(folder)[name]()
    if is_classification(y):
        classes = np.unique(y)
        y = np.where(y < classes[len(classes) // 2], -1.0, 1.0)
    if scaling == "tf-idf":
        X = sp.csr_matrix(TfidfTransformer().fit_transform(X))
    elif scaling == "standardized" and sp.issparse(X):
        variance = np.asarray(X.power(2).mean(axis=0) - np.square(X.mean(axis=0))).ravel()
        X = X.copy()
        X.data /= np.sqrt(np.where(variance > 1e-12, variance, 1.0))[X.indices]
    elif scaling == "standardized":
        X = (X - X.mean(axis=0)) / np.where(X.std(axis=0) > 0, X.std(axis=0), 1.0)
    return X, y


def _text(n=15_000, d=60_000, length=170):
    """Term counts from a mixture of topics with Zipf vocabularies."""
    rng = np.random.default_rng(0)
    topics, lengths = (
        rng.integers(20, size=n),
        1 + rng.lognormal(np.log(length), 0.8, n).astype(int),
    )
    rows = np.repeat(np.arange(n), lengths)
    words = (d ** rng.random(len(rows))).astype(int) - 1
    topical = rng.random(len(rows)) < 0.08
    words[topical] = (words[topical] + 50 + 1000 * topics[rows[topical]]) % d
    return sp.csr_matrix((np.ones(len(rows)), (rows, words)), (n, d)), topics.astype(float)


def _one_hot(n=40_000, fields=15):
    rng = np.random.default_rng(1)
    columns = 12 * np.arange(fields) + np.minimum(rng.geometric(0.35, (n, fields)) - 1, 11)
    X = sp.csr_matrix((np.ones(columns.size), columns.ravel(), fields * np.arange(n + 1)))
    scores = X @ rng.normal(size=X.shape[1])
    return X, 1.0 * (scores + 2 * rng.logistic(size=n) > np.quantile(scores, 0.75))


def _correlated(n, d, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d)) + rng.normal(size=(n, 5)) @ rng.normal(size=(5, d))
    scores = X @ rng.normal(size=d)
    return X * rng.lognormal(0, 1, d), scores / scores.std(), rng


def _dense_classes(n, d):
    X, scores, rng = _correlated(n, d, 2)
    return X, 1.0 * (scores + 0.3 * rng.logistic(size=n) > 0)


def _dense_counts(n, d):
    X, scores, rng = _correlated(n, d, 3)
    return X, rng.poisson(np.exp(2 + 0.6 * scores)).astype(float)


def _bundled(loader, **options):
    X, y = loader(return_X_y=True, **options)
    return np.ascontiguousarray(X, dtype=float), y.astype(float)


BUILT_IN = {
    "breast_cancer": partial(_bundled, datasets.load_breast_cancer),
    "digits": partial(_bundled, datasets.load_digits),
    "diabetes": partial(_bundled, datasets.load_diabetes, scaled=False),
    "generated_text": _text,
    "generated_one_hot": _one_hot,
    "generated_tall": partial(_dense_classes, 100_000, 30),
    "generated_wide": partial(_dense_classes, 300, 6000),
    "generated_counts": partial(_dense_counts, 30_000, 20),
}
