"""The native solvers on a kernel problem. They never need the whole Gram matrix."""

from erm_dual.backends.kernelized.backend import Kernelized

__all__ = ["Kernelized"]
