"""Refuses a Gram matrix that is not one: without definiteness a closed gap proves nothing."""

from typing import NamedTuple

import numpy as np
import scipy.linalg

from erm_dual.arrays import EPS, Floats, Indices, Matrix
from erm_dual.compiled.jit import kernel
from erm_dual.errors import InputError
from erm_dual.kernels.matrix import KernelMatrix

#: Up to this size K is checked whole. Beyond it, in random diagonal blocks that cover all rows.
WHOLE, BLOCK = 3000, 1000
_ROUNDING = float(np.finfo(np.float32).eps)
#: The most roundings by which mirror entries may differ, and the most that centring can explain.
_USUAL_ROUNDINGS, _MOST_ROUNDINGS = 1e3, 2e4
_REMEDY = ". If that comes from rounding to float32, compute the matrix in float64"


class Finding(NamedTuple):
    is_symmetric: bool  #: to float64's rounding
    #: K would be definite with this share of `rounded_sizes` added to its diagonal.
    deficit: float


def check_definite(K: KernelMatrix) -> Finding:
    """Raises unless K is symmetric and semidefinite to float32's rounding."""
    n, is_symmetric, deficit = len(K.A), True, 0.0
    order = np.random.default_rng(0).permutation(n)
    for rows in map(np.sort, np.array_split(order, 1 if n <= WHOLE else -(-n // BLOCK))):
        block = K.subset(rows, 0.0).toarray()  # `square` would take the symmetry for granted
        is_symmetric &= check_symmetric(block, rows)
        roundings, unit = _roundings(block), rounded_sizes(block.diagonal()) ** -0.5
        block *= unit
        block *= unit[:, None]
        # With a unit diagonal, float32's errors move an eigenvalue by no more than the allowance.
        allowance = _ROUNDING * (16 * np.sqrt(len(rows)) + roundings * np.linalg.norm(block))
        shift = _least_shift(block, allowance)
        if shift is None:
            failed_at = _failing_pivot(block, allowance)
            lowest = scipy.linalg.eigvalsh(K.square(rows[: max(failed_at, 500)]))[0]
            raise indefinite(f"it has an eigenvalue of {lowest:.3g} or less")
        deficit = max(deficit, shift * np.sqrt(n / len(rows)))
    return Finding(is_symmetric, deficit)


def _least_shift(K: Floats, allowance: float) -> float | None:
    """To within a factor of 3, the least shift of the diagonal that makes K definite.

    It is 0 if float64's rounding will do, and None if even the allowance is not enough.
    """
    if not _failing_pivot(K, 1e3 * EPS * len(K)):
        return 0.0
    shifts = (allowance * 3.0**-k for k in range(20, -1, -1))
    return next((s for s in shifts if s > _ROUNDING and not _failing_pivot(K, s)), None)


def _failing_pivot(K: Floats, shift: float) -> int:
    """The first pivot, counted from 1, at which Cholesky fails on K + shift I; or else 0."""
    shifted = K.copy()
    shifted.flat[:: len(K) + 1] += shift
    return int(scipy.linalg.lapack.dpotrf(shifted.T, lower=True, overwrite_a=True)[1])


def rounded_sizes(diagonal: Floats) -> Floats:
    """K_ii, but no less than a typical one, since centring leaves small entries large errors."""
    return np.maximum(diagonal, typical(diagonal) or 1e-300)


def typical(diagonal: Floats) -> float:
    """The median K_ii above 0. Under a polynomial kernel, one long row would decide the mean."""
    positive = diagonal[diagonal > 0]
    return float(np.partition(positive, half := len(positive) // 2)[half]) if len(positive) else 0.0


def _roundings(K: Matrix) -> float:
    """The error of an entry, in float32's roundings of a typical K_ii.

    Centring shrinks the entries, but not their errors. If it was done in float32, then all entries
    are still multiples of the old last digit. Otherwise the rows sum to 0.
    """
    rows = K[:16].astype(np.float64)
    if (np.abs(rows.sum(axis=1)) <= 1e-9 * np.abs(rows).sum(axis=1)).all():
        return _USUAL_ROUNDINGS
    fractions, exponents = np.frexp(rows[rows != 0])
    digits = np.ldexp(fractions, 53).astype(np.int64)
    last_digit = np.ldexp(digits & -digits, exponents - 53).min()
    share = last_digit / (typical(K.diagonal()) or 1e-300)
    if last_digit >= 1 or share > 0.01:  # so coarse a matrix is exact, as one of counts is
        return 1.0
    # The means that centring subtracts have the errors of long sums.
    return float(np.clip(4 * np.sqrt(len(K)) * share / _ROUNDING, 1.0, _MOST_ROUNDINGS))


def check_symmetric(K: Matrix, rows: Indices) -> bool:
    """Also that no entry exceeds what its two diagonal entries allow. `rows` number K's rows.

    Both must hold to float32's rounding. Returns whether they do to float64's.
    """
    diagonal = K.diagonal().astype(np.float64)
    if diagonal.min() >= 0 and _first_fault(K, np.sqrt(diagonal), 64 * EPS, 0.0)[0] < 0:
        return True
    roundings = _roundings(K)
    slack, error = _USUAL_ROUNDINGS * _ROUNDING, roundings * _ROUNDING * typical(diagonal)
    if diagonal.min() < -error:
        i = rows[diagonal.argmin()]
        raise indefinite(f"its diagonal entry K[{i}, {i}] is {diagonal.min():g}")
    lengths = np.sqrt(diagonal + error)
    i, j = _first_fault(K, lengths, slack, error)
    if i < 0:
        return False
    entry = f"K[{rows[i]}, {rows[j]}] is {K[i, j]:g}"
    if abs(K[i, j] - K[j, i]) > slack * lengths[i] * lengths[j] + error:
        raise InputError(
            f"kernel: the Gram matrix is not symmetric: {entry}"
            f" but K[{rows[j]}, {rows[i]}] is {K[j, i]:g}{_REMEDY}"
        )
    raise indefinite(f"{entry}, more than its diagonal entries {K[i, i]:g} and {K[j, j]:g} allow")


def indefinite(evidence: str) -> InputError:
    return InputError(
        f"kernel: the Gram matrix is indefinite (not positive semidefinite): {evidence}{_REMEDY}"
    )


@kernel
def _first_fault(K: Matrix, lengths: Floats, slack: float, error: float) -> tuple[int, int]:
    for top in range(0, len(K), 64):  # in squares, so that the mirror image stays in the cache
        for left in range(top, len(K), 64):
            for i in range(top, min(top + 64, len(K))):
                for j in range(left, min(left + 64, len(K))):
                    size = lengths[i] * lengths[j]
                    allowed = slack * size + error
                    if abs(K[i, j] - K[j, i]) > allowed or abs(K[i, j]) > size + allowed:
                        return i, j
    return -1, -1
