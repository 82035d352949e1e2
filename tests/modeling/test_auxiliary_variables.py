"""A loss's cvxpy forms may have variables of their own, in `check_loss` and in the backends."""

import cvxpy as cp
import numpy as np
import pytest
from cvxpy.transforms import indicator
from cvxpy.transforms.partial_optimize import partial_optimize
from data import random_data, random_weights

import erm_dual as ed


def convolution(r):
    """The Huber loss of r is the least u^2 / 2 + |r - u|."""
    u = cp.Variable(r.shape)
    return cp.square(u) / 2 + cp.abs(r - u)


def with_signs(r):
    above, below = cp.Variable(r.shape, nonneg=True), cp.Variable(r.shape, nonneg=True)
    return cp.square(r - above + below) / 2 + above + below


def with_indicator(r):
    u, t = cp.Variable(r.shape), cp.Variable(r.shape)
    return cp.square(u) / 2 + t + indicator([r - u <= t, u - r <= t])


def with_partial_optimize(r):
    def least(entry):
        u, t = cp.Variable(), cp.Variable()
        inner = cp.Problem(cp.Minimize(u**2 / 2 + t), [cp.abs(entry - u) <= t])
        return partial_optimize(inner, [u, t])

    return cp.hstack([least(entry) for entry in r])


def with_partial_maximum(r):
    def most(entry):
        u = cp.Variable()
        inner = cp.Problem(cp.Maximize(-(u**2) / 2 - cp.abs(entry - u)), [cp.abs(u) <= 1])
        return partial_optimize(inner, [u])

    return -cp.hstack([most(entry) for entry in r])


def shared_by_all_rows(r):
    u = cp.Variable()
    return cp.square(u) / 2 + cp.abs(r - u)


def unbounded(r):
    return convolution(r) + cp.Variable(r.shape)


def infeasible(r):
    t = cp.Variable(r.shape)
    return t + indicator([t >= cp.abs(r), t <= 1])


def slightly_high(r):
    return 1.0001 * convolution(r)


def one_sided(r):
    u, t = cp.Variable(r.shape), cp.Variable(r.shape, nonneg=True)
    return cp.square(u) / 2 + t + indicator([r - u <= t])


def right_only_at_its_initial_value(r):
    u = cp.Variable(r.shape, value=np.zeros(r.shape), bounds=[-1, 1])
    return cp.huber(r, 1.0) / 2 + u


class Huber(ed.Loss):
    """For |alpha| <= 1 the Huber loss of alpha is alpha^2 / 2, so one form serves both methods."""

    smooth = True

    def __init__(self, value_form, conjugate_form):
        self.value_form, self.conjugate_form = value_form, conjugate_form

    def value(self, z, y):
        r = abs(z - y)
        return min(r, 1.0) * (r - min(r, 1.0) / 2)

    def conjugate(self, alpha, y):
        return alpha**2 / 2 - y * alpha

    def domain(self, y):
        return -1.0, 1.0

    def step(self, alpha, z, q, y):
        return (y - z + q * alpha) / (q + 1)

    def cvxpy_value(self, z, y):
        return self.value_form(z - y)

    def cvxpy_conjugate(self, alpha, y):
        return self.conjugate_form(alpha) - cp.multiply(y, alpha)


RIGHT = [convolution, with_signs, with_indicator, with_partial_optimize, with_partial_maximum]
WRONG = [
    (shared_by_all_rows, "differs from the scalar method"),
    (slightly_high, "differs from the scalar method"),
    (one_sided, "differs from the scalar method"),
    (right_only_at_its_initial_value, "differs from the scalar method"),
    (unbounded, "auxiliary variables is unbounded"),
]


@pytest.mark.parametrize("form", RIGHT)
def test_a_right_form_passes(form):
    report = ed.check_loss(Huber(form, form))
    assert (report.failures, report.skipped) == ({}, {})


@pytest.mark.parametrize(("form", "words"), WRONG)
def test_a_wrong_form_fails_under_the_name_of_its_method(form, words):
    losses = {"cvxpy_value": Huber(form, convolution), "cvxpy_conjugate": Huber(convolution, form)}
    for method, loss in losses.items():
        failures = ed.check_loss(loss).failures
        assert list(failures) == [method]
        assert words in failures[method].fault


def test_constraints_that_shut_out_a_score_fail():
    failures = ed.check_loss(Huber(infeasible, convolution)).failures
    assert "auxiliary variables is infeasible" in failures["cvxpy_value"].fault


def test_an_epigraph_variable_may_be_bound_by_cvxpy_constraints():
    class Epigraph(Huber):
        def cvxpy_value(self, z, y):
            self.bound = cp.Variable(z.shape)
            return self.bound

        def cvxpy_constraints(self, z, y):
            return {"epigraph": self.value_form(z - y) <= self.bound}

    assert ed.check_loss(Epigraph(convolution, convolution))
    assert list(ed.check_loss(Epigraph(slightly_high, convolution)).failures) == ["cvxpy_value"]


def test_large_targets_raise_no_false_alarm():
    report = ed.check_loss(Huber(convolution, convolution), y=[-1e6, 0, 1e3])
    assert report, report


class Exponential(ed.losses.Exponential):
    def cvxpy_value(self, z, y):
        t = cp.Variable(z.shape)
        return cp.exp(t) + indicator([t >= -cp.multiply(y, z)])


class Logistic(ed.losses.Logistic):
    def cvxpy_value(self, z, y):
        t = cp.Variable(z.shape)
        return t + indicator([cp.exp(-t) + cp.exp(-cp.multiply(y, z) - t) <= 1])


class Squared(ed.losses.Squared):
    def cvxpy_value(self, z, y):
        u = cp.Variable(z.shape)
        return cp.square(u) + cp.square(z - y - u)


class HardMargin(ed.losses.HardMargin):
    def cvxpy_value(self, z, y):
        return np.zeros(len(y)) + indicator([cp.multiply(y, z) >= 1])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", [Exponential, Logistic, Squared, HardMargin])
def test_values_that_are_huge_or_infinite_raise_no_false_alarm(kind, seed):
    report = ed.check_loss(kind(), seed=seed)
    assert report, report


@pytest.mark.parametrize("program", ["primal", "dual"])
@pytest.mark.parametrize("backend", ["clarabel", "osqp", "ecos"])
@pytest.mark.parametrize("form", RIGHT)
def test_the_conic_backends_solve_it(form, backend, program):
    if backend.upper() not in cp.installed_solvers():
        pytest.skip(f"{backend} is not installed")
    X, y = random_data("huber", n=12, d=3)
    options = {"lam": 0.1, "intercept": True, "sample_weight": random_weights(12) * (y < y.max())}
    best = ed.solve(ed.Problem(X, 3 * y, ed.losses.Huber(1.0), **options), tol=1e-10)
    solution = ed.solve(ed.Problem(X, 3 * y, Huber(form, form), **options), backend, form=program)
    assert solution.status == "optimal"
    assert solution.primal_value == pytest.approx(best.primal_value, 1e-6)
