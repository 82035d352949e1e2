"""Fits a file's rows to a saved model, and scores and writes the predictions."""

from argparse import Namespace
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from erm_dual.arrays import Matrix
from erm_dual.cli import output
from erm_dual.cli.inputs import read
from erm_dual.errors import InputError
from erm_dual.files.data import Data, Layout
from erm_dual.files.saved import SavedSolution
from erm_dual.model import Model
from erm_dual.text import as_cell


def matched(options: Namespace, saved: SavedSolution) -> tuple[Model, Data]:
    """The model and the data, with the same columns."""
    model = saved.require_model()
    like = saved.layout or _layout_of(model)
    data = read(options, model.classes is not None, like)
    if data.layout.index_base == 0 and like.width == model.columns + 1:  # see `as_gram_matrix`
        data = replace(data, X=data.X[:, 1:])
    (n, width), trained = data.X.shape, model.columns
    if data.layout.index_base is None:
        if width != trained:
            raise InputError(f"{data.path} has {width} features, but the model takes {trained}")
        return model, data
    # LIBSVM text leaves out zeros. So a feature that only one of the two files has is 0 in the
    # other: it has no weight in a linear model, but it does count in a kernel's distances.
    if width > trained:
        output.note(f"{data.path} has {width} features; the training data had {trained}")
        if model.rows is not None:
            rows: Matrix = sp.csr_array(model.rows)
            rows.resize((rows.shape[0], width))
            model = replace(model, rows=rows)
    data.X.resize((n, model.columns))
    return model, data


def _layout_of(model: Model) -> Layout:
    """For a model that was trained in Python, on a data frame or an array."""
    names = [name.strip() for name in model.feature_names or () if isinstance(name, str)]
    if len(names) < model.columns:
        return Layout(model.columns)
    return Layout(model.columns, names, True, names)


def scored(model: Model, predicted: NDArray[Any], data: Data) -> tuple[dict[str, Any], str]:
    """Figures by name, and as a sentence."""
    n, y = len(predicted), data.y
    if y is None or (model.classes is None and y.dtype.kind not in "fiub"):
        return {"n": n}, f"predicted {n} rows"
    if model.classes is None:
        errors = predicted - y
        rmse, mae = float(np.sqrt(np.mean(errors**2))), float(np.abs(errors).mean())
        summary = f"root mean squared error {rmse:.6g}, mean absolute error {mae:.6g} ({n} rows)"
        return {"n": n, "rmse": rmse, "mae": mae}, summary
    classes = model.classes
    if not all(labels.dtype.kind in "fiub" for labels in (y, classes)):
        y, classes, predicted = (np.array([*map(str, x)]) for x in (y, classes, predicted))
    if (strange := ~np.isin(y, classes)).any():
        row = int(strange.argmax())
        output.note(
            f"{data.path}, {data.place(row)}: the label {y[row].item()!r} is not one of the model's"
            f" {classes.tolist()}, so the predictions are not scored"
        )
        return {"n": n}, f"predicted {n} rows"
    correct = int((predicted == y).sum())
    summary = f"accuracy {100 * correct / n:.6g}% ({correct} of {n} rows)"
    return {"n": n, "accuracy": correct / n, "correct": correct}, summary


def as_text(column: NDArray[Any], in_csv: bool = False) -> str:
    """One value on each line. Numbers keep every digit, and whole ones get no decimal point."""
    if column.dtype.kind == "f" and (np.abs(column) < 2**53).all() and not (column % 1).any():
        column = column.astype(np.int64)
    cells = map(str, column.tolist())
    if column.dtype.kind not in "fiub":
        cells = map(cache(partial(as_cell, in_csv=in_csv)), cells)
    return "\n".join(cells)
