"""Reads the printed statements back, and evaluates their formulas with NumPy."""

import itertools
import re

import numpy as np
from scipy.special import xlogy

_TOKEN = re.compile(r"H\^\+|H\^-1|[A-Za-z]\w*\*?|[\d.]+(?:e-?\d+)?|\S")
_FUNCTIONS = {
    "norm": np.linalg.norm,
    "norm1": lambda x: abs(x).sum(),
    "largest": lambda x: abs(x).max(),
    "max": np.maximum,
    "exp": np.exp,
    "log": lambda x: xlogy(1, np.maximum(x, 1e-300)),  # so that 0 log(0) is 0
}


def steps(statement):
    """{title: [(label, formula)]}. A line without a label has that of the line before it."""
    found, label = {}, ""
    for block in str(statement).split("\n\n"):
        title, *lines = block.splitlines()
        rows = found[re.sub(r"^\d+\. ", "", title)] = []
        for line in lines:
            cells = re.split(r"  +", re.sub(r"    \([^=]*\)$", "", line).strip())
            if len(cells) == 2:
                label = cells[0]
            if len(cells) == 2 or line.startswith("      "):
                rows.append((label, cells[-1]))
    return found


def value(formula, values):
    """Vectors are columns, so `values["x"][i]` is a column too. `values["i"]` is a row's index."""
    formula = re.sub(r"\|([^|]*)\|_inf", r"largest(\1)", formula)
    formula = re.sub(r"\|([^|]*)\|_1", r"norm1(\1)", formula)
    formula = re.sub(r"\|([^|]*)\|", r"norm(\1)", formula)
    result, rest = _sum([*_TOKEN.findall(formula), ")"], _FUNCTIONS | values)
    assert rest == [")"], formula
    return result


def violation(relation, values):
    """The most by which a chain such as "0 <= a_i <= C" fails, for any i or j."""
    sides, signs = re.split(r" [<>]?= ", relation), re.findall(r" ([<>]?=) ", relation)
    worst = 0.0
    for index in range(max(values["n"], values["d"])):
        at = values | {"i": index % values["n"], "j": index % values["d"]}
        pairs = itertools.pairwise(value(side, at) for side in sides)
        for sign, (left, right) in zip(signs, pairs, strict=True):
            excess = {"=": abs(left - right), "<=": left - right, ">=": right - left}[sign]
            worst = np.maximum(worst, np.max(excess))
    return worst


def _sum(tokens, values):
    total, tokens = 0.0, tokens if tokens[0] == "-" else ["+", *tokens]
    while tokens[0] in "+-":
        sign = -1 if tokens[0] == "-" else 1
        term, tokens = _product(tokens[1:], values)
        total = total + sign * term
    return total, tokens


def _product(tokens, values):
    total = 1.0
    while tokens[0] not in "+-),":
        if tokens[0] == "/":
            divisor, tokens = _factor(tokens[1:], values)
            factor = 1 / divisor
        elif tokens[0].startswith("sum_"):
            indices = tokens[0][4:]
            ranges = itertools.product(range(values["n"]), repeat=len(indices))
            points = (values | dict(zip(indices, at, strict=True)) for at in ranges)
            terms, rests = zip(*(_product(tokens[1:], point) for point in points), strict=True)
            factor, tokens = sum(terms), rests[0]
        else:
            factor, tokens = _factor(tokens, values)
        total = total * factor if 1 in (np.size(total), np.size(factor)) else total @ factor
    return total, tokens


def _factor(tokens, values):
    token, *tokens = tokens
    if token == "(":
        result, (_, *tokens) = _sum(tokens, values)
    elif token[0].isdigit():
        result = float(token)
    elif indexed := re.fullmatch(r"(\w+)_([ij])(\*?)", token):
        result = values[indexed[1] + indexed[3]][values[indexed[2]]]
    else:
        result = values[token]
    if callable(result):
        arguments = []
        while tokens[0] != ")":
            argument, tokens = _sum(tokens[1:], values)
            arguments.append(argument)
        result, tokens = result(*arguments), tokens[1:]
    if tokens[0] == "'":
        return result.T, tokens[1:]
    if tokens[0] == "^":
        exponent, tokens = _factor(tokens[1:], values)
        return result**exponent, tokens
    return result, tokens
