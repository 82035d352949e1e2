"""A comparison's times as plain text, CSV and LaTeX."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from erm_dual.text import as_cell, as_latex_text, table


class Block(NamedTuple):
    """The times to one target."""

    target: float
    problems: list[str]
    seconds: dict[str, list[float]]  #: by solver, on each problem
    means: dict[str, float]  #: by solver

    def rows(self) -> Iterator[tuple[str, Sequence[float]]]:
        yield from zip(self.problems, zip(*self.seconds.values(), strict=True), strict=True)
        if len(self.problems) > 1:
            yield "shifted geometric mean", list(self.means.values())


def heading(target: float) -> str:
    return f"to {target:.0e}" if float(f"{target:.0e}") == target else f"to {target:g}"


def shown(seconds: float, missing: str = "not reached") -> str:
    if seconds == math.inf:
        return missing
    return f"{1000 * seconds:.3g} ms" if seconds < 0.9995 else f"{seconds:.2f} s"


def text(block: Block) -> str:
    rows = [[name, *map(shown, times)] for name, times in block.rows()]
    return table([heading(block.target), *block.seconds], rows)


def csv(rows: Iterable[tuple[str, str, int, float, float, float]]) -> str:
    lines = ["problem,solver,seed,target,seconds,proof_seconds"]
    for problem, solver, *numbers in rows:
        names = (as_cell(str(name), in_csv=True) for name in (problem, solver))
        lines.append(",".join([*names, *(str(x) if x < math.inf else "" for x in numbers)]))
    return "\n".join(lines) + "\n"


def latex(blocks: Sequence[Block]) -> str:
    """It needs no package."""
    solvers = list(map(as_latex_text, blocks[0].seconds))
    lines = [rf"\begin{{tabular}}{{l{'r' * len(solvers)}}}"]
    for block in blocks:
        lines += [r"\hline", _line(f"seconds to ${_scientific(block.target)}$", solvers), r"\hline"]
        for name, times in block.rows():
            lines.append(_line(as_latex_text(name), [_latex_time(t, min(times)) for t in times]))
    return "\n".join([*lines, r"\hline", r"\end{tabular}"]) + "\n"


def _line(first: str, cells: Iterable[str]) -> str:
    guard = "{}" * first.lstrip().startswith(("[", "*"))  # they would join the last line break
    return " & ".join([guard + first, *cells]) + r" \\"


def _scientific(number: float) -> str:
    digits, exponent = f"{number:e}".split("e")
    factor = "" if float(digits) == 1 else rf"{float(digits):g} \times "
    return f"{factor}10^{{{int(exponent)}}}"


def _latex_time(seconds: float, least: float) -> str:
    """With three significant digits."""
    if seconds == math.inf:
        return "--"
    digits = f"{seconds:.{max(2 - math.floor(math.log10(seconds)), 0)}f}"
    return rf"\textbf{{{digits}}}" if seconds == least else digits
