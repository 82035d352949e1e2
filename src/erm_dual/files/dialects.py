"""A table's separator, and its lines without quotes, so that each line is one row."""

import csv
from typing import Any

import polars as pl
from clevercsv import Detector

from erm_dual.errors import InputError

#: ASCII's unit separator, which no cell holds.
UNIT = "\x1f"
#: Text in quotes, or a run of words. Its commas and spaces say nothing about the separator.
_PHRASE = r'("[^"]*")+|\p{L}+([.,]* +\p{L}+)+'
#: Likewise the spaces between thousands, in a cell beside a semicolon or a tab.
_GROUPS = r"\d{1,3}(?:[ \u00a0\u202f]\d{3})+"
_THOUSANDS = rf"([;\t]\S?){_GROUPS}|^\S?{_GROUPS}((?:,\d+)?[;\t])"


def separator_of(rows: pl.Series) -> str:
    """CleverCSV's choice, from the later of the first rows, which are below any title."""
    sample = rows[min(len(rows) - 1, 60) // 2 : 60].str.replace_all(_PHRASE, "q")
    sample = sample.str.replace_all(_THOUSANDS, "${1}0${2}")
    dialect = Detector().detect("\n".join(sample.str.strip_chars().str.head(500)), "\t;,| ")
    return (dialect and dialect.delimiter) or UNIT


def unquoted(path: str, lines: pl.Series, kept: pl.Series, separator: str) -> tuple[pl.Series, str]:
    """The lines, and what now separates their cells.

    A kept row that spans several lines moves to its first, and leaves the others empty.
    """
    cell = f'("[^"{separator}]*"|[^"{separator}]*)'  # one whose quotes are needless
    others = (kept & ~lines.str.contains(f"^{cell}([{separator}]{cell})*$")).arg_true().to_list()
    bare = lines.str.replace_all('"', "", literal=True)
    if not others:
        return bare, separator
    text, rows = lines.to_list(), dict[int, str]()
    form: dict[str, Any] = {"delimiter": separator, "skipinitialspace": True}
    for i in (i for i in others if i not in rows):
        reader = csv.reader((text[k] + " " for k in range(i, len(text))), **form)
        try:
            rows[i] = UNIT.join(next(reader))
            if (end := i + reader.line_num) > i + 1:  # a stray quote would swallow rows
                next(csv.reader(text[i:end], strict=True, **form))
                rows |= dict.fromkeys(range(i + 1, end), "")
        except csv.Error as error:
            raise InputError(f"{path}, line {i + 1}: a quote is not closed") from error
    bare = bare.str.replace_all(separator, UNIT, literal=True)
    return bare.scatter(list(rows), list(rows.values())), UNIT
