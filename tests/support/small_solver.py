"""A small solver for the conformance suite, which shares no code with the library.

Dual coordinate ascent, on pairs of rows where there is an intercept, for the losses whose dual is
a quadratic over a box. `bug` plants one fault in it. As a program, give it PROBLEM ANSWER [BUG].
"""

import json
import sys

import numpy as np


def dual_of(loss, y, parameters):
    """(low, high, c) such that phi*(-alpha) = c alpha^2 / 2 - y alpha on [low, high]."""
    if loss in ("hinge", "squared_hinge", "smoothed_hinge"):
        top = np.inf if loss == "squared_hinge" else 1.0
        curvature = {"hinge": 0.0, "squared_hinge": 0.5}.get(loss, parameters.get("gamma"))
        return np.where(y > 0, 0.0, -top), np.where(y > 0, top, 0.0), curvature
    if loss == "quantile":
        return parameters["quantile"] - 1 + 0 * y, parameters["quantile"] + 0 * y, 0.0
    if loss in ("squared", "huber", "absolute"):
        top = {"squared": np.inf, "absolute": 1.0}.get(loss, parameters.get("delta"))
        return np.full(len(y), -top), np.full(len(y), top), float(loss != "absolute")
    raise NotImplementedError


def ascend(K, y, cap_low, cap_high, ridge, paired, bug):
    """Maximize y'c - c'(K + diag(ridge)) c / 2 over a box, with sum c = 0 if `paired`."""
    Q, c, slope = K + np.diag(ridge), np.zeros(len(y)), y.copy()
    for _ in range(8 if bug == "stops early" else 20_000):
        up, down = np.where(c < cap_high, slope, -np.inf), np.where(c > cap_low, slope, np.inf)
        i, j = up.argmax(), down.argmin()
        if paired:
            if up[i] - down[j] < 1e-11:
                break
            curvature = max(Q[i, i] + Q[j, j] - 2 * Q[i, j], 1e-300)
            move = min((up[i] - down[j]) / curvature, cap_high[i] - c[i], c[j] - cap_low[j])
            c[i], c[j] = min(c[i] + move, cap_high[i]), max(c[j] - move, cap_low[j])
        else:
            if max(up[i], -down[j]) < 1e-11:
                break
            i = i if up[i] > -down[j] else j
            curvature = float(Q[i, i]) if bug == "divides by a norm" else max(Q[i, i], 1e-300)
            c[i] = min(max(c[i] + float(slope[i]) / curvature, cap_low[i]), cap_high[i])
        slope = y - Q @ c
    return c, (up.max() + down.min()) / 2 if paired else 0.0


def solve(problem, bug=None):
    if problem.keys() & {"kernel", "l1", "bounds"}:
        raise NotImplementedError
    X, y = np.array(problem["X"], float), np.array(problem["y"], float)
    n, d = X.shape
    loss = problem["loss"]
    if bug == "hinge for squared hinge" and loss == "squared_hinge":
        loss = "hinge"
    low, high, curvature = dual_of(loss, y, problem["loss_params"])
    if bug == "quantile upside down" and loss == "quantile":
        low, high = -high, -low
    if bug == "wrong box":
        low, high = 0.99 * low, 0.99 * high
    if bug == "no lower bound" and loss == "hinge":
        low, high = -np.ones(n), np.ones(n)
    H = np.array(problem.get("H", np.eye(d)))
    if np.linalg.matrix_rank(H) < d:
        raise NotImplementedError
    H = {"ignores H": np.eye(d), "diagonal of H": np.diag(np.diag(H))}.get(bug, H)
    s = (
        np.ones(n)
        if bug == "ignores weights"
        else np.array(problem.get("sample_weight", [1.0] * n))
    )
    total = {"sums": 1.0, "n - 1": max(s.sum() - 1, 0.5), "n for S": n}.get(bug, s.sum())
    lam = problem["lam"] * {"lam off by 0.2%": 1.002, "no half": 2.0}.get(bug, 1.0)
    used = s > 0
    if bug in ("skips the first row", "skips the last row") and n > 1:
        used[0 if "first" in bug else -1] = False

    scale, rows = s[used] / (lam * total), X[used]  # c = scale * alpha, and w = H^-1 X'c
    penalized = problem["intercept"] and bug == "penalizes b"
    paired = problem["intercept"] and bug not in ("penalizes b", "no intercept")
    K = rows @ np.linalg.solve(H, rows.T) + penalized
    box = scale * low[used], scale * high[used]
    c, b = ascend(K, y[used], *box, curvature / scale, paired, bug)
    w, b, alpha = np.linalg.solve(H, rows.T @ c), c.sum() if penalized else b, np.zeros(n)
    alpha[used] = c if bug == "alpha as dual_coef" else c / scale

    if bug == "flips the labels":
        w, b = -w, -b
    if bug == "four digits":
        w = np.array([float(f"{x:.4g}") for x in w])
        b = float(f"{b:.4g}")
    b = {"rho for b": -b, "b from the mean": np.mean(y - X @ w) * paired}.get(bug, b)
    alpha = {"negates alpha": -alpha, "unsigned alpha": np.abs(alpha)}.get(bug, alpha)
    return {"w": w.tolist(), "intercept": float(b), "alpha": alpha.tolist()}


if __name__ == "__main__":
    with open(sys.argv[1]) as source:
        try:
            answer = solve(json.load(source), *sys.argv[3:])
        except NotImplementedError:
            answer = {"status": "unsupported"}
    with open(sys.argv[2], "w") as target:
        json.dump(answer, target)
