"""Reads the model files of LIBSVM and LIBLINEAR. Neither records C, epsilon or any weights."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
import scipy.sparse as sp

from erm_dual.arrays import Floats, Matrix
from erm_dual.errors import InputError
from erm_dual.files.cells import lines_of, shortened
from erm_dual.files.data import Reading
from erm_dual.files.libsvm import read_libsvm

_LOSSES = {
    "c_svc": "hinge",
    "epsilon_svr": "epsilon_insensitive",
    "L2R_LR": "logistic",
    "L2R_LR_DUAL": "logistic",
    "L2R_L1LOSS_SVC_DUAL": "hinge",
    "L2R_L2LOSS_SVC": "squared_hinge",
    "L2R_L2LOSS_SVC_DUAL": "squared_hinge",
    "L2R_L1LOSS_SVR_DUAL": "epsilon_insensitive",
    "L2R_L2LOSS_SVR": "squared_epsilon_insensitive",
    "L2R_L2LOSS_SVR_DUAL": "squared_epsilon_insensitive",
}
_OTHER_PROBLEMS = {
    "MCSVM_CS": "the Crammer-Singer loss couples the classes",
    **dict.fromkeys(["nu_svc", "nu_svr"], "a nu-SVM has another objective"),
    **dict.fromkeys(["one_class", "ONECLASS_SVM"], "a one-class SVM has another objective"),
    **dict.fromkeys(["L1R_LR", "L1R_L2LOSS_SVC"], "its penalty has no quadratic part"),
}
_KERNELS = {
    "linear": (),
    "rbf": ("gamma",),
    "polynomial": ("gamma", "degree", "coef0"),
    "precomputed": (),
}
_DIGITS = 8  # that LIBSVM keeps of each entry of a support vector


@dataclass(frozen=True)
class LinearModel:
    """LIBLINEAR's scores w'x + bias * w_last. A positive one stands for the first of `labels`."""

    loss: str
    labels: list[float] | None
    w: Floats  #: one for each feature, and one more if there is a bias
    bias: float | None


@dataclass(frozen=True)
class KernelModel:
    """LIBSVM's scores sum_k coef_k k(v_k, x) - rho, over its support vectors v_k."""

    loss: str
    labels: list[float] | None
    kernel: dict[str, Any]
    rho: float
    path: str
    lines: list[str]  #: those of the file, with the header's left empty

    def coef_by_row(self, X: Matrix, signs: Floats | None, index_base: int) -> Floats:
        """The coefficient of each row of X. `signs` has +1 where a row has the first label."""
        coef = np.zeros(X.shape[0])
        if not any(map(str.strip, self.lines)):
            return coef
        if self.kernel["name"] == "precomputed":  # a support vector is then 0:its serial number
            X, index_base = np.arange(1.0, len(coef) + 1)[:, None], 0
        reading = Reading(index_base=index_base, labels=False)
        vectors = read_libsvm(self.path, pl.Series(self.lines), reading)
        assert vectors.y is not None
        rows = defaultdict(list)
        for row, key in enumerate(row_keys(X, _DIGITS)):
            rows[key, 0 if signs is None else signs[row]].append(row)
        keys = row_keys(vectors.X, _DIGITS)
        for k, (key, value) in enumerate(zip(keys, vectors.y, strict=True)):
            if not (equal := rows[key, 0 if signs is None else np.sign(value)]):
                raise InputError(
                    f"{self.path}, {vectors.place(k)}: DATA has no row for this support vector."
                    " Give the data that the model was trained on, scaled as it was then"
                )
            coef[equal.pop()] = value
        return coef


def row_keys(X: Matrix, digits: int = 17) -> Iterator[tuple[bytes, str]]:
    """A key for each row. Rows get the same key if they agree to these digits, by default all."""
    X = sp.csr_array(X, copy=True)
    X.eliminate_zeros()
    X.sort_indices()
    columns = X.indices.astype(np.int64)
    for start, end in pairwise(X.indptr.tolist()):
        values = tuple(X.data[start:end].tolist())
        yield columns[start:end].tobytes(), f"%.{digits}g " * len(values) % values


class _Header:
    """The lines `name value...` up to the line "w" or "SV"."""

    def __init__(self, path: str, lines: list[str]) -> None:
        self.path = path
        self.words: dict[str, list[str]] = {}
        for number, line in enumerate(lines[:100], 1):
            name, *values = line.split() or [""]
            if name in ("w", "SV") and self.words.keys() & {"solver_type", "svm_type"}:
                self.length = number
                return
            self.words[name] = values
        raise InputError(f"{path} is not a whole model file of LIBSVM or LIBLINEAR")

    def word(self, name: str) -> str:
        return shortened(" ".join(self.words.get(name, ())))

    def numbers(self, name: str, count: int = 1) -> list[float]:
        words = self.words.get(name, ())
        if len(words) != count:
            raise InputError(f"{self.path} needs a line {name!r} with {count} number(s)")
        return [_number(word, f"{self.path}, {name}") for word in words]


def _number(word: str, place: str) -> float:
    try:
        if math.isfinite(value := float(word)):
            return value
    except ValueError:
        pass
    raise InputError(f"{place}: {shortened(word)!r} is not a finite number")


def parse_model(path: str, content: bytes) -> LinearModel | KernelModel:
    lines = lines_of(path, content).to_list()
    header = _Header(path, lines)
    kind = header.word("solver_type") or header.word("svm_type")
    if kind not in _LOSSES:
        reason = _OTHER_PROBLEMS.get(kind, "that is not one of the problems here")
        raise InputError(f"{path} is a model of type {kind}, which cannot be certified: {reason}")
    loss, [classes] = _LOSSES[kind], header.numbers("nr_class")
    if classes != 2:
        raise InputError(f"{path} has {classes:g} classes; a model file must have two")
    labels = None if loss.endswith("insensitive") else header.numbers("label", 2)
    body = [""] * header.length + lines[header.length :]
    if "solver_type" in header.words:
        [width], [bias] = header.numbers("nr_feature"), header.numbers("bias")
        w = [
            _number(x, f"{path}, line {i}") for i, line in enumerate(body, 1) for x in line.split()
        ]
        _require_count(path, len(w), width + (bias >= 0), "weights")
        return LinearModel(loss, labels, np.array(w), bias if bias >= 0 else None)
    if (name := header.word("kernel_type")) not in _KERNELS:
        raise InputError(f"{path} has the kernel {name!r}; it must be {', '.join(_KERNELS)}")
    kernel = {"name": name} | {key: header.numbers(key)[0] for key in _KERNELS[name]}
    count = sum(bool(line.strip()) for line in body)
    _require_count(path, count, header.numbers("total_sv")[0], "support vectors")
    return KernelModel(loss, labels, kernel, header.numbers("rho")[0], path, body)


def _require_count(path: str, found: int, expected: float, things: str) -> None:
    if found != expected:
        raise InputError(f"{path} is damaged: it has {found} {things}, but announces {expected:g}")
