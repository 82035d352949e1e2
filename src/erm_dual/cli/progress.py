"""A progress bar on standard error, if that is a terminal."""

import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from erm_dual.solution import Record


@contextmanager
def progress_bar(tol: float) -> Iterator[Callable[[Record], None] | bool]:
    """The `progress` argument of a solve. The bar fills as log(gap) goes from 0 to log(tol)."""
    if not sys.stderr.isatty():
        yield False
        return
    from tqdm import tqdm

    first = "starting (the first solve of a kind compiles)"
    layout = "{desc} |{bar}| {elapsed}"
    with tqdm(desc=first, total=1.0, bar_format=layout, leave=False, miniters=0) as bar:

        def show(record: Record) -> None:
            gap = min(1.0, max(tol, record.relative_gap))
            text = f"{record.backend}, step {record.iteration}: gap {gap:.0e}, target {tol:g}"
            bar.set_description_str(text, refresh=False)
            bar.update(math.log(gap) / math.log(tol) - bar.n)

        yield show


@contextmanager
def waiting(message: str) -> Iterator[None]:
    """A line that stands while something is timed, which a moving bar would disturb."""
    from tqdm import tqdm

    with tqdm(desc=message, bar_format="{desc} ...", leave=False, disable=not sys.stderr.isatty()):
        yield
