"""What a comparison found, on one problem or on several, and the summaries that papers give."""

import json
import math
import statistics
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from erm_dual import checks, plots
from erm_dual.comparison import tables
from erm_dual.comparison.timing import Point, time_to
from erm_dual.comparison.trials import Trial
from erm_dual.errors import InputError, unknown_name
from erm_dual.plots.canvas import Axes
from erm_dual.text import Printable, table

#: In seconds. Differences between times far below it hardly move a shifted geometric mean.
SHIFT = 0.01


class Report(Printable, ABC):
    """The summaries of one or more problems. A solver that was skipped has not reached a target."""

    targets: tuple[float, ...]  #: from the loosest to the finest

    @property
    @abstractmethod
    def _by_problem(self) -> Mapping[str, Comparison]: ...

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """Plain data. Lists follow `targets`, and None stands for whatever is not finite."""

    @property
    def ok(self) -> bool:
        """Whether every target was reached by someone, on every problem."""
        return all(None not in report.fastest.values() for report in self._by_problem.values())

    def _times(self, target: float | None) -> dict[str, list[float]]:
        """By solver, its time on each problem. The default target is the finest."""
        target, reports = self.targets[-1] if target is None else target, self._by_problem.values()
        if target not in self.targets:
            raise InputError(f"target must be one of those that were timed: {self.targets}")
        names = [name for report in reports for name in (*report.trials, *report.skipped)]
        rows = [report.seconds for report in reports]
        return {
            name: [row[name][target] if name in row else math.inf for row in rows]
            for name in dict.fromkeys(names)
        }

    def shifted_geometric_means(
        self, target: float | None = None, shift: float = SHIFT
    ) -> dict[str, float]:
        """By solver, exp(mean(log(seconds + shift))) - shift. A miss counts as the time limit."""
        shift = checks.positive_number("shift", shift) if shift != 0 else 0.0
        limits, means = [report.time_limit for report in self._by_problem.values()], {}
        for name, times in self._times(target).items():
            counted = (t if t < math.inf else limit for t, limit in zip(times, limits, strict=True))
            means[name] = statistics.geometric_mean(t + shift for t in counted) - shift
        return means

    def profile(self, target: float | None = None) -> dict[str, list[float]]:
        """By solver, its time on each problem over the fastest solver's. A miss is infinite."""
        times = self._times(target)
        best = [min(column) for column in zip(*times.values(), strict=True)]
        return {
            name: [t / least if t < math.inf else t for t, least in zip(row, best, strict=True)]
            for name, row in times.items()
        }

    def speedups(self, solver: str, target: float | None = None) -> dict[str, float]:
        """By problem, the time of the fastest other solver over this one's.

        A problem on which no other solver reached the target is left out.
        """
        times = self._times(target)
        if solver not in times:
            raise unknown_name("solver", solver, times)
        own, speedups = times.pop(solver), {}
        for k, problem in enumerate(self._by_problem):
            if (rival := min((row[k] for row in times.values()), default=math.inf)) < math.inf:
                speedups[problem] = rival / own[k]
        return speedups

    def plot_profile(self, target: float | None = None, ax: Axes | None = None) -> Axes:
        """Draw the performance profile of Dolan and Moré, and return the axes."""
        ax = plots.profile(self.profile(target), ax=ax)
        ax.set_title(f"Time to a relative suboptimality of {target or self.targets[-1]:g}")
        return ax

    def to_json(self) -> str:
        """`to_dict`, as JSON text."""
        return json.dumps(self.to_dict(), allow_nan=False)

    def to_csv(self) -> str:
        """A line for each problem, solver, seed and target. A time is empty if there is none."""
        return tables.csv(
            (problem, name, seed, target, time_to(trial.points, target), _proof(trial, target))
            for problem, report in self._by_problem.items()
            for name, trials in report.trials.items()
            for seed, trial in trials.items()
            for target in self.targets
        )

    def to_latex(self) -> str:
        """A `tabular` of seconds, with a column for each solver and the fastest time in bold."""
        return tables.latex(self._blocks())

    def _blocks(self) -> list[tables.Block]:
        names = list(map(str, self._by_problem))
        return [
            tables.Block(target, names, self._times(target), self.shifted_geometric_means(target))
            for target in self.targets
        ]


@dataclass(frozen=True, repr=False)
class Comparison(Report):
    """What `compare` returns for one problem. Its dicts are keyed by the solvers' names."""

    problem: str
    optimum: float  #: P*, on the scale that the problem reports
    targets: tuple[float, ...]
    time_limit: float  #: of any one run
    trials: dict[str, dict[int, Trial]] = field(default_factory=dict)  #: by solver and seed
    skipped: dict[str, str] = field(default_factory=dict)  #: why a backend does not apply

    @property
    def _by_problem(self) -> Mapping[str, Comparison]:
        return {self.problem: self}

    @property
    def seconds(self) -> dict[str, dict[float, float]]:
        """The time to a point within each target, which is infinite if there was none."""
        return {
            name: {
                target: statistics.median(time_to(t.points, target) for t in trials.values())
                for target in self.targets
            }
            for name, trials in self.trials.items()
        }

    @property
    def proof_seconds(self) -> dict[str, dict[float, float]]:
        """For each backend, the time from the arrays to a certificate of each target."""
        return {
            name: {
                target: statistics.median(_proof(trial, target) for trial in trials.values())
                for target in self.targets
            }
            for name, trials in self.trials.items()
            if all(trial.proof_seconds for trial in trials.values())
        }

    @property
    def curves(self) -> dict[str, list[Point]]:
        """The seconds and the true suboptimality of each run."""
        return {
            name: sorted(point for trial in trials.values() for point in trial.points)
            for name, trials in self.trials.items()
        }

    @property
    def notes(self) -> dict[str, str]:
        """Why a target was missed."""
        return {name: note for name in self.trials if (note := "; ".join(self._misses(name)))}

    def _misses(self, name: str) -> Iterator[str]:
        trials = self.trials[name].values()
        missed = [trial for trial in trials if time_to(trial.points, self.targets[-1]) == math.inf]
        if missed and len(trials) > 1:
            yield f"it missed the finest target with {len(missed)} of {len(trials)} seeds"
        if accuracies := [point.suboptimality for trial in missed for point in trial.points]:
            yield f"its best was {min(accuracies):.1e} above the optimum"
        yield from dict.fromkeys(trial.trouble for trial in missed if trial.trouble)

    @property
    def fastest(self) -> dict[float, str | None]:
        """For each target, who reached it first."""
        return {target: self._fastest(target) for target in self.targets}

    def _fastest(self, target: float) -> str | None:
        times = {name: row[target] for name, row in self.seconds.items() if row[target] < math.inf}
        return min(times, key=times.__getitem__, default=None)

    def __str__(self) -> str:
        header, rows, proofs = (
            ["solver"],
            {name: [name] for name in self.trials},
            self.proof_seconds,
        )
        for target in self.targets:
            header += [tables.heading(target), "vs best", "proof"]
            ratios = self.profile(target)
            for name, row in self.seconds.items():
                ratio = f"{ratios[name][0]:.1f}x" if row[target] < math.inf else "-"
                proof = tables.shown(proofs[name][target], "none") if name in proofs else "-"
                rows[name] += [tables.shown(row[target]), ratio, proof]
        lines = [f"Time to verified accuracy: {self.problem}, optimum {self.optimum:.9g}"]
        lines += [table(header, list(rows.values()))] if rows else []
        return "\n".join([*lines, *self._remarks()])

    def _remarks(self) -> list[str]:
        lines = [f"{name}: {note}" for name, note in self.notes.items()]
        return lines + [f"skipped {name}: {reason}" for name, reason in self.skipped.items()]

    def to_dict(self) -> dict[str, Any]:
        return {
            "problem": self.problem,
            "optimum": self.optimum,
            "targets": list(self.targets),
            "ok": self.ok,
            "fastest": list(self.fastest.values()),
            "seconds": {name: _finite(row.values()) for name, row in self.seconds.items()},
            "proof_seconds": {k: _finite(row.values()) for k, row in self.proof_seconds.items()},
            "curves": {name: list(map(_finite, points)) for name, points in self.curves.items()},
            "notes": self.notes,
            "skipped": dict(self.skipped),
        }

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each solver's accuracy against time, and return the axes."""
        ax = plots.accuracy(self.curves, self.targets, ax=ax)
        ax.set_title(self.problem, fontsize="medium", wrap=True, parse_math=False)
        return ax


@dataclass(frozen=True, repr=False)
class ComparisonSet(Report):
    """What `compare` returns for a dict of problems."""

    comparisons: dict[str, Comparison]  #: by the problem's name

    @property
    def _by_problem(self) -> Mapping[str, Comparison]:
        return self.comparisons

    @property
    def targets(self) -> tuple[float, ...]:  # type: ignore[override]
        return next(iter(self.comparisons.values())).targets

    @property
    def seconds(self) -> dict[str, dict[str, dict[float, float]]]:
        """By problem, solver and target, the time to a point within that target."""
        return {name: report.seconds for name, report in self.comparisons.items()}

    @property
    def proof_seconds(self) -> dict[str, dict[str, dict[float, float]]]:
        """By problem, backend and target, the time to a certificate."""
        return {name: report.proof_seconds for name, report in self.comparisons.items()}

    def to_dict(self) -> dict[str, Any]:
        means = [self.shifted_geometric_means(target) for target in self.targets]
        return {
            "targets": list(self.targets),
            "ok": self.ok,
            "shifted_geometric_means": {name: [row[name] for row in means] for name in means[0]},
            "comparisons": {str(k): report.to_dict() for k, report in self.comparisons.items()},
        }

    def __str__(self) -> str:
        lines = [f"Time to verified accuracy, on {len(self.comparisons)} problems"]
        lines += map(tables.text, self._blocks())
        for name, report in self.comparisons.items():
            lines += [f"{name}, {remark}" for remark in report._remarks()]
        return "\n".join(lines)


def _proof(trial: Trial, target: float) -> float:
    return trial.proof_seconds[target] if trial.proof_seconds else math.inf


def _finite(numbers: Iterable[float]) -> list[float | None]:
    return [float(x) if math.isfinite(x) else None for x in numbers]
