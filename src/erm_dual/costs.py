"""What the machine's operations cost, for every choice between methods.

The unit is one entry of a sparse row read, which takes about half a nanosecond. Choices rest on
these counts and never on the clock, so that a result can be reproduced.
"""

#: Of reading a row, besides its entries.
ROW = 8
#: Of SDCA's visit to a row, besides its entries.
VISIT = 30
#: Of the calls from Python: in a pass of SDCA in the data's metric, and in a Newton step.
PASS_CALLS, STEP_CALLS = 20_000, 1e5
#: Of the calls from Python that set up a system over the active rows, and in each step of its CG.
SYSTEM_CALLS, ITERATION_CALLS = 4e5, 6e4


def factoring(size: int) -> float:
    """Of a Cholesky factorization."""
    return size**3 / 40 + 6.0 * size**2
