"""Lends a kernel problem a cache of K's rows, for one solve or for several."""

from collections.abc import Iterator
from contextlib import contextmanager

from erm_dual import checks
from erm_dual.backends.kernelized.part import ROW_SHARE
from erm_dual.problem import Problem
from erm_dual.sources.gram import Gram

DEFAULT_CACHE_SIZE = 2000.0


def budget_of(cache_size: float) -> float:
    """In bytes."""
    return 1e6 * checks.positive_number("cache_size", cache_size)


@contextmanager
def with_row_cache(problem: Problem, cache_size: float = DEFAULT_CACHE_SIZE) -> Iterator[Problem]:
    """A copy whose solves and evaluations share the rows that they use. Results may keep it,
    since the cache goes at the end. A problem that needs none, or has one, is its own copy.
    """
    if not isinstance(problem.design, Gram) or problem.design.remembers:
        yield problem
        return
    gram = problem.design.remembering(ROW_SHARE * budget_of(cache_size))
    try:
        yield problem.with_gram(gram)
    finally:
        gram.forget()
