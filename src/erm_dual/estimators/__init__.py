"""scikit-learn estimators over `Problem` and `solve`."""

from erm_dual.estimators.classifier import ERMClassifier
from erm_dual.estimators.regressor import ERMRegressor

__all__ = ["ERMClassifier", "ERMRegressor"]
