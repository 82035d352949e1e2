"""The layout of everything that prints."""

import html
from collections.abc import Sequence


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
