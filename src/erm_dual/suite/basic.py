"""Well-scaled cases, in which each part of the objective moves the optimum."""

from collections.abc import Iterator

import numpy as np

from erm_dual.losses import BY_NAME
from erm_dual.suite.case import Case
from erm_dual.suite.drafts import Draft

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
    yield from _with_metrics()
    yield from _with_kernels()


def _for_every_loss(loss: str) -> Iterator[Case]:
    yield (
        Draft("plain", loss)
        .with_weighty_ends()
        .case(
            _GRADE,
            f"The {loss} loss alone: catches a wrong formula, parameter or box, and any slip in"
            " lam, such as a sum for a mean, a missing 1/2, or n - 1 for n.",
        )
    )
    draft = Draft("intercept", loss, offset=1.0).with_weighty_ends()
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
        draft.X += 8 * np.eye(9, 12)
        about = "Every row is on the margin, and positive weights must not change the hyperplane."
    elif not draft.is_classification:
        draft.y = draft.y + np.where(draft.y < 0, -1.0, 2.0)
    yield draft.case(_GRADE, about, lam=3.0, sample_weight=draft.weights())
    draft = Draft("weighted_intercept", loss, offset=1.0).with_weighty_ends()
    yield draft.case(
        _GRADE,
        "Weights with an intercept: catches a mean over n rows where the weights' sum belongs, and"
        " centring, or the constraint sum s alpha = 0, without the weights.",
        intercept=True,
        sample_weight=draft.weights(),
    )


def _with_metrics() -> Iterator[Case]:
    for loss in ("hinge", "squared"):
        yield Draft("diagonal_metric", loss).case(
            _GRADE,
            "A diagonal H: catches an H that is ignored, or used where its inverse belongs.",
            H=np.diag([0.25, 0.5, 1.0, 2.0, 4.0, 8.0]),
        )
    for loss in ("hinge", "logistic", "hard_margin", "huber"):
        draft = Draft("dense_metric", loss, offset=1.0)
        root = (10 * draft.normal(6, 6)).round()
        yield draft.case(
            _GRADE,
            "A full H: catches a transposed Cholesky factor, or the use of its diagonal alone.",
            intercept=True,
            H=(root @ root.T + 300 * np.eye(6)) / 500,
        )


def _with_kernels() -> Iterator[Case]:
    rbf = {"name": "rbf", "gamma": 0.5}
    for loss in ("hinge", "logistic", "hard_margin", "epsilon_insensitive", "poisson"):
        yield (
            Draft("rbf", loss, n=14, d=3, offset=1.0)
            .with_weighty_ends()
            .case(
                _GRADE,
                "exp(-gamma |x - x'|^2) with an intercept: catches a halved or inverted gamma,"
                " and alpha returned for coef = s alpha / (lam S).",
                lam=0.15,
                intercept=True,
                kernel=rbf,
            )
        )
    for loss in ("hinge", "squared"):
        draft = Draft("weighted_rbf", loss, n=14, d=3)
        yield draft.case(
            _GRADE,
            "A kernel with weights and no intercept: catches a coef that lacks its row's weight.",
            lam=0.15,
            sample_weight=draft.weights(),
            kernel=rbf,
        )
    yield Draft("laplacian", "squared", n=14, d=3).case(
        _GRADE,
        "exp(-gamma |x - x'|_1): catches the Euclidean norm in place of the sum.",
        kernel={"name": "laplacian", "gamma": 0.5},
    )
    draft = Draft("polynomial", "hinge", n=14, d=4).with_weighty_ends()
    draft.X = np.round(8 * draft.X) / 8  # the kernel's values are then exact in float32 too
    yield draft.case(
        _GRADE,
        "(gamma x'x + coef0)^degree: catches a lost gamma or coef0, and a unit diagonal.",
        intercept=True,
        kernel={"name": "polynomial", "gamma": 0.5, "degree": 2, "coef0": 1.5},
    )
