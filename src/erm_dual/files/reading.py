"""Reads a file in whichever format it has. The readers of text are imported only for text."""

from dataclasses import replace

import numpy as np

from erm_dual.arrays import Matrix
from erm_dual.errors import InputError
from erm_dual.files import archives
from erm_dual.files.data import Data, Reading
from erm_dual.files.streams import read_bytes

_TABLE_OPTIONS = ("ignore", "one_hot", "header", "separator", "decimal")


def read_data(path: str, reading: Reading) -> Data:
    """A data set from LIBSVM text, a table, ARFF or a .npz file, told apart by their content."""
    content = read_bytes(path)
    if archives.is_archive(content):
        _refuse(path, "a NumPy file", reading, *_TABLE_OPTIONS, "index_base")
        return archives.read_archive(path, content, reading)
    from erm_dual.files import libsvm
    from erm_dual.files.cells import lines_of

    text = lines_of(path, content, reading.encoding)
    del content
    if libsvm.is_libsvm(text):
        _refuse(path, "LIBSVM text", reading, *_TABLE_OPTIONS, "target", "weights")
        return libsvm.read_libsvm(path, text, reading)
    from erm_dual.files import arff
    from erm_dual.files.tables import read_table

    if arff.is_arff(text):
        _refuse(path, "an ARFF file", reading, "header", "separator", "decimal")
        return arff.read_arff(path, text, reading)
    return read_table(path, text, reading)


def as_gram_matrix(data: Data) -> Data:
    """With a precomputed kernel, LIBSVM's rows begin with 0:i, their serial number from 1."""
    n, width = data.X.shape
    if data.layout.index_base != 0 or width != n + 1:
        return data
    for row in np.flatnonzero(data.X[:, [0]].toarray()[:, 0] != np.arange(1, width))[:1]:
        raise InputError(f"{data.path}, {data.place(row)}: expected the serial number 0:{row + 1}")
    return replace(data, X=data.X[:, 1:])


def read_array(path: str, infinite: bool = False) -> Matrix:
    """A vector or a matrix: from a table of numbers, a .npy file, or a .npz file of one matrix."""
    return parse_array(path, read_bytes(path), infinite)


def parse_array(path: str, content: bytes, infinite: bool = False) -> Matrix:
    """A table may hold inf and -inf only if `infinite`."""
    if archives.is_archive(content):
        arrays = archives.read_arrays(path, content)
        return next(iter(arrays.values())) if len(arrays) == 1 else archives.matrix(path, arrays)
    from erm_dual.files.cells import lines_of
    from erm_dual.files.tables import Table

    table = Table(path, lines_of(path, content))
    if not (columns := [i for i in table.columns.names if i not in table.columns.index]):
        raise InputError(f"{path} holds no numbers")
    array = table.numbers(columns, table.decimal_mark(columns), infinite)
    return array.reshape(-1) if 1 in array.shape else array


def _refuse(path: str, kind: str, reading: Reading, *options: str) -> None:
    for name in options:
        if (value := getattr(reading, name)) not in (None, (), []):
            cause = f"--{name.replace('_', '-')} does not apply"
            cause += f"; there is no file {value!r} either" * (name == "weights")
            raise InputError(f"{path} is {kind}, to which {cause}")
