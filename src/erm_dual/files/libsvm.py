"""LIBSVM text: on each line a target, and then index:value for each feature that is not 0."""

import re
from itertools import takewhile
from typing import Any

import numpy as np
import polars as pl
import scipy.sparse as sp
from numpy.typing import NDArray

from erm_dual.errors import InputError
from erm_dual.files import cells
from erm_dual.files.data import MOST_FEATURES, Data, Layout, Reading

_PAIRS = r"^\s*(\S+\s+)?(qid:\d+\s+)?[-+]?\d+: *[^\s;:,]*(,\d+)?(\s+\S+:|\s+[^\s\d]\S*$|\s*#|\s*$)"
#: The comment that scikit-learn's dump_svmlight_file writes above the rows.
_STATED_BASE = re.compile(r"(?i)\s*#\s*column indices are (zero|one)-based")


def is_libsvm(lines: pl.Series) -> bool:
    """Whether half of the first rows that hold more than a target begin as this format's do."""
    rows = [row for row in lines[:1000].str.head(200) if not re.match(r"\s*(#|[^\s:,;]*\s*$)", row)]
    return 2 * sum(bool(re.match(_PAIRS, row)) for row in rows) >= max(len(rows), 1)


def read_libsvm(path: str, rows: pl.Series, reading: Reading) -> Data:
    stated = _stated_base(rows)
    if rows.str.contains(r"#|qid:|: |  |[^\S ]").any():
        rows = rows.str.replace_all(r"#.*|\sqid:\d+", "").str.replace_all(r"(:)\s+", "$1")
        rows = rows.str.replace_all(r"\s{2,}|[^\S ]", " ")
    rows = rows.str.strip_chars(" ")
    lines, rows = (rows != "").arg_true().to_numpy() + 1, rows.filter(rows != "")
    if rows.is_empty():
        raise InputError(f"{path} holds no data")
    labels, y = rows.str.extract(r"^([^ :]+)(?: |$)"), None
    if reading.like is None or labels.null_count() < len(labels):
        y = _targets(path, labels, lines, reading)
    entries = cells.in_blocks(_entries, rows)
    counts = rows.str.count_matches(" ", literal=True).to_numpy() + (y is None)
    indptr = np.concatenate([[0], np.cumsum(counts)]).astype(np.int32)
    indices, values = entries.struct.unnest()
    allowed = indices.is_between(0, MOST_FEATURES).fill_null(False)
    if (entry := cells.first_unusable(values.set(~allowed, None))) is not None:
        row = _row_of(entry, indptr)
        token = rows[row].split(" ")[entry - indptr[row + 1]]
        cause = _complaint(token, allowed[entry], values[entry])
        raise InputError(f"{path}, line {lines[row]}, at {cells.shortened(token)!r}: {cause}")
    columns = indices.to_numpy()
    base, source = _index_base(path, columns, stated, reading)
    if columns.min(initial=1) < base:
        raise InputError(
            f"{path}, line {lines[_row_of(int(columns.argmin()), indptr)]}: there is a feature"
            f" index 0, but {source} says that they start at 1. Give --index-base 0 for each file"
            " that starts at 0"
        )
    width = int(columns.max(initial=base)) + 1 - base
    X = sp.csr_array((values.to_numpy(writable=True), columns - base, indptr), (len(rows), width))
    _require_distinct(path, X, lines, base)
    is_doubtful = source is None and base == 1 and reading.like and reading.like.width != width
    notes = ["indices are taken to start at 1; --index-base 0 changes that"] if is_doubtful else []
    return Data(path, X, y, Layout(width, index_base=base), lines=lines, notes=notes)


def _targets(path: str, labels: pl.Series, lines: NDArray[Any], reading: Reading) -> NDArray[Any]:
    for row in labels.str.contains(",", literal=True).arg_true()[:1]:
        raise InputError(f"{path}, line {lines[row]}: {cells.several_labels(labels[row])}")
    for line in lines[labels.is_null().to_numpy()][:1]:
        raise InputError(f"{path}, line {line}: there is no target before the first index:value")
    values = labels.cast(pl.Float64, strict=False)
    return cells.targets(values, labels.clone, reading.labels, lambda i: f"{path}, line {lines[i]}")


def _entries(rows: pl.Series) -> pl.Series:
    """The index and the value of each pair, or null where they are not numbers."""
    pairs = rows.str.replace(r"^[^ :]+(?: |$)", "")
    tokens = pairs.filter(pairs != "").str.split(" ").explode()
    kinds = pl.Struct({"field_0": pl.Int32, "field_1": pl.Float64})
    return tokens.str.splitn(":", 2).cast(kinds, strict=False)


def _complaint(token: str, is_index_allowed: bool, value: float | None) -> str:
    index, colon, text = token.partition(":")
    if colon and is_index_allowed:
        return cells.complaint(text, value)
    if colon and index.isdecimal():
        return f"the feature index is beyond the limit of {MOST_FEATURES:,}"
    return "expected index:value, with a whole index that is not negative"


def _row_of(entry: int, indptr: NDArray[Any]) -> int:
    return int(indptr.searchsorted(entry, side="right")) - 1


def _stated_base(rows: pl.Series) -> int | None:
    for comment in takewhile(lambda row: row.lstrip()[:1] in ("", "#"), rows[:100]):
        if found := _STATED_BASE.match(comment):
            return int(found[1].lower() == "one")
    return None


def _index_base(
    path: str, indices: NDArray[Any], stated: int | None, reading: Reading
) -> tuple[int, str | None]:
    """The index of the first feature, and what says so. By default it is 1, unless 0 occurs."""
    like, has_zero = reading.like, indices.min(initial=1) == 0
    if reading.index_base is not None:
        return reading.index_base, "--index-base"
    if stated == 0 and like is not None and like.index_base == 1:
        # The training file may have started at 0 too, and only have left its first column empty.
        width = indices.max(initial=0) + 1
        if width > like.width or (width < like.width and not has_zero):
            raise InputError(
                f"{path} says that its indices start at 0, but the model's training file was read"
                " as starting at 1. Give --index-base 1 if both files number their features in"
                " the same way, and --index-base 0 if they do not"
            )
    if stated is not None:
        return stated, "the file's comment"
    if like is not None and like.index_base is not None:
        return like.index_base, "the model"
    return int(not has_zero), None


def _require_distinct(path: str, X: Any, lines: NDArray[Any], base: int) -> None:
    X.sort_indices()
    if not X.has_canonical_format:
        repeats = np.setdiff1d(np.flatnonzero(np.diff(X.indices) == 0) + 1, X.indptr)
        line, index = lines[_row_of(repeats[0], X.indptr)], X.indices[repeats[0]] + base
        raise InputError(f"{path}, line {line}: the feature index {index} is there twice")
