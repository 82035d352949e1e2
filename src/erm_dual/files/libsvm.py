"""LIBSVM text: on each line a target, and then index:value for each feature that is not 0."""

import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
import scipy.sparse as sp
from numpy.typing import NDArray

from erm_dual.compiled.threads import default_threads
from erm_dual.errors import InputError
from erm_dual.files import cells
from erm_dual.files.data import MOST_FEATURES, Data, Layout, Reading

_PAIRS = r"^\s*(\S+\s+)?(qid:\d+\s+)?-?\d+:[^\s;:,]*(,\d+)?(\s+\S+:|\s+[^\s\d]\S*$|\s*#|\s*$)"
_BLOCK = 2**21  # characters that are split at a time, which bounds the memory that this takes


def is_libsvm(lines: list[str]) -> bool:
    """Whether half of the first rows that hold more than a target begin as this format's do."""
    rows = [line[:200] for line in lines[:1000] if not re.match(r"\s*(#|[^\s:,;]*\s*$)", line)]
    return 2 * sum(bool(re.match(_PAIRS, row)) for row in rows) >= max(len(rows), 1)


def read_libsvm(path: str, text: list[str], reading: Reading) -> Data:
    rows = pl.Series(text, dtype=pl.String)
    if rows.str.contains("#|qid:").any():
        rows = rows.str.replace("#.*", "").str.replace(r"\sqid:\d+", "")
    if rows.str.contains(r"[\s&&[^ ]]|  ").any():
        rows = rows.str.replace_all(r"\s+", " ")
    rows = rows.str.strip_chars(" ")
    lines = np.flatnonzero((rows != "").to_numpy()) + 1
    rows = rows.filter(rows != "")
    labels = rows.str.extract(r"^([^ :]+)(?: |$)")
    pairs = rows.str.replace(r"^[^ :]+(?: |$)", "")
    y = None
    if reading.like is None or labels.null_count() < len(labels):
        y = _targets(path, labels, lines, reading)
    counts = pairs.str.count_matches(" ", literal=True).to_numpy() + (pairs != "").to_numpy()
    indptr = np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])
    ends = np.cumsum(pairs.str.len_bytes().to_numpy(), dtype=np.int64)
    cuts = np.unique([0, *np.searchsorted(ends, range(0, ends[-1], _BLOCK)), len(ends)])
    blocks = [(pairs[a:b], lines[a:b], indptr[a : b + 1]) for a, b in pairwise(cuts.tolist())]
    with ThreadPoolExecutor(default_threads()) as pool:
        parts = zip(*pool.map(partial(_entries, path), *zip(*blocks, strict=True)), strict=True)
        indices, values = map(np.concatenate, parts)
    base = _index_base(path, indices, indptr, lines, reading)
    width = int(indices.max(initial=base)) + 1 - base
    X = sp.csr_array((values, indices - base, indptr.astype(np.int32)), (len(rows), width))
    _require_distinct(path, X, lines, base)
    return Data(path, X, y, Layout(width, index_base=base), lines=lines)


def _targets(path: str, labels: pl.Series, lines: NDArray[Any], reading: Reading) -> NDArray[Any]:
    if labels.has_nulls():
        line = lines[labels.is_null().arg_true()[0]]
        raise InputError(f"{path}, line {line}: there is no target before the first index:value")
    values = labels.cast(pl.Float64, strict=False)
    return cells.targets(labels, values, reading.labels, lambda row: f"{path}, line {lines[row]}")


def _line_of(entry: int, indptr: NDArray[Any], lines: NDArray[Any]) -> int:
    return int(lines[np.searchsorted(indptr, indptr[0] + entry, side="right") - 1])


def _entries(
    path: str, pairs: pl.Series, lines: NDArray[Any], indptr: NDArray[Any]
) -> tuple[NDArray[Any], NDArray[Any]]:
    """The indices and values of a block of rows."""
    tokens = pairs.filter(pairs != "").str.split(" ").explode()
    index, value = tokens.str.splitn(":", 2).struct.unnest()
    indices, values = index.cast(pl.Int32, strict=False), value.cast(pl.Float64, strict=False)
    allowed = indices.is_between(0, MOST_FEATURES).fill_null(False) & value.is_not_null()
    if (entry := cells.first_unusable(values.set(~allowed, None))) is None:
        return indices.to_numpy(), values.to_numpy()
    if allowed[entry]:
        cause = cells.complaint(value[entry], values[entry])
    elif index[entry].isdecimal() and value[entry] is not None:
        cause = f"the feature index is beyond the limit of {MOST_FEATURES:,}"
    else:
        cause = "expected index:value, with a whole index that is not negative"
    token, line = cells.shortened(tokens[entry]), _line_of(entry, indptr, lines)
    raise InputError(f"{path}, line {line}, at {token!r}: {cause}")


def _index_base(
    path: str, indices: NDArray[Any], indptr: NDArray[Any], lines: NDArray[Any], reading: Reading
) -> int:
    """The base that was asked for, or that of the training data; else 1, unless there is a 0."""
    base, has_zero = reading.index_base, indices.min(initial=1) == 0
    if base is None and reading.like is not None:
        base = reading.like.index_base
    if base == 1 and has_zero:
        source = "--index-base says that they" if reading.index_base else "those of the model"
        raise InputError(
            f"{path}, line {_line_of(int(indices.argmin()), indptr, lines)}: there is a feature"
            f" index 0, but {source} start at 1. Give --index-base 0 for each file that starts at 0"
        )
    return int(not has_zero) if base is None else base


def _require_distinct(path: str, X: Any, lines: NDArray[Any], base: int) -> None:
    X.sort_indices()
    if not X.has_canonical_format:
        repeats = np.setdiff1d(np.flatnonzero(np.diff(X.indices) == 0) + 1, X.indptr)
        line, index = _line_of(repeats[0], X.indptr, lines), X.indices[repeats[0]] + base
        raise InputError(f"{path}, line {line}: the feature index {index} is there twice")
