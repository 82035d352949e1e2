"""A table's separator, and its lines without quotes, so that each line is one row."""

import csv
import re
from typing import Any

import polars as pl
from clevercsv import Detector

from erm_dual.errors import InputError

SHIELD = "\x1f"  #: stands for a separator that was inside quotes


def separator_of(rows: pl.Series) -> str:
    """CleverCSV's choice. It gets the last of the first rows, less what could pass for quotes."""
    text = re.sub(r"""("[^"]*")+|['"`~\\]""", "q", "\n".join(rows.head(50)))
    sample = [line.strip()[:500] for line in text.split("\n")[-30:]]
    marks = [mark for mark in "\t;,| " if 2 * sum(mark in line for line in sample) >= len(sample)]
    # Text is full of commas and spaces, but a tab on most lines can only be a separator.
    dialect = Detector().detect("\n".join(sample), delimiters=["\t"] if "\t" in marks else marks)
    return (dialect and dialect.delimiter) or [*marks, "\t"][0]


def unquoted(path: str, lines: pl.Series, kept: pl.Series, separator: str) -> pl.Series:
    """A kept row that spans several lines moves to its first, and leaves the others empty."""
    cell = f'("[^"{separator}]*"|[^"{separator}]*)'
    needless = lines.str.contains(f"^{cell}([{separator}]{cell})*$")
    lines = lines.str.replace_all('"', "", literal=True).zip_with(needless, lines)
    if not (others := (kept & ~needless).arg_true().to_list()):
        return lines
    text = lines.to_list()
    form: dict[str, Any] = {"delimiter": separator, "skipinitialspace": True}
    for i in others:
        reader = csv.reader((text[k] + " " for k in range(i, len(text))), **form)
        try:
            cells = next(reader)
            if (span := reader.line_num) > 1:  # a stray quote would swallow rows
                next(csv.reader(text[i : i + span], strict=True, **form))
        except csv.Error as error:
            raise InputError(f"{path}, line {i + 1}: a quote is not closed") from error
        row = separator.join([cell.strip().replace(separator, SHIELD) for cell in cells])
        text[i : i + span] = [row] + [""] * (span - 1)
    return pl.Series(text)
