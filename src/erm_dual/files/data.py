"""A data set, how to read one, and what must be remembered to read the next in the same way."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from erm_dual.arrays import Floats, Matrix

#: The most features of a data set. Each vector of this length takes 256 MiB.
MOST_FEATURES = 2**25


@dataclass(frozen=True)
class Layout:
    """Where in its file a data set's features stand. A saved model keeps this."""

    width: int  #: the number of columns of X
    #: Of a table: all its columns by name, or by number from "1" if it is not `named`.
    columns: list[str] = field(default_factory=list)
    named: bool = False
    features: list[str] = field(default_factory=list)
    target: str | None = None
    #: The values of each feature that becomes one column of 0 and 1 per value.
    categories: dict[str, list[str]] = field(default_factory=dict)
    index_base: int | None = None  #: of LIBSVM text: the index of the first feature
    decimal: str | None = None  #: a table's mark

    def __post_init__(self) -> None:
        """It may come from a file."""
        for names in (self.columns, self.features, [self.target or ""], *self.categories.values()):
            if not (isinstance(names, list) and all(isinstance(name, str) for name in names)):
                raise TypeError("the names in a layout must be text")

    @property
    def feature_names(self) -> list[str] | None:
        """A name for each column of X, if the data came from a table."""
        names = []
        for name in self.features:
            values = self.categories.get(name)
            names += [name] if values is None else [f"{name}={value}" for value in values]
        return names or None


@dataclass(frozen=True)
class Reading:
    """The reader's choices. A column is given by its name, or by its number from 1."""

    target: str | None = None
    weights: str | None = None
    ignore: Sequence[str] = ()
    one_hot: Sequence[str] = ()
    header: int | None = None  #: the line that holds the names of the columns; 0 for none
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    index_base: int | None = None
    labels: bool = True  #: whether the targets may be text
    like: Layout | None = None  #: the training data's layout, when reading for prediction


@dataclass(frozen=True)
class Data:
    path: str
    X: Matrix
    y: NDArray[Any] | None  #: None only when read for prediction
    layout: Layout
    sample_weight: Floats | None = None
    lines: NDArray[Any] | None = None  #: the line of each row, in a text file
    notes: Sequence[str] = ()  #: what the reader decided, for the user to check

    def place(self, row: int) -> str:
        return f"row {row}" if self.lines is None else f"line {self.lines[row]}"
