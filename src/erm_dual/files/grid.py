"""Finds the cells of a table among the lines of a file: not its title, comments or empty rows."""

from collections.abc import Collection

import numpy as np
import polars as pl
from numpy.typing import NDArray

from erm_dual.errors import InputError
from erm_dual.files.cells import in_blocks, is_number, shortened
from erm_dual.files.data import Reading
from erm_dual.files.dialects import separator_of, unquoted
from erm_dual.files.headers import Head

#: "#" and a space, or "#" and no second cell. A row may begin with "#12" or "#N/A".
_COMMENT = r"^\s*#([ #]|[^,;\t|]*[,;\t|\s]*$)"
#: What a spreadsheet writes for a formula that failed. Alone in its row, it is still no comment.
_ERROR_CELL = r"^#(N/A|NAME\?|(DIV/0|NULL|NUM|REF|VALUE)!)"
#: A comment after a row's last cell, if that is a number, and outside quotes.
_REMARK = r'((?:^|[{}])\s*"?[-+]?[\d.][-+\d.,eE]*"?)\s+# [^"]*("[^"]*"[^"]*)*$'
_EMPTY = r'^[,;|"\s\x1a\x1f]*$'
_HEAD = 50  # the rows in which the header is sought
_SHORT_HEADER = 'Name every column, or put "# " before the header if it is only a title'


class Grid:
    """A table's `header`, if it has one, and its `cells`, row after row, `width` to a row.

    Args:
        known: names in lower case that the header is expected to hold.
    """

    def __init__(
        self, path: str, text: pl.Series, reading: Reading, known: Collection[str]
    ) -> None:
        self.path = path
        kept = ~text.str.contains(f"{_COMMENT}|{_EMPTY}") | text.str.contains(_ERROR_CELL)
        if not kept.any():
            raise InputError(f"{path} holds no data")
        self.separator = reading.separator or separator_of(text.filter(kept))
        self.cut = self.separator  #: or what stands in for it, if some cells hold it
        if self.separator == " ":
            text = text.str.strip_chars().str.replace_all(r"\s{2,}|[^\S ]", " ")
        if (kept & text.str.contains("# ", literal=True)).any():
            text = text.str.replace(_REMARK.format(self.separator), "$1")
        if text.str.contains('"', literal=True).any():
            text, self.cut = unquoted(path, text, kept, self.separator)
            kept &= ~text.str.contains(_EMPTY)
        self._text, lines = text, kept.arg_true().to_numpy() + 1
        head = Head(path, {line: self.row(line) for line in lines[:_HEAD].tolist()}, known)
        if (top := reading.header) is None:
            top = head.header() or self._commented_header(head, int(lines[0]) - 1)
        if not 0 <= top <= len(text):
            raise InputError(f"{path} has no line {top}")
        self.header = self.row(top, "" if kept[top - 1] else "# ") if top else None
        #: The line of each row.
        self.lines = lines[lines > (top or head.last_title)]
        if not len(self.lines):
            raise InputError(f"{path} has no rows of data")
        # R's write.table begins each row with its name, and leaves that column out of the header.
        lacks_name = self.header is not None and len(self.header) == head.width - 1
        cuts = [text[int(line) - 1].count(self.cut) for line in (top, self.lines[0])]
        if has_row_names := lacks_name and cuts[0] < cuts[1]:
            self.header = ["", *(self.header or ())]
        self.width = head.width if self.header is None else len(self.header)
        self.cells = self._cells(text.gather(self.lines - 1))
        if has_row_names and not _are_row_names(self.column(0)):
            raise InputError(
                f"{path}, line {top}: the header has {self.width - 1} names, but the rows have"
                f" {self.width} cells, and their first cells are not row names. {_SHORT_HEADER}"
            )
        left_out = (~kept).arg_true()
        others = text.gather(left_out)
        is_row = others.str.count_matches(self.cut, literal=True) + 1 == self.width
        #: The lines of comments that may be rows, which the user should hear of.
        self.commented = left_out.filter(is_row & others.str.contains("#") & (left_out >= top)) + 1

    def row(self, line: int, prefix: str = "") -> list[str]:
        """The cells of a line, up to its last that is not empty."""
        text = self._text[int(line) - 1].lstrip(prefix).rstrip(self.cut + " ")
        return [cell.strip() for cell in text.split(self.cut)]

    def column(self, position: int) -> pl.Series:
        return self.cells.gather_every(self.width, position).str.strip_chars()

    def matches(self, pattern: str, rows: int | None = None) -> NDArray[np.bool_]:
        """Rows by columns: whether each cell holds the pattern, in all rows or the first few."""
        cells = self.cells if rows is None else self.cells[: rows * self.width]
        found = in_blocks(lambda text: text.str.contains(pattern), cells)
        return found.to_numpy().reshape(-1, self.width)

    def _commented_header(self, head: Head, line: int) -> int:
        """NumPy's savetxt writes the names as a comment. Between spaces, so does any sentence."""
        row = self.row(line, "# ") if line and self._text[line - 1].startswith("#") else []
        fits = len(row) == head.width and not any(map(is_number, row))
        return line if fits and (self.separator != " " or head.is_known(row)) else 0

    def _cells(self, rows: pl.Series) -> pl.Series:
        """Each row must have `width` cells, and at most empty ones beyond them."""
        split = in_blocks(lambda text: text.str.split(self.cut), rows)
        counts = split.list.len().to_numpy()
        if (counts > self.width).any():
            filled = rows.str.strip_chars_end(self.cut + " ").str.count_matches(
                self.cut, literal=True
            )
            counts = np.maximum(np.minimum(counts, self.width), filled.to_numpy() + 1)
            split = split.list.head(self.width)
        for row in np.flatnonzero(counts != self.width)[:1].tolist():
            shown = shortened(rows[row].replace(self.cut, self.separator))
            others = "the other rows have" if self.header is None else "the header has"
            is_short = self.header is not None and row == 0 and counts[0] > self.width
            raise InputError(
                f"{self.path}, line {self.lines[row]}: {shown!r} has {counts[row]}"
                f" cell{'s' * int(counts[row] != 1)}, but {others} {self.width}"
                + f". {_SHORT_HEADER}"
                * bool(is_short)
            )
        return pl.concat(chunk.explode() for chunk in split.get_chunks())


def _are_row_names(cells: pl.Series) -> bool:
    """They are distinct words or whole numbers. R names a repeat of row 7 "7.1"."""
    fractions = cells.str.contains(r"^[-+]?\d*[.,]\d").sum()
    return cells.is_unique().all() and fractions < len(cells) / 2
