"""The one rule for labels: what has labels is matched by them, and what has none by position.

docs/inputs.md states it for users. The numbers 0, 1, 2, ... in order are labels like any others,
but pandas also gives them to data that have none, so they go by position against unrelated labels.
"""

import re
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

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


def index_of(values: Any) -> pd.Index | None:
    return values.index if isinstance(values, (pd.Series, pd.DataFrame)) else None


def in_sample_order(X: Any, **arguments: Any) -> list[Any]:
    """The arguments that describe X's samples, each in the order of those samples.

    Only X can say which order is right. If it has no index, the others must agree.
    """
    indexes = {name: index_of(values) for name, values in {"X": X, **arguments}.items()}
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
            if earlier != "X" or is_numbering(index) or is_numbering(wanted):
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
