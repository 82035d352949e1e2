"""Every backend and form, for parametrizing a test."""

from importlib.util import find_spec

import pytest

CONIC = ["osqp", "clarabel"] + ["ecos"] * (find_spec("ecos") is not None)  # it may have no wheel
ROUTES = [(backend, None) for backend in ("auto", "sdca", "newton")]
ROUTES += [(backend, form) for backend in CONIC for form in ("primal", "dual")]

every_route = pytest.mark.parametrize(("backend", "form"), ROUTES)


class Offers:
    """A user's backend that offers given points."""

    name = "offers"

    def __init__(self, *points):
        self.points = points

    def refusal(self, problem):
        return None

    def candidates(self, problem, run):
        return self.points
