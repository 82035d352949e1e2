"""Checks of solvers: ours against each other, and someone else's against a proved optimum."""
