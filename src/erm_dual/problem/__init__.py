"""The problem as users state it, and the SVM constraint forms."""

from erm_dual.problem.problem import Problem
from erm_dual.problem.svm import SVM, hard_margin_svm, soft_margin_svm

__all__ = ["SVM", "Problem", "hard_margin_svm", "soft_margin_svm"]
