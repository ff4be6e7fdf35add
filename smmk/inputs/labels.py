"""The one rule for labels: what has labels is matched by them, and what has none by position.

docs/inputs.md states it for users. The numbers 0, 1, 2, ... in order are labels like any others,
but pandas also gives them to data that have none, so they go by position against unrelated labels.
"""

import re
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from smmk.runtime.arrays import Array

Names = list[str] | None

_STRANGERS_SHOWN = 5


def names_of(labels: pd.Index | None) -> Names:
    return None if labels is None else [str(label) for label in labels]


def as_text(labels: Any) -> pd.Index:
    """Text under which 1, 1.0 and "1" are one label, as a trip through a file may make them."""
    return pd.Index([re.sub(r"^(-?\d+)\.0$", r"\1", str(label)) for label in labels], object)


def is_numbering(labels: Any) -> bool:
    """Whether the labels are 0, 1, 2, ... in order, as numbers or as their text."""
    return all(str(label) in (str(k), f"{k}.0") for k, label in enumerate(labels))


def places_of(labels: Names, wanted: Names) -> Array | None:
    """Where each of the labels stands among the wanted ones, if they are some but not all."""
    if labels is None or wanted is None or len(labels) >= len(wanted):
        return None
    some, every = as_text(labels), as_text(wanted)
    if not (some.is_unique and every.is_unique and some.isin(every).all()):
        return None
    return every.get_indexer(some)


def are_whole_numbers(labels: Any) -> bool:
    return bool(as_text(labels).str.fullmatch(r"-?\d+").all())


def order_of(labels: Any, wanted: Any, what: str) -> Array | slice:
    """The positions in `labels` that give the `wanted` order. Either may be None."""
    if labels is None:
        return slice(None)
    labels = pd.Index(labels)
    if wanted is None:
        if _is_shuffled_numbering(labels):
            raise ValueError(
                f"The {what} cannot be matched: one has the labels 0 to {len(labels) - 1} out of "
                "order, and the other has none. Label both, or neither."
            )
        return slice(None)
    wanted = pd.Index(wanted)
    if labels.equals(wanted):
        return slice(None)
    if set(labels) != set(wanted):
        labels, wanted = as_text(labels), as_text(wanted)
        if labels.equals(wanted):
            return slice(None)
    strangers = set(labels) ^ set(wanted)
    if not strangers and labels.is_unique and wanted.is_unique:
        return labels.get_indexer(wanted)
    if not strangers:
        raise ValueError(f"The {what} cannot be matched, as they differ and some labels repeat.")
    if is_numbering(labels) or is_numbering(wanted):
        return slice(None)
    shown = sorted(map(str, strangers))[:_STRANGERS_SHOWN]
    raise ValueError(
        f"The {what} do not match by name; these differ: {shown}. "
        "To match by position, pass arrays."
    )


def _is_shuffled_numbering(labels: pd.Index) -> bool:
    numbers = {str(position) for position in range(len(labels))}
    return set(as_text(labels)) == numbers and not is_numbering(labels)


def is_data_array(values: Any) -> bool:
    return type(values).__name__ == "DataArray"  # xarray need not be installed


def is_long(values: Any) -> bool:
    """Whether it is a long table: numbers under their sample, row and column."""
    if not isinstance(values, pd.Series) or values.index.nlevels != 3:
        return False
    return not len(values) or np.ndim(values.iloc[0]) == 0


def index_of(values: Any) -> pd.Index | None:
    """The names of the samples, in the order in which they come."""
    if is_data_array(values):
        return values.indexes.get(values.dims[0])
    if isinstance(values, Mapping) and not sparse.issparse(values):
        return pd.Index(list(values))
    return values.index if isinstance(values, (pd.Series, pd.DataFrame)) else None


def samples_of(X: Any) -> pd.Index | None:
    return X.index.get_level_values(0).unique() if is_long(X) else index_of(X)


def _following(wanted: pd.Index, values: Any, name: str) -> Any:
    """As a pandas object. It may describe more samples than X has, if names say which they are."""
    if is_data_array(values):
        values = values.to_pandas() if values.dims[0] in values.indexes else values.to_numpy()
    elif isinstance(values, Mapping) and name not in ("covariates", "covariates_new"):
        values = pd.Series(values)
    index = values.index if isinstance(values, (pd.Series, pd.DataFrame)) else None
    if index is None or len(index) == len(wanted) or is_numbering(wanted):
        return values
    present = as_text(wanted).isin(as_text(index))
    if is_numbering(index) and not present.all():
        return values
    if present.any() and not present.all():
        raise ValueError(f"{name} has nothing for the sample {wanted[~present].tolist()[0]!r}.")
    return values[as_text(index).isin(as_text(wanted))] if present.any() else values


def _goes_by_position(values: Any, samples: pd.Index) -> bool:
    if isinstance(values, (pd.Series, pd.DataFrame)):
        return is_numbering(values.index) and set(as_text(values.index)) != set(as_text(samples))
    return hasattr(values, "__len__")


def in_sample_order(X: Any, **arguments: Any) -> list[Any]:
    """The arguments that describe X's samples, each in the order of those samples.

    Only X can say which order is right. If it has no index, the others must agree.
    """
    if (samples := samples_of(X)) is not None:
        arguments = {name: _following(samples, own, name) for name, own in arguments.items()}
    if samples is not None and is_long(X) and not samples.is_monotonic_increasing:
        for name, own in arguments.items():
            if _goes_by_position(own, samples):
                raise ValueError(
                    f"The samples of X are not sorted, so it is unclear how {name} pairs up with "
                    f"them. Index {name} by sample, or sort both."
                )
    tables = (name for name, own in arguments.items() if isinstance(own, (pd.Series, pd.DataFrame)))
    indexes = {"X": samples} | {name: arguments[name].index for name in tables}
    labelled = {name: index for name, index in indexes.items() if index is not None}
    ordered = dict(arguments)
    names = list(labelled)
    for k, name in enumerate(names):
        for earlier in names[:k]:
            index, wanted = labelled[name], labelled[earlier]
            if len(index) != len(wanted):  # reported where the values are read
                continue
            order = order_of(index, wanted, f"samples of {earlier} and {name}")
            if isinstance(order, slice):
                continue
            # Here the numbering is as likely to come from reset_index as to name the samples.
            by_number = is_numbering(index) or is_numbering(wanted)
            if earlier != "X" or (
                by_number and isinstance(X, (pd.Series, pd.DataFrame)) and not is_long(X)
            ):
                raise ValueError(
                    f"{earlier} and {name} have the same index in different orders, so it is "
                    f"unclear how their samples pair up. Put them in one order, as in "
                    f"{name}.loc[{earlier}.index], or pass arrays to pair them by position."
                )
            ordered[name], labelled[name] = arguments[name].iloc[order], wanted
    return list(ordered.values())


def positions_of(keys: Any, labels: pd.Index | None, size: int, what: str) -> Array:
    """Where each key stands. Integers are positions only if none of the labels is a number."""
    keys = _key_array(keys, labels)
    integers = pd.api.types.infer_dtype(keys.ravel()) in ("integer", "empty")
    if labels is not None and (not integers or has_numbers(labels)):
        if not labels.is_unique:
            raise ValueError(f"The {what} labels of the fit repeat, so they cannot pick a {what}.")
        flat = pd.Index(keys.ravel()).infer_objects()
        positions = labels.get_indexer(flat).reshape(keys.shape)
    elif integers:
        positions = keys.astype(np.int64)
    else:
        raise ValueError(f"Give each {what} as an integer position, not {keys.dtype}.")
    unknown = keys[(positions < 0) | (positions >= size)]
    if unknown.size:
        raise ValueError(f"There is no {what} {unknown.tolist()[0]!r} among the {size} of the fit.")
    return positions


def has_numbers(labels: pd.Index) -> bool:
    values = np.asarray(labels)
    if values.dtype != object:
        return values.dtype.kind in "iuf"
    return any(isinstance(label, Real) for label in values)


def _key_array(keys: Any, labels: pd.Index | None) -> Array:
    """NumPy would turn mixed keys into text, and the tuples of a MultiIndex into a second axis."""
    if hasattr(keys, "dtype"):
        return np.asarray(keys)
    if isinstance(labels, pd.MultiIndex):
        if isinstance(keys, tuple):
            return np.fromiter([keys], object).reshape(())
        if isinstance(keys, list) and all(isinstance(key, tuple) for key in keys):
            return np.fromiter(keys, object)
    return np.array(keys, object)
