"""Jobs over blocks of rows, so that one piece of code serves data in memory and Dask input.

A job takes a block as a problem, the number of its first row, and the block's part of each vector.
Data in memory is the case of one block.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from erm_dual.arrays import Floats
from erm_dual.problem.design import by_design
from erm_dual.problem.problem import Problem


@by_design
def over_blocks(problem: Problem, job: Callable[..., tuple[Any, ...]], *vectors: Any) -> Any:
    """The sum of the job's results over the blocks, field by field."""
    return job(problem, 0, *vectors)


@by_design
def by_rows(problem: Problem, job: Callable[..., Floats], *vectors: Any) -> Floats:
    """The vector that is made of the job's results, with an entry for each row."""
    return job(problem, 0, *vectors)


@dataclass(frozen=True)
class Largest:
    """A field whose sum over the blocks is its maximum."""

    value: float

    def __add__(self, other: Largest) -> Largest:
        return Largest(max(self.value, other.value))
