"""The array types and constants that the whole package shares, and the containers of data."""

import sys
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Indices = NDArray[np.intp]
type Matrix = Any  # a NumPy array or a SciPy sparse array
type Expression = Any  # a cvxpy expression; cvxpy is imported only where it is used

EPS = sys.float_info.epsilon


def is_chunked(value: Any) -> bool:
    """Whether it is a Dask collection. Asking does not import Dask."""
    # An xarray has that method even when it holds NumPy data.
    dask = sys.modules.get("dask") if hasattr(value, "__dask_graph__") else None
    return dask is not None and bool(dask.is_dask_collection(value))


def is_pandas(value: Any) -> bool:
    """Whether it is a Series or a data frame, of pandas or of Dask. Asking imports neither."""
    return hasattr(value, "axes") and hasattr(value, "index")


def is_sparse_frame(X: Any) -> bool:
    """Whether it is a data frame, of pandas or of Dask, with any sparse column."""
    return is_pandas(X) and X.ndim == 2 and any(hasattr(kind, "fill_value") for kind in X.dtypes)


def sparse_if_stored_so(X: Any) -> Any:
    """A pandas frame that has sparse columns as a CSR array, and anything else as it is."""
    if not is_sparse_frame(X) or not all(getattr(t, "kind", "O") in "fiub" for t in X.dtypes):
        return X
    import scipy.sparse as sp

    rows, values = zip(*(_entries(column.array) for _, column in X.items()), strict=True)
    starts = np.cumsum([0, *map(len, rows)])
    return sp.csc_array((np.concatenate(values), np.concatenate(rows), starts), X.shape).tocsr()


def _entries(column: Any) -> tuple[Indices, NDArray[Any]]:
    """The rows and the values of a column's nonzero entries. Its fill value need not be 0."""
    fill = getattr(column, "fill_value", None)
    if isinstance(fill, Real | np.bool_) and not fill:
        return column.sp_index.indices, column.sp_values
    values = np.asarray(column.to_numpy(np.float64, na_value=np.nan))
    if np.isnan(values).any():  # X will be refused, for which one entry is enough
        rows = np.flatnonzero(np.isnan(values))[:1]
    else:
        rows = np.flatnonzero(values)
    return rows, values[rows]


def lazy_array(collection: Any) -> Any:
    """A Dask array, from any array or data frame of Dask's, or an xarray that wraps one."""
    import dask.array as da
    import scipy.sparse as sp
    from dask import delayed

    if not is_sparse_frame(collection):
        return collection.to_dask_array() if is_pandas(collection) else da.asarray(collection)
    shape, meta = (np.nan, len(collection.columns)), sp.csr_array((0, 0))
    blocks = map(delayed(sparse_if_stored_so), collection.to_delayed())
    return da.concatenate([da.from_delayed(block, shape, meta=meta) for block in blocks])
