"""Each symbol has one meaning, and a user's formulas and names print as they were meant."""

import re

import numpy as np
import pytest
from data import random_data, stated
from printed import steps, value
from reference import LOSSES, PARAMETERS, VALUE

import erm_dual as ed
from erm_dual.losses import Formula

STATEMENTS = [ed.primal, ed.lagrangian, ed.dual, ed.derivation]
WEIGHTED = {"intercept": True, "sample_weight": np.arange(8.0)}
SETTINGS = [
    {},
    WEIGHTED | {"H": [1, 0], "l1": [0.1, 0.2], "bounds": ([-1, -2], [1, 2])},
    {"H": [1, 2], "l1": 1e-7},
    {"bounds": (0, None)},
    *(WEIGHTED | {"kernel": name} for name in ("linear", "rbf", "laplacian", "polynomial")),
    {"kernel": lambda A, B: A @ B.T},
]
#: What a loss's formula shares with the rest of a statement: its arguments, and plain words.
SHARED = {"z", "y", "i", "alpha", "phi", "if", "else", "with", "max", "exp", "inf"}


def names(text):
    """The symbols in a printed formula. x_i has two, and gamma_loss is one."""
    return set(re.findall(r"(?<![\da-zA-Z])[a-zA-Z][a-zA-Z\d]*(?:_loss|_kernel)?", text))


def assert_one_meaning(statement, parameters):
    """The loss's symbols appear only in its own formulas, and no constant is given twice."""
    of_loss, others = set(), set()
    for title, rows in steps(statement).items():
        is_svr = "slack" in title or ("over", "a, a*") in rows
        for label, formula in rows:
            if label == "with":
                constants = re.findall(r"(?:^|, )([\w ]+) =", formula)
                assert len(constants) == len(set(constants)), formula
                given = re.findall(r"(\w+) = (\S+?)(?:,|$)", formula)
                of_loss |= {name for name, number in given if float(number) in parameters}
                others |= {name for name, number in given if float(number) not in parameters}
            elif definition := re.match(r"phi_i\*?\([^)]*\) = (.*)", formula):
                of_loss |= names(definition[1])
            elif not (re.search("alpha_i.*[<>]=|[<>]=.*alpha_i", formula) or is_svr):
                others |= names(formula)  # the domain and SVR's tube use the loss's parameters
    assert of_loss & others <= SHARED, str(statement)


@pytest.mark.parametrize("loss", LOSSES)
def test_no_symbol_of_a_built_in_loss_has_two_meanings(loss):
    for settings in SETTINGS:
        if loss in ("logistic", "exponential", "poisson") and "bounds" not in settings:
            settings = {name: x for name, x in settings.items() if name != "H"}
        problem = stated(*random_data(loss, 8, 2), loss, 0.125, **settings)
        for state in STATEMENTS:
            statement = state(problem)
            assert_one_meaning(statement, PARAMETERS.get(loss, {}).values())
            assert str(statement).isascii()
            assert not re.search(r"[\\{}]", str(statement))


def users_problem(formula, settings=None, **members):
    loss = type("Mine", (ed.losses.Squared,), {"formula": formula, **members})()
    return ed.Problem(*random_data("squared", 8, 2), loss, lam=0.125, **settings or {})


@pytest.mark.parametrize(
    ("name", "symbol"),
    [
        *((letter, letter) for letter in "CndbwsSuhHNKckfxjLe"),
        *((name, "\\" + name) for name in ("gamma", "mu", "beta", "lambda")),
        *((name, rf"\text{{{name}}}") for name in ("lam", "degree", "l1", "upper")),
        ("lam", r"\lambda"),
        ("lambda_", r"\lambda"),
        ("gamma", "gamma"),
        ("mu", r"\mathrm{mu}"),
    ],
)
def test_a_users_parameter_keeps_its_own_meaning(name, symbol):
    formula = Formula(rf"{symbol} (z - y_i)^2", rf"\frac{{\alpha_i^2}}{{4{symbol}}} - y_i \alpha_i")
    for settings in (SETTINGS[0], SETTINGS[1], SETTINGS[-2]):
        problem = users_problem(formula, settings, **{name: 7.5})
        for state in STATEMENTS:
            assert_one_meaning(state(problem), [7.5])
        # The formula, with the constant that the statement gives, is still the user's.
        text = str(ed.primal(problem))
        given = {re.search(r"(\w+) = 7.5", text)[1]: 7.5, "z": 3.0, "y": [1.0], "i": 0}
        assert value(re.search(r"phi_i\(z\) = (.*)", text)[1], given) == 30


def test_a_symbol_is_renamed_only_where_it_clashes():
    X, y = random_data("hinge", 8, 2)
    assert "gamma_" not in str(ed.derivation(stated(X, y, "smoothed_hinge", 1)))
    both = str(ed.dual(stated(X, y, "smoothed_hinge", 1, kernel=ed.kernels.RBF(2))))
    assert "gamma_loss = 0.7, gamma_kernel = 2" in both
    assert "exp(-gamma_kernel |x_i - x_j|^2)" in both
    local = Formula(r"u^2 \text{ with } u = e^{bz}", "")
    assert "u^2 with u = e^(bz)" in str(ed.primal(users_problem(local)))
    assert "u_loss^2 with u_loss = e^(b_loss z)" in str(
        ed.primal(users_problem(local, SETTINGS[1]))
    )


def test_a_parameter_called_alpha_or_y_is_told_from_the_argument():
    formula = Formula(r"\alpha z^2", r"\frac{\alpha_i^2}{4 \alpha}", r"|\alpha_{i}| \le \alpha")
    text = str(ed.dual(users_problem(formula, alpha=2)))
    for expected in ("alpha_i^2/(4 alpha_loss)", "|alpha_i| <= alpha_loss", "alpha_loss = 2"):
        assert expected in text
    text = str(ed.primal(users_problem(Formula("y (z - y_i)^2", ""), y=2)))
    assert "y_loss (z - y_i)^2" in text


@pytest.mark.parametrize("loss", sorted(set(LOSSES) - {"hard_margin"}))
def test_each_printed_loss_has_the_reference_values(loss):
    text = str(ed.primal(stated(*random_data(loss, 8, 2), loss, 1)))
    formula, _, local = re.search(r"phi_i\(z\) = (.*)", text)[1].partition(", with t = ")
    for z in (-2.0, 0.6, 1.2, 3.0):
        values = PARAMETERS.get(loss, {}) | {"z": z, "y": [1.0], "i": 0}
        values["t"], piece = value(local or "0", values), formula
        if cases := re.fullmatch("(.*) if t <= (.*), else (.*)", formula):
            piece = cases[1 if values["t"] <= values[cases[2]] else 3]
        assert value(piece, values) == pytest.approx(VALUE[loss](z, 1.0))


@pytest.mark.parametrize(
    ("latex", "text"),
    [
        (r"\frac{1}{1 + \frac{z}{2\tau}}", "1/(1 + z/(2 tau))"),
        (r"\frac{\frac{z+1}{\frac{p}{q}}}{2}", "((z+1)/(p/q))/2"),
        (r"\tfrac12 z^2 + \dfrac{1}{2p}z", "(1/2) z^2 + (1/(2p))z"),
        (r"\frac{z}{2}^2 + 1/\frac{p}{q} + \log\frac{p}{q}", "(z/2)^2 + 1/(p/q) + log(p/q)"),
        (r"\sqrt{1 + (z - y_i)^{2}} - \sqrt[3]{z}", "sqrt(1 + (z - y_i)^2) - (z)^(1/3)"),
        (r"\log\left( 1 + e^{-y_iz} \right)", "log(1 + e^(-y_i z))"),
        (r"\max\left\{0, z\right\} \left. z \right|", "max{0, z} z |"),
        (r"\operatorname{sign}(z)\,\mathrm{erf}(z) \mathbf{1}", "sign(z) erf(z) 1"),
        (r"\varepsilon\theta\Omega z_{i+1}^{p-1}", "epsilon theta Omega z_(i+1)^(p-1)"),
        (r"0\leq z\le1 \neq p\cdot q", "0 <= z <= 1 != p * q"),
        (r"\lvert z - y_i \rvert^{1.5} + \left\lVert z\right\rVert_1", "|z - y_i|^1.5 + |z|_1"),
        (r"\log z \text{ for $z > 0$, by a left turn}", "log z for z > 0, by a left turn"),
        (r"$z^2$", "z^2"),
        (
            r"\begin{cases} \frac{z^2}{2} & \text{if } |z| \le 1, \\ |z| & z > 1 \\"
            r" 0, & \text{otherwise} \end{cases}",
            "{z^2/2 if |z| <= 1; |z| if z > 1; 0 otherwise}",
        ),
        (
            r"\softplus{z} + \binom{p}{2} \rightarrow \oops",
            "softplus(z) + binom(p, 2) rightarrow oops",
        ),
        (r"\frac{z}{", "z/()"),
    ],
)
def test_a_users_formula_prints_as_text(latex, text):
    assert f"phi_i(z) = {text}\n" in str(ed.primal(users_problem(Formula(latex, ""))))


def test_a_users_names_stay_text():
    name = r"50% $x_1^2$ & {\frac} \left <b>~#"

    def function(A, B):
        return A @ B.T

    function.__name__ = name
    for state in STATEMENTS:
        statement = state(users_problem(None, {"kernel": function}, name=name))
        assert f": {name} loss\n" in str(statement)
        assert f"Function({name})" in str(statement)
        unescaped = re.sub(r"\\[%$#{}]", "", statement.latex())
        assert not re.search(r"[%$#~<]|\\left ", unescaped)
        assert unescaped.count("{") == unescaped.count("}")
    assert f"{name}(z, y_i)" in str(ed.primal(users_problem(None, name=name)))


def test_a_subclass_with_another_value_does_not_print_its_parents_formula():
    class Doubled(ed.losses.Squared):
        def value(self, z, y):
            return (z - y) ** 2

    text = str(ed.derivation(ed.Problem([[1.0], [2]], [1, 3], Doubled(), lam=1)))
    assert "phi_i(z) = doubled(z, y_i)" in text
    assert "ridge" not in text
