"""CSV, TSV and their kin, as a data set."""

import re
from functools import cache, partial
from typing import Any

import numpy as np
import polars as pl
import scipy.sparse as sp
from numpy.typing import NDArray

from erm_dual.arrays import Floats, Matrix
from erm_dual.checks import LARGEST
from erm_dual.errors import InputError
from erm_dual.files import cells
from erm_dual.files.columns import Columns, listing
from erm_dual.files.data import Data, Layout, Reading
from erm_dual.files.grid import Grid

#: With more one-hot columns than this, X is sparse.
_DENSE_CATEGORIES = 100
_TRUTHS = r"(?i)^\s*true\s*$", r"(?i)^\s*false\s*$"
_TOTAL = r"(?i)^(grand )?(totals?|sum)\W*$"


class Table:
    """Reads a table's columns as numbers, labels or categories, and says where a bad cell is.

    Without a `reading` it is a bare array, and no message offers an option.
    """

    def __init__(self, path: str, text: pl.Series, reading: Reading | None = None) -> None:
        self._is_bare, reading = reading is None, reading or Reading()
        like, self.reading = reading.like, reading
        given = [reading.target, reading.weights, *reading.ignore, *reading.one_hot]
        known = [name for name in given if name and not cells.is_number(name)]
        known += like.columns if like is not None and like.named else []
        self.grid = grid = Grid(path, text, reading, {name.casefold() for name in known})
        self._values = cache(partial(_as_numbers, grid.cells))
        filled = grid.matches(r"\S", 1)[0] | np.array(grid.header or False, bool)
        if not filled.all():
            filled |= grid.matches(r"\S").any(axis=0)
        self.columns = Columns(path, grid.header, np.flatnonzero(filled).tolist())
        self.notes = [f"line {line} is left out as a comment" for line in grid.commented[:5]]

    def place(self, row: int, position: int) -> str:
        return f"{self.grid.path}, line {self.grid.lines[row]}, {self.columns.describe(position)}"

    def decimal_mark(self, positions: list[int]) -> str:
        """That of these columns. 1.234 is taken at its word, but not between semicolons, or if
        the training file had decimal commas.
        """
        if self.reading.decimal:
            return self.reading.decimal
        grid, like = self.grid, self.reading.like
        has_commas = grid.separator == ";" or (like is not None and like.decimal == ",")
        usual, other = (",", ".") if has_commas else (".", ",")
        for first in (1 + 1000 // grid.width, None):
            columns, rows = grid.matches("[.,]", first).T[positions].nonzero()
            marked = rows * grid.width + np.array(positions, np.intp)[columns]
            text = grid.cells.gather(marked).str.strip_chars()
            if mark := cells.decimal_mark(text):
                return mark
            if grid.cut == ",":  # so no cell holds one
                return "."
        for k in text.str.contains(rf"^[-+]?\d+[{other}]\d{{3}}$").arg_true()[:1]:
            raise InputError(
                f"{self.place(*divmod(marked[k], grid.width))}: the mark in {text[k]!r} may stand"
                " before decimals or between thousands. Give --decimal . or --decimal ,"
            )
        return usual if len(marked) else "."

    def numbers(self, positions: list[int], mark: str, infinite: bool = False) -> Floats:
        """These columns as a C-ordered matrix. One of nothing but TRUE and FALSE is 1 and 0."""
        values, width = self._values(mark), self.grid.width
        X = values.to_numpy().reshape(-1, width).take(positions, axis=1)
        if np.isnan(X[0]).any():
            true, false = (self.grid.matches(word)[:, positions] for word in _TRUTHS)
            np.copyto(X, true, where=(true | false).all(axis=0))
        if X.min() > -LARGEST and X.max() < LARGEST:
            return X
        if (usable := (np.abs(X) < LARGEST) | (np.isinf(X) & infinite)).all():
            return X
        row, column = map(int, np.unravel_index(usable.argmin(), X.shape))
        position, text = positions[column], self.grid.column(positions[column])
        values = values.gather_every(width, position)
        cause = cells.complaint(text[row], values[row])
        if self._is_bare:
            cause += ". This file must hold only numbers, in their order"
        elif values.is_null().all():
            name = self.columns.names[position]
            cause += f". The column holds no numbers: leave it out with --ignore {name!r}"
            cause += f", or make features of its values with --one-hot {name!r}" * bool(text[row])
        elif row == 0 and self.grid.header is None and not re.match(cells.MISSING, text[row]):
            cause += f". If this line is the header, give --header {self.grid.lines[0]}"
        raise InputError(f"{self.place(row, position)}: {cause}")

    def refuse_totals(self, X: Floats) -> None:
        """A spreadsheet's row of sums would pass for a row of data."""
        sums = np.isclose(X[:-1].sum(axis=0), X[-1], rtol=1e-3, atol=0)[X[-1] != 0]
        is_titled = any(re.search(_TOTAL, cell) for cell in self.grid.row(self.grid.lines[-1]))
        is_no_accident = len(X) > 20 and len(sums) > 1 and sums.all()
        if is_no_accident or (is_titled and len(X) > 2 and sums.any()):
            raise InputError(
                f"{self.grid.path}, line {self.grid.lines[-1]}: this row holds the sums of the rows"
                ' above it. Delete it, or put "# " before it'
            )

    def targets(self, position: int, mark: str) -> NDArray[Any]:
        values = self._values(mark).gather_every(self.grid.width, position)
        text = partial(self.grid.column, position)
        return cells.targets(values, text, self.reading.labels, lambda i: self.place(i, position))

    def indicators(self, position: int, values: list[str] | None) -> tuple[Matrix, list[str]]:
        """A column of 0 and 1 for each of the `values`, by default those that occur."""
        text = self.grid.column(position).str.normalize("NFC")
        for row in (text == "").arg_true()[:1]:
            raise InputError(f"{self.place(row, position)}: {cells.complaint('')}")
        values = sorted(text.unique()) if values is None else values
        codes = text.cast(pl.Enum(values), strict=False).to_physical()
        if codes.has_nulls():
            unseen = listing(text.filter(codes.is_null()).unique(maintain_order=True))
            self.notes.append(f"{self.columns.describe(position)} has new values: {unseen}")
        where = codes.is_not_null().arg_true().to_numpy(), codes.drop_nulls().to_numpy()
        return sp.csr_array((np.ones(len(where[0])), where), (len(text), len(values))), values


def _as_numbers(text: pl.Series, mark: str) -> pl.Series:
    return cells.in_blocks(partial(cells.numbers, mark=mark), text).rechunk()


def read_table(path: str, text: pl.Series, reading: Reading) -> Data:
    table, like = Table(path, text, reading), reading.like
    columns, notes = table.columns, table.notes
    coded: dict[int, list[str] | None]
    if like is not None and like.features:
        features, target, weights = columns.roles_like(like, reading)
        pairs = zip(features, like.features, strict=True)
        coded = {i: like.categories[name] for i, name in pairs if name in like.categories}
    else:
        features, target, weights = columns.roles(reading)
        columns.require_distinct([*features] if target is None else [*features, target])
        coded = {i: None for i in columns.chosen("--one-hot", reading.one_hot) if i in features}
        if target is not None and reading.target is None:
            notes.append(f"the target is {columns.describe(target)}; --target chooses another")
        notes += [f"column {i + 1} is taken for the rows' names" for i in columns.index - {target}]
    numeric = [i for i in features if i not in coded]
    mark = table.decimal_mark([i for i in (*numeric, target, weights) if i is not None])
    blocks = [table.numbers(numeric, mark)] if numeric else []
    if numeric and like is None:
        table.refuse_totals(blocks[0])
    categories = {}
    for i in filter(coded.__contains__, features):
        block, categories[columns.names[i]] = table.indicators(i, coded[i])
        blocks.append(block)
    X = _joined(blocks, sum(map(len, categories.values())))
    try:
        y = None if target is None else table.targets(target, mark)
    except InputError as error:
        if like is None:
            raise
        y = None
        notes.append(f"the predictions are not scored, because of {error}")
    layout = Layout(
        X.shape[1],
        [name for i, name in columns.names.items() if i not in columns.index],
        columns.named,
        [columns.names[i] for i in numeric] + list(categories),
        None if target is None else columns.names[target],
        categories,
        decimal=mark,
    )
    sample_weight = None if weights is None else table.numbers([weights], mark)[:, 0]
    return Data(path, X, y, layout, sample_weight, table.grid.lines, notes)


def _joined(blocks: list[Matrix], categories: int) -> Matrix:
    if categories > _DENSE_CATEGORIES:
        return sp.hstack([sp.csr_array(block) for block in blocks], format="csr")
    if categories == 0:
        return blocks[0]
    return np.hstack([part if isinstance(part, np.ndarray) else part.toarray() for part in blocks])
