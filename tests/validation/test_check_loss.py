"""`check_loss` accepts the built-in losses, and refutes each kind of slip in a user's own."""

import cvxpy as cp
import pytest
from data import loss_object
from reference import LOSSES

import erm_dual as ed

#: Each slip, and the first check that it fails.
SLIPS = {
    "offset": "infimum",
    "dent": "convexity",
    "low": "conjugate",
    "high": "conjugate",
    "narrow": "domain",
    "wide": "conjugate",
    "step": "step",
    "curvature": "curvature",
    "form": "cvxpy_value",
    "dual form": "cvxpy_conjugate",
}


class Slipping(ed.Loss):
    """The Huber loss. Each parameter plants one fault, and all share one compilation."""

    smooth = True

    def __init__(self, slip=None):
        self.slip = list(SLIPS).index(slip) if slip else -1

    def value(self, z, y):
        r = abs(z - y)
        huber = min(r, 1.0) * (r - min(r, 1.0) / 2)
        return min(huber, 4.0) if self.slip == 1 else huber + 0.01 * (self.slip == 0)

    def conjugate(self, alpha, y):
        return alpha**2 / 2 * (1 - 1e-6 * (self.slip == 2) + 1e-3 * (self.slip == 3)) - y * alpha

    def domain(self, y):
        return -1.0, 1.0 - 0.01 * (self.slip == 4) + 0.01 * (self.slip == 5)

    def step(self, alpha, z, q, y):
        return (y - z + q * alpha) / (q + 1 + 0.01 * (self.slip == 6))

    def curvature(self, alpha, y):
        return 1.0 + (self.slip == 7)

    def cvxpy_value(self, z, y):
        return cp.huber(z - y, 1.0) / (1 if self.slip == 8 else 2)

    def cvxpy_conjugate(self, alpha, y):
        return (-1 if self.slip == 9 else 1) * cp.square(alpha) / 2 - cp.multiply(y, alpha)


@pytest.mark.parametrize("name", LOSSES)
def test_every_built_in_loss_is_sound(name):
    report = ed.check_loss(loss_object(name))
    assert (report.ok, report.failures, report.skipped) == (True, {}, {})


def test_large_targets_raise_no_false_alarm():
    assert ed.check_loss("poisson", y=[0, 1e-3, 1e3, 1e6])
    assert ed.check_loss(Slipping(), y=[-1e6, 1e3])


@pytest.mark.parametrize(
    ("slip", "check"),
    SLIPS.items(),
)
def test_each_slip_fails_its_check(slip, check):
    report = ed.check_loss(Slipping(slip))
    assert not report
    assert next(iter(report.failures)) == check
    assert f"FAILS: {report.failures[check]}" in str(report)


def test_counterexamples_hold_when_worked_by_hand():
    loss = Slipping("dent")
    at = ed.check_loss(loss).failures["convexity"].values
    below, middle, above = (loss.value(at["z"] + k * at["h"], at["y"]) for k in (-1, 0, 1))
    assert middle > (below + above) / 2
    loss = Slipping("low")
    at = ed.check_loss(loss).failures["conjugate"].values
    y, z, alpha = at["y"], at["z"], at["alpha"]
    assert loss.value(z, y) + loss.conjugate(alpha, y) + alpha * z < 0


def test_missing_cvxpy_forms_are_skipped(monkeypatch):
    monkeypatch.delattr(Slipping, "cvxpy_value")
    report = ed.check_loss(Slipping())
    assert (report.ok, list(report.skipped)) == (True, ["cvxpy_value"])
