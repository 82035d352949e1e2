"""`check_loss`: tests that the methods of a loss all describe one convex function."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from erm_dual import checks
from erm_dual.arrays import Floats
from erm_dual.errors import InputError
from erm_dual.losses import Loss, as_loss
from erm_dual.text import Printable, table
from erm_dual.validation.check_loss.identities import IDENTITIES
from erm_dual.validation.check_loss.probe import Counterexample, Probe

_TARGETS = (-2.5, -1.0, 0.0, 0.3, 1.0, 2.0, 6.0)


@dataclass(frozen=True, repr=False)
class LossCheck(Printable):
    """Which identities hold at every point that was tried."""

    loss: Loss
    failures: dict[str, Counterexample]  #: by the name of the check
    skipped: dict[str, str]  #: the reason, for each check that does not apply

    @property
    def ok(self) -> bool:
        return not self.failures

    def __bool__(self) -> bool:
        return self.ok  # so that `assert ed.check_loss(loss)` checks something

    def __str__(self) -> str:
        remarks = {name: f"skipped: {reason}" for name, reason in self.skipped.items()}
        remarks |= {name: f"FAILS: {example}" for name, example in self.failures.items()}
        rows = [[name, remarks.get(name, "ok")] for name in IDENTITIES]
        return f"{'ok' if self.ok else 'faulty'}: {self.loss!r}\n{table([], rows)}"


@np.errstate(all="ignore")
def check_loss(loss: str | Loss, y: Any = None, seed: int = 0) -> LossCheck:
    """Test a loss's convexity, conjugate, domain, step, curvature and cvxpy forms.

    A failure comes with a counterexample. A success is evidence, from thousands of points.

    Args:
        loss: an instance of a subclass of `Loss`.
        y: targets to try. By default -1 and +1 for labels, or else those of a few small numbers
            that the loss's `check_targets` accepts.
        seed: for the random points.
    """
    loss, random = as_loss(loss), np.random.default_rng(checks.whole_number("seed", seed, 0))
    probe, report = Probe(loss, _targets(loss, y), random), LossCheck(loss, {}, {})
    for name, identity in IDENTITIES.items():
        try:
            if (example := identity(probe)) is not None:
                report.failures[name] = example
        except NotImplementedError as reason:
            report.skipped[name] = str(reason)
    return report


def _targets(loss: Loss, y: Any) -> Floats:
    if loss.classification:
        return np.array([-1.0, 1.0])
    if y is None:
        y = [target for target in _TARGETS if _accepts(loss, target)]
    if not (size := checks.real_array("y", y).size):
        raise InputError(f"y must hold some targets that {loss!r} accepts")
    targets = checks.vector("y", np.ravel(y), size)
    loss.check_targets(targets, False)
    return targets


def _accepts(loss: Loss, target: float) -> bool:
    try:
        loss.check_targets(np.array([target]), False)
    except InputError:
        return False
    return True
