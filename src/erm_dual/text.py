"""The layout of everything that prints."""

import html
import re
from collections.abc import Sequence

#: The control characters of ASCII and Latin-1, the line and paragraph separators, the marks that
#: change the direction of text, and surrogates, which UTF-8 cannot hold.
_CONTROLS = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)
#: The start of what a spreadsheet would run, unless it is a signed number or a sign alone.
_FORMULA = r"(?![-+][\d.]+\Z)[\s\"]*[-+=@\uff0b\uff0d\uff1d\uff20](?!\Z)"
LATEX_ESCAPES = {character: "\\" + character for character in "_{}$&#%"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}


def escaped(text: str) -> str:
    """One line that a terminal only shows: each control character is spelled as in Python."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def as_cell(text: str, in_csv: bool = False) -> str:
    """A label or a name that a spreadsheet takes as one cell of text, and never as a formula.

    A CSV or TSV file keeps control characters, in quotes. Plain text spells them out, and uses
    quotes only if the text begins with one, or has a formula after a comma or a semicolon.
    """
    text = text if in_csv else escaped(text)
    text = "'" + text if re.match(_FORMULA, text) else text
    needs_quotes = r'[,;"\t\r\n]|\A\Z' if in_csv else rf'\A"|[,;]{_FORMULA}'
    return '"' + text.replace('"', '""') + '"' if re.search(needs_quotes, text) else text


def as_latex_text(text: str) -> str:
    """A name that LaTeX only prints."""
    return escaped(text).translate(str.maketrans(LATEX_ESCAPES))


class Printable:
    """Shows its `str` at the prompt and in a notebook too."""

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str | None:
        """The same text, which scrolls where a notebook would wrap it and break its columns."""
        if hasattr(self, "_repr_latex_"):
            return None  # a notebook prefers HTML, which would hide the mathematics
        title, *lines = html.escape(str(self)).split("\n")
        body = "\n".join([f"<b>{title}</b>", *lines])
        return f'<pre style="white-space: pre; overflow-x: auto">{body}</pre>'


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Left-aligned columns, two spaces apart."""
    lines = [header, *rows] if header else rows
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip()
        for line in lines
    )
