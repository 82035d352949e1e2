"""The linear systems to which the KKT conditions of ridge regression reduce."""

from erm_dual.modeling.latex import product, total
from erm_dual.modeling.symbols import Symbols
from erm_dual.modeling.typesetting import Line, Section, labelled

_TITLE = "Solve ridge regression as a linear system"
_RESIDUAL = "Stationarity in z makes alpha the residual y - z, so every KKT condition is linear."


def ridge_systems(sym: Symbols) -> Section:
    return _with_kernel(sym) if sym.has_kernel else _without_kernel(sym)


def _targets(sym: Symbols, index: str = "") -> str:
    """What the model has to fit."""
    return f"(y{index} - o{index})" if sym.has_offset else f"y{index}"


def _without_kernel(sym: Symbols) -> Section:
    """Centring eliminates b, so an intercept makes neither system larger."""
    problem, W, ridge = sym.problem, "W" * sym.is_weighted, rf"\lambda {sym.total}"
    X, y = ("X_c", "y_c") if sym.b else ("X", _targets(sym))
    transposed, H = product(rf"{X}^\top", W), "H" if problem.has_metric else "I"
    gram = product(X, sym.inverse, rf"{X}^\top")
    mean = product(sym.sum, sym.s)
    centring = [
        Line("", rf"\bar{{x}} = {mean} x_i"),
        Line("", rf"\bar{{y}} = {mean} {_targets(sym, '_i')}"),
        Line("", r"X_c = X - \mathbf{1} \bar{x}^\top"),
        Line("", rf"y_c = {_targets(sym)} - \mathbf{{1}} \bar{{y}}"),
    ]
    closing = [
        *[Line("recover", r"b = \bar{y} - w^\top \bar{x}")] * problem.intercept,
        *labelled("where", [*_weights(sym), *centring * problem.intercept]),
    ]
    if not sym.has_quadratic:
        prose = f"{_RESIDUAL} Eliminating alpha leaves a system in w. The rows of X are the x_i."
        system = Line("d x d", f"{transposed} {X} w = {transposed} {y}")
        return Section("Solve least squares by its normal equations", [system, *closing], prose)
    lines = [
        Line("d x d", f"({transposed} {X} + {ridge} {H}) w = {transposed} {y}"),
        Line("n x n", _system_in_alpha(sym, gram, rf"{X} N \beta" * sym.is_singular, y)),
        *[Line("", rf"N^\top {transposed} \alpha = 0")] * sym.is_singular,
        *closing,
    ]
    in_w = problem.design.d
    in_alpha = problem.design.n + (problem.metric.null.shape[1] if sym.is_singular else 0)
    verdict = f"Both systems have {in_w} unknowns."
    if in_w != in_alpha:
        smaller, (few, many) = "d x d" if in_w < in_alpha else "n x n", sorted([in_w, in_alpha])
        verdict = f"The {smaller} system is smaller: its size is {few}, and the other's is {many}."
    prose = (
        f"{_RESIDUAL} Eliminating alpha leaves a system in w, and eliminating w leaves one in alpha"
        f"{', with one more unknown for each free direction' * sym.is_singular}."
        f" The rows of X are the x_i. {verdict}"
    )
    return Section(_TITLE, lines, prose)


def _with_kernel(sym: Symbols) -> Section:
    lines = [
        Line("n x n", _system_in_alpha(sym, "K", r"\mathbf{1} b" * bool(sym.b), _targets(sym))),
        *[Line("", product(r"\sum_i", sym.s, r"\alpha_i = 0"))] * bool(sym.b),
        *labelled("where", _weights(sym)),
    ]
    prose = (
        f"{_RESIDUAL} Eliminating f leaves a system in alpha"
        f"{', with b as one more unknown' * bool(sym.b)}."
        " There is no d x d system, because the model is a function and not a vector of d weights."
    )
    return Section(_TITLE, lines, prose)


def _system_in_alpha(sym: Symbols, gram: str, free_scores: str, y: str) -> str:
    """The residuals and the scores add up to the targets."""
    scores = product(rf"\frac{{1}}{{\lambda {sym.total}}}", gram, "W" * sym.is_weighted)
    return total([rf"(I + {scores}) \alpha", free_scores]) + f" = {y}"


def _weights(sym: Symbols) -> list[Line]:
    return [Line("", r"W = \operatorname{diag}(s)")] * sym.is_weighted
