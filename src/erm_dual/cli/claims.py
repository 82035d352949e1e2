"""From the options of `certify` to a problem, and the answer that is claimed to solve it."""

import math
from argparse import Namespace
from typing import Any

import numpy as np

from erm_dual import checks
from erm_dual.arrays import Floats, Matrix
from erm_dual.cli import output
from erm_dual.cli.inputs import state_problem
from erm_dual.errors import InputError
from erm_dual.files.answers import read_answer
from erm_dual.files.archives import is_archive
from erm_dual.files.libsvm_models import KernelModel, LinearModel, parse_model, row_keys
from erm_dual.files.saved import parse_saved
from erm_dual.files.streams import read_bytes
from erm_dual.kernels import Linear
from erm_dual.model import Model
from erm_dual.problem import Problem
from erm_dual.validation.bias import with_penalized_intercept

#: A problem, with w, b and alpha.
Claim = tuple[Problem, tuple[Any, Any, Any]]


def read_claim(options: Namespace) -> Claim:
    sources = [options.w or options.alpha, options.answer, options.model]
    if sum(source is not None for source in sources) != 1:
        raise InputError("give one answer: --w, --alpha or both; or --answer; or --model")
    if options.b is not None and options.w is None:
        raise InputError("--b goes with --w")
    if options.model is None:
        return _from_vectors(options)
    if is_archive(content := read_bytes(options.model)):
        return _from_saved(options, parse_saved(options.model, content).require_model())
    return _from_model(options, parse_model(options.model, content))


def _from_vectors(options: Namespace) -> Claim:
    problem = state_problem(options)[0]
    name, path = "w" if problem.kernel is None else "coef", options.w or options.answer
    answer = {} if path is None else read_answer(path, name if options.w else None)
    w, b, alpha = answer.get(name), None, answer.get("alpha") if options.answer else None
    if options.alpha is not None:
        alpha = _entry(read_answer(options.alpha, "alpha"), "alpha", options.alpha)
    if path is not None and (options.w or alpha is None or answer.keys() & {"w", "coef"}):
        w, b = _entry(answer, name, path), answer.get("intercept")
        w, b = _with_intercept(problem, w, b if options.b is None else options.b, path)
    return problem, (w, b, _as_alpha(problem, alpha, options.alpha_as))


def _entry(answer: dict[str, Any], name: str, path: str) -> Any:
    if answer.get(name) is None:
        raise InputError(f"{path} has no {name!r}")
    return answer[name]


def _with_intercept(problem: Problem, w: Any, b: Any, path: str) -> tuple[Any, Any]:
    """Where b is, and whether there is one, is never guessed."""
    numbers, d = checks.real_array(f"{path}: w", w).reshape(-1), problem.design.d
    if b in ("first", "last"):
        if len(numbers) != d + 1:
            raise InputError(f"--b {b} needs {d + 1} numbers, but {path} has {len(numbers)}")
        return (numbers[1:], numbers[0]) if b == "first" else (numbers[:-1], numbers[-1])
    if isinstance(b, str):
        raise InputError(f'the intercept must be a number, "first" or "last", not {b!r}')
    if b is None and len(numbers) == d + 1:
        raise InputError(
            f"{path} has {d + 1} numbers, not {d}. If one is the intercept, give --intercept,"
            " and --b first or --b last"
        )
    if b is None and problem.intercept:
        raise InputError("the problem has an intercept, so give its value, as in --b 0.25")
    return w, b


def _as_alpha(problem: Problem, given: Any, convention: str) -> Any:
    if given is None or convention == "alpha":
        return given
    if convention == "textbook" and not problem.loss.classification:
        raise InputError("--alpha-as textbook needs labels; for regression use dual_coef")
    if problem.lam == 0:
        raise InputError(
            f"--alpha-as {convention} is on the scale of C, which is infinite at lam = 0"
        )
    factor = problem.C * problem.sample_weight * (problem.y if convention == "textbook" else 1.0)
    given = checks.vector("alpha", np.ravel(checks.real_array("alpha", given)), len(factor))
    return np.divide(given, factor, np.zeros(len(factor)), where=factor != 0)


def _from_saved(options: Namespace, model: Model) -> Claim:
    """One of our own models. With the linear kernel it holds w, so that kernel counts as none."""
    if str(options.kernel).lower() == "linear":
        options = Namespace(**vars(options) | {"kernel": None})
    problem, data = state_problem(options)
    facts = {
        "kernel": (None if isinstance(model.kernel, Linear) else model.kernel, problem.kernel),
        "labels": (output.plain(model.classes), output.plain(problem.classes)),
        "number of features": (model.columns, data.X.shape[1]),
    }
    if model.feature_names and data.layout.named:
        facts["features"] = (model.feature_names, data.layout.feature_names)
    for name, (saved, stated) in facts.items():
        if saved != stated:
            raise InputError(
                f"{options.model} has the {name} {saved!r}, but the problem has {stated!r}."
                " Give the data and the options that the model was trained with"
            )
    w = model.weights if model.rows is None else _coef_by_row(options.model, model, problem.X)
    return problem, (w, model.intercept, None)


def _coef_by_row(path: str, model: Model, X: Matrix) -> Floats:
    """Equal rows have the same kernel values, so any one of them can take a coefficient."""
    rows, coef = {key: row for row, key in enumerate(row_keys(X))}, np.zeros(X.shape[0])
    for key, weight in zip(row_keys(model.rows), model.weights, strict=True):
        if key in rows:
            coef[rows[key]] += weight
        elif weight:
            raise InputError(
                f"{path} has a support vector that is not a row of DATA."
                " Give the data that the model was trained on"
            )
    return coef


def _from_model(options: Namespace, model: LinearModel | KernelModel) -> Claim:
    problem, data = state_problem(_completed(options, model))
    sign = 1.0
    if model.labels is not None:
        assert problem.classes is not None
        if (classes := problem.classes.tolist()) != sorted(model.labels):
            raise InputError(f"{options.model} has the labels {model.labels}, but DATA {classes}")
        sign = 1.0 if model.labels[0] == classes[1] else -1.0
    if isinstance(model, KernelModel):
        signs, base = None if model.labels is None else sign * problem.y, data.layout.index_base
        coef = sign * model.coef_by_row(problem.X, signs, 1 if base is None else base)
        w = problem.design.combine(coef) if problem.kernel is None else coef
        return problem, (w, -sign * model.rho, None)
    w = sign * model.w
    if (width := len(w) - (model.bias is not None)) != problem.design.d:
        raise InputError(
            f"{options.model} has {width} features, but DATA has {problem.design.d}."
            " Give the data that the model was trained on"
        )
    if model.bias is None:
        return problem, (w, 0.0, None)
    if problem.intercept:
        return problem, (w[:-1], w[-1] * model.bias, None)
    output.note(
        "the bias is penalized, as in LIBLINEAR. If it was trained with -R, add --intercept"
    )
    return with_penalized_intercept(problem, model.bias), (w, 0.0, None)


def _completed(options: Namespace, model: LinearModel | KernelModel) -> Namespace:
    """The options, with all that the model states. What they state too must agree with it."""
    if options.C is None and options.lam is None:
        raise InputError("a model file does not record C: give the --C that it was trained with")
    if model.labels is None and options.epsilon is None:
        raise InputError("a model file does not record epsilon: give its -p as --epsilon")
    facts: dict[str, Any] = {"loss": model.loss, "kernel": "linear"}
    if isinstance(model, KernelModel):
        facts |= {"kernel" if key == "name" else key: x for key, x in model.kernel.items()}
    elif options.intercept and model.bias is None:
        raise InputError(f"{options.model} has no bias, so leave out --intercept")
    completed = Namespace(**vars(options))
    for name, fact in facts.items():
        if (given := getattr(options, name)) is None:
            setattr(completed, name, fact)
        elif not _agrees(given, fact):
            raise InputError(f"--{name} is {given}, but {options.model} has {fact}")
    completed.intercept |= isinstance(model, KernelModel)
    completed.kernel = None if facts["kernel"] == "linear" else completed.kernel
    return completed


def _agrees(given: Any, fact: Any) -> bool:
    """Old versions of LIBSVM wrote six digits, so an option may give a parameter more."""
    if isinstance(given, str) or isinstance(fact, str):
        return bool(str(given).lower().replace("-", "_") == fact)
    return math.isclose(given, fact, rel_tol=1e-5)
