"""Random points at which to try a compiled loss, and a brute-force search from each of them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from erm_dual.arrays import Floats
from erm_dual.compiled import loss_calls
from erm_dual.losses import Loss
from erm_dual.losses.code import compile_loss

_POINTS = 600
#: A search covers +-sinh(_REACH), about +-1e7.
_REACH = 17.0


class Counterexample(NamedTuple):
    fault: str
    values: dict[str, float] = {}  # noqa: RUF012

    def __str__(self) -> str:
        shown = ", ".join(f"{name} = {value:.9g}" for name, value in self.values.items())
        return f"{self.fault}: {shown}" if shown else self.fault


class Probe:
    """The compiled loss, as solvers see it, and random points (z, y, alpha) to try it at."""

    def __init__(self, loss: Loss, targets: Floats, random: np.random.Generator) -> None:
        self.loss, self.code, self.random = loss, compile_loss(loss), random
        self.y = random.choice(targets, _POINTS)
        centres = self.y * random.integers(2, size=_POINTS)
        self.z = centres + self.spread() * random.normal(size=_POINTS)
        self.low, self.high = loss_calls.bounds(self.code, self.y)
        low, high = np.maximum(self.low, -8.0), np.minimum(self.high, 8.0)
        share = np.clip(random.uniform(-0.1, 1.1, _POINTS), 0, 1)  # some are on the ends
        shrunk = (low + share * (high - low)) * random.choice([1, 1, 0.1, 0.01], _POINTS)
        self.alpha = np.clip(shrunk, self.low, self.high)

    def spread(self) -> Floats:
        return np.power(10.0, self.random.uniform(-1.5, 1.2, _POINTS))

    def _apply(self, function: Callable[..., Floats], x: Floats) -> Floats:
        """To one value for each point, or to several rows of those."""
        return function(self.code, x.flatten(), np.resize(self.y, x.size)).reshape(x.shape)

    def value(self, z: Floats) -> Floats:
        return self._apply(loss_calls.values, z)

    def conjugate(self, alpha: Floats) -> Floats:
        return self._apply(loss_calls.conjugates, alpha)

    def step(self, z: Floats, q: float) -> tuple[Floats, Floats]:
        return loss_calls.steps(self.code, self.alpha, z, q, self.y)

    def example(self, is_fine: Any, fault: str, **values: Any) -> Counterexample | None:
        """The point with the smallest numbers, of those that are not fine."""
        if np.all(is_fine):
            return None
        columns = {name: np.broadcast_to(x, _POINTS) for name, x in {"y": self.y, **values}.items()}
        size = sum(np.minimum(np.nan_to_num(np.abs(x)), 1e9) for x in columns.values())
        i = np.where(is_fine, np.inf, size).argmin()
        return Counterexample(fault, {name: float(x[i]) for name, x in columns.items()})


def argmax(f: Callable[[Floats], Floats], centre: Any, low: Any = None, high: Any = None) -> Floats:
    """Of a concave function for each point, on ever finer grids of centre + sinh(t)."""
    t, width, points = np.zeros(_POINTS), _REACH, np.arange(_POINTS)
    for _ in range(14):
        grid = np.clip(t + width * np.linspace(-1, 1, 33)[:, None], -_REACH, _REACH)
        x = np.clip(centre + np.sinh(grid), low, high)
        # Of equal values, as on a flat stretch or past an end, take the nearest to the centre.
        best = np.lexsort((np.abs(grid), -np.nan_to_num(f(x), nan=-np.inf)), axis=0)[0]
        t, width = grid[best, points], width / 16
    return np.asarray(x[best, points])
