"""From columns of text to numbers and labels. A cell that is no number becomes null."""

import re
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from erm_dual.errors import InputError
from erm_dual.problem.checks import LARGEST

#: What programs and people write where a value is missing.
MISSING = r"(?i)^(|[-?.]|n/?a|nan|null|[+-]?inf(inity)?|#(n/a|[a-z/0]+[!?]))$"
_SPACES = " \u00a0\u202f'\u2019"  # between thousands, beside the mark that is not the decimal one
_OTHER = {".": ",", ",": "."}
_MINUS = "\u2212"
_TRUTH = "(?i)^(true|false)$"


def _grammar(mark: str) -> str:
    """A number with this decimal mark, whose digits may be in groups of three."""
    whole = rf"([0-9]+|[1-9][0-9]{{0,2}}([{_OTHER[mark]}{_SPACES}][0-9]{{3}})+)"
    return rf"^[-+{_MINUS}]?({whole}([{mark}][0-9]*)?|[{mark}][0-9]+)([eE][-+]?[0-9]+)?$"


_NUMBER = re.compile("|".join(map(_grammar, _OTHER)))


def is_number(cell: str) -> bool:
    return _NUMBER.match(cell) is not None


def decimal_mark(columns: Iterable[pl.Series]) -> str | None:
    """The mark of the first number that can be read in one way only, unlike 12 and 1,234."""
    for column in columns:
        marked = column.filter(column.str.contains("[.,]"))
        point, comma = (marked.str.contains(_grammar(mark)) for mark in ".,")
        if len(decisive := point.filter(point != comma)):
            return "." if decisive[0] else ","
    return None


def numbers(cells: pl.Series, mark: str = ".") -> pl.Series:
    if cells.str.contains(f"[{_OTHER[mark]}{_SPACES}{_MINUS}]").any():
        cells = cells.set(~cells.str.contains(_grammar(mark)), None)
        cells = cells.str.replace_all(f"[{_OTHER[mark]}{_SPACES}]", "").str.replace(_MINUS, "-")
    if mark == ",":
        cells = cells.str.replace(",", ".", literal=True)
    return cells.cast(pl.Float64, strict=False)


def features(cells: pl.Series, mark: str) -> pl.Series:
    """Numbers, or in a column of nothing but TRUE and FALSE, 1 and 0."""
    if cells.head(1).str.contains(_TRUTH).all() and cells.str.contains(_TRUTH).all():
        return (cells.str.to_lowercase() == "true").cast(pl.Float64)
    return numbers(cells, mark)


def first_unusable(values: pl.Series) -> int | None:
    """The position of the first value that is null, NaN or too large."""
    usable = (values.abs() < LARGEST).fill_null(False)
    return None if usable.all() else usable.arg_min()


def complaint(cell: str | None, value: float | None) -> str:
    """Why a cell cannot be used as a number."""
    if not cell:
        return "the cell is empty"
    if re.match(MISSING, cell):
        return f"{cell!r} is a missing or infinite value"
    if value is not None:
        return f"{cell!r} is beyond the limit of {LARGEST:g}"
    if is_number(cell):
        return f"{cell!r} has another decimal mark than was expected"
    return f"{shortened(cell)!r} is not a number"


def shortened(text: str) -> str:
    return text if len(text) <= 40 else text[:37] + "..."


def targets(
    cells: pl.Series, values: pl.Series, may_be_text: bool, place: Callable[[int], str]
) -> NDArray[Any]:
    """Numbers, as integers if all are whole; or else text, if the loss takes labels."""
    if (row := first_unusable(values)) is None:
        y = values.to_numpy()
        if np.abs(y).max() < 2**53:
            return y.astype(np.int64) if (y == np.rint(y)).all() else y
        if not may_be_text:
            return y  # as labels, such numbers are told apart only by their text
    elif not may_be_text:
        raise InputError(f"{place(row)}: {complaint(cells[row], values[row])}")
    # Among words, "NA" or "-" may be one of the two labels.
    words = cells.n_unique() <= 2 and values.is_null().all()
    missing = cells == "" if words else cells.str.contains(MISSING)
    if missing.any():
        row = missing.arg_true()[0]
        raise InputError(f"{place(row)}: {complaint(cells[row], None)}")
    return cells.to_numpy()
