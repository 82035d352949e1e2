"""Well-scaled cases, in which each part of the objective moves the optimum."""

from collections.abc import Iterator

import numpy as np

from erm_dual.losses import BY_NAME
from erm_dual.suite.case import Case
from erm_dual.suite.catalogue.drafts import Draft

_GRADE = "basic"


def basic_cases() -> Iterator[Case]:
    for loss in BY_NAME:
        yield from _for_every_loss(loss)
    for loss in ("hinge", "squared_hinge", "logistic", "hard_margin", "squared", "absolute"):
        yield Draft("every_row", loss, n=7, d=16).case(
            _GRADE,
            "More columns than rows, and every row has a multiplier: any row that a loop skips,"
            " and any slip between n and d, moves the optimum.",
            lam=2.0,
        )


def _for_every_loss(loss: str) -> Iterator[Case]:
    yield Draft("plain", loss, outliers=True).case(
        _GRADE,
        f"The {loss} loss alone: catches a wrong formula, parameter or box, and any slip in"
        " lam, such as a sum for a mean, a missing 1/2, or n - 1 for n.",
    )
    draft = Draft("intercept", loss, offset=1.0, outliers=True)
    draft.X += 0.5
    yield draft.case(
        _GRADE,
        "Uneven targets and uncentred columns: catches an intercept that is penalized, left out,"
        " or of the wrong sign.",
        intercept=True,
    )
    draft = Draft("every_weight", loss, n=9, d=12 if loss == "hard_margin" else 4)
    about = "A strong penalty leaves every row a loss, so each sample weight moves the optimum."
    if loss == "hard_margin":
        draft.X = draft.X / 8 + np.eye(9, 12)
        about = "Every row is on the margin, and positive weights must not change the hyperplane."
    elif not draft.is_classification:
        draft.y = draft.y + np.where(draft.y < 0, -1.0, 2.0)
    yield draft.case(_GRADE, about, lam=3.0, sample_weight=draft.weights())
    draft = Draft("weighted_intercept", loss, offset=1.0, outliers=True)
    yield draft.case(
        _GRADE,
        "Weights with an intercept: catches a mean over n rows where the weights' sum belongs, and"
        " centring, or the constraint sum s alpha = 0, without the weights.",
        intercept=True,
        sample_weight=draft.weights(),
    )
