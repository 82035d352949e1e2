"""Seeded problems, which the generated cases then bend into shape.

They come from `RandomState`, whose streams never change. Entries of X are multiples of 1/64, so a
case is the same on every machine, and a solver that caches inner products in float32 loses nothing.
"""

import zlib
from typing import Any

import numpy as np

from erm_dual.arrays import Floats
from erm_dual.losses import BY_NAME
from erm_dual.suite.case import Case

#: None is the default, so that a solver which ignores `loss_params` fails.
_PARAMETERS = {"gamma": 0.6, "delta": 0.7, "quantile": 0.3, "epsilon": 0.25}


class Draft:
    """X, y and the other entries of a problem file, for a case of this name."""

    def __init__(
        self,
        name: str,
        loss: str,
        n: int = 20,
        d: int = 6,
        offset: float = 0.0,
        outliers: bool = False,
    ) -> None:
        """`offset` skews the targets. `outliers` makes every loss heed the first and last row."""
        self.name, self.loss = f"{loss}_{name}", loss
        self.random = np.random.RandomState(zlib.crc32(self.name.encode()))
        self.is_classification = BY_NAME[loss].classification
        self.X = self.normal(n, d)
        scores = self.X @ self.random.normal(size=d) / np.sqrt(d)
        self.y = self._targets(scores, offset)
        if outliers and not self.is_classification:
            self.y[[0, -1]] += 3.0, 2.0
        elif outliers and loss != "hard_margin":
            self.y[[0, -1]] *= -1

    def normal(self, *shape: int) -> Floats:
        return np.round(64 * self.random.normal(size=shape)) / 64

    def weights(self) -> Floats:
        """Uneven, with a sum well away from n."""
        return self.random.uniform(0.3, 3.0, len(self.y)).round(2)

    def _targets(self, scores: Floats, offset: float) -> Floats:
        noise = 0.5 * self.normal(len(scores))
        if self.loss == "poisson":
            return np.asarray(np.exp(0.7 * scores + offset + noise).round())
        if not self.is_classification:
            return np.round(scores + 2 * offset + noise, 3)
        noisy = scores + noise * (self.loss != "hard_margin")
        return np.where(noisy + offset * noisy.std() / 2 > 0, 1.0, -1.0)

    def case(self, grade: str, about: str, lam: float = 0.4, **entries: Any) -> Case:
        data = {
            "X": self.X,
            "y": self.y.astype(int) if self.is_classification else self.y,
            "loss": self.loss,
            "loss_params": {name: _PARAMETERS[name] for name in BY_NAME[self.loss]().parameters},
            "lam": lam,
            "intercept": False,
        } | entries
        if self.loss == "hard_margin":
            del data["lam"]
        plain = {k: v.tolist() if isinstance(v, np.ndarray) else v for k, v in data.items()}
        return Case(self.name, grade, about, plain)
