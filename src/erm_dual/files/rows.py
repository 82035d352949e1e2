"""Finds the rows of a table among the lines of a file: not its title, comments or empty rows."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np
import polars as pl

from erm_dual.errors import InputError
from erm_dual.files.cells import is_number, shortened
from erm_dual.files.dialects import SHIELD, separator_of, unquoted
from erm_dual.files.headers import Head

#: "#" and a space, or "#" and no second cell. A row may begin with "#12" or "#N/A".
_COMMENT = r"^\s*#([ #]|[^,;\t|]*[,;\t|\s]*$)"
_REMARK = r"((?:^|[,;\t| ])[-+]?[\d.]+)\s+# .*"  # a comment after a row's last number
_EMPTY = r'^[,;|"\s\x1a]*$'
_HEAD = 50  # the rows in which the header is sought


class Rows:
    """A table's header, if it has one, and its rows, each of `width` cells and free of quotes.

    Args:
        header: the line that holds the header, 0 if none does, or None to find it.
        known: names in lower case that the header is expected to hold.
    """

    def __init__(
        self, path: str, text: list[str], header: int | None, known: Collection[str] = ()
    ) -> None:
        self.path = path
        raw = pl.Series(text, dtype=pl.String)
        kept = ~raw.str.contains(f"{_COMMENT}|{_EMPTY}")
        if not kept.any():
            raise InputError(f"{path} holds no data")
        self.separator = separator_of(raw.filter(kept))
        if self.separator == " ":
            raw = raw.str.strip_chars().str.replace_all(r"\s+", " ")
        if raw.str.contains('"', literal=True).any():
            raw = unquoted(path, raw, kept, self.separator)
            kept &= ~raw.str.contains(_EMPTY)
        if (kept & raw.str.contains("# ", literal=True)).any():
            raw = raw.str.replace(_REMARK, "$1")
        self._raw, self.lines = raw, kept.arg_true().to_numpy() + 1
        head = Head(path, {int(line): self.cells(line) for line in self.lines[:_HEAD]}, known)
        line = (head.header() or self._commented_header(head)) if header is None else header
        if not 0 <= line <= len(raw):
            raise InputError(f"{path} has no line {line}")
        self.header = None
        if line:
            self.header = self.cells(line, "# " if re.match(_COMMENT, text[line - 1]) else "")
        self.lines = self.lines[self.lines > (line or head.last_title)]
        if not len(self.lines):
            raise InputError(f"{path} has no rows of data")
        self.width = head.width if self.header is None else len(self.header)
        self._body = self._even(raw.gather(self.lines - 1))
        left_out = raw.str.contains(_COMMENT) & ~kept
        widths = raw.filter(left_out).str.count_matches(self.separator, literal=True) + 1
        #: The lines of comments that may be rows, which the user should hear of.
        self.commented = [
            i + 1 for i in left_out.arg_true().filter(widths == self.width) if i >= line
        ]
        self.has_marks = b"." in self._body or b"," in self._body

    def text(self, columns: list[int], first: int | None = None) -> pl.DataFrame:
        """The cells of these columns, in all the rows or in the first few."""
        if not columns:
            return pl.DataFrame()
        frame = self._read(self._body, pl.String, columns=sorted(set(columns)), n_rows=first)
        cells = pl.all().fill_null("").str.replace_all(SHIELD, self.separator, literal=True)
        return frame.select(cells.str.strip_chars().str.normalize("NFC"))

    def plain_numbers(self, mark: str) -> pl.DataFrame:
        """Every cell as a number, or null unless it is plainly written with this decimal mark."""
        if mark == ".":
            return self._read(self._body, pl.Float64)
        body = self._body.replace(b".", b"_")
        return self._read(body, pl.Float64, decimal_comma=self.separator != ",")

    def _read(self, body: bytes, kind: type[pl.DataType], **options: Any) -> pl.DataFrame:
        """Columns are named by their positions."""
        return pl.read_csv(
            body,
            has_header=False,
            separator=self.separator,
            quote_char=None,
            schema={str(i): kind for i in range(self.width)},
            ignore_errors=True,
            **options,
        )

    def cells(self, line: int, prefix: str = "") -> list[str]:
        row = self._raw[int(line) - 1].lstrip(prefix).rstrip(self.separator + " ")
        return [cell.replace(SHIELD, self.separator).strip() for cell in row.split(self.separator)]

    def _commented_header(self, head: Head) -> int:
        """NumPy's savetxt writes the names as a comment. Between spaces, so does any sentence."""
        line = int(self.lines[0]) - 1
        row = self.cells(line, "# ") if line and self._raw[line - 1].startswith("#") else []
        fits = len(row) == head.width and not any(map(is_number, row))
        return line if fits and (self.separator != " " or head.is_known(row)) else 0

    def _even(self, rows: pl.Series) -> bytes:
        """The rows as one text, if each has `width` cells and at most empty ones beyond them."""
        counts = rows.str.count_matches(self.separator, literal=True).to_numpy() + 1
        if (counts > self.width).any():
            trimmed = rows.str.strip_chars_end(self.separator + " ")
            filled = trimmed.str.count_matches(self.separator, literal=True).to_numpy() + 1
            counts = np.maximum(np.minimum(counts, self.width), filled)
            padding = [self.separator * (self.width - count) for count in filled.tolist()]
            rows = trimmed + pl.Series(padding)
        for row in np.flatnonzero(counts != self.width)[:1].tolist():
            others = "the other rows have" if self.header is None else "the header has"
            raise InputError(
                f"{self.path}, line {self.lines[row]}: {shortened(rows[row])!r} has {counts[row]}"
                f" cell{'s' * int(counts[row] != 1)}, but {others} {self.width}"
                + (". If there is none, give --header 0" if self.header and row == 0 else "")
            )
        body: bytes = rows.str.join("\n").cast(pl.Binary).item()
        return body
