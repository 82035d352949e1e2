"""What a comparison found, as a table, as JSON and as a picture."""

import json
import math
from dataclasses import dataclass, field
from typing import Any

from erm_dual import plots
from erm_dual.comparison.timing import Point
from erm_dual.plots.canvas import Axes
from erm_dual.text import Printable, table


@dataclass(frozen=True, repr=False)
class Comparison(Printable):
    """What `compare` returns. It prints as a table, and its dicts are keyed by solvers' names."""

    problem: str
    optimum: float  #: P*, on the scale that the problem reports
    targets: tuple[float, ...]  #: from the loosest to the finest
    #: The time to each target; infinite where it was not reached.
    seconds: dict[str, dict[float, float]] = field(default_factory=dict)
    #: A backend's running gap, or the true suboptimality of each of a function's runs.
    curves: dict[str, list[Point]] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)  #: why a target was missed
    skipped: dict[str, str] = field(default_factory=dict)  #: why a backend does not apply

    @property
    def fastest(self) -> dict[float, str | None]:
        """For each target, who reached it first."""
        return {target: self._fastest(target) for target in self.targets}

    @property
    def ok(self) -> bool:
        """Whether every target was reached by someone."""
        return None not in self.fastest.values()

    def _fastest(self, target: float) -> str | None:
        times = {name: row[target] for name, row in self.seconds.items() if row[target] < math.inf}
        return min(times, key=times.__getitem__, default=None)

    def __str__(self) -> str:
        header = ["solver"]
        for target in self.targets:
            header += [f"to {target:.0e}" if _is_round(target) else f"to {target:g}", "vs best"]
        rows = [
            [name, *(cell for target in self.targets for cell in self._cells(name, target))]
            for name in self.seconds
        ]
        lines = [f"Time to verified accuracy: {self.problem}, optimum {self.optimum:.9g}"]
        lines += [table(header, rows)] if rows else []
        lines += [f"{name}: {note}" for name, note in self.notes.items()]
        lines += [f"skipped {name}: {reason}" for name, reason in self.skipped.items()]
        return "\n".join(lines)

    def _cells(self, name: str, target: float) -> list[str]:
        seconds = self.seconds[name][target]
        if seconds == math.inf:
            return ["not reached", "-"]
        best = min(row[target] for row in self.seconds.values())
        shown = f"{1000 * seconds:.3g} ms" if seconds < 0.9995 else f"{seconds:.2f} s"
        return [shown, f"{seconds / best:.1f}x"]

    def to_dict(self) -> dict[str, Any]:
        """Plain data. Lists follow `targets`, and None stands for whatever is not finite."""
        return {
            "problem": self.problem,
            "optimum": self.optimum,
            "targets": list(self.targets),
            "ok": self.ok,
            "fastest": list(self.fastest.values()),
            "seconds": {name: _finite(row.values()) for name, row in self.seconds.items()},
            "curves": {name: list(map(_finite, points)) for name, points in self.curves.items()},
            "notes": dict(self.notes),
            "skipped": dict(self.skipped),
        }

    def to_json(self) -> str:
        """`to_dict`, as JSON text."""
        return json.dumps(self.to_dict(), allow_nan=False)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each solver's accuracy against time, and return the axes."""
        ax = plots.accuracy(self.curves, self.targets, ax=ax)
        ax.set_title(self.problem, fontsize="medium", wrap=True, parse_math=False)
        return ax


def _is_round(target: float) -> bool:
    return float(f"{target:.0e}") == target


def _finite(numbers: Any) -> list[float | None]:
    return [float(x) if math.isfinite(x) else None for x in numbers]
