"""A solution without its training data, and the file that holds one.

The file is a NumPy .npz: a JSON `header`, and arrays of numbers. docs/files.md specifies it. What
version 1 means must never change; a change that its readers would misread needs a new version.
"""

import json
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np

from erm_dual.arrays import Floats, Indices, is_chunked
from erm_dual.certificate.witness import Witness
from erm_dual.errors import Error, InputError
from erm_dual.files import archives, saved_model
from erm_dual.files.data import Layout
from erm_dual.files.streams import FilePath, read_bytes, replacing, require_size
from erm_dual.losses import Loss
from erm_dual.model import Model
from erm_dual.text import Printable, escaped, table

FORMAT, VERSION = "erm_dual.solution", 1
_TEXTS = ("status", "backend", "description")
_NUMBERS = ("tol", "lam", "C", "intercept", "primal_value", "dual_value", "relative_gap")
_VECTORS = ("w", "coef", "alpha", "support")


@dataclass(frozen=True, repr=False, eq=False)
class SavedSolution(Printable):
    """What `load` returns. Its attributes are those of the `Solution` that was saved.

    `coef`, `alpha` and `support` are None, and `multipliers` is empty, if the file is from
    `erm-dual solve -o` without `--keep-dual`.
    """

    status: str
    backend: str
    description: str  #: the problem, in one line
    tol: float
    lam: float
    C: float
    intercept: float
    primal_value: float
    dual_value: float
    relative_gap: float
    w: Floats | None
    coef: Floats | None
    alpha: Floats | None  #: None for data on Dask, whose rows' values stay on the workers
    support: Indices | None
    multipliers: dict[str, Floats]
    witness: Witness | None
    model: Model | None  #: None if the problem is infeasible
    layout: Layout | None = None  #: of the training file, if there was one

    @classmethod
    def of(cls, solution: Any, layout: Layout | None = None) -> Self:
        """What is kept of a `Solution`."""
        problem = solution.problem
        fields = {"description": repr(problem), "lam": problem.lam, "C": problem.C}
        if problem.is_chunked:
            kept = {name: m for name, m in solution.multipliers.items() if not is_chunked(m)}
            fields |= {"alpha": None, "support": None, "multipliers": kept}
        for name in {*_TEXTS, *_NUMBERS, *_VECTORS, "multipliers", "witness"} - fields.keys():
            fields[name] = getattr(solution, name)
        model = None if solution.status == "infeasible" else solution.model
        if model is not None and layout is not None and layout.named:
            model = replace(model, feature_names=layout.feature_names)
        return cls(**fields, model=model, layout=layout)

    def without_dual(self) -> Self:
        """Only the model and the summary of its proof.

        The rest has an entry for each training row, which gives away its label or its residual.
        """
        return replace(self, coef=None, alpha=None, support=None, multipliers={})

    @property
    def gap(self) -> float:
        """P - D."""
        return self.primal_value - self.dual_value

    def decision_function(self, X: Any, offset: Any = None) -> Floats:
        """The scores of new rows, plus any offsets. A data frame's columns are matched by name."""
        return self.require_model().decision_function(X, offset)

    def predict(self, X: Any, offset: Any = None) -> Any:
        """Labels for a classification loss, the mean count for Poisson, else the scores."""
        return self.require_model().predict(X, offset)

    def require_model(self) -> Model:
        """`model`, or an `Error` if the problem is infeasible."""
        if self.model is None:
            raise Error("the saved problem is infeasible, so there is no model; see the witness")
        return self.model

    def save(self, path: FilePath) -> None:
        """Write it to a file, which takes the place of an old one at once or not at all."""
        header: dict[str, Any] = {"format": FORMAT, "version": VERSION}
        header |= {name: getattr(self, name) for name in _TEXTS}
        header |= {"layout": self.layout and asdict(self.layout), "model": None}
        parts = {name: getattr(self, name) for name in (*_NUMBERS, *_VECTORS)}
        parts |= _within("multipliers.", self.multipliers)
        if self.witness is not None:
            parts |= _within("witness.", vars(self.witness))
        if self.model is not None:
            header["model"], model_parts = saved_model.taken_apart(self.model)
            if self.w is not None:
                del model_parts["weights"]  # they are w
            parts |= _within("model.", model_parts)
        arrays: dict[str, Any] = {k: np.asarray(v) for k, v in parts.items() if v is not None}
        require_size(path, sum(archives.size_in_memory(a.shape, a.dtype) for a in arrays.values()))
        text = json.dumps({**header, "arrays": sorted(arrays)})
        zeros = sum(
            a.size - 2 * np.count_nonzero(a) for a in arrays.values() if a.dtype.kind == "f"
        )
        write = np.savez_compressed if zeros > 0 else np.savez  # other digits hardly shrink
        with replacing(path) as stream:
            write(stream, header=np.array(text.encode()), **arrays)

    def __str__(self) -> str:
        headline = escaped(f"saved, {self.status}: {self.description}, by {self.backend}")
        if self.witness is not None:
            return f"{headline}\n{self.witness}"
        rows = [
            ["primal value", f"{self.primal_value:.10g}"],
            ["relative gap", f"{self.relative_gap:.1e} (tol {self.tol:g})"],
        ]
        if self.support is not None and self.alpha is not None:
            rows.append(["support", f"{len(self.support)} of {len(self.alpha)} rows"])
        return f"{headline}\n{table([], rows)}"


def load(path: FilePath, *, loss: Loss | None = None, kernel: Any = None) -> SavedSolution:
    """Read what `Solution.save` or `erm-dual solve -o` wrote. No code in the file is ever run.

    Args:
        path: the file. One that is damaged, or of a newer version, raises `InputError`.
        loss: a loss of your own, if it overrides `prediction`. A file cannot hold code.
        kernel: likewise, a kernel or a function of your own.
    """
    return parse_saved(path, read_bytes(path), loss, kernel)


def parse_saved(
    path: FilePath, content: bytes, loss: Loss | None = None, kernel: Any = None
) -> SavedSolution:
    arrays = archives.read_arrays(path, content) if archives.is_archive(content) else {}
    try:
        header = json.loads(arrays.pop("header").item()) if "header" in arrays else {}
        if header.get("format") != FORMAT:
            raise InputError("it is not a model that erm_dual saved, or it is damaged")
        if header["version"] > VERSION:
            raise InputError(
                f"it has format version {header['version']}, which is newer than this release's"
                f" ({VERSION}). Upgrade erm_dual"
            )
        if header["arrays"] != sorted(arrays):
            raise ValueError("its arrays are not those that its header lists")
        return _assembled(header, arrays, loss, kernel)
    except InputError as error:
        raise InputError(f"cannot load {path}: {error}") from error
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        raise InputError(f"cannot load {path}: it is damaged ({error!r})") from error


def _assembled(
    header: dict[str, Any], arrays: archives.Arrays, loss: Loss | None, kernel: Any
) -> SavedSolution:
    fields: dict[str, Any] = {name: str(header[name]) for name in _TEXTS}
    fields |= {name: float(arrays[name]) for name in _NUMBERS}
    fields |= {name: arrays.get(name) for name in _VECTORS}
    witness, model, layout = None, None, header["layout"] and Layout(**header["layout"])
    if parts := _under("witness.", arrays):
        witness = Witness(
            **{name: part if part.ndim else part.tolist() for name, part in parts.items()}
        )
    if header["model"] is not None:
        parts = {"weights": fields["w"], **_under("model.", arrays)}
        model = saved_model.put_together(header["model"], parts, fields["intercept"], loss, kernel)
    multipliers = _under("multipliers.", arrays)
    return SavedSolution(
        **fields, multipliers=multipliers, witness=witness, model=model, layout=layout
    )


def _within(prefix: str, parts: dict[str, Any]) -> dict[str, Any]:
    return {prefix + name: part for name, part in parts.items()}


def _under(prefix: str, arrays: archives.Arrays) -> dict[str, Any]:
    return {k.removeprefix(prefix): array for k, array in arrays.items() if k.startswith(prefix)}
