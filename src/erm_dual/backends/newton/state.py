"""What one solve hands on to the next on the same X, such as the next point of a path."""

from dataclasses import dataclass

from erm_dual.backends.newton.systems import Systems
from erm_dual.backends.substitutions import RowSpace


@dataclass
class SolverState:
    """It serves problems that share X, the weights and H. Their lam and targets may differ."""

    systems: Systems | None = None  #: the Hessian's sum, which then needs only updates
    row_space: RowSpace | None = None  #: the factor of a wide X's Gram matrix
    in_row_space: SolverState | None = None  #: of the solves on that factor
    is_on_path: bool = False  #: whether a warm start is the solution at a nearby lam
    #: The backend whose points predict the warm start so well that it may already be optimal.
    predicted_by: str | None = None
