"""Sequential minimal optimization with three ways to choose a pair, and a fault to plant in each.

The dual is max t'c - c'Kc / 2 over low <= c <= high with sum c = 0. A step adds to c_i what it
takes from c_j, and its curvature is K_ii + K_jj - 2 K_ij. Where that is 0 the objective is linear,
and a correct solver goes to the end of the segment. No code is shared with the library.
"""

import contextlib

import numpy as np

TOL, TAU, MOST_STEPS = 1e-11, 1e-12, 5000


class Dual:
    """`fault` says what becomes of a pair whose curvature is at most `threshold`.

    "stop" ends the solve, and "skip" goes on to the next best pair. "idle" chooses the pair but
    takes no step, which leaves a greedy rule with the same choice for ever.
    """

    def __init__(self, K, targets, low, high, fault, threshold):
        self.K, self.low, self.high, self.fault = K, low, high, fault
        self.c, self.slope = np.zeros(len(K)), targets.copy()
        curvature = np.diag(K)[:, None] + np.diag(K) - 2 * K
        self.is_faulty = (curvature <= threshold) & (fault is not None)
        self.curvature = np.maximum(curvature, TAU)

    def slopes(self):
        """Those of the rows that can go up, and of those that can go down."""
        up = np.where(self.c < self.high, self.slope, -np.inf)
        return up, np.where(self.c > self.low, self.slope, np.inf)

    def violations(self):
        up, down = self.slopes()
        violations = up[:, None] - down
        return np.where(self.is_faulty, 0.0, violations) if self.fault == "skip" else violations

    def step(self, i, j):
        """Whether it moved."""
        i, j = (i, j) if self.slope[i] > self.slope[j] else (j, i)
        rise, room = self.slope[i] - self.slope[j], (self.high - self.c)[i]
        move = min(rise / self.curvature[i, j], room, self.c[j] - self.low[j])
        if rise < TOL or move <= 0:
            return False
        if self.is_faulty[i, j]:
            if self.fault == "stop":
                raise ZeroDivisionError
            return False
        self.c[i], self.c[j] = self.c[i] + move, self.c[j] - move
        for end in (self.low, self.high):
            self.c = np.where(np.abs(self.c - end) < 1e-14, end, self.c)
        self.slope -= move * (self.K[i] - self.K[j])
        return True

    @property
    def intercept(self):
        up, down = self.slopes()
        return (up.max() + down.min()) / 2


def maximal_violating_pair(dual, steps):
    for _ in range(steps):
        if not dual.step(*np.unravel_index(dual.violations().argmax(), dual.K.shape)):
            return


def second_order(dual, steps):
    """The row that violates most, with the partner that gains most."""
    for _ in range(steps):
        violations = dual.violations()
        if violations.max() < TOL:
            return
        i = violations.max(axis=1).argmax()
        if not dual.step(i, (np.maximum(violations[i], 0) ** 2 / dual.curvature[i]).argmax()):
            return


def platt(dual, steps):
    """Passes over the free rows until they rest, and then one over all rows."""
    rows, is_full_pass = np.arange(len(dual.c)), True

    def free():
        return rows[(dual.low < dual.c) & (dual.c < dual.high)]

    def examine(i):
        (up, down), b = dual.slopes(), dual.intercept
        if max(up[i] - b, b - down[i]) < TOL / 2:
            return False
        by_distance = sorted(free(), key=lambda j: -abs(dual.slope[i] - dual.slope[j]))
        return any(dual.step(i, j) for j in [*by_distance, *np.roll(rows, -i)])

    for _ in range(steps):
        moves = sum(examine(i) for i in (rows if is_full_pass else free()))
        if is_full_pass and not moves:
            return
        is_full_pass = not moves


RULES = (maximal_violating_pair, second_order, platt)


def gram(X, kernel):
    if kernel is None:
        return X @ X.T
    if kernel["name"] == "polynomial":
        return (kernel["gamma"] * X @ X.T + kernel["coef0"]) ** kernel["degree"]
    return np.exp(-kernel["gamma"] * ((X[:, None] - X) ** 2).sum(axis=2))


def solve(problem, rule, fault=None, threshold=0.0, steps=MOST_STEPS, order=None):
    """An answer to a case of the suite. `order` is that in which the solver meets the rows."""
    is_svm = problem["loss"] in ("hinge", "epsilon_insensitive") and problem["intercept"]
    if not is_svm or problem.keys() & {"H", "l1", "bounds"}:
        raise NotImplementedError
    X, y = problem["X"], problem["y"]
    s = problem.get("sample_weight", np.ones(len(y)))
    cap, rows = s / (problem["lam"] * s.sum()), np.arange(len(y)) if order is None else order
    signs, targets = y[rows], y[rows]
    if problem["loss"] == "epsilon_insensitive":  # a multiplier for each side of the tube
        signs, rows = np.repeat([1.0, -1.0], len(y)), np.tile(rows, 2)
        targets = y[rows] - signs * problem["loss_params"]["epsilon"]
    low, high = np.sort([0 * signs, signs * cap[rows]], axis=0)
    dual = Dual(gram(X[rows], problem.get("kernel")), targets, low, high, fault, threshold)
    with contextlib.suppress(ZeroDivisionError):
        rule(dual, steps)
    coef = np.bincount(rows, dual.c, len(y))
    point = {"coef": coef} if "kernel" in problem else {"w": coef @ X}
    return point | {"intercept": dual.intercept, "alpha": coef / np.where(s > 0, cap, 1.0)}
