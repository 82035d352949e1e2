"""The printed statements, and the cvxpy programs as a user handles them."""

import re

import cvxpy as cp
import numpy as np
import pytest
from data import random_data, random_metric, random_weights, stated
from reference import LOSSES

import erm_dual as ed

EXTRAS = {"intercept": True, "sample_weight": random_weights(60), "H": random_metric(5)}


def problem_of(kind, **options):
    if kind == "soft":
        return ed.soft_margin_svm(*random_data("hinge"), 0.5, **options)
    if kind == "hard":
        return ed.hard_margin_svm(*random_data("hard_margin"), **options)
    return stated(*random_data(kind), kind, 0.1, **options)


every_kind = pytest.mark.parametrize("kind", [*LOSSES, "soft", "hard"])
plain_and_full = pytest.mark.parametrize("options", [{}, EXTRAS], ids=["plain", "full"])


@every_kind
@plain_and_full
@pytest.mark.parametrize("state", [ed.primal, ed.dual])
def test_each_program_has_the_optimal_value_and_point(kind, options, state):
    problem = problem_of(kind, **options)
    best, program = ed.solve(problem, tol=1e-10), state(problem)
    assert program.cvxpy.solve("CLARABEL") == pytest.approx(best.primal_value, 1e-5)
    w, b, alpha = program.candidate()
    assert w == pytest.approx(best.w, abs=2e-3)
    assert b == pytest.approx(best.intercept, abs=2e-3)
    assert alpha == pytest.approx(best.alpha, rel=1e-2, abs=1e-2)


def test_the_svm_constraints_carry_the_named_multipliers():
    svm = problem_of("soft", intercept=True)
    program, best = ed.primal(svm), ed.solve(svm, tol=1e-10)
    program.cvxpy.solve("CLARABEL")
    assert set(program.variables) == {"w", "b", "slack"}
    for name in ("margin", "slack"):
        assert program.constraints[name].dual_value == pytest.approx(
            best.multipliers[name], abs=1e-4
        )
    assert list(ed.solve(problem_of("hard")).multipliers) == ["margin"]


def test_a_user_can_extend_a_program():
    problem = problem_of("squared")
    program = ed.primal(problem)
    w = program.variables["w"]
    cp.Problem(program.cvxpy.objective, [*program.cvxpy.constraints, w[1:] == 0]).solve("CLARABEL")
    x, y = problem.X[:, 0], problem.y
    assert w.value == pytest.approx(np.eye(5)[0] * (x @ y) / (x @ x + 0.1 * 60), abs=1e-6)


def test_the_general_dual_prints_as_in_a_textbook():
    assert str(ed.dual(problem_of("hinge", **EXTRAS))).splitlines()[:-1] == [
        "Dual: hinge loss",
        "  maximize    -(1/S) sum_i s_i phi_i*(-alpha_i) - (lam/2) w(alpha)'H w(alpha)",
        "  over        alpha",
        "  subject to  0 <= y_i alpha_i <= 1",
        "              sum_i s_i alpha_i = 0    (intercept; its multiplier is b)",
        "  where       phi_i*(-alpha_i) = -y_i alpha_i",
        "  recover     w(alpha) = (1/(lam S)) H^-1 sum_i s_i alpha_i x_i",
    ]


@every_kind
@plain_and_full
@pytest.mark.parametrize("state", [ed.primal, ed.lagrangian, ed.dual])
def test_each_statement_shows_just_what_the_problem_has(kind, options, state):
    statement = state(problem_of(kind, **options))
    text, latex = str(statement), statement.latex()
    assert text.isascii()
    assert not re.search(r"[\\{}]|frac|Vert", text)
    assert text.count("(") == text.count(")")
    assert latex.count("{") == latex.count("}")
    assert latex in statement._repr_latex_()
    for symbol in (r"\bH\b", r"\bb\b"):
        assert bool(re.search(symbol, text)) == bool(options)
    assert ("s_i" in text) == (bool(options) and kind != "hard")


def test_the_lagrangian_rejects_a_point_that_is_not_its_own():
    L, w = ed.lagrangian(problem_of("hard")), np.zeros(5)
    with pytest.raises(ed.InputError, match="exactly one of alpha and multipliers"):
        L.value(w)
    with pytest.raises(ed.InputError, match="slack is not a variable"):
        L.value(w, np.zeros(60), slack=np.zeros(60))
    with pytest.raises(ed.InputError, match="the problem has none"):
        L.value(w, np.zeros(60), 1.0)
