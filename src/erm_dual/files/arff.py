"""Weka's ARFF, which is read as a table whose header is made of the @attribute lines."""

import re
from dataclasses import replace

import polars as pl

from erm_dual.errors import InputError
from erm_dual.files.data import Data, Reading
from erm_dual.files.tables import read_table

_DATA = r"(?i)^\s*@data\s*(%|$)"
#: Text in either kind of quotes, a comment, a brace, or a run of other characters.
_TOKEN = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|%.*|[{}]|[^\s,{}%]+""")
_ESCAPES = {"t": "\t", "n": "\n", "r": "\r"}


def is_arff(lines: pl.Series) -> bool:
    return lines.str.contains(_DATA).any()


def read_arff(path: str, lines: pl.Series, reading: Reading) -> Data:
    """Each line keeps its number, so that the table's messages name the right one."""
    top = lines.str.contains(_DATA).arg_true()[0] + 1
    attributes = [
        row for row in map(_tokens, lines[:top]) if len(row) > 2 and row[0].lower() == "@attribute"
    ]
    names = [row[1] for row in attributes]
    table = [""] * (top - 1) + [_as_csv(names)]
    for line, row in enumerate(map(_tokens, lines[top:]), top + 1):
        if "{" in row:
            raise InputError(
                f"{path}, line {line}: ARFF's sparse rows and row weights, in braces, cannot be"
                " read. Save the data as dense ARFF without weights, or as LIBSVM text"
            )
        if row and len(row) != len(names):
            raise InputError(
                f"{path}, line {line}: there are {len(row)} values, but {len(names)} attributes"
            )
        table.append(_as_csv(row))
    if reading.like is None:  # the values of a nominal attribute are names, even if they are digits
        nominal = [_unquoted(row[1]) for row in attributes if row[2] == "{"]
        reading = replace(reading, one_hot=[*reading.one_hot, *nominal])
    reading = replace(reading, header=top, separator=",", decimal=".")
    return read_table(path, pl.Series(table), reading)


def _tokens(line: str) -> list[str]:
    tokens = _TOKEN.findall(line)
    return tokens[:-1] if tokens and tokens[-1].startswith("%") else tokens


def _unquoted(token: str) -> str:
    if token[0] not in "'\"" or token[-1] != token[0]:
        return token
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), token[1:-1])


def _as_csv(tokens: list[str]) -> str:
    return ",".join(
        '"' + _unquoted(token).replace('"', '""') + '"' if token[0] in "'\"" else token
        for token in tokens
    )
