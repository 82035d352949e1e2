"""Cases with another penalty than |w|^2 / 2: H, l1, bounds, or a kernel's norm."""

from collections.abc import Iterator

import numpy as np

from erm_dual.suite.case import Case
from erm_dual.suite.catalogue.drafts import Draft

_GRADE = "basic"


def penalty_cases() -> Iterator[Case]:
    for family in (_with_metrics, _with_free_directions, _with_l1_or_bounds, _with_kernels):
        yield from family()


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
        yield Draft("rbf", loss, n=14, d=3, offset=1.0, outliers=True).case(
            _GRADE,
            "exp(-gamma |x - x'|^2) with an intercept: catches a halved or inverted gamma,"
            " and alpha returned for coef = s alpha / (lam S).",
            lam=0.15,
            intercept=True,
            kernel=rbf,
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
    draft = Draft("polynomial", "hinge", n=14, d=4, outliers=True)
    draft.X = np.round(8 * draft.X) / 8  # the kernel's values are then exact in float32 too
    yield draft.case(
        _GRADE,
        "(gamma x'x + coef0)^degree: catches a lost gamma or coef0, and a unit diagonal.",
        intercept=True,
        kernel={"name": "polynomial", "gamma": 0.5, "degree": 2, "coef0": 1.5},
    )


def _with_free_directions() -> Iterator[Case]:
    differences = np.diff(np.eye(6), 2, axis=0)
    yield Draft("second_differences", "squared").case(
        "degenerate",
        "A singular H, which leaves straight lines in w free: catches a pseudo-inverse of H.",
        H=differences.T @ differences,
    )
    yield Draft("unpenalized_column", "hinge", outliers=True).case(
        "degenerate",
        "A zero on H's diagonal frees that column like an intercept: catches a division by it.",
        H=np.diag([0.0, 1.0, 1.0, 2.0, 1.0, 0.5]),
    )


def _with_l1_or_bounds() -> Iterator[Case]:
    for loss in ("hinge", "logistic", "squared"):
        yield Draft("elastic_net", loss, offset=1.0).case(
            _GRADE,
            "l1 beside lam: catches a threshold that lacks lam or n, and a thresholded intercept.",
            intercept=True,
            l1=0.05,
        )
    lower, upper = [0.0, 0.0, None, -0.05, 0.25, None], [None, None, 0.0, 0.05, None, None]
    for loss in ("squared_hinge", "squared", "quantile"):
        yield Draft("bounds", loss).case(
            _GRADE,
            "Signs, a narrow box and a bound that shuts out 0: catches clipping after the solve.",
            bounds=[lower, upper],
        )
    draft = Draft("l1_and_bounds", "huber")
    yield draft.case(
        _GRADE,
        "An l1 for each column, with bounds and weights: catches clipping before the threshold.",
        sample_weight=draft.weights(),
        l1=[0.0, 0.02, 0.05, 0.01, 0.2, 0.03],
        bounds=[lower, upper],
    )
    yield Draft("l1_and_metric", "squared").case(
        _GRADE,
        "l1 with a full H: catches the thresholding of w(alpha), which needs a diagonal H.",
        H=np.eye(6) + 0.5,
        l1=0.1,
    )
