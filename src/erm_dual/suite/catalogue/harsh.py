"""Generated cases that are degenerate, or badly scaled."""

from collections.abc import Iterator

import numpy as np

from erm_dual.suite.case import Case
from erm_dual.suite.catalogue.drafts import Draft


def degenerate_cases() -> Iterator[Case]:
    for loss in ("squared_hinge", "logistic", "quantile", "epsilon_insensitive"):
        draft = Draft("empty_rows", loss)
        draft.X[[0, 7, -1]] = 0.0
        yield draft.case("degenerate", "Three rows of zeros: catches a division by a row's norm.")
    for loss in ("hinge", "squared"):
        draft = Draft("redundant_columns", loss, offset=1.0)
        draft.X[:, 1], draft.X[:, 3], draft.X[:, -1] = draft.X[:, 0], 1.0, 0.0
        yield draft.case(
            "degenerate",
            "A repeated column, a constant one beside the intercept, and a last one of zeros:"
            " catches a singular system, and a width that is inferred from sparse rows.",
            intercept=True,
        )
    for loss in ("hinge", "hard_margin", "absolute"):
        draft = Draft("repeated_rows", loss, n=8, d=3)
        draft.X, draft.y = np.tile(draft.X, (3, 1)), np.tile(draft.y, 3)
        yield draft.case(
            "degenerate",
            "Each row appears three times, so the multipliers are not unique, and a step on a pair"
            " of rows may divide by their distance.",
            intercept=True,
        )
    for loss in ("logistic", "hard_margin", "squared"):
        draft = Draft("unweighted_outliers", loss)
        weights = draft.weights()
        weights[[0, 5, -1]], draft.y[[0, 5, -1]] = 0.0, -draft.y[[0, 5, -1]]
        yield draft.case(
            "degenerate",
            "Three rows with wrong targets have weight 0: catches a division by a weight, and"
            " multipliers that lose their place when such rows are dropped.",
            sample_weight=weights,
        )
    yield from _zero_curvature_cases()
    yield from _small_cases()


def _zero_curvature_cases() -> Iterator[Case]:
    """SMO's step on two equal rows has the curvature K_ii + K_jj - 2 K_ij = 0.

    It needs that step only if their targets differ, since otherwise their slopes are equal too.
    """
    rbf = {"name": "rbf", "gamma": 0.5}
    for name, entries in (("conflicting_rows", {}), ("conflicting_rows_rbf", {"kernel": rbf})):
        draft = Draft(name, "hinge", d=3)
        draft.X[:, 0] = draft.y * (1 + np.abs(draft.X[:, 0]))
        # At the start all pairs tie, and a solver takes the first rows or the last. One that
        # shuffles them meets the pair later, because it lies between the classes.
        ends = [0, 1, 2, -3, -2, -1]
        draft.X[ends], draft.y[ends] = (0.25, 0.125, -0.125), (1, -1, 1, -1, 1, -1)
        yield draft.case(
            "degenerate",
            "One point between the classes has both labels: catches an SMO that stops at a pair"
            " whose curvature K_ii + K_jj - 2 K_ij is 0, where it must step to a bound.",
            lam=0.05,
            intercept=True,
            **entries,
        )
    for loss, y in (("hinge", [1, -1, 1, 1, -1]), ("epsilon_insensitive", [1, 6, 0, 2, 0.5])):
        draft = Draft("equal_rows", loss, n=5, d=2)
        draft.X[:], draft.y = draft.X[0], np.array(y, float)
        yield draft.case(
            "degenerate",
            "All rows are equal, so every pair has zero curvature: catches an SMO that skips such"
            " pairs, which leaves alpha at 0 and the intercept wrong.",
            intercept=True,
        )


def _small_cases() -> Iterator[Case]:
    for loss in ("hinge", "squared"):
        yield Draft("one_row", loss, n=1, d=2).case(
            "degenerate",
            "A single row: catches a division by n - 1, and a loop over pairs.",
            lam=5.0,
        )
    draft = Draft("one_class_after_weights", "logistic")
    yield draft.case(
        "degenerate",
        "Every negative row has weight 0. Without an intercept that has an optimum: catches a"
        " solver that counts on two classes, or renames the one that is left.",
        sample_weight=draft.weights() * (draft.y > 0),
    )
    draft = Draft("zero_solution", "hinge", n=4, d=2)
    draft.X, draft.y = np.vstack([draft.X, draft.X]), np.append(draft.y, -draft.y)
    yield draft.case(
        "degenerate", "Each point has both labels, so w = 0: catches a division by the norm of w."
    )
    draft = Draft("mostly_zero_counts", "poisson")
    draft.y[np.arange(20) % 5 != 0], draft.y[0] = 0.0, 3.0
    yield draft.case("degenerate", "Most counts are 0: catches 0 * log(0).", intercept=True)
    draft = Draft("needs_an_intercept", "hard_margin", n=4, d=1)
    draft.X, draft.y = np.array([[1.0], [2.0], [3.0], [4.0]]), np.array([-1.0, -1.0, 1.0, 1.0])
    yield draft.case(
        "degenerate", "Separable only by an intercept, which it lacks: the answer is 'infeasible'."
    )


def badly_scaled_cases() -> Iterator[Case]:
    for loss in ("hinge", "squared_hinge", "logistic", "hard_margin", "huber", "quantile"):
        draft = Draft("uneven_columns", loss, n=40)
        draft.X = draft.X * [1e-3, 0.1, 1.0, 10.0, 1e3, 1e4]
        yield draft.case(
            "badly_scaled",
            "Columns from 1e-3 to 1e4 in size: first-order methods crawl, and a stopping rule that"
            " looks at the size of a step stops far from the optimum.",
            lam=0.01,
        )
    for loss in ("hinge", "logistic", "absolute"):
        yield Draft("tiny_lam", loss, n=40, d=3, outliers=True).case(
            "badly_scaled",
            "With lam = 1e-7, w(alpha) is a small difference of large terms, and loses digits.",
            lam=1e-7,
        )
    for loss in ("logistic", "exponential"):
        draft = Draft("huge_margin", loss)
        draft.X[3] *= 1e4
        yield draft.case(
            "badly_scaled", "One row is 1e4 times the others: catches an exp that overflows."
        )
    for loss in ("squared", "epsilon_insensitive", "poisson"):
        draft = Draft("large_targets", loss, offset=1.0)
        draft.y = (draft.y * 1e6).round()
        yield draft.case(
            "badly_scaled",
            "Targets in the millions: catches absolute tolerances, and an unguarded first step.",
            lam=1e-6 if loss == "epsilon_insensitive" else 0.2,
            intercept=True,
        )
    draft = Draft("uneven_weights", "hinge")
    yield draft.case(
        "badly_scaled",
        "Weights from 1e-4 to 1e4: catches a threshold that takes a small box for an empty one.",
        intercept=True,
        sample_weight=np.resize([1e-4, 1e4, 1.0, 100.0, 0.01, 3e3, 5e3], 20),
    )
