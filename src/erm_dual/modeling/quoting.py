"""Brings the formulas of a loss and a kernel into a statement, so that no symbol has two meanings.

A symbol of theirs that is also used elsewhere gets its owner as a subscript, as in gamma_loss.
Symbols are compared by their names in plain text, where most of them look alike.
"""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from numbers import Real
from types import MappingProxyType
from typing import Any, NamedTuple

from erm_dual.losses import Formula, Loss
from erm_dual.modeling.latex import GREEK, TEXT, number, words
from erm_dual.modeling.plain_text import plain
from erm_dual.problem import Problem

#: A run of three or more letters is taken for a name, and a shorter run for a product.
_TOKEN = re.compile(
    rf"{TEXT}|\\(?:begin|end)\{{\w+\*?\}}|\\[a-zA-Z]+|\\.|[a-zA-Z]{{3,}}|[a-zA-Z]", re.DOTALL
)
_ROW_INDEX = re.compile(r"\s*_\s*(i|\{\s*i\s*\})")
#: The symbols in which a formula is written. They mean the same in it as outside it.
_ARGUMENTS = {"loss": {"z", "y", "i", "alpha", "phi"}, "kernel": {"x", "i", "j"}}


class Quoted(NamedTuple):
    """What a statement takes from its loss and its kernel, in LaTeX. By default it is blank."""

    loss: Formula = Formula("", "")
    kernel: str = ""
    loss_symbols: Mapping[str, str] = MappingProxyType({})  #: by the parameter's name
    constants: tuple[str, ...] = ()  #: "symbol = value", for each parameter


def names_in(formulas: Iterable[str]) -> set[str]:
    """The plain names of the symbols in these formulas."""
    return {_name(token[0]) for math in formulas for token in _TOKEN.finditer(math)} - {""}


def quote(problem: Problem, taken: Collection[str]) -> Quoted:
    """`taken` has the names of the symbols that the statements use for themselves."""
    loss = _Source("loss", _formula(problem.loss), problem.loss.parameters)
    kernel = _Source("kernel", [""], {})
    if (given := problem.kernel) is not None:
        formula = given.formula or words(f"given, as {given!r}")
        kernel = _Source("kernel", [formula], given.parameters)
    clashes = {*taken, *_ARGUMENTS["loss"], *(loss.names & kernel.names)}
    loss.rename(clashes)
    kernel.rename(clashes)
    constants = (*loss.constants(), *kernel.constants())
    return Quoted(Formula(*loss.formulas), kernel.formulas[0], loss.symbols, constants)


class _Source:
    """The formulas of a loss or of a kernel, and the symbols of its parameters."""

    def __init__(self, owner: str, formulas: Iterable[str], parameters: Mapping[str, Any]) -> None:
        self.owner, self.formulas = owner, [_without_dollars(math) for math in formulas]
        self.values = {name: value for name, value in parameters.items() if isinstance(value, Real)}
        tokens = (token[0] for math in self.formulas for token in _TOKEN.finditer(math))
        spellings = {_name(token): token for token in tokens}
        self.symbols = {name: _symbol(name, spellings) for name in self.values}
        self.parameter_names = names_in(self.symbols.values())
        self.names = names_in(self.formulas) | self.parameter_names

    def constants(self) -> list[str]:
        return [f"{self.symbols[name]} = {number(float(x))}" for name, x in self.values.items()]

    def rename(self, clashes: Collection[str]) -> None:
        def renamed(math: str, is_argument: Callable[[re.Match[str]], bool]) -> str:
            def spell(token: re.Match[str]) -> str:
                if _name(token[0]) not in clashes or is_argument(token):
                    return token[0]
                symbol = words(token[0]) if re.fullmatch(r"\w\w+", token[0]) else token[0]
                return f"{{{symbol}_{words(self.owner)}}}"

            return _TOKEN.sub(spell, math)

        self.formulas = [renamed(math, self._is_argument) for math in self.formulas]
        self.symbols = {name: renamed(s, lambda _: False) for name, s in self.symbols.items()}

    def _is_argument(self, token: re.Match[str]) -> bool:
        """Where a parameter is called alpha, alpha_i is still the multiplier; likewise for y."""
        name = _name(token[0])
        if name not in _ARGUMENTS[self.owner] or token["text"]:
            return False
        if name in self.parameter_names and name in ("alpha", "y", "phi"):
            return bool(_ROW_INDEX.match(token.string, token.end()))
        return True


def _formula(loss: Loss) -> Formula:
    """A subclass that changes `value` does not inherit the formula, which would be wrong for it."""
    owners = (vars(owner) for owner in (loss, *type(loss).__mro__))
    nearest = next(owner for owner in owners if "formula" in owner or "value" in owner)
    if "formula" in nearest and loss.formula:
        return loss.formula
    return Formula(words(loss.name) + "(z, y_i)", r"\sup_z (-\alpha_i z - \phi_i(z))")


def _without_dollars(math: str) -> str:
    """Drops dollar signs around a formula, and moves mathematics out of its text commands."""
    math = re.sub(r"(?s)^\$+(.*?)\$+$", r"\1", math.strip())
    return re.sub(r"(?<!\\)\$(.*?)\$", r"}\1\\text{", math)


def _name(token: str) -> str:
    """The plain name of a symbol, and "" for any other token."""
    if text := re.fullmatch(TEXT, token):
        return plain(token) if re.fullmatch(r"[\w\\]+", text["text"]) else ""
    return GREEK.get(token, "") if token.startswith("\\") else token


def _symbol(parameter: str, spellings: Mapping[str, str]) -> str:
    """A parameter as its formula spells it, or else as a letter or a word."""
    name = parameter.strip("_")
    base, _, subscript = name.partition("_")
    letter = "\\" + base if "\\" + base in GREEK else base if len(base) == 1 else ""
    if name in spellings or not letter:
        return spellings.get(name, words(name))
    return spellings.get(_name(letter), letter) + rf"_{{{words(subscript)}}}" * bool(subscript)
