"""Lays out labelled lines of mathematics, written once in LaTeX, as LaTeX or as plain text."""

import re
from typing import NamedTuple

from erm_dual.text import table


class Line(NamedTuple):
    label: str  #: such as "minimize" or "subject to"
    math: str  #: LaTeX
    note: str = ""  #: plain words


_GROUP = r"\{((?:[^{}]|\{[^{}]*\})*)\}"
_SPELLED = {
    r"^\top ": "'",
    r"^{-1}": "^-1",
    r"^*": "*",
    r"\left": "",
    r"\right": "",
    r"\lVert ": "|",
    r" \rVert": "|",
    r"\lambda": "lam",
    r"\infty": "inf",
    r"\in \partial": "is a subgradient of",
    r"\le": "<=",
    r"\ge": ">=",
    r"\,": " ",
    r"\cdot": ".",
    r"\sum_{i,j}": "sum_ij",
}
_ESCAPED = {"\\": r"\backslash{}", "^": r"\^{}", "~": r"\~{}"} | {c: "\\" + c for c in "_{}$&#%"}


def words(text: str) -> str:
    """LaTeX that shows `text` as it is."""
    return r"\text{" + "".join(_ESCAPED.get(character, character) for character in text) + "}"


def as_latex(title: str, lines: list[Line]) -> str:
    rows = [rf"& \rlap{{{words(title)}}}"]
    for label, math, note in lines:
        rows.append(rf"& {words(label)} && {math}" + (rf" \qquad {words(note)}" if note else ""))
    return "\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}"


def as_text(title: str, lines: list[Line]) -> str:
    rows = [
        ["  " + label, _plain(math) + (f"    {note}" if note else "")]
        for label, math, note in lines
    ]
    return f"{title}\n{table([], rows)}"


def _plain(math: str) -> str:
    """ASCII, which every terminal and log can show."""
    math = re.sub(r"\\frac" + _GROUP * 2, _fraction, math)
    math = re.sub(r"\\text" + _GROUP, r"\1", math)
    for command, spelling in _SPELLED.items():
        math = math.replace(command, spelling)
    return re.sub(" +", " ", math.replace("\\", ""))


def _fraction(match: re.Match[str]) -> str:
    """top/bottom, in parentheses if it multiplies what follows."""
    top, bottom = (f"({part})" if " " in part else part for part in match.groups())
    is_factor = re.match(r"(?! \\text) *[\w\\(]", match.string[match.end() :])
    return f"({top}/{bottom})" if is_factor else f"{top}/{bottom}"
