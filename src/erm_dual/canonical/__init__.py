"""The canonical form to which every `Problem` is lowered, and its parts."""

from erm_dual.canonical.form import AnyForm, Candidate, CanonicalForm, KernelForm

__all__ = ["AnyForm", "Candidate", "CanonicalForm", "KernelForm"]
