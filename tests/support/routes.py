"""Every backend and form, for parametrizing a test."""

import pytest

CONIC = ["osqp", "clarabel", "ecos"]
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
