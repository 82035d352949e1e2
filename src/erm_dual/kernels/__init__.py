"""Kernels k(x, x'), and matrices of their values that are never held whole."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from erm_dual.errors import InputError, unknown_name
from erm_dual.kernels.base import Kernel
from erm_dual.kernels.given import Function, Precomputed
from erm_dual.kernels.standard import RBF, Laplacian, Linear, Polynomial

__all__ = [
    "BY_NAME",
    "RBF",
    "Function",
    "Kernel",
    "Laplacian",
    "Linear",
    "Polynomial",
    "Precomputed",
    "as_kernel",
]

BY_NAME: dict[str, Any] = {k.name: k for k in (Linear, RBF, Laplacian, Polynomial, Precomputed)}


def as_kernel(kernel: Any) -> Kernel:
    """From a kernel, its name, a mapping like {"name": "rbf", "gamma": 2}, or a callable."""
    if isinstance(kernel, Kernel):
        return kernel
    if isinstance(kernel, type):
        raise InputError(f"kernel must be an instance, such as {kernel.__name__}(), not the class")
    if callable(kernel):
        return Function(kernel)
    parameters = dict(kernel) if isinstance(kernel, Mapping) else {"name": kernel}
    name = parameters.pop("name", None)
    kind = BY_NAME.get("polynomial" if name == "poly" else name) if isinstance(name, str) else None
    if kind is None:
        raise unknown_name("kernel", name, [*BY_NAME, "or a function of two blocks of rows"])
    known = [field.name for field in fields(kind)]
    for parameter in parameters.keys() - known:
        raise unknown_name(f"the {name} kernel's parameter", parameter, known or ["it has none"])
    made: Kernel = kind(**parameters)
    return made
