"""Checks of solvers against each other."""
