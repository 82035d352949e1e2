"""Checks a loss against the inequality that every proof rests on: phi(z) + phi*(-a) + a z >= 0."""

import numpy as np

from erm_dual.arrays import Floats
from erm_dual.canonical import AnyForm
from erm_dual.certificate.certificate import Certificate
from erm_dual.compiled import loss_calls
from erm_dual.errors import InputError

#: Shortfalls below this share of the terms, or of 1, may come from formulas that lose digits.
_SHARE_OF_TERMS, _SHARE_OF_ONE = 1e-9, 1e-14


def require_weak_duality(certificate: Certificate) -> None:
    """It is judged row by row, since other rows' gaps could hide a fault in the sum."""
    problem, primal, dual = certificate
    shortfall, allowance = problem.add_up(_shortfall, primal.scores, dual.alpha)
    if shortfall > allowance:
        raise InputError(
            f"loss: the conjugate of {problem.loss!r} is wrong. On some rows phi(z) +"
            " conjugate(alpha) + alpha z is negative, which lets D rise above the optimum"
            f" (here P = {primal.value:.6g} and D = {dual.value:.6g}). Run erm_dual.check_loss"
            " on the loss to find the faulty method"
        )


def _shortfall(block: AnyForm, first: int, z: Floats, alpha: Floats) -> tuple[float, float]:
    code, y, s = block.code, block.y, block.sample_weight
    terms = np.array(
        [loss_calls.values(code, z, y), loss_calls.conjugates(code, alpha, y), alpha * z]
    )
    terms = np.where(np.isfinite(terms).all(axis=0), terms, 0.0)
    allowance = _SHARE_OF_TERMS * np.abs(terms).sum(axis=0) + _SHARE_OF_ONE * (1 + np.abs(y))
    return s.dot(np.maximum(-terms.sum(axis=0), 0.0)), s.dot(allowance)
