"""Checks H, finds its null space, and factors it.

Its rank is decided after scaling it to a unit diagonal, so that the columns' units do not matter.
"""

from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse as sp

from erm_dual import checks
from erm_dual.arrays import EPS, Floats, Indices, Matrix
from erm_dual.canonical.metric import Dense, Identity, Metric, Semidefinite, Sparse, diagonal_metric
from erm_dual.errors import InputError
from erm_dual.sources.compensated import exact_combination
from erm_dual.sources.design import Design, as_design

#: An eigenvalue counts as 0 within this many roundings of the largest sum of |H_ij| over a row.
_CUTOFF = 16
#: The null space is held, and searched for, in a dense matrix of at most this many entries.
_LARGEST_BASIS = 50_000_000


def as_metric(H: Any, d: int) -> Metric:
    """Check H, given as None, its diagonal, or a dense or sparse matrix, and factor it."""
    if H is None:
        return Identity(d)
    sparse = sp.issparse(H)
    H = H if sparse else checks.real_array("H", H)
    if H.shape not in ((d,), (d, d)):
        raise InputError(f"H must have shape ({d},) or ({d}, {d}) to match X, not {H.shape}")
    if H.ndim == 1:
        H = sp.diags_array(checks.vector("H", H.toarray() if sparse else H, d, "columns"))
    precision = float(np.finfo(np.float32 if H.dtype == np.float32 else np.float64).eps)
    design = as_design(H, "H")
    H = design.take(slice(None))
    diagonal = H.diagonal().copy()
    if diagonal.min() < 0:
        j = int(diagonal.argmin())
        raise _indefinite(f"its diagonal entry {j} is {diagonal[j]:g}")
    nonzeros, zeros = (H != 0).sum(), np.flatnonzero(diagonal == 0)
    if nonzeros == d - len(zeros):
        return diagonal_metric(diagonal)
    _check_symmetry(H, diagonal, precision)
    H = (H + H.T) / 2
    if nonzeros < 0.05 * d * d:
        return _analysed(sp.csr_array(H), precision)
    return _analysed(H.toarray() if design.is_sparse else H, precision)


def _indefinite(evidence: str) -> InputError:
    return InputError(f"H is indefinite (not positive semidefinite): {evidence}")


def _check_symmetry(H: Matrix, diagonal: Floats, precision: float) -> None:
    """Mirror entries may differ by rounding, as those of a computed inverse do."""
    unit = np.where(diagonal > 0, diagonal, diagonal.max() or 1.0) ** -0.5
    asymmetry = abs(H - H.T) * unit * unit[:, None]
    if asymmetry.max() > precision**0.5:
        i, j = divmod(int(asymmetry.argmax()), len(diagonal))
        raise InputError(
            f"H is not symmetric: H[{i}, {j}] is {H[i, j]:g} but H[{j}, {i}] is {H[j, i]:g}"
        )


def _factored(H: Matrix) -> Metric:
    """Raises LinAlgError unless H is definite."""
    return Dense.factored(H) if isinstance(H, np.ndarray) else Sparse(sp.csr_array(H))


def _plus_diagonal(H: Matrix, added: Floats) -> Matrix:
    return H + (np.diag(added) if isinstance(H, np.ndarray) else sp.diags_array(added))


def _analysed(H: Matrix, precision: float) -> Metric:
    diagonal, d = H.diagonal(), H.shape[0]
    used = np.flatnonzero(diagonal)
    core = H if len(used) == d else H[used][:, used]
    if (core != 0).sum() < (H != 0).sum():  # a row with 0 on the diagonal has other entries
        raise _indefinite(f"it has the eigenvalue {_lowest_eigenvalue(H):.3g}")
    unit = np.sqrt(diagonal[used])
    size = _CUTOFF * float((abs(core) @ (1 / unit) / unit).max())
    if len(used) == d and (metric := _definite(H, unit, size * EPS)):
        return metric
    for cutoff in (size * EPS, size * precision):  # float32's only for an H that needs it
        if shifted := _definite(_plus_diagonal(core, cutoff * unit**2), unit, 0.0):
            basis = _null_space(core, shifted, unit, cutoff)
            order: Any = scipy.linalg.qr(basis.T, mode="r", pivoting=True)[1] if basis.size else []
            return _pinned(
                H, np.union1d(used[order[: basis.shape[1]]], np.flatnonzero(diagonal == 0))
            )
    raise _indefinite(f"it has the eigenvalue {_lowest_eigenvalue(H):.3g}")


def _definite(H: Matrix, unit: Floats, cutoff: float) -> Metric | None:
    """Its factorization, if inverse iteration finds no scaled eigenvalue below the cutoff."""
    try:
        metric = _factored(H)
    except np.linalg.LinAlgError:
        return None
    v = np.random.default_rng(0).normal(size=len(unit))
    for _ in range(3 if cutoff else 0):
        v = unit * metric.solve(unit * v / np.linalg.norm(v))
    return metric if cutoff * np.linalg.norm(v) < 1 else None


def _null_space(H: Matrix, shifted: Metric, unit: Floats, cutoff: float) -> Floats:
    """Of the scaled H, by inverse iteration on a block that doubles until it has room to spare."""
    d, rng, width = len(unit), np.random.default_rng(0), 4
    while True:
        if d * min(width, d) > _LARGEST_BASIS:
            raise InputError(
                f"H has more than {width // 4:,} free directions, the limit at its size"
            )
        basis = rng.normal(size=(d, width)) if 2 * width < d else np.eye(d)
        for _ in range(3 if 2 * width < d else 0):
            basis = np.linalg.qr((unit * shifted.solve(unit * basis.T)).T)[0]
        scaled = basis / unit[:, None]
        values, vectors = np.linalg.eigh(scaled.T @ (H @ scaled))
        if values[-1] > cutoff:
            return np.asarray(basis @ vectors[:, values <= cutoff])
        width *= 4


def _pinned(H: Matrix, pins: Indices) -> Metric:
    d, others = H.shape[0], np.setdiff1d(np.arange(H.shape[0]), pins)
    try:
        rest = _factored(H[others][:, others])
    except np.linalg.LinAlgError:
        raise InputError("H is too ill-conditioned for float64 to tell its rank") from None
    if len(pins) == 0:
        return rest
    coupled, rows = np.flatnonzero(H.diagonal()[pins]), Design(H)
    basis = np.zeros((len(coupled), d))
    basis[np.arange(len(coupled)), pins[coupled]] = 1.0
    basis[:, others] = -rest.solve((basis @ H)[:, others])
    for vector in basis if len(basis) <= 50 else ():  # refined, as an ill-conditioned H needs
        for _ in range(5):
            vector[others] -= rest.solve(exact_combination(rows, vector).value[others])
    basis[:, pins] = 0.0
    identity = sp.eye_array(d, format="csc")
    null = (
        identity[:, pins] + sp.csc_array(basis.T) @ sp.eye_array(len(pins), format="csr")[coupled]
    )
    return Semidefinite(H, pins, rest, sp.csc_array(null))


def _lowest_eigenvalue(H: Matrix) -> float:
    if H.shape[0] <= 2000:
        return float(np.linalg.eigvalsh(H if isinstance(H, np.ndarray) else H.toarray())[0])
    # Bisect on the shift that makes it definite, which a few factorizations narrow to 3 digits.
    low, high = -60.0, float(np.log2(abs(H).sum(axis=1).max())) + 1
    while high - low > 1e-3:
        middle, ones = (low + high) / 2, np.ones(H.shape[0])
        is_enough = _definite(_plus_diagonal(H, 2**middle * ones), ones, 0.0)
        low, high = (low, middle) if is_enough else (middle, high)
    return float(-(2**high))
