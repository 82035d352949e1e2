"""Chooses a backend, runs it, and certifies what it offers."""
