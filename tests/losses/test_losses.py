"""Identities that every loss must satisfy, and a user's own loss."""

import math

import cvxpy as cp
import numpy as np
import pytest
from data import loss_object, random_data
from hypothesis import given
from hypothesis import strategies as st
from reference import CLASSIFICATION, CONJUGATE, LOSSES, VALUE
from scipy.optimize import minimize_scalar

import erm_dual as ed
from erm_dual.compiled import loss_calls
from erm_dual.losses.code import compile_loss

every_loss = pytest.mark.parametrize("name", LOSSES)
scores, shares = st.floats(-8, 8), st.floats(0, 1)
stiffness = st.floats(-4, 4).map(lambda exponent: 10.0**exponent)


def target(name, share):
    if name in CLASSIFICATION:
        return 1.0 if share > 0.5 else -1.0
    return float(round(6 * share)) if name == "poisson" else 6 * share - 3


def multiplier(name, y, share):
    low, high = np.clip(loss_object(name).domain(y), -20, 20)
    return min(low + share * (high - low), high)


def compiled(function, name, *arguments):
    arrays = [np.array([x]) for x in arguments]
    return function(compile_loss(loss_object(name)), *arrays)[0]


def step(name, alpha, z, q, y):
    arrays = [np.array([x]) for x in (alpha, z, y)]
    a, h = loss_calls.steps(compile_loss(loss_object(name)), *arrays[:2], q, arrays[2])
    return a[0], h[0]


@every_loss
@given(z=st.floats(-300, 300), y=shares, alpha=st.floats(-3, 3))
def test_value_and_conjugate_match_the_reference(name, z, y, alpha):
    y = target(name, y)
    assert compiled(loss_calls.values, name, z, y) == pytest.approx(VALUE[name](z, y), 1e-13, 1e-14)
    expected = CONJUGATE[name](-alpha, y)
    assert compiled(loss_calls.conjugates, name, alpha, y) == pytest.approx(expected, 1e-13, 1e-14)


@every_loss
@given(z=scores, y=shares, alpha=shares, q=stiffness)
def test_fenchel_young(name, z, y, alpha, q):
    y = target(name, y)
    alpha = multiplier(name, y, alpha)

    def gap(z, a):
        value = compiled(loss_calls.values, name, z, y)
        return value + compiled(loss_calls.conjugates, name, a, y) + a * z

    assert gap(z, alpha) >= -1e-12
    # A step's result is minus a subgradient at the score that the step leads to: equality holds.
    a, _ = step(name, alpha, z, q, y)
    after = z + q * (a - alpha) + 1e-11 * y * (name == "hard_margin")
    assert abs(gap(after, a)) <= 1e-9 * (1 + abs(a)) * (1 + q)


@every_loss
@given(z=scores, y=shares, alpha=shares, q=stiffness)
def test_step_matches_a_scalar_optimizer(name, z, y, alpha, q):
    y = target(name, y)
    alpha = multiplier(name, y, alpha)

    def cost(a):
        return float(CONJUGATE[name](-a, y)) + (a - alpha) * z + q / 2 * (a - alpha) ** 2

    a, _ = step(name, alpha, z, q, y)
    bounds = np.clip(loss_object(name).domain(y), -1e6, 1e6)
    best = minimize_scalar(cost, bounds=bounds, method="bounded", options={"xatol": 1e-12})
    assert cost(a) <= best.fun + 1e-10 * (1 + abs(best.fun))
    assert a == pytest.approx(best.x, rel=1e-4, abs=1e-4)


@every_loss
def test_hessian_weight_is_the_derivative_of_the_step(name):
    rng = np.random.default_rng(0)
    for q in [0.0, 0.3, 3.0] if loss_object(name).smooth else [0.3, 3.0]:
        for z, share, position in rng.uniform([-3, 0, 0], [3, 1, 1], (40, 3)):
            y = target(name, share)
            alpha = multiplier(name, y, position)
            below, above = (step(name, alpha, z + dz, q, y)[0] for dz in (-1e-5, 1e-5))
            slope = (below - above) / 2e-5
            assert step(name, alpha, z, q, y)[1] == pytest.approx(slope, rel=1e-5, abs=1e-6)


@pytest.mark.parametrize("name", ["logistic", "exponential", "poisson"])
@pytest.mark.parametrize("q", [1e-100, 1e-12, 1e12, 1e30])
@pytest.mark.parametrize("z", [-600.0, -30.0, 0.0, 30.0, 600.0])
def test_iterative_steps_survive_extremes(name, q, z):
    alpha = 0.25
    a, h = step(name, alpha, z, q, 1.0)
    assert math.isfinite(CONJUGATE[name](-a, 1.0))
    assert h >= 0
    gain = CONJUGATE[name](-alpha, 1.0) - CONJUGATE[name](-a, 1.0) - (a - alpha) * z
    assert gain >= q / 2 * (a - alpha) ** 2 - 1e-9 * (1 + abs(gain)) - q * 1e-28


@every_loss
def test_cvxpy_forms_match_the_reference(name):
    rng = np.random.default_rng(1)
    loss = loss_object(name)
    y = np.array([target(name, share) for share in rng.random(30)])
    z = y * rng.uniform(1, 3, 30) if name == "hard_margin" else rng.normal(size=30) * 2
    alpha = np.array(
        [multiplier(name, t, share) for t, share in zip(y, rng.random(30), strict=True)]
    )
    value = cp.multiply(1, loss.cvxpy_value(cp.Constant(z), y))
    assert value.value == pytest.approx(VALUE[name](z, y))
    conjugate = loss.cvxpy_conjugate(cp.Constant(alpha), y)
    assert conjugate.value == pytest.approx(CONJUGATE[name](-alpha, y))


class Expectile(ed.Loss):
    """tau r^2 below the target and (1 - tau) r^2 above it."""

    smooth = True

    def __init__(self, tau):
        self.tau = tau

    def value(self, z, y):
        return (self.tau if z < y else 1 - self.tau) * (z - y) ** 2

    def conjugate(self, alpha, y):
        return alpha**2 / (4 * (self.tau if alpha > 0 else 1 - self.tau)) - y * alpha

    def step(self, alpha, z, q, y):
        pull = y - z + q * alpha
        return pull / (q + 1 / (2 * (self.tau if pull > 0 else 1 - self.tau)))

    def cvxpy_value(self, z, y):
        return self.tau * cp.square(cp.pos(y - z)) + (1 - self.tau) * cp.square(cp.pos(z - y))

    def cvxpy_conjugate(self, alpha, y):
        sides = cp.square(cp.pos(alpha)) / self.tau + cp.square(cp.neg(alpha)) / (1 - self.tau)
        return sides / 4 - cp.multiply(y, alpha)


class Bare_Hinge(ed.Loss):
    """Only what the native backends need, and a name that LaTeX must escape."""

    classification = True

    def value(self, z, y):
        return max(0.0, 1 - y * z)

    def conjugate(self, alpha, y):
        return -y * alpha

    def domain(self, y):
        return min(0.0, y), max(0.0, y)

    def step(self, alpha, z, q, y):
        return alpha + (y - z) / q


def test_a_users_loss_works_on_every_route():
    X, y = random_data("squared")
    for tau in (0.2, 0.9):
        report = ed.cross_check(ed.Problem(X, y, Expectile(tau), lam=0.05, intercept=True))
        assert report.ok
        assert {"sdca", "newton", "osqp dual", "clarabel primal"} <= set(report.solutions)
        w, b = cp.Variable(5), cp.Variable()
        r = X @ w + b - y
        risk = tau * cp.sum_squares(cp.neg(r)) + (1 - tau) * cp.sum_squares(cp.pos(r))
        by_hand = cp.Problem(cp.Minimize(risk / 60 + 0.025 * cp.sum_squares(w)))
        assert report.best.primal_value == pytest.approx(by_hand.solve("CLARABEL"), 1e-6)


def test_a_loss_without_cvxpy_forms_is_solved_natively_and_prints():
    X, y = random_data("hinge")
    problem = ed.Problem(X, y, Bare_Hinge(), lam=0.01, intercept=True)
    expected = ed.solve(ed.Problem(X, y, "hinge", lam=0.01, intercept=True)).primal_value
    for backend in ("sdca", "newton"):
        assert ed.solve(problem, backend).primal_value == pytest.approx(expected, 2e-6)
    with pytest.raises(ed.UnsupportedError, match=r"does not define cvxpy_value.*sdca"):
        ed.solve(problem, "clarabel")
    assert "bare_hinge(z, y_i)" in str(ed.primal(problem))
    assert r"\text{bare\_hinge}" in ed.primal(problem).latex()


def test_a_loss_that_cannot_be_compiled_says_so():
    class Chatty(Bare_Hinge):
        def value(self, z, y):
            return self.helper(z)

    with pytest.raises(ed.InputError, match="cannot compile the scalar methods of Chatty"):
        ed.solve(ed.Problem(*random_data("hinge"), Chatty(), lam=1))
