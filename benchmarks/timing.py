"""Times us and a peer on a case, by the method and the code of `ed.compare`."""

import importlib
from functools import partial

import numpy as np
from cases import Case
from peers import Peer

from erm_dual.comparison.scoring import Referee
from erm_dual.comparison.supervision import time_solver
from erm_dual.comparison.timing import TARGETS, Point


def time_peer(peer: Peer, case: Case, referee: Referee, cap: float) -> list[Point]:
    """Its ladder of runs. Converting X for it is not timed, and it warms up on four rows."""
    module, X, y = importlib.import_module(peer.module), peer.converted(case.data[0]), case.data[1]
    few = np.argsort(y)[[0, 1, -2, -1]]
    rows = peer.converted(np.eye(4)) if isinstance(X, np.ndarray) else X[few].sign()
    points, _ = time_solver(
        partial(peer.fit, module, X, y, case),
        referee,
        TARGETS,
        cap,
        warm_up=partial(peer.fit, module, rows, y[few], case, 1.0),
        warm_up_limit=60.0,
    )
    return points
