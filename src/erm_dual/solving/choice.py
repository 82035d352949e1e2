"""From what the caller wrote as `backend` to a backend that can take the problem."""

import sys
from dataclasses import replace
from typing import TypeGuard

from erm_dual.backends.auto import Auto
from erm_dual.backends.kernelized import Kernelized
from erm_dual.backends.least_squares import LeastSquares, is_least_squares
from erm_dual.backends.newton import Newton
from erm_dual.backends.newton.state import SolverState
from erm_dual.backends.orthonormal import Orthonormalized
from erm_dual.backends.protocol import Backend, FormBackend
from erm_dual.backends.sdca import SDCA
from erm_dual.errors import InputError, UnsupportedError, unknown_name
from erm_dual.problem import Problem

FORMS = ("primal", "dual")
NATIVE: dict[str, Backend] = {"auto": Auto(), "sdca": SDCA(), "newton": Newton()}
CONIC = ("osqp", "ecos", "clarabel")


def as_backend(backend: str | Backend, form: str | None = None) -> Backend:
    if form is not None and form not in FORMS:
        raise unknown_name("form", form, FORMS)
    if not isinstance(backend, str):
        if isinstance(backend, type) or not isinstance(backend, Backend):
            raise InputError(
                "backend must be a name, or an object with name, refusal and candidates,"
                f" not {backend!r}"
            )
        return backend
    name = backend.lower()
    if name in NATIVE:
        return NATIVE[name]
    from erm_dual.backends.conic import Conic, installed_solvers  # importing cvxpy takes 0.4 s

    if name not in CONIC and name not in installed_solvers():
        raise unknown_name(
            "backend", backend, dict.fromkeys([*NATIVE, *CONIC, *installed_solvers()])
        )
    return Conic(name, form)


def able_backend(
    problem: Problem, backend: str | Backend, form: str | None, state: SolverState | None = None
) -> Backend:
    chosen = as_backend(backend, form)
    if form is not None and getattr(chosen, "form", form) != form:
        raise InputError(f"form={form!r} cannot change a backend object; give it to ed.Conic")
    if (reason := chosen.refusal(problem)) is not None:
        able = [
            name for name in (*NATIVE, *CONIC) if as_backend(name, form).refusal(problem) is None
        ]
        raise UnsupportedError(
            f"backend {chosen.name!r} cannot take this problem: {reason}."
            f" These can: {', '.join(able)}"
        )
    if not _is_built_in(chosen):
        return chosen  # a backend of the user's own gets the problem as it is
    if isinstance(chosen, Auto | Newton):
        chosen = _suited(problem, chosen if state is None else replace(chosen, state=state))
        return LeastSquares(chosen) if is_least_squares(problem) else chosen
    return _suited(problem, chosen)


def _suited(problem: Problem, backend: FormBackend) -> FormBackend:
    """The backend's method, as it runs on this problem's source of rows and free directions."""
    if problem.kernel is not None and backend.name in NATIVE:
        return Kernelized(backend)
    if problem.is_chunked:
        from erm_dual.backends.chunked.backend import ChunkedNewton  # Dask is an extra

        return ChunkedNewton()
    return backend if problem.free.directions is None else Orthonormalized(backend)


def _is_built_in(backend: object) -> TypeGuard[FormBackend]:
    if isinstance(backend, Auto | SDCA | Newton):
        return True
    conic = sys.modules.get("erm_dual.backends.conic")  # asking must not import cvxpy
    return conic is not None and isinstance(backend, conic.Conic)
