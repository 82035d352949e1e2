"""NumPy's .npz and .npy files, which are never unpickled."""

import io
import math
import zipfile
from typing import IO, Any

import numpy as np
import scipy.sparse as sp
from numpy.lib import format as npy
from numpy.typing import NDArray

from erm_dual.arrays import Matrix
from erm_dual.errors import InputError
from erm_dual.files.data import MOST_FEATURES, Data, Layout, Reading
from erm_dual.files.streams import FilePath, require_size

Arrays = dict[str, NDArray[Any]]
_CSR = ("data", "indices", "indptr", "shape")


def is_archive(content: bytes) -> bool:
    return content.startswith((b"PK\3\4", b"PK\5\6", npy.MAGIC_PREFIX))


def read_arrays(path: FilePath, content: bytes) -> Arrays:
    """The arrays by name. That of a .npy file is named "X"."""
    try:
        if content.startswith(npy.MAGIC_PREFIX):
            return {"X": _array(path, "the array", io.BytesIO(content), len(content))}
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            members = [item for item in archive.infolist() if item.filename.endswith(".npy")]
            require_size(path, sum(item.file_size for item in members))
            names = {item.filename.removesuffix(".npy"): item for item in members}
            return {k: _array(path, k, archive.open(v), v.file_size) for k, v in names.items()}
    except InputError, MemoryError:
        raise
    except Exception as error:  # zipfile, its decompressors and NumPy raise a dozen kinds
        raise InputError(f"{path} is damaged or cut short: {error}") from error


def _array(path: FilePath, name: str, stream: IO[bytes], size: int) -> NDArray[Any]:
    old = npy.read_magic(stream) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(stream)
    if dtype.hasobject:
        raise InputError(
            f"{path}: {name} holds pickled objects, which are not safe to load. Save it as numbers,"
            " as text by astype(str), or, if sparse, as data, indices, indptr and shape"
        )
    require_size(path, size_in_memory(shape, dtype))
    if math.prod(shape) * dtype.itemsize > size:
        raise EOFError(f"{name} is too short for its shape {shape}")
    stream.seek(0)
    array = npy.read_array(stream)
    stream.read()  # the checksum is compared at the end
    return array


def size_in_memory(shape: tuple[int, ...], dtype: np.dtype[Any]) -> int:
    """In bytes, once small numbers have become float64."""
    return math.prod(shape) * max(dtype.itemsize, 8)


def as_arrays(X: Matrix) -> Arrays:
    """The reverse of `matrix`."""
    if not sp.issparse(X):
        return {"X": np.array(X.tolist()) if X.dtype == object else X}  # objects are texts
    return {name: np.asarray(getattr(X, name)) for name in _CSR}


def matrix(path: FilePath, arrays: Arrays) -> Matrix:
    """The array X, or the sparse matrix in the arrays that `scipy.sparse.save_npz` writes."""
    for name in ("X", "x"):
        if name in arrays:
            return arrays[name]
    if not all(name in arrays for name in _CSR):
        found = f"it has {', '.join(arrays)}" if arrays else "unzip it, or save a workbook as CSV"
        raise InputError(f"{path} has neither an array X nor {', '.join(_CSR)}; {found}")
    data, indices, indptr, shape = (arrays[name] for name in _CSR)
    build = sp.csc_array if "csc" in str(arrays.get("format")) else sp.csr_array
    try:
        if any(part.dtype.kind not in "iu" for part in (indices, indptr, shape)):
            raise ValueError("indices, indptr and shape must hold whole numbers")
        X = build((data, indices, indptr), tuple(shape.tolist()))
        X.check_format()
    except (ValueError, TypeError, OverflowError) as error:
        raise InputError(f"{path} holds a damaged sparse matrix: {error}") from error
    require_size(path, 8 * max(X.shape))  # of a vector along either side
    return X.tocsr()


def read_archive(path: str, content: bytes, reading: Reading) -> Data:
    arrays = read_arrays(path, content)
    X = matrix(path, arrays)
    if X.ndim != 2:
        raise InputError(f"{path}: X must be rows by columns, but has shape {X.shape}")
    if X.shape[1] > MOST_FEATURES:
        raise InputError(
            f"{path}: {X.shape[1]:,} features are beyond the limit of {MOST_FEATURES:,}"
        )
    target = reading.target or ("Y" if "Y" in arrays and "y" not in arrays else "y")
    for name in (reading.target or (None if reading.like else target), reading.weights):
        if name is not None and name not in arrays:
            raise InputError(f"{path} has no array {name}; it has {', '.join(arrays)}")
    y = arrays.get(target)
    if y is not None:
        if y.shape not in (X.shape[:1], (X.shape[0], 1)):
            raise InputError(
                f"{path}: X has {X.shape[0]} rows, but {target} has shape {y.shape}."
                " Each row must have one target"
            )
        if y.dtype.kind == "V":
            raise InputError(f"{path}: {target} holds records, not numbers or labels")
        y = np.strings.decode(y, "utf-8", "backslashreplace") if y.dtype.kind == "S" else y
        y = y.reshape(-1)
    weights = arrays.get(reading.weights or "sample_weight")
    return Data(path, X, y, Layout(X.shape[1]), weights)
