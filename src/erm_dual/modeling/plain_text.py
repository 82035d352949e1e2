"""Spells LaTeX mathematics in ASCII, which every terminal and log can show."""

import re
from collections import deque
from typing import NamedTuple

from erm_dual.modeling.latex import GREEK, TEXT, unescaped

_TOKEN = re.compile(rf"{TEXT}|\\(?:begin|end)\{{\w+\*?\}}|\\[a-zA-Z]+|\\.|\s+|.", re.DOTALL)
#: Sizes and spacing, which plain text has no use for.
_LAYOUT = re.compile(r"\\(left|right|middle|[bB]igg?[lrm]?|(no)?limits|\w+style)(?![a-zA-Z])\.?")
_SIGNS = {
    **dict.fromkeys([r"\le", r"\leq", r"\leqslant"], " <= "),
    **dict.fromkeys([r"\ge", r"\geq", r"\geqslant"], " >= "),
    **dict.fromkeys([r"\ne", r"\neq"], " != "),
    **dict.fromkeys([r"\cdot", r"\times"], " * "),
    **dict.fromkeys([r"\,", r"\;", r"\:", "\\ ", "~", r"\quad", r"\qquad"], " "),
    **dict.fromkeys([r"\top", r"\prime"], "'"),
    **dict.fromkeys([r"\dots", r"\ldots", r"\cdots"], "..."),
    **dict.fromkeys([r"\|", r"\vert", r"\Vert", r"\mid"], "|"),
    r"\lt": " < ",
    r"\gt": " > ",
    r"\to": " -> ",
    r"\pm": " +/- ",
    r"\in": " in ",
    r"\ast": "*",
    r"\!": "",
    r"\infty": "inf",
    r"\\": r"\\",
}
_OPENING = {r"\lvert": "|", r"\lVert": "|", r"\langle": "<", r"\{": "{", "(": "(", "[": "["}
_CLOSING = {r"\rvert": "|", r"\rVert": "|", r"\rangle": ">", r"\}": "}", ")": ")", "]": "]"}
_FONTS = re.compile(r"\\(math[a-z]+|boldsymbol|bm)")
_ACCENTS = (r"\bar", r"\hat", r"\tilde")
_NUMBER = r"-?[\d.]+"


class _Atom(NamedTuple):
    text: str
    #: "character", "word" (kept apart from its neighbours), "fraction", "opening" or "closing"
    kind: str = "character"


_Tokens = deque[str]


def plain(math: str) -> str:
    """An unknown command keeps its name, and its arguments follow in parentheses."""
    math = math.replace(r"\in \partial", r"\text{ is a subgradient of }")
    math = re.sub(r"\\cdot(?=\s*[,)])", ".", _LAYOUT.sub("", math))  # as in k(x, .)
    tokens = deque(token[0] for token in _TOKEN.finditer(math))
    return _joined(_atoms(tokens, until=""))


def _atoms(tokens: _Tokens, until: str) -> list[_Atom]:
    """Reads through the token `until`, or to the end."""
    atoms: list[_Atom] = []
    while tokens and (token := tokens.popleft()) != until:
        if token in ("^", "_"):
            while atoms and atoms[-1].text.isspace():
                atoms.pop()
            base = atoms.pop() if atoms else _Atom("")
            text = f"({base.text})" if base.kind == "fraction" else base.text
            kind = "closing" if base.kind == "closing" else "word"
            atoms.append(_Atom(text + _script(token, _argument(tokens)), kind))
        else:
            atoms += _read(token, tokens)
    return atoms


def _argument(tokens: _Tokens) -> list[_Atom]:
    while tokens and tokens[0].isspace():
        tokens.popleft()
    return _read(tokens.popleft(), tokens) if tokens else []


def _read(token: str, tokens: _Tokens) -> list[_Atom]:
    """The atoms of one token, together with the arguments that it takes."""
    if token == "{":
        return _atoms(tokens, until="}")
    if _FONTS.fullmatch(token):
        return _argument(tokens)
    if token in _OPENING:
        return [_Atom(_OPENING[token], "opening")]
    if token in _CLOSING:
        return [_Atom(_CLOSING[token], "closing")]
    if token in (r"\frac", r"\tfrac", r"\dfrac"):
        top, bottom = _joined(_argument(tokens)), _operand(_argument(tokens))
        top = f"({top})" if re.search(r".[ +\-/]", _outside_brackets(top)) else top
        return [_Atom(f"{top}/{bottom}", "fraction")]
    if not token.startswith("\\"):
        return [_Atom(" " if token.isspace() else _SIGNS.get(token, token))]
    return [_Atom(_command(token, tokens), "word")]


def _command(token: str, tokens: _Tokens) -> str:
    if text := re.fullmatch(TEXT, token):
        return unescaped(text["text"])
    if token in _SIGNS or token in GREEK:
        return (_SIGNS | GREEK)[token]
    if token.startswith(r"\begin{"):
        return _cases(_joined(_atoms(tokens, until=token.replace("begin", "end"))))
    if token == r"\sqrt" and tokens and tokens[0] == "[":
        tokens.popleft()
        degree = _operand(_atoms(tokens, until="]"))
        return f"({_joined(_argument(tokens))})^(1/{degree})"
    if token == r"\sqrt":
        return f"sqrt({_joined(_argument(tokens))})"
    if token in _ACCENTS:
        return _operand(_argument(tokens)) + token[1:]
    arguments = []
    while tokens and tokens[0] == "{":
        arguments.append(_joined(_argument(tokens)))
    return token[1:] + f"({', '.join(arguments)})" * any(arguments)


def _cases(body: str) -> str:
    """{value if condition; value otherwise}"""
    cases = []
    for row in filter(str.strip, body.split(r"\\")):
        value, _, condition = (cell.strip(" ,.") for cell in row.partition("&"))
        is_bare = condition and not re.match(r"(if|for|when|else|otherwise)\b", condition)
        cases.append(f"{value}{' if' * bool(is_bare)} {condition}".strip())
    return "{" + "; ".join(cases) + "}"


def _script(sign: str, atoms: list[_Atom]) -> str:
    text = _joined(atoms)
    if sign == "^" and text in ("'", "*"):
        return text
    return sign + (text if sign == "_" and text.isalnum() else _operand(atoms))


def _operand(atoms: list[_Atom]) -> str:
    """Their text, in parentheses unless it already reads as one thing."""
    text, kinds = _joined(atoms), [atom.kind for atom in atoms if atom.text.strip()]
    is_single = len(kinds) == 1 and kinds != ["fraction"]
    is_bare = is_single or re.fullmatch(_NUMBER, text) or _outside_brackets(text) == "#"
    return text if is_bare else f"({text})"


def _outside_brackets(text: str) -> str:
    """`text`, with # in place of each part in parentheses."""
    while (shorter := re.sub(r"\([^()]*\)", "#", text)) != text:
        text = shorter
    return text


def _joined(atoms: list[_Atom]) -> str:
    text, previous = "", _Atom("", "opening")
    for index, atom in enumerate(atoms):
        if atom.text == " " and (previous.kind == "opening" or text.endswith("'")):
            continue
        if atom.kind == "fraction" and _needs_parentheses(text, atoms[index + 1 :]):
            atom = _Atom(f"({atom.text})", "word")
        if atom.kind == "closing":
            text = text.rstrip()
        would_merge = re.search(r"[\w*]$", text) and re.match(r"\w", atom.text)
        text += " " * bool(would_merge and {previous.kind, atom.kind} != {"character"}) + atom.text
        previous = atom
    return re.sub(" +", " ", text).strip()


def _needs_parentheses(before: str, after: list[_Atom]) -> bool:
    """Whether a fraction is a divisor, a function's argument, or a factor of what follows it."""
    following = "".join(atom.text for atom in after).lstrip()
    is_factor = re.match(r"(?!(if|for|when|else|otherwise)\b)[\w(\[{|]", following)
    return bool(is_factor or re.search(r"(/|log|ln|exp|cosh|tanh) ?$", before))
