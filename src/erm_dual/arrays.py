"""Names for the array types and the float64 constants that the whole package shares."""

import sys
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Matrix: TypeAlias = Any  # a NumPy array or a SciPy sparse array
Expression: TypeAlias = Any  # a cvxpy expression; cvxpy is imported only where it is used

EPS = sys.float_info.epsilon


def is_chunked(value: Any) -> bool:
    """Whether it is a Dask collection. Asking does not import Dask."""
    return hasattr(value, "__dask_graph__")
