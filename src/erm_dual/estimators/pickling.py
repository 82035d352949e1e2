"""An estimator's pickled state: plain data with a version, which names none of our classes."""

from dataclasses import asdict
from typing import Any

from erm_dual import kernels, losses
from erm_dual.errors import InputError
from erm_dual.estimators.fitted import Fitted, Piece
from erm_dual.estimators.proof import Proof

#: Version 1, which erm_dual 0.3.0 wrote, is the estimator's own `__dict__`.
VERSION = 2

_CLASSES: dict[str, dict[str, Any]] = {
    "loss": losses.BY_NAME,
    "kernel": kernels.BY_NAME | {kernels.Function.name: kernels.Function},
}
_FIELDS = ("loss", "C", "rows", "classes", "in_pairs", "kernel", "support_vectors")


def state_of(attributes: dict[str, Any], with_multipliers: bool) -> dict[str, Any]:
    attributes = dict(attributes)
    model = attributes.pop("_fitted", None)
    fit = None if model is None else _fit_as_data(model, with_multipliers)
    return {"version": VERSION, "attributes": _described(attributes), "fit": fit}


def attributes_of(state: dict[str, Any]) -> dict[str, Any]:
    if "loss" in state:
        state = _from_version_1(state)
    if state["version"] != VERSION:
        raise InputError(
            f"this estimator was pickled in format {state['version']}, and this erm_dual reads"
            f" formats up to {VERSION}; upgrade erm_dual"
        )
    fitted = {} if state["fit"] is None else {"_fitted": _fit_from_data(state["fit"])}
    return _rebuilt(state["attributes"]) | fitted


def _from_version_1(attributes: dict[str, Any]) -> dict[str, Any]:
    """It holds a `Fitted`, its `Piece`s and their `Proof`s, so those must keep their names.

    It could not tell an unset gamma, degree or coef0 from one that was set to SVC's default.
    """
    defaults = {"gamma": "scale", "degree": 3, "coef0": 0.0}
    unset = [name for name, value in defaults.items() if attributes[name] == value]
    attributes = attributes | dict.fromkeys(unset) | {"pickle_multipliers": False}
    return state_of(attributes, with_multipliers=True)


def _fit_as_data(model: Fitted, with_multipliers: bool) -> dict[str, Any]:
    """The multipliers give away each row's label or residual. Only a kernel predicts with them."""
    parts = {}
    for name, piece in model.current_pieces().items():
        is_kept = with_multipliers or piece.w is None
        piece = piece.gathered() if is_kept else piece._replace(support=None, dual=None)
        parts[name] = piece._asdict() | {"proof": asdict(piece.proof)}
    return _described({name: getattr(model, name) for name in _FIELDS}) | {"parts": parts}


def _fit_from_data(fit: dict[str, Any]) -> Fitted:
    fields = _rebuilt(fit)
    pieces = {
        name: Piece(**part | {"proof": Proof(**part["proof"])})
        for name, part in fields.pop("parts").items()
    }
    return Fitted(pieces=pieces, **fields)


def _described(fields: dict[str, Any]) -> dict[str, Any]:
    """With a built-in loss or kernel as its name and parameters. A user's own stays an object."""
    return fields | {
        key: {"built_in": part.name, "parameters": dict(vars(part))}
        for key, classes in _CLASSES.items()
        if type(part := fields.get(key)) in classes.values() and part is not None
    }


def _rebuilt(fields: dict[str, Any]) -> dict[str, Any]:
    return fields | {
        key: classes[part["built_in"]](**part["parameters"])
        for key, classes in _CLASSES.items()
        if isinstance(part := fields.get(key), dict) and "built_in" in part
    }
