"""A `Model` as plain facts and arrays, and back. Losses and kernels are kept by name."""

from typing import Any, NoReturn

import numpy as np

from erm_dual import checks, kernels, losses
from erm_dual.errors import Error, InputError
from erm_dual.files import archives
from erm_dual.losses import Loss
from erm_dual.model import Model
from erm_dual.sources.design import as_rows


class OwnLoss(Loss):
    """Stands for a loss of the user's own, of which prediction needs nothing."""

    def _absent(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise Error("the file does not hold this loss's code; give it as load(path, loss=...)")

    value = conjugate = step = _absent


def taken_apart(model: Model) -> tuple[dict[str, Any], archives.Arrays]:
    loss, kernel, classes = model.loss, model.kernel, model.classes
    facts = {
        "loss": _described(loss, losses.BY_NAME),
        "needs_loss": classes is None and type(loss).prediction is not Loss.prediction,
        "kernel": None if kernel is None else _described(kernel, kernels.BY_NAME),
        "feature_names": _plain(model.feature_names, "column name"),
        "classes": None,
    }
    arrays = {"weights": model.weights}
    if classes is not None and classes.dtype.hasobject:
        facts["classes"] = _plain(classes.tolist(), "label")
    elif classes is not None:
        arrays["classes"] = classes
    return facts, arrays | ({} if model.rows is None else archives.as_arrays(model.rows))


def put_together(
    facts: dict[str, Any], arrays: archives.Arrays, intercept: float, loss: Loss | None, kernel: Any
) -> Model:
    """Compiled code trusts a model's shapes, so they are checked here."""
    if facts["loss"]["built_in"]:
        loss = losses.BY_NAME[facts["loss"]["name"]](**facts["loss"]["parameters"])
    elif loss is None and facts["needs_loss"]:
        raise _needs_code("loss", facts)
    if facts["kernel"] is None:
        kernel = None
    elif facts["kernel"]["built_in"]:
        kernel = kernels.BY_NAME[facts["kernel"]["name"]](**facts["kernel"]["parameters"])
        if isinstance(kernel.parameters.get("gamma"), str):
            raise ValueError("its kernel's gamma is not a number")
    elif kernel is None:
        raise _needs_code("kernel", facts)
    kernel = None if kernel is None else kernels.as_kernel(kernel)
    rows = None
    if kernel is not None and not isinstance(kernel, kernels.Linear | kernels.Precomputed):
        rows = as_rows(archives.matrix("it", arrays), kernel, "its support").matrix
    count = len(arrays["weights"]) if rows is None else rows.shape[0]
    weights = checks.shaped("its coefficients", arrays["weights"], count, "rows", copy=None)
    classes = arrays.get("classes")
    if facts["classes"] is not None:
        classes = np.fromiter(_restored(facts["classes"]), object)
    if classes is not None and classes.shape != (2,):
        raise ValueError("it does not have two classes")
    names = facts["feature_names"] and list(_restored(facts["feature_names"]))
    return Model(
        weights, intercept, losses.as_loss(loss or OwnLoss()), classes, names, kernel, rows
    )


def _described(part: Any, built_in: dict[str, Any]) -> dict[str, Any]:
    if type(part) not in built_in.values():
        return {"built_in": False, "name": repr(part)}
    parameters = {name: _plain(value, name) for name, value in part.parameters.items()}
    return {"built_in": True, "name": part.name, "parameters": parameters}


def _needs_code(part: str, facts: dict[str, Any]) -> InputError:
    return InputError(
        f"its {part}, {facts[part]['name']}, is code, which a file cannot hold."
        f" Give it as ed.load(path, {part}=...)"
    )


def _plain(value: Any, what: str) -> Any:
    if isinstance(value, list | tuple):
        return [_plain(item, what) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    if value is not None and not isinstance(value, str | int | float):
        raise InputError(f"cannot save the {what} {value!r}: it is neither text nor a number")
    return value


def _restored(value: Any) -> Any:
    """Names and labels are hashable, so a list among them was a tuple."""
    return tuple(map(_restored, value)) if isinstance(value, list) else value
