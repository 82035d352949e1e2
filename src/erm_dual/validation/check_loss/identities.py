"""The identities that tie a loss's methods to its `value`, each tested by brute-force search."""

from collections.abc import Callable

import numpy as np

from erm_dual.arrays import Floats
from erm_dual.validation.check_loss.cvxpy_forms import check_cvxpy_conjugate, check_cvxpy_value
from erm_dual.validation.check_loss.probe import Counterexample, Probe, argmax

#: A search finds a maximum to within this share of 1 + its size.
_SLACK = 1e-6
_ROUNDING = 1e-10


def _infimum(probe: Probe) -> Counterexample | None:
    values, z = probe.value(probe.z), argmax(lambda z: -probe.value(z), probe.y)
    least = probe.value(z)
    return probe.example(
        values >= 0, "value is negative or NaN", z=probe.z, value=values
    ) or probe.example(
        (least >= -_ROUNDING) & (least <= _SLACK), "the least value must be 0", z=z, value=least
    )


def _convexity(probe: Probe) -> Counterexample | None:
    width = probe.spread()
    below, middle, above = (probe.value(probe.z + k * width) for k in (-1, 0, 1))
    chord = (below + above) / 2
    return probe.example(
        middle <= chord + _ROUNDING * (1 + np.abs(chord)),
        "it is not convex, since value(z) is above the mean of the values at z - h and z + h",
        z=probe.z,
        h=width,
        value=middle,
        mean=chord,
    )


def _conjugate(probe: Probe) -> Counterexample | None:
    """A conjugate that is too small makes proofs false. One that is too large prevents them."""
    alpha, given = probe.alpha, probe.conjugate(probe.alpha)
    z = argmax(lambda z: -alpha * z - probe.value(z) - _ROUNDING * np.abs(alpha * z), probe.y)
    found, size = -alpha * z - probe.value(z), 1 + np.abs(alpha * z)
    values = {"alpha": alpha, "conjugate": given, "z": z, "bound": found}
    return probe.example(
        given >= found - _ROUNDING * size,
        "conjugate(alpha) is NaN or below its Fenchel-Young bound, -alpha z - value(z)",
        **values,
    ) or probe.example(
        given <= found + _SLACK * (1 + np.abs(found)),
        "conjugate(alpha) is above the largest bound -alpha z - value(z)",
        **values,
    )


def _domain(probe: Probe) -> Counterexample | None:
    """It holds minus every slope of the loss. If it holds more, the conjugate's check fails."""
    width = probe.spread()
    here, there = probe.value(probe.z), probe.value(probe.z + width)
    alpha, error = (here - there) / width, _ROUNDING * (1 + here + there) / width
    is_inside = (probe.low - error <= alpha) & (alpha <= probe.high + error)
    return probe.example(
        is_inside | ~np.isfinite(alpha),
        "the domain (low, high) lacks alpha = (value(z) - value(z + h)) / h",
        z=probe.z,
        h=width,
        alpha=alpha,
        low=probe.low,
        high=probe.high,
    )


def _step(probe: Probe) -> Counterexample | None:
    alpha, z = probe.alpha, probe.z
    for q in [1.0, 0.1, 10.0, 1e-3, 1e3] + [0.0] * probe.loss.smooth:

        def gain(a: Floats, q: float = q) -> Floats:
            return np.asarray(-probe.conjugate(a) - (a - alpha) * z - q / 2 * (a - alpha) ** 2)

        given, best = probe.step(z, q)[0], argmax(gain, alpha, probe.low, probe.high)
        is_best = gain(given) >= gain(best) - _ROUNDING * (1 + np.abs(gain(best)))
        is_best |= (q == 0) & (probe.value(z) == np.inf)  # the slope overflows with the value
        fault = "step(alpha, z, q) is not the maximizer"
        if example := probe.example(is_best, fault, alpha=alpha, z=z, q=q, step=given, better=best):
            return example
    return None


def _curvature(probe: Probe) -> Counterexample | None:
    """1 / (q + curvature) is minus the step's slope in z, on one side at least."""
    (a, given), nudge = probe.step(probe.z, 1.0), 1e-6 * (1 + np.abs(probe.z))
    left, right = ((a - probe.step(probe.z + h, 1.0)[0]) / h for h in (-nudge, nudge))
    is_slope = (np.minimum(left, right) - 1e-4 <= given) & (given <= np.maximum(left, right) + 1e-4)
    return probe.example(
        is_slope,
        "curvature(a) disagrees with the slope of the step, which implies another",
        a=a,
        curvature=1 / given - 1,
        implied=1 / right - 1,
    )


IDENTITIES: dict[str, Callable[[Probe], Counterexample | None]] = {
    "infimum": _infimum,
    "convexity": _convexity,
    "conjugate": _conjugate,
    "domain": _domain,
    "step": _step,
    "curvature": _curvature,
    "cvxpy_value": check_cvxpy_value,
    "cvxpy_conjugate": check_cvxpy_conjugate,
}
