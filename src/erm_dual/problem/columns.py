"""Matches a pandas Series or data frame to the columns of X by name."""

from typing import Any

from erm_dual.arrays import is_pandas, sparse_if_stored_so
from erm_dual.errors import InputError


def column_names(X: Any) -> list[Any] | None:
    return list(X.columns) if hasattr(X, "columns") else None


def penalty_by_name(names: list[Any] | None, H: Any, l1: Any, bounds: Any) -> dict[str, Any]:
    """These arguments of `Problem`, in the order of X's columns."""
    if is_pandas(bounds) and bounds.ndim == 2:  # lower and upper are two columns, or two rows
        by_row = _axis_of_names(bounds, names or []) == 0 and bounds.shape[1] == 2
        bounds = [end for _, end in (bounds if by_row else bounds.T).items()]
    if isinstance(bounds, tuple | list) and len(bounds) == 2:
        bounds = (
            by_name("bounds: lower", bounds[0], names),
            by_name("bounds: upper", bounds[1], names),
        )
    return {
        "H": sparse_if_stored_so(by_name("H", H, names, square=True)),
        "l1": by_name("l1", l1, names),
        "bounds": bounds,
    }


def by_name(argument: str, value: Any, names: list[Any] | None, square: bool = False) -> Any:
    """A Series or a data frame in the order of `names`. Anything else is returned as it is."""
    if names is None or not is_pandas(value):
        return value
    if square and value.ndim == 2 and value.shape[0] == value.shape[1]:
        # Both axes stand for X's columns, so one of them may give the names for both.
        rows, columns = (
            b if _is_default(list(a)) else a for a, b in (value.axes, value.axes[::-1])
        )
        return value.iloc[_places(argument, rows, names), _places(argument, columns, names)]
    axis = _axis_of_names(value, names)
    return value.take(_places(argument, value.axes[axis], names), axis=axis)


def _axis_of_names(value: Any, names: list[Any]) -> int:
    """The axis whose length is right, or else the one with the most of the names."""
    merits = [(len(axis) == len(names), axis.isin(names).sum()) for axis in value.axes]
    return merits.index(max(merits))


def _is_default(labels: list[Any]) -> bool:
    return labels == list(range(len(labels)))


def _places(argument: str, axis: Any, names: list[Any]) -> list[int]:
    """Where each name is. The default labels 0, 1, 2, ... mean positions, unless they match."""
    labels = list(axis)
    places, known = {label: k for k, label in enumerate(labels)}, set(names)
    is_unnamed = places.keys() != known and (_is_default(labels) or _is_default(names))
    if is_unnamed or labels == names:
        return list(range(len(labels)))
    if missing := [name for name in names if name not in places]:
        raise InputError(f"{argument} is matched to X's columns by name, but lacks {missing[:9]}")
    if extra := [label for label in labels if label not in known]:
        raise InputError(f"{argument} names columns that X does not have: {extra[:9]}")
    if len(places) < len(labels) or len(known) < len(names):
        raise InputError(f"{argument} cannot be matched to X's columns, since a name is repeated")
    return [places[name] for name in names]
