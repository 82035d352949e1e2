"""The layout of everything that prints."""

import html
import re
from collections.abc import Sequence

#: The control characters of ASCII and Latin-1, the line and paragraph separators, the marks that
#: change the direction of text, and surrogates, which UTF-8 cannot hold.
_CONTROLS = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)


def escaped(text: str) -> str:
    """One line that a terminal only shows: each control character is spelled as in Python."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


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
