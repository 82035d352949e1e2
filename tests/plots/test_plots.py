"""What each picture draws is read back from its axes, and checked against the mathematics."""

import io
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from data import random_data, random_weights, real_data, stated
from matplotlib import pyplot
from numpy.testing import assert_allclose

import erm_dual as ed

X, y = random_data("hinge", d=2)
SVM = ed.soft_margin_svm(X, y, intercept=True)


@pytest.fixture(autouse=True)
def _offscreen():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


def drawn(ax, label):
    (line,) = (line for line in ax.lines if line.get_label().startswith(label))
    return line.get_xydata()


@pytest.mark.parametrize(("x", "field"), [("time", "seconds"), ("passes", "passes")])
def test_convergence_draws_only_true_values_as_P_and_D(x, field):
    solution = ed.solve(SVM, "sdca")
    values, gaps = ed.plots.convergence(solution, x)
    assert drawn(values, "primal")[-1, 1] == pytest.approx(solution.primal_value)
    assert len(drawn(values, "dual")) == sum(record.certified for record in solution.history)
    assert drawn(gaps, "estimated")[0, 1] > 1e-3
    assert drawn(gaps, "certified")[-1, 1] <= 1e-6
    traced = ed.solve(SVM, "sdca", trace=True)
    points = [[getattr(record, field), record.dual_value] for record in traced.history]
    assert drawn(ed.plots.convergence(traced, x)[0], "dual").tolist() == points


def test_a_profile_gives_the_share_of_problems_within_each_factor():
    ax = ed.plots.profile({"first": [1.0, 3.0, np.inf, 1.0], "second": [2.0, 1.0, 1.0, 1.0]})
    assert drawn(ax, "first").tolist() == [[1.0, 0.5], [3.0, 0.75], [4.5, 0.75]]
    assert drawn(ax, "second").tolist() == [[1.0, 0.75], [2.0, 1.0], [4.5, 1.0]]


@pytest.mark.parametrize(
    "problem",
    [
        SVM,
        ed.Problem(sp.csr_array(X), y, "squared_hinge", C=1),
        ed.soft_margin_svm(X, y, kernel="rbf"),
    ],
)
def test_the_boundary_and_margins_are_level_sets_of_the_scores(problem):
    solution = ed.solve(problem)
    ax = ed.plots.boundary(solution)
    levels = []
    for contours in ax.collections[1:]:
        for level, line in zip(contours.levels, contours.get_paths(), strict=True):
            assert_allclose(solution.decision_function(line.vertices), level, atol=1e-2)
            levels.append(level)
    assert levels == [0, -1, 1]
    assert_allclose(drawn(ax, "support"), X[solution.support])


@pytest.mark.parametrize("loss", ed.losses.BY_NAME)
def test_the_multipliers_lie_on_the_curve(loss):
    X, y = real_data(loss)
    problem = stated(X, y, loss, 0.01, intercept=True, sample_weight=random_weights(len(y)))
    ax = ed.plots.multipliers(ed.solve(problem, tol=1e-10))
    rows = np.vstack([line.get_xydata() for line in ax.lines if line.get_linestyle() == "None"])
    assert len(rows) == np.count_nonzero(problem.sample_weight)
    offsets = (rows[:, None] - drawn(ax, "KKT")) / np.ptp(rows, axis=0)
    assert np.abs(offsets).max(axis=2).min(axis=1).max() < 0.01


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize(("d", "kernel"), [(1, None), (2, None), (5, None), (2, "poly")])
def test_the_witness_meets_in_one_point(d, kernel, intercept):
    solution = ed.solve(
        ed.hard_margin_svm(*random_data("hinge", 200, d), intercept=intercept, kernel=kernel)
    )
    ax, witness = ed.plots.witness(solution), solution.witness
    spokes = np.array([line.get_xydata() for line in ax.lines if len(line.get_xdata()) == 2])
    ends, meeting = spokes[:, 0], spokes[0, 1]
    for side in (witness.y > 0, witness.y < 0) if intercept else (slice(None),):
        mixture = np.average(ends[side], axis=0, weights=witness.weights[side])
        assert_allclose(mixture, meeting * intercept, atol=1e-9)


def test_a_witness_against_the_bounds_claims_no_meeting_point():
    problem = ed.Problem([[0, 0], [1, 0]], [0, 1], "hard_margin", intercept=True, bounds=(-1, 1))
    ax = ed.plots.witness(ed.solve(problem))
    assert ax.get_title().endswith("at most 0.5")
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["0", "1"]


def test_the_path_names_its_largest_coefficients_literally():
    frame = pd.DataFrame(X, columns=[r"$\cost$", "_id"])
    solutions = ed.path(ed.Problem(frame, y, "logistic", C=1), [1, 0.01, 0.1])
    ax = ed.plots.path(solutions)
    assert_allclose(
        drawn(ax, " _id"), [(s.problem.lam, s.w[1]) for s in np.take(solutions, [1, 2, 0])]
    )
    assert len(ax.get_legend().get_texts()) == 2
    ax.figure.savefig(io.BytesIO())  # as mathematics, the first name would not parse


@pytest.mark.parametrize("seconds", [(1.1e-3, 1.2e-3), (2e-4, 9e-3), (1e-4, 0.05), (1e-4, 100)])
def test_labels_and_the_legend_cover_nothing(seconds):
    ax = pyplot.subplots(figsize=(4, 3), layout="constrained")[1]
    ed.plots.accuracy({"mine": [(seconds[0], 1.0), (seconds[1], 0.0)]}, [1e-6], ax=ax)
    ax.figure.draw_without_rendering()
    boxes = [t.get_window_extent() for t in ax.get_xticklabels(which="both") if t.get_text()]
    boxes += [ax.get_legend().get_window_extent(), ax.xaxis.label.get_window_extent(), ax.bbox]
    assert len(boxes) >= 5
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)


def test_a_comparison_draws_each_solver():
    report = ed.compare(SVM, ["newton"], targets=1e-4)
    assert drawn(report.plot(), "newton")[-1, 1] <= 1e-4


@pytest.mark.parametrize(
    ("picture", "problem", "message"),
    [
        ("boundary", ed.Problem(*random_data("hinge"), "hinge", C=1), "two columns, not 5"),
        ("boundary", ed.Problem(X, y, "squared", C=1), "classification"),
        ("multipliers", ed.hard_margin_svm(X, y), "draw its witness"),
        ("witness", SVM, "no witness"),
        ("path", SVM, "list of solutions"),
    ],
)
def test_a_picture_that_cannot_be_drawn_says_why(picture, problem, message):
    with pytest.raises(ed.InputError, match=message):
        getattr(ed.plots, picture)(ed.solve(problem))


def test_without_matplotlib_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ed.Error, match=r"erm-dual\[plots\]"):
        ed.plots.boundary(ed.solve(SVM))
