"""Every loss, backend and form proves its answer, with and without intercept, weights and H."""

import itertools

import pytest
from data import random_metric, random_weights, real_data, stated
from reference import EXPONENTIAL_CONE, LOSSES, assert_proved
from routes import every_route

import erm_dual as ed


@every_route
@pytest.mark.parametrize("loss", LOSSES)
def test_route_reaches_the_true_gap(loss, backend, form):
    X, y = real_data(loss)
    if backend == "osqp" and loss in EXPONENTIAL_CONE:
        with pytest.raises(
            ed.UnsupportedError, match=f"cones that the {loss} loss.*sdca.*clarabel"
        ):
            ed.solve(stated(X, y, loss, 0.01), backend, form=form)
        return
    for intercept, weights, H in itertools.product(
        [False, True], [None, random_weights(len(y))], [None, random_metric(X.shape[1])]
    ):
        options = {"intercept": intercept, "sample_weight": weights, "H": H}
        solution = ed.solve(stated(X, y, loss, 0.01, **options), backend, form=form)
        assert_proved(solution, X, y, loss, 0.01, **options)
