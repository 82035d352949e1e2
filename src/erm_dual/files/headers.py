"""Tells a table's header from the title above it and the data below. In doubt, it is an error."""

import re
from collections import Counter
from collections.abc import Collection
from itertools import compress, takewhile
from typing import NoReturn

from erm_dual.errors import InputError
from erm_dual.files.cells import MISSING, is_number


class Head:
    """The cells of a table's first rows, by line; and names in lower case that it should have."""

    def __init__(self, path: str, rows: dict[int, list[str]], known: Collection[str]) -> None:
        self._path, self._rows, self._known = path, rows, known
        data = [row for row in rows.values() if any(map(is_number, row))] or [*rows.values()]
        counts = Counter(map(len, data))
        #: That of most of the rows that hold a number.
        self.width = max(counts, key=lambda width: (counts[width], width), default=0)
        self._last = [row for row in data if len(row) == self.width][-5:]
        self._numeric = [any(map(is_number, column)) for column in zip(*self._last, strict=True)]

    @property
    def last_title(self) -> int:
        """The last of the first lines that are too short for data, and hold no number; or 0."""
        return max(takewhile(self._is_title, self._rows), default=0)

    def _is_title(self, line: int) -> bool:
        row = self._rows[line]
        return len(row) < self.width and not any(map(is_number, row))

    def is_known(self, row: list[str]) -> bool:
        """Whether it has an expected name that is a word, or nothing but expected names."""
        hits = {cell for cell in row if cell.casefold() in self._known}
        return not all(map(is_number, hits)) or len(hits) == len(row) > 1

    def header(self) -> int:
        """The line of the last row of names above the first row of numbers, or 0."""
        numeric, found = sum(self._numeric), list[int]()
        for line, row in self._rows.items():
            cells = list(compress(row, self._numeric))
            numbers = sum(map(is_number, cells))
            words = sum(not re.match(MISSING, cell) for cell in cells) - numbers
            if len(row) >= self.width - 1 and self.is_known(row):
                return line
            if len(row) < self.width:
                continue
            has_index = not row[0] and self._begins_with_row_numbers()
            if numbers > words and self._counts_from_zero(row, has_index):
                return line if words or has_index else self._ambiguous(f"line {line}")
            if numbers > words:
                break
            if words > numbers and words >= numeric - 1:
                found.append(line)
        if not numeric:
            raise InputError(
                f"{self._path} is neither LIBSVM text nor a table with numbers. For a table of"
                " text, give --header LINE (0 for none) and --one-hot COLUMN"
            )
        if not found:
            return self._short_header()
        line = found[-1]
        if line - 1 in found and len(self._rows[line - 1]) == len(self._rows[line]):
            self._ambiguous(f"each of lines {line - 1} and {line}")  # such as names and units
        return line

    def _short_header(self) -> int:
        """Several words right above the data are a header with too few names, not a title.

        R writes such a header above rows that begin with their names, and calls a lone vector "x".
        """
        line = self.last_title
        row = self._rows.get(line, [])
        is_list = len(row) >= max(min(3, self.width - 1), 2) or (row == ["x"] and self.width == 2)
        if is_list and line + 1 in self._rows:
            return line
        for title in takewhile(self._is_title, self._rows):
            if len(self._rows[title]) == self.width - 1 > 1 and self._begins_with_row_numbers():
                self._ambiguous(f"line {title}")
        return 0

    def _begins_with_row_numbers(self) -> bool:
        cells = [row[0] for row in self._rows.values() if row[0] and len(row) == self.width]
        return len(set(cells)) == len(cells) > 0 and all(map(str.isdecimal, cells))

    def _counts_from_zero(self, row: list[str], has_index: bool) -> bool:
        """pandas names an array's columns 0, 1, 2, ... Among whole numbers, so may data begin."""
        numbers = [cell for cell in row if is_number(cell)]
        least = 3 + (numbers == row and all(map(str.isdecimal, self._last[-1][:-1])))
        return (has_index or len(numbers) >= least) and numbers == [*map(str, range(len(numbers)))]

    def _ambiguous(self, lines: str) -> NoReturn:
        raise InputError(
            f"{self._path}: {lines} may or may not be the header. Give --header LINE, or"
            " --header 0 if there is none"
        )
