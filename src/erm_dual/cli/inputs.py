"""From the options of a command to its data and its problem. Import it only to run a command."""

import inspect
import os
import re
from argparse import Namespace
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from erm_dual.cli import output
from erm_dual.cli.options import given, number_or_word
from erm_dual.errors import InputError, unknown_name
from erm_dual.files.data import Data, Layout, Reading
from erm_dual.files.reading import as_gram_matrix, read_array, read_data
from erm_dual.losses import BY_NAME, Loss
from erm_dual.problem import Problem, hard_margin_svm, soft_margin_svm


def read(options: Namespace, labels: bool = True, like: Layout | None = None) -> Data:
    """The data set that the options of `add_data` describe, with any --weights."""
    weights = getattr(options, "weights", None)
    in_file = weights is not None and os.path.exists(weights) and not os.path.isdir(weights)
    choices = given(options, "target", "ignore", "one_hot", "header", "separator", "decimal")
    choices |= given(options, "encoding", "index_base")
    reading = Reading(**choices, weights=None if in_file else weights, labels=labels, like=like)
    data = read_data(options.data, reading)
    for note in data.notes:
        output.note(f"{data.path}: {note}")
    return replace(data, sample_weight=read_array(str(weights))) if in_file else data


def state_problem(options: Namespace) -> tuple[Problem, Data]:
    """The problem that the options of `add_problem` state, and the data that it is stated on."""
    loss = _loss(options)
    state, settings = _form(options, loss), _settings(options)
    data = read(options, loss.classification)
    if str(options.kernel).lower() == "precomputed":
        data = as_gram_matrix(data)
    if loss.classification:
        _require_two_labels(data)
    try:
        return state(data.X, data.y, sample_weight=data.sample_weight, **settings), data
    except InputError as error:
        entry = re.search(r"\b(?:y|sample_weight)\[(\d+)\]", str(error))
        place = f", {data.place(int(entry[1]))}" if entry else ""
        raise InputError(f"cannot state the problem on {data.path}{place}: {error}") from error


def _loss(options: Namespace) -> Loss:
    implied = {"soft": "hinge", "hard": "hard_margin"}.get(options.svm)
    if options.loss is None and implied is None:
        raise InputError("give a loss, as in --loss hinge --C 1, or --svm soft, or --svm hard")
    name = implied if options.loss is None else options.loss.lower().replace("-", "_")
    if name not in BY_NAME:
        raise unknown_name("--loss", options.loss, BY_NAME)
    if implied not in (None, name):
        raise InputError(f"--svm {options.svm} has the {implied} loss, so leave out --loss {name}")
    parameters = given(options, "delta", "quantile", "epsilon")
    if options.loss_gamma is not None:
        parameters["gamma"] = options.loss_gamma
    elif options.kernel is None:
        parameters |= given(options, "gamma")
    for stray in parameters.keys() - inspect.signature(BY_NAME[name]).parameters.keys():
        no_kernel = ", and there is no --kernel" * (stray == "gamma" and options.kernel is None)
        raise InputError(f"the {name} loss has no parameter {stray}{no_kernel}")
    return BY_NAME[name](**parameters)


def _form(options: Namespace, loss: Loss) -> Callable[..., Problem]:
    strength = given(options, "C", "lam")
    if options.svm == "hard" and strength not in ({}, {"C": 1}):
        raise InputError("--svm hard takes neither --C nor --lam")
    if options.svm == "soft" and "lam" in strength:
        raise InputError("--svm soft takes --C, not --lam")
    if options.svm is not None:
        for stray in given(options, "l1", "bounds"):
            raise InputError(f"--svm takes no --{stray}; give --loss {loss.name} in its place")
        return hard_margin_svm if options.svm == "hard" else partial(soft_margin_svm, **strength)
    if len(strength) != 1 and (strength or loss.name != "hard_margin"):
        raise InputError("give exactly one of --C and --lam, for example --C 1")
    return partial(Problem, loss=loss, **strength)


def _settings(options: Namespace) -> dict[str, Any]:
    settings: dict[str, Any] = {"intercept": options.intercept}
    if options.H is not None:
        settings["H"] = read_array(options.H)
    if options.l1 is not None:
        settings["l1"] = _numbers(options.l1)
    if options.bounds is not None:
        settings["bounds"] = tuple(map(_numbers, options.bounds))
    if options.kernel is not None:
        parameters = given(options, "gamma", "degree", "coef0")
        settings["kernel"] = {"name": options.kernel.lower(), **parameters}
    else:
        for stray in given(options, "degree", "coef0"):
            raise InputError(f"--{stray} needs --kernel polynomial")
    return settings


def _numbers(text: str) -> Any:
    """A number, or those in the file of that name."""
    value = number_or_word(text)
    return read_array(text, infinite=True) if isinstance(value, str) else value


def _require_two_labels(data: Data) -> None:
    """A third label is often a slip, so say where the rarest is."""
    assert data.y is not None
    others = data.y[data.y != data.y[:1]]
    if (others != others[:1]).any() and (data.y == data.y).all():
        counts = Counter(data.y.tolist()).most_common()
        shown = ", ".join(f"{label!r} x {count}" for label, count in counts[:5])
        rarest = counts[-1][0]
        target = "" if data.layout.target is None else f" in column {data.layout.target!r}"
        row, hint = int(np.argmax(data.y == rarest)), "To predict a number, give --loss squared"
        if data.layout.columns and not data.layout.named and (data.y == data.y[0]).sum() == 1:
            hint += f"; if {data.place(0)} is the header, give --header LINE"
        raise InputError(
            f"{data.path} has {len(counts)} labels{target} ({shown}{', ...' * (len(counts) > 5)}),"
            f" but this loss takes two. The rarest, {rarest!r}, is first on"
            f" {data.place(row)}. {hint}"
        )
