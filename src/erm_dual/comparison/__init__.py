"""Times solvers to equal verified accuracy."""

from erm_dual.comparison.contest import compare
from erm_dual.comparison.report import Comparison, ComparisonSet

__all__ = ["Comparison", "ComparisonSet", "compare"]
