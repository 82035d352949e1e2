"""Tells when an answer was written with too few digits for any solver to meet the tolerance."""

from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from erm_dual.arrays import Floats, is_chunked
from erm_dual.canonical import Candidate
from erm_dual.validation.bracket import Bracket
from erm_dual.validation.diagnosis.hypothesis import Hypothesis
from erm_dual.validation.verdict import judge_half

#: So many of a vector's numbers show how it was written.
_SAMPLE = 1000


class _Format(NamedTuple):
    """Significant digits and decimal places, neither of which any number exceeds; or float32."""

    digits: int | None
    decimals: int = 0

    def __str__(self) -> str:
        if self.digits is None:
            return "only the digits of float32"
        return f"at most {self.digits} significant digits"

    @np.errstate(divide="ignore")
    def unit(self, x: Floats) -> Floats:
        """The value of the last digit."""
        if self.digits is None:
            return np.spacing(np.abs(x).astype(np.float32)).astype(np.float64)
        place = np.maximum(np.floor(np.log10(np.abs(x))) + 1 - self.digits, -self.decimals)
        return np.asarray(10.0 ** np.maximum(place, -300))


def _format_of(given: Floats) -> _Format | None:
    """None for full precision, for whole numbers, which may well be exact, and for Dask arrays."""
    if is_chunked(given):
        return None
    sample = np.unique(given[given != np.round(given)])
    sample = sample[:: 1 + len(sample) // _SAMPLE]
    written = [Decimal(repr(x)).as_tuple() for x in sample.tolist()]
    digits = max((len(number.digits) for number in written), default=0)
    if digits > 12:
        return _Format(None) if (sample.astype(np.float32) == sample).all() else None
    return _Format(digits, max(-int(number.exponent) for number in written)) if digits else None


def _numbers(bracket: Bracket, half: Candidate) -> tuple[str, Floats, Floats]:
    """The half's name, its numbers, and the optimum's. Those of w end with b."""
    _, primal, dual = bracket.certificate
    if half.w is not None:
        return "w", np.append(half.w, half.intercept), np.append(primal.w, primal.intercept)
    assert half.alpha is not None
    return "alpha", half.alpha, dual.alpha


def _like(half: Candidate, numbers: Floats) -> Candidate:
    return Candidate(alpha=numbers) if half.w is None else Candidate(numbers[:-1], numbers[-1])


def note_on_digits(bracket: Bracket, half: Candidate, tol: float) -> Iterator[str]:
    """A note, if this half's precision would cost the optimum itself much of the tolerance."""
    name, given, best = _numbers(bracket, half)
    if (written := _format_of(given)) is None:
        return
    unit = written.unit(best)
    cost = judge_half(bracket, _like(half, np.round(best / unit) * unit), tol).suboptimality.lower
    if cost > tol / 10:
        effect = f"{cost:.2g} off" if cost < np.inf else "infeasible"
        yield (
            f"{name} has {written}, too few digits for tol={tol:g}: rounded like that, the optimum"
            f" itself is {effect}. Write 17 digits, or raise tol"
        )


def unrounded(bracket: Bracket, half: Candidate) -> Iterator[Hypothesis]:
    """Of all the points that round to the given one, that which is nearest to the optimum."""
    name, given, best = _numbers(bracket, half)
    if (written := _format_of(given)) is not None:
        room = written.unit(given) / 2
        claim = f"only rounding is to blame: an optimal {name} has these same digits"
        nearest = _like(half, np.clip(best, given - room, given + room))
        yield Hypothesis("too_few_digits", claim, bracket.problem, nearest)
