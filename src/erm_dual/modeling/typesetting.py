"""Lays out labelled lines of mathematics, written once in LaTeX, as LaTeX or as plain text."""

import textwrap
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from erm_dual.modeling.latex import words
from erm_dual.modeling.plain_text import plain
from erm_dual.text import escaped, table

_PROSE_WIDTH = 90


class Line(NamedTuple):
    label: str  #: such as "minimize" or "subject to"
    math: str  #: LaTeX
    note: str = ""  #: plain words


class Section(NamedTuple):
    title: str
    lines: Sequence[Line] = ()
    prose: str = ""  #: plain sentences, which come before the lines


def labelled(label: str, lines: Iterable[Line]) -> list[Line]:
    """The lines, with the label on the first of them."""
    return [line._replace(label="" if index else label) for index, line in enumerate(lines)]


def as_latex(sections: Sequence[Section]) -> str:
    blocks = []
    for title, lines, prose in sections:
        texts = [title, *textwrap.wrap(prose, _PROSE_WIDTH)]
        rows = [rf"& \rlap{{{words(text)}}}" for text in texts]
        for label, math, note in lines:
            rows.append(rf"& {words(label)} && {math}" + rf" \qquad {words(note)}" * bool(note))
        blocks.append(" \\\\\n".join(rows))
    return "\\begin{aligned}\n" + " \\\\[2ex]\n".join(blocks) + "\n\\end{aligned}"


def as_text(sections: Sequence[Section]) -> str:
    blocks = []
    for title, lines, prose in sections:
        rows = [["  " + label, f"{plain(math)}    {note}"] for label, math, note in lines]
        sentences = textwrap.indent(textwrap.fill(prose, _PROSE_WIDTH), "  ")
        blocks.append("\n".join(filter(None, [escaped(title), sentences, table([], rows)])))
    return "\n\n".join(blocks)
