"""From lines and cells of text to numbers and labels. A cell that is no number becomes null."""

import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from erm_dual.checks import LARGEST
from erm_dual.errors import InputError
from erm_dual.files.streams import decode
from erm_dual.runtime.threads import default_threads

#: What programs and people write where a value is missing.
MISSING = r"(?i)^(|[-?.]|n/?a|nan|null|[+-]?inf(inity)?|#(n/a|[a-z/0]+[!?]))$"
_THOUSANDS = "[, \u00a0\u202f'\u2019]"
_MINUS = "\u2212"
#: A number with a decimal point, whose digits may be in groups of three.
_NUMBER = (
    rf"^[-+{_MINUS}]?(([0-9]+|[1-9][0-9]{{0,2}}({_THOUSANDS}[0-9]{{3}})+)(\.[0-9]*)?|\.[0-9]+)"
    r"([eE][-+]?[0-9]+)?$"
)
_LIST = r"^([0-9]+(, ?[0-9]+)+|\[[0-9]+(, [0-9]+)+\])$"  # of numbered labels
_SWAPPED = {",": ".", ".": ","}
_SWAP, _matches_number = str.maketrans(_SWAPPED), re.compile(_NUMBER).match
_BLOCK = 2**21  # bytes of text that a thread takes at a time


def lines_of(path: str, content: bytes, encoding: str | None = None) -> pl.Series:
    return pl.Series(decode(path, content, encoding).split("\n"), dtype=pl.String)


def in_blocks(function: Callable[[pl.Series], pl.Series], text: pl.Series) -> pl.Series:
    """function(text), on all cores, and with little memory for what it holds meanwhile."""
    step = 1 + len(text) * _BLOCK // (1 + int(text.estimated_size()))
    if step >= len(text):
        return function(text)
    with ThreadPoolExecutor(default_threads()) as pool:
        return pl.concat(
            pool.map(lambda i: function(text[i : i + step]), range(0, len(text), step))
        )


def is_number(cell: str) -> bool:
    """With either decimal mark."""
    return bool(_matches_number(cell) or _matches_number(cell.translate(_SWAP)))


def decimal_mark(cells: pl.Series) -> str | None:
    """The mark of the first number that can be read in one way only, unlike 12 and 1,234."""
    point, comma = (
        text.str.contains(_NUMBER) for text in (cells, cells.str.replace_many(_SWAPPED))
    )
    decisive = point.filter(point != comma)
    return None if decisive.is_empty() else "." if decisive[0] else ","


def numbers(cells: pl.Series, mark: str) -> pl.Series:
    """Each attempt is dearer than the last, and gets only the cells that are left."""
    cells = cells if mark == "." else cells.str.replace_many(_SWAPPED)
    values = cells.cast(pl.Float64, strict=False)
    for tidied in (lambda text: text.str.strip_chars(), _ungrouped):
        if len(left := values.is_null().arg_true()):
            values.scatter(left, tidied(cells.gather(left)).cast(pl.Float64, strict=False))
    return values


def _ungrouped(cells: pl.Series) -> pl.Series:
    cells = cells.str.strip_chars()
    cells = cells.set(~cells.str.contains(_NUMBER), None)
    return cells.str.replace_all(_THOUSANDS, "").str.replace(_MINUS, "-")


def first_unusable(values: pl.Series) -> int | None:
    """The position of the first value that is null, NaN or too large."""
    usable = (values.abs() < LARGEST).fill_null(False)
    return None if usable.all() else usable.arg_min()


def complaint(cell: str, value: float | None = None) -> str:
    """Why a cell cannot be used as a number."""
    if not cell:
        return "the cell is empty"
    if re.match(MISSING, cell):
        return f"{cell!r} is a missing or infinite value"
    if value is not None:
        return f"{shortened(cell)!r} is beyond the limit of {LARGEST:g}"
    if is_number(cell):
        return f"{shortened(cell)!r} has another decimal mark than was expected"
    return f"{shortened(cell)!r} is not a number"


def several_labels(cell: str) -> str:
    """Why a target with a comma cannot be used."""
    return (
        f"the target {shortened(cell)!r} lists several labels, or has a comma as its decimal mark."
        " Each row must have one target, so train one model for each label of multilabel data"
    )


def shortened(text: str) -> str:
    return text if len(text) <= 40 else text[:37] + "..."


def targets(
    values: pl.Series, text: Callable[[], pl.Series], may_be_text: bool, place: Callable[[int], str]
) -> NDArray[Any]:
    """Numbers, as integers if all are whole; or else text, if the loss takes labels."""
    if (row := first_unusable(values)) is None:
        y = values.to_numpy()
        if np.abs(y).max() < 2**53:
            return y.astype(np.int64) if (y == np.rint(y)).all() else y
        if not may_be_text:
            return y
        # float64 has rounded these labels, so only their text can tell them apart.
        if not (whole := text().cast(pl.Int64, strict=False)).has_nulls():
            return whole.to_numpy()
    elif not may_be_text:
        raise InputError(f"{place(row)}: {complaint(text()[row], values[row])}")
    cells = text().str.normalize("NFC")
    # Among words, "NA" or "-" may be one of the two labels.
    words = cells.n_unique() <= 2 and values.is_null().all()
    for row in (cells == "" if words else cells.str.contains(MISSING)).arg_true()[:1]:
        raise InputError(f"{place(row)}: {complaint(cells[row])}")
    for row in (values.is_null() & cells.str.contains(_LIST)).arg_true()[:1]:
        raise InputError(f"{place(row)}: {several_labels(cells[row])}")
    return cells.to_numpy()
