"""The warning has a module of its own, because importing scikit-learn takes about a second."""

from sklearn import exceptions


class ConvergenceWarning(exceptions.ConvergenceWarning):  # type: ignore[misc]
    """A solve ended without a proof. Filters for scikit-learn's own warning catch it too."""
