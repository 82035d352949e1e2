"""The printed derivation is true: its formulas are read back from the text and evaluated."""

import re
from functools import partial

import cvxpy as cp
import numpy as np
import pytest
import scipy.linalg
from data import random_data, random_metric, stated
from printed import steps, value, violation
from reference import EPSILON, LOSSES, PARAMETERS, VALUE
from sklearn.metrics.pairwise import rbf_kernel

import erm_dual as ed

N, D, LAM, L1, LOWER, UPPER = 9, 3, 0.2, 0.03, -0.1, 0.25
WEIGHTED = {"intercept": True, "sample_weight": np.linspace(0.5, 2.5, N)}
DIFFERENCES = np.diff(np.eye(D), axis=0)
QUADRATIC = {
    "plain": {},
    "definite": WEIGHTED | {"H": random_metric(D)},
    "singular": WEIGHTED | {"H": DIFFERENCES.T @ DIFFERENCES},
    "kernel": {"kernel": ed.kernels.RBF(0.3)},
    "offsets": WEIGHTED | {"offset": np.linspace(-0.4, 0.3, N)},
    "kernel and offsets": {"kernel": ed.kernels.RBF(0.3), "offset": np.linspace(-0.4, 0.3, N)},
    "weighted kernel": WEIGHTED | {"kernel": ed.kernels.RBF(0.3)},
}
OPTIONS = QUADRATIC | {
    "l1": {"l1": L1},
    "lasso": WEIGHTED | {"lam": 0, "l1": L1},
    "bounded lasso": {"lam": 0, "l1": L1, "bounds": (LOWER, UPPER)},
    "everything": WEIGHTED | {"H": np.array([1.0, 2, 0]), "l1": L1, "bounds": (LOWER, UPPER)},
}
CASES = [(kind, name) for kind in LOSSES for name in OPTIONS]
CASES += [(kind, name) for kind in ("soft", "hard") for name in QUADRATIC]
CASES.remove(("hard_margin", "everything"))  # these bounds leave it infeasible
CASES.remove(("hard_margin", "bounded lasso"))


def problem_of(kind, n=N, d=D, **options):
    X, y = random_data({"soft": "hinge", "hard": "hard_margin"}.get(kind, kind), n, d, seed=3)
    if kind == "soft":
        return ed.soft_margin_svm(X, y, 0.5, **options)
    if kind == "hard":
        return ed.hard_margin_svm(X, y, **options)
    return stated(X, y, kind, **{"lam": LAM} | options)


def column(vector):
    return np.reshape(vector, (-1, 1))


def data_of(problem):
    """With a kernel, x holds features whose inner products are K, so that f is a vector."""
    X, s, n = problem.X, problem.sample_weight, len(problem.y)
    K = rbf_kernel(X, gamma=0.3)
    X = X if problem.kernel is None else np.linalg.cholesky(K)
    H = np.eye(X.shape[1]) if problem.H is None else problem.H
    H = np.diag(H) if H.ndim == 1 else H
    return {
        "n": n,
        "d": X.shape[1],
        "s": s,
        "S": s.sum(),
        "lam": problem.lam,
        "C": problem.C,
        "X": X,
        "x": X[:, :, None],
        "y": column(problem.y),
        "o": None if problem.offset is None else column(problem.offset),
        "K": K,
        "W": np.diag(s),
        "H": H,
        "H^-1": np.linalg.pinv(H),
        "H^+": np.linalg.pinv(H, 1e-10),
        "N": scipy.linalg.null_space(H),
        **PARAMETERS.get(problem.loss.name, {}),
    }


def optimum_of(problem, solution):
    """Every symbol's value, from the solution and by the definitions of the manual."""
    v, alpha = data_of(problem), column(solution.alpha)
    w = column(solution.w if problem.kernel is None else v["X"].T @ solution.coef)
    z, y, cap = v["X"] @ w + solution.intercept, v["y"], problem.loss_weight * column(v["s"])
    z = z if problem.offset is None else z + v["o"]
    v |= {"w": w, "u": w, "b": solution.intercept, "z": z, "alpha": alpha, "beta": v["N"].T @ w}
    v |= {"c": cap * alpha, "mu": column(solution.multipliers.get("penalty", 0.0))}
    if problem.loss.classification:
        v |= {"a": cap * y * alpha, "e": np.maximum(1 - y * z, 0)}
    else:
        for star, sign in [("", 1), ("*", -1)]:
            v["a" + star] = cap * np.maximum(sign * alpha, 0)
            v["e" + star] = np.maximum(sign * (y - z) - EPSILON, 0)
        v["m*"] = cap - v["a*"]
    phi = VALUE[problem.loss.name] if not problem.has_hard_margin else lambda z, y: 0.0
    knots = np.array([LOWER, 0, UPPER] if problem.bounds else [0])
    return v | {
        "m": cap - v["a"],
        "phi": [partial(phi, y=target) for target in y],
        "h": lambda u: L1 * abs(u).sum(),
        "h*": lambda mu: (mu * knots - L1 * abs(knots)).max(axis=1).sum(),
    }


def in_features(formula, conjugate):
    formula = formula.replace("phi_i*(-alpha_i)", f"({conjugate})").replace("_loss", "")
    formula = formula.replace("k(x_i, x_j)", "x_i'x_j").replace("k(x_i, .)", "x_i")
    return re.sub(r"\b[wf]\(a[\w*, ]*\)|\bf\b", "w", formula.replace("f(x_i)", "w'x_i"))


@pytest.mark.parametrize(("kind", "options"), CASES)
def test_every_step_holds_at_the_optimum(kind, options):
    problem = problem_of(kind, **OPTIONS[options])
    solution = ed.solve(problem, tol=1e-12)
    values, derivation = optimum_of(problem, solution), ed.derivation(problem)
    conjugate = re.search(r"where +phi_i\*\(-alpha_i\) = (.*)|$", str(derivation))[1]
    optimum, objectives, minima = solution.primal_value, [], []
    for title, rows in steps(derivation).items():
        optimum /= LAM if title == "Write SVR in its slack form" else 1
        for label, printed in rows:
            formula = in_features(printed, conjugate)
            if label in ("minimize", "maximize") or formula.startswith("L("):
                objectives.append(value(formula.split(" = ")[-1], values) - optimum)
            elif label.startswith("over ") or label == "remains":
                sides = re.sub(r"^min_\w+ ", "", formula).split(" = ")
                minima.append(value(sides[-1], values))
                assert value(sides[0], values) == pytest.approx(minima[-1], abs=1e-4), printed
            elif label in ("over", "where", "with", "kernel", "hence", "multipliers"):
                assert not formula.startswith("c_i") or violation(formula, values) < 1e-9
            elif "subgradient" not in formula and "(x)" not in formula and "ridge" not in title:
                assert violation(formula, values) < 1e-4, printed
    assert len(objectives) >= 3
    assert np.hstack([np.ravel(miss) for miss in objectives]) == pytest.approx(0, abs=1e-5)
    assert sum(minima) == pytest.approx(solution.primal_value, abs=1e-5)


@pytest.mark.parametrize("kind", ["huber", "soft"])
@pytest.mark.parametrize("options", ["plain", "singular"])
def test_the_printed_lagrangian_is_the_computed_one_away_from_the_optimum(kind, options):
    problem = problem_of(kind, **OPTIONS[options], **({"l1": L1} if kind == "huber" else {}))
    rng = np.random.default_rng(0)
    w, u, mu = rng.normal(size=(3, D))
    z, e, alpha, a, m = rng.normal(size=(5, N))
    point = {"w": w, "u": u, "mu": mu, "z": z, "e": e, "alpha": alpha, "a": a, "m": m}
    values = optimum_of(problem, ed.solve(problem)) | {k: column(x) for k, x in point.items()}
    given = {"slack": e, "multipliers": {"margin": a, "slack": m}}
    if kind == "huber":
        scores = values["s"] * alpha / values["S"]
        given = {"z": z, "u": u, "multipliers": {"scores": scores, "penalty": mu}}
    printed = steps(ed.derivation(problem))["Form the Lagrangian"][0][1]
    assert printed in str(ed.lagrangian(problem))
    computed = ed.lagrangian(problem).value(w, intercept=values["b"], **given)
    assert value(printed.split(" = ")[1], values) == pytest.approx(computed)


@pytest.mark.parametrize(("kind", "options"), CASES[::5])
def test_the_substitution_gives_the_dual_itself(kind, options):
    problem = problem_of(kind, **OPTIONS[options])
    derivation, dual = ed.derivation(problem), ed.dual(problem)
    assert str(dual).split("\n", 1)[1] in str(derivation)
    assert "\n".join(dual.latex().splitlines()[2:-1]) in derivation.latex()
    assert derivation.latex() in derivation._repr_latex_()
    assert repr(derivation) == str(derivation)


def solve_printed(equations, values, sizes):
    """Solves linear equations for the unknowns in `sizes`, reading off their matrix by probing."""

    def unknowns(x):
        parts = np.split(column(x), np.cumsum(list(sizes.values()))[:-1])
        return dict(zip(sizes, parts, strict=True))

    def residual(x):
        sides = [[value(s, values | unknowns(x)) for s in e.split(" = ")] for e in equations]
        return np.concatenate([np.ravel(left - right) for left, right in sides])

    basis = np.eye(sum(sizes.values()))
    constant = residual(0 * basis[0])
    matrix = np.column_stack([residual(x) - constant for x in basis])
    return unknowns(np.linalg.solve(matrix, -constant))


@pytest.mark.parametrize("options", QUADRATIC)
def test_the_ridge_systems_give_the_solution(options):
    problem = problem_of("squared", **OPTIONS[options])
    best, values = ed.solve(problem, tol=1e-12), data_of(problem)
    title, rows = list(steps(ed.derivation(problem)).items())[-1]
    assert "ridge" in title
    lines = {label: [f for other, f in rows if other == label] for label, _ in rows}
    for definition in lines.get("where", [])[1:]:  # the first defines W
        name, formula = definition.split(" = ")
        values[name] = value(formula.replace(" 1 ", " ones "), values | {"ones": np.ones((N, 1))})
    sizes = {"alpha": N} | ({"beta": 1} if options == "singular" else {})
    sizes |= {"b": 1} if options == "weighted kernel" else {}
    found = solve_printed(lines["n x n"], values | {"I": np.eye(N)}, sizes)
    assert found["alpha"].ravel() == pytest.approx(best.alpha, abs=1e-5)
    assert ("d x d" in lines) == (problem.kernel is None)
    if problem.kernel is None:
        found = solve_printed(lines["d x d"], values | {"I": np.eye(D)}, {"w": D})
        assert found["w"].ravel() == pytest.approx(best.w, abs=1e-5)
        found["b"] = value(lines.get("recover", ["b = 0"])[0][4:], values | found)
    assert found.get("b", 0.0) == pytest.approx(best.intercept, abs=1e-5)


def prose_of(problem):
    return " ".join(str(ed.derivation(problem)).split())


@pytest.mark.parametrize(
    ("n", "d", "options", "verdict"),
    [
        (9, 3, {}, "The d x d system is smaller: its size is 3, and the other's is 9."),
        (3, 9, {}, "The n x n system is smaller: its size is 3, and the other's is 9."),
        (4, 4, {"intercept": True}, "Both systems have 4 unknowns."),
        (3, 4, {"H": [1, 1, 0, 0]}, "The d x d system is smaller: its size is 4, and the other's"),
    ],
)
def test_ridge_says_which_system_is_smaller(n, d, options, verdict):
    assert verdict in prose_of(problem_of("squared", n, d, **options))


@pytest.mark.parametrize(
    ("kind", "options", "ending"),
    [
        ("huber", "plain", "KKT"),
        ("squared", "l1", "KKT"),
        ("squared_epsilon_insensitive", "plain", "KKT"),
        ("epsilon_insensitive", "plain", "slack form"),
        ("epsilon_insensitive", "kernel", "Gram form"),
        ("logistic", "kernel", "Gram form"),
        ("hard", "kernel", "Gram form"),
    ],
)
def test_a_special_form_appears_only_where_it_applies(kind, options, ending):
    assert ending in list(steps(ed.derivation(problem_of(kind, **OPTIONS[options]))))[-1]


@pytest.mark.parametrize("options", ["plain", "weighted kernel"])
def test_the_textbook_svr_has_the_printed_values_and_multipliers(options):
    problem = problem_of("epsilon_insensitive", **OPTIONS[options])
    best, values = ed.solve(problem, tol=1e-12), data_of(problem)
    X, y, cap = values["X"], problem.y, values["s"] / (LAM * values["S"])
    w, b = cp.Variable(X.shape[1]), cp.Variable() if problem.intercept else 0
    e, e_star, a, a_star = (cp.Variable(N, nonneg=True) for _ in range(4))
    tube = [y - X @ w - b <= EPSILON + e, X @ w + b - y <= EPSILON + e_star]
    primal = cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + cap @ (e + e_star)), tube)
    gain = y @ (a - a_star) - EPSILON * cp.sum(a + a_star) - cp.sum_squares(X.T @ (a - a_star)) / 2
    box = [a <= cap, a_star <= cap] + [cp.sum(a - a_star) == 0] * problem.intercept
    for program in (primal, cp.Problem(cp.Maximize(gain), box)):
        assert program.solve("CLARABEL") == pytest.approx(best.primal_value / LAM, rel=1e-6)

    rows = steps(ed.derivation(problem))["Take the dual of the slack form"]
    relations = [formula for label, formula in rows if label in ("to alpha", "from alpha")]
    assert len(relations) == 3
    for upper, lower in [(a.value, a_star.value), (tube[0].dual_value, tube[1].dual_value)]:
        by_hand = values | {"a": upper, "a*": lower, "alpha": best.alpha}
        assert max(violation(relation, by_hand) for relation in relations) < 1e-4


def test_strong_duality_is_claimed_only_with_its_condition():
    assert "only if a hyperplane through the origin separates" in prose_of(problem_of("hard"))
    assert "only if a hyperplane in the kernel's feature space" in prose_of(
        problem_of("hard_margin", **OPTIONS["weighted kernel"])
    )
    assert "only if some w within the bounds" in prose_of(problem_of("hard_margin", bounds=(0, 1)))
    assert "only if" not in prose_of(problem_of("soft"))

    class Mine(ed.losses.Squared):
        pass

    mine = prose_of(ed.Problem([[1.0], [2]], [1, 3], Mine(), lam=1))
    assert "strictly inside the interval where the loss is finite" in mine


def test_a_derivation_needs_a_problem():
    with pytest.raises(ed.InputError, match="must be a Problem"):
        ed.derivation("hinge")
