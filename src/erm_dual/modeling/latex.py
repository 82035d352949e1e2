"""How words, numbers and sums are written in LaTeX."""

import math
import re
from collections.abc import Iterable

from erm_dual.text import LATEX_ESCAPES, as_latex_text

_LETTERS = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa mu nu xi pi rho sigma tau upsilon phi"
    " chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)
#: The name of each Greek letter in plain text, by its command.
GREEK = {
    **{rf"\var{name}": name for name in ("epsilon", "theta", "rho", "phi")},
    **{"\\" + name: name for name in _LETTERS.split()},
    r"\lambda": "lam",
}
#: The pattern of a command that holds words. The group "text" is what it holds.
TEXT = (
    r"\\(?:text(?:rm|it|bf|sf|tt)?|mbox|operatorname\*?|math(?:rm|it)(?=\{\w+\}))\s*"
    r"\{(?P<text>(?:\\.|[^\\{}]|\{[^{}]*\})*)\}"
)
_CHARACTERS = {escape: character for character, escape in LATEX_ESCAPES.items()}


def words(text: str) -> str:
    """LaTeX that shows `text` as it is."""
    return r"\text{" + as_latex_text(text) + "}"


def unescaped(text: str) -> str:
    """The characters that the inside of a `words` command stands for."""
    return re.sub("|".join(map(re.escape, _CHARACTERS)), lambda found: _CHARACTERS[found[0]], text)


def number(value: float) -> str:
    if math.isinf(value):
        return r"\infty" if value > 0 else r"-\infty"
    digits = f"{value:g}"
    return words(digits) if "e" in digits else digits  # so that 1e-06 is not read as 1 e - 06


def total(terms: Iterable[str]) -> str:
    """The sum of the terms that are not empty. A term that is subtracted starts with its sign."""
    first, *others = filter(None, terms)
    return first + "".join(f" - {term[1:]}" if term[0] == "-" else f" + {term}" for term in others)


def product(*factors: str) -> str:
    return " ".join(filter(None, factors))


def listed(items: Iterable[str]) -> str:
    return ", ".join(filter(None, items))
