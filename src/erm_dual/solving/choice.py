"""From what the caller wrote as `backend` to a backend that can take the problem."""

from erm_dual.backends.auto import Auto
from erm_dual.backends.kernelized import Kernelized
from erm_dual.backends.newton import Newton
from erm_dual.backends.orthonormal import Orthonormalized
from erm_dual.backends.protocol import Backend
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


def able_backend(problem: Problem, backend: str | Backend, form: str | None) -> Backend:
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
    if problem.kernel is not None and isinstance(chosen, Auto | SDCA | Newton):
        return Kernelized(chosen)
    if problem.is_chunked and isinstance(chosen, Auto | Newton):
        from erm_dual.chunked.backend import ChunkedNewton  # Dask is an extra

        return ChunkedNewton()
    if problem.metric.null is not None and type(chosen).__module__.startswith("erm_dual.backends."):
        return Orthonormalized(chosen)  # a backend of the user's own gets the problem as it is
    return chosen
