"""Regularized risk minimization through its Lagrangian dual, with a proof of every answer.

The public names are listed in `__init__.pyi`. Each is imported on first use, so that a solve needs
no scikit-learn, and the command line's help no NumPy.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
