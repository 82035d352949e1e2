"""What every place that holds rows has in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from erm_dual import checks
from erm_dual.arrays import Floats, Matrix

#: It takes one block of rows as a problem, the number of the block's first row, and the block's
#: part of each vector.
type Job[R] = Callable[..., R]


class RowSource(ABC):
    """The n x d matrix X. Code that must serve every source states its work as a job over blocks.

    The methods here treat all the rows as one block. Dask input overrides them.
    """

    n: int
    d: int
    matrix: Matrix  #: the caller's X
    is_sparse: bool
    entries: int  #: how many are stored
    work: int  #: the cost of one pass, in entries read
    in_memory = True  #: whether vectors over the rows are NumPy arrays

    @abstractmethod
    def scores(self, w: Floats, b: float = 0.0) -> Floats:
        """X w + b."""

    @abstractmethod
    def combine(self, c: Floats) -> Floats:
        """X' c."""

    def aligned(self, vector: Any, name: str = "alpha") -> Floats:
        """One float64 for each row, in the form in which the rows are held."""
        return checks.shaped(name, vector, self.n, "rows", copy=None)

    def add_up(self, problem: Any, job: Job[tuple[Any, ...]], *vectors: Floats) -> Any:
        """The sum of the job's results over the blocks, field by field."""
        return job(problem, 0, *vectors)

    def by_rows(self, problem: Any, job: Job[Floats], *vectors: Floats) -> Floats:
        """The vector that is made of the job's results, with an entry for each row."""
        return job(problem, 0, *vectors)

    def by_rows_with_sums(
        self, problem: Any, job: Job[tuple[Floats, tuple[Any, ...]]], *vectors: Floats
    ) -> tuple[Floats, Any]:
        """Both at once, for a job that returns its part of a vector and its part of some sums."""
        return job(problem, 0, *vectors)


@dataclass(frozen=True)
class Largest:
    """A field of a job's result whose sum over the blocks is its maximum."""

    value: float

    def __add__(self, other: Largest) -> Largest:
        return Largest(max(self.value, other.value))
