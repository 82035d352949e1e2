"""Proves that no model meets the hard margin.

With m_i = 1 - y_i o_i, the inequalities y_i (w'x_i + b) >= m_i have no solution exactly when some
weights u >= 0 have sum u_i m_i > 0 and sum u_i y_i x_i = 0, and sum u_i y_i = 0 if b is free. That
is Farkas' lemma. Bounds on w are further inequalities, with weights of their own.
"""

from dataclasses import dataclass

import numpy as np

from erm_dual.arrays import EPS, Floats, Indices
from erm_dual.canonical import AnyForm
from erm_dual.sources.gram import Gram
from erm_dual.text import Printable, table

#: Each coordinate of the sum must cancel to within this share of the rows' extent along it.
TOLERANCE = 16 * EPS


@dataclass(frozen=True, repr=False)
class Witness(Printable):
    """Rows, their labels as -1 and +1, and weights for which sum weights * y * x = 0.

    The weights are positive and sum to 1. With an intercept each class has half of that, so the
    two classes' weighted means coincide: their convex hulls overlap.
    """

    rows: Indices
    y: Floats
    weights: Floats
    residual: float  #: the largest coordinate of the sum, over the rows' extent along it
    #: Set if bounds on w or offsets take part. The rows' weighted mean margin is then at most this,
    #: which is below 1. Under bounds the sum need not be 0.
    reach: float | None = None

    def __str__(self) -> str:
        cells = [
            [str(row), f"{y:+.0f}", f"{weight:.6g}"]
            for row, y, weight in zip(self.rows[:20], self.y, self.weights, strict=False)
        ]
        cells += [["...", "", ""]] * (len(self.rows) > 20)
        claim = f"No hyperplane separates these {len(self.rows)} rows: their sum of weight * y * x"
        claim += f" is 0 (to {self.residual:.0e})."
        if self.reach is not None:
            claim = f"Under any model allowed, the weighted mean margin of these {len(self.rows)}"
            claim += f" rows is at most {self.reach:.6g}, which is below 1."
        return f"{claim}\n{table(['row', 'y', 'weight'], cells)}"


def equations(problem: AnyForm, rows: Indices) -> tuple[Floats, Indices, Floats, Floats]:
    """A with a column (y x, y, m) for each row, so that a witness solves A u = (0, 0, 1).

    x keeps only the columns in use, is measured from `origin`, and each equation is divided by its
    `unit`, so that neither a shift nor a scale of the data matters.
    """
    design, data, h = problem.design, problem.rows.take(rows), problem.penalty.separable
    X, y = design.take(rows), data.y
    columns = np.unique(X.indices) if design.is_sparse else np.arange(X.shape[1])
    X = X[:, columns].toarray() if design.is_sparse else X
    origin = X[0] * problem.intercept
    A = np.vstack([(X - origin).T * y, y * problem.intercept, data.required_margins])
    unit = np.abs(A).max(axis=1)
    if isinstance(design, Gram):  # K's entries were rounded, on the scale of its diagonal
        unit[:-2] = design.lengths * design.lengths[rows].max()
    unit[unit == 0] = 1.0
    if h is not None:  # w_j >= lower_j and -w_j >= -upper_j are more inequalities
        for sign, ends in ((1.0, h.lower), (-1.0, h.upper)):
            finite = np.flatnonzero(np.isfinite(ends[columns]))
            walls = np.zeros((len(A), len(finite)))
            walls[finite, np.arange(len(finite))], walls[-1] = sign, sign * ends[columns][finite]
            A = np.hstack([A, walls * unit[finite]])
    return A / unit[:, None], columns, origin, unit


def checked_witness(problem: AnyForm, rows: Indices, weights: Floats) -> Witness | None:
    """If these weights, one for each column of `equations`, make the sum cancel to rounding."""
    A, *_, unit = equations(problem, rows)
    weights = np.maximum(weights, 0.0) / np.maximum(weights[: len(rows)], 0.0).sum()
    residual, lack = float(np.abs(A[:-1] @ weights).max()), float(A[-1] @ weights)
    if not (residual <= TOLERANCE and lack > 1e-12 * (np.abs(A[-1]) @ weights)):
        return None
    kept = np.flatnonzero(weights[: len(rows)])
    is_plain = problem.rows.offset is None and not weights[len(rows) :].any()
    reach = None if is_plain else float(1 - lack * unit[-1])
    return Witness(rows[kept], problem.y[rows[kept]], weights[kept], residual, reach)


def has_clear_rank(spectrum: Floats) -> bool:
    """One that fades gradually into rounding belongs to features that only look dependent."""
    return not ((spectrum > TOLERANCE * len(spectrum)) & (spectrum < 1e-7)).any()
