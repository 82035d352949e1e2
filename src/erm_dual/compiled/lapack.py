"""The few BLAS and LAPACK routines that kernels call, from SciPy's library.

Their addresses are passed in as an argument, because a kernel that held one could not be cached.
A C-ordered matrix looks transposed to Fortran, so its "L" is our upper triangle.
"""

import numpy as np
import scipy
from numba.extending import get_cython_function_address

from erm_dual.arrays import Floats
from erm_dual.compiled.intrinsics import call
from erm_dual.compiled.jit import helper, kernel
from erm_dual.errors import Error

# SciPy has this key from 1.18 on. Before that, these routines always took 32-bit integers.
if scipy.show_config(mode="dicts")["Build Dependencies"]["blas"].get("cython blas ilp64"):
    raise Error(
        "this SciPy was built so that cython_blas and cython_lapack take 64-bit integers (ILP64),"
        " but erm_dual passes 32-bit ones. Install a SciPy whose Cython interface is LP64,"
        " which is SciPy's default"
    )

type Lapack = tuple[int, int, int]
_SYRK, _POTRF, _POTRS = range(3)

LAPACK: Lapack = (
    get_cython_function_address("scipy.linalg.cython_blas", "dsyrk"),
    get_cython_function_address("scipy.linalg.cython_lapack", "dpotrf"),
    get_cython_function_address("scipy.linalg.cython_lapack", "dpotrs"),
)

_FLAGS = np.frombuffer(b"LT", dtype=np.uint8).copy()
#: Up to this size BLAS spends more on packing than on multiplying.
_SMALL = 96


@helper
def _add_small_gram(A: Floats, count: int, factor: float, G: Floats) -> None:
    """In tiles of 3 x 3 dot products, which keep their SIMD sums in registers."""
    for i in range(0, len(G), 3):
        for j in range(i, len(G), 3):
            a, b, c, x, y, z = A[i], A[i + 1], A[i + 2], A[j], A[j + 1], A[j + 2]
            ax = ay = az = bx = by = bz = cx = cy = cz = 0.0
            for k in range(count):
                ax, ay, az = ax + a[k] * x[k], ay + a[k] * y[k], az + a[k] * z[k]
                bx, by, bz = bx + b[k] * x[k], by + b[k] * y[k], bz + b[k] * z[k]
                cx, cy, cz = cx + c[k] * x[k], cy + c[k] * y[k], cz + c[k] * z[k]
            tile = (ax, ay, az, bx, by, bz, cx, cy, cz)
            for row in range(3):
                for column in range(3):
                    if i + row <= j + column < len(G):
                        G[np.uint64(i + row), np.uint64(j + column)] += (
                            factor * tile[3 * row + column]
                        )


@kernel
def add_gram(lapack: Lapack, A: Floats, count: int, factor: float, G: Floats) -> None:
    """G's upper triangle += factor * B B', for B = A[:len(G), :count]. A has two rows to spare."""
    if len(G) <= _SMALL:
        _add_small_gram(A, count, factor, G)
        return
    sizes, scalars = np.array([len(G), count, A.shape[1]], dtype=np.int32), np.array([factor, 1.0])
    call(
        lapack[_SYRK],
        (_FLAGS, _FLAGS[1:], sizes, sizes[1:], scalars, A, sizes[2:], scalars[1:], G, sizes),
    )


@kernel
def factor(lapack: Lapack, G: Floats) -> bool:
    """Overwrite G's upper triangle with its Cholesky factor. Returns whether G was definite."""
    numbers = np.array([len(G), 0], dtype=np.int32)
    call(lapack[_POTRF], (_FLAGS, numbers, G, numbers, numbers[1:]))
    return bool(numbers[1] == 0)


@kernel
def solve_factored(lapack: Lapack, G: Floats, x: Floats) -> None:
    """Overwrite x with G^-1 x, given `factor`'s result."""
    numbers = np.array([len(G), 1, 0], dtype=np.int32)
    call(lapack[_POTRS], (_FLAGS, numbers, numbers[1:], G, numbers, x, numbers, numbers[2:]))
