"""The numbers that belong to each row, besides its features."""

from typing import NamedTuple

import numpy as np

from erm_dual.arrays import Floats, Indices


class RowData(NamedTuple):
    y: Floats  #: the targets, with labels as -1 and +1
    weights: Floats
    offset: Floats | None  #: None stands for zeros
    total_weight: float  #: S. For one block of a larger problem, it is that problem's S.

    @property
    def shares(self) -> Floats:
        """s_i / S."""
        return self.weights / self.total_weight

    def take(self, rows: Indices) -> RowData:
        """These rows, as the data of a problem of their own."""
        weights = self.weights[rows]
        offset = None if self.offset is None else self.offset[rows]
        return RowData(self.y[rows], weights, offset, float(weights.sum()))

    def with_weights(self, weights: Floats) -> RowData:
        return self._replace(weights=weights, total_weight=float(weights.sum()))

    def plus_offset(self, products: Floats) -> Floats:
        """The scores, given X w + b."""
        return products if self.offset is None else products + self.offset

    def minus_offset(self, scores: Floats) -> Floats:
        """X w + b, given the scores."""
        return scores if self.offset is None else scores - self.offset

    @property
    def largest_offset(self) -> float:
        """The largest |o_i| among the rows of positive weight."""
        if self.offset is None:
            return 0.0
        return float(np.abs(self.offset).max(where=self.weights > 0, initial=0.0))

    @property
    def required_margins(self) -> Floats:
        """What y_i (w'x_i + b) must reach for the row's margin to be 1."""
        return np.ones(len(self.y)) if self.offset is None else 1 - self.y * self.offset
