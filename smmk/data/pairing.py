"""The arguments that describe X's samples, each put in the order of those samples."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from smmk.data.labelled import Labelled, index_of
from smmk.data.labels import (
    Names,
    find,
    has_numbers,
    is_numbering,
    keys_of,
    lines_for,
    same_labels,
    unclear_order,
)
from smmk.data.reader import read
from smmk.runtime.arrays import Array

_FEWEST_NUMBERED = 5  # samples; with fewer, a column may hold their numbers by chance


def read_described(value: Any, name: str, columns: Names = None) -> Any:
    """A value or a line for each sample: as a Series or DataFrame if it names them.

    A dict of columns stays one, since each column may be in an order of its own. A dict or Series
    that has the fitted `columns` for its labels is one line.
    """
    value = read(value, name)
    if sparse.issparse(value):
        return value.toarray()
    if isinstance(value, Labelled):
        if value.ndim not in (1, 2):
            raise ValueError(f"{name} has {value.ndim} dimensions, which are too many.")
        value = value.to_pandas()
    if isinstance(value, dict) and not any(isinstance(own, dict) for own in value.values()):
        value = pd.Series(value) if all(np.ndim(own) == 0 for own in value.values()) else value
    if isinstance(value, pd.Series) and _has_all(value.index, columns):
        line = value.to_frame().T.infer_objects()
        return line.reset_index(drop=True) if value.name is None else line
    return value


def _has_all(labels: Any, wanted: Any) -> bool:
    if wanted is None or is_numbering(wanted):
        return False
    have, need = keys_of(labels, wanted)
    return bool(need.isin(have).all())


def read_cv(cv: Any) -> Any:
    """Fold labels go through the reader. A count, a splitter or pairs of positions stay."""
    if isinstance(cv, Iterator):
        return list(cv)
    return cv if hasattr(cv, "get_n_splits") or hasattr(cv, "split") else read_described(cv, "cv")


def in_order(
    value: Any, wanted: pd.Index, name: str, noun: str = "sample", ordered: bool = True
) -> Any:
    """`value`, which `read_described` has read, with a line for each wanted item in turn."""
    if isinstance(value, dict) and _has_all(list(value), wanted):  # a line under each item
        value = pd.DataFrame(list(value.values()), pd.Index(list(value)))
    if isinstance(value, dict):
        columns = {
            key: in_order(read_described(own, name), wanted, f"{name}[{key!r}]", noun, ordered)
            for key, own in value.items()
        }
        return _joined(columns, wanted, name, noun)
    if not isinstance(value, (pd.Series, pd.DataFrame)):
        if not ordered and hasattr(value, "__len__"):
            raise _unordered(name, noun)
        return value
    if value.ndim == 2 and _lies_across(value, wanted):
        value = value.T.infer_objects()
    _refuse_identifiers(value, wanted, name, noun)
    if index_of(value) is None:
        if not ordered:
            raise _unordered(name, noun)
        return value
    if not ordered and is_numbering(value.index) and (find(wanted, value.index, name) < 0).any():
        raise _unordered(name, noun)
    lines = lines_for(wanted, value.index, name, noun, ordered)
    if lines is None or same_labels(wanted, value.index):
        return value
    return value.iloc[lines]


def _unordered(name: str, noun: str) -> ValueError:
    return ValueError(
        f"The {noun}s are not sorted, so it is unclear how {name} pairs up with them. Index it by "
        f"the {noun}s' labels."
    )


def _joined(columns: dict, wanted: pd.Index, name: str, noun: str) -> pd.DataFrame:
    for key, own in columns.items():
        if np.ndim(own) and len(own) != len(wanted):
            raise ValueError(f"{name}[{key!r}] has {len(own)} values for {len(wanted)} {noun}s.")
    return pd.DataFrame({key: getattr(own, "array", own) for key, own in columns.items()}, wanted)


def _lies_across(table: pd.DataFrame, wanted: pd.Index) -> bool:
    """Whether the items are the table's columns rather than its lines."""
    if wanted.name is not None and table.columns.name == wanted.name != table.index.name:
        return True
    return (
        table.shape[1] >= len(wanted)
        and _has_all(table.columns, wanted)
        and not _has_all(table.index, wanted)
    )


def _refuse_identifiers(value: Any, wanted: pd.Index, name: str, noun: str) -> None:
    """A table without an index, as polars has, must not go by position against its own column."""
    if value.ndim == 1 or isinstance(wanted, pd.RangeIndex) or not value.shape[1]:
        return
    if value.index.dtype.kind != "i" or (len(wanted) < _FEWEST_NUMBERED and has_numbers(wanted)):
        return
    if not is_numbering(value.index) and _has_all(value.index, wanted):
        return  # it goes by its index
    for key, column in value.items():
        names = column.is_unique and len(column) >= len(wanted) and _may_name(column, wanted)
        if names and not same_labels(column, wanted):
            raise ValueError(
                f"The column {key!r} of {name} names the {noun}s, in another order. Make it the "
                f"index, with {name}.set_index({key!r}), after .to_pandas() if need be."
            )


def _may_name(column: pd.Series, wanted: pd.Index) -> bool:
    if column.dtype.kind == "f" and (column % 1).any():
        return False
    have, need = keys_of(column, wanted)
    return bool(need.isin(have).all())


def in_sample_order(
    samples: pd.Index | None, *, ordered: bool = True, fitted: Names = None, **arguments: Any
) -> list[Any]:
    """Read the arguments, and put each in the order of X's `samples`.

    Only X can say which order is right. If it does not name its samples, the others must agree.
    `fitted` names the covariates of a fit.
    """
    given = {
        name: read_cv(value)
        if name == "cv"
        else read_described(value, name, fitted if name.startswith("covariates") else None)
        for name, value in arguments.items()
    }
    if samples is None or is_numbering(samples):
        _check_one_order(given, samples)
    wanted = named_by(given.values()) if samples is None else samples
    if wanted is None:
        return [pd.DataFrame(own) if isinstance(own, dict) else own for own in given.values()]
    return [in_order(value, wanted, name, "sample", ordered) for name, value in given.items()]


def _indexes(name: str, value: Any) -> dict[str, pd.Index]:
    if isinstance(value, dict):
        parts = {f"{name}[{key!r}]": read_described(own, name) for key, own in value.items()}
        return {key: index for key, own in parts.items() for index in _indexes(key, own).values()}
    index = index_of(value) if isinstance(value, (pd.Series, pd.DataFrame)) else None
    return {} if index is None else {name: index}


def named_by(arguments: Any) -> pd.Index | None:
    """The index of the first argument that names the samples, or else of one that numbers them."""
    indexes = [index for value in arguments for index in _indexes("", value).values()]
    return min(indexes, key=is_numbering, default=None)


def _check_one_order(given: dict[str, Any], samples: pd.Index | None) -> None:
    """pandas' default index may be what reset_index has left, and then says nothing of order."""
    indexes = {
        key: own for name, value in given.items() for key, own in _indexes(name, value).items()
    }
    if samples is not None and not isinstance(samples, pd.RangeIndex):
        indexes = {
            name: own for name, own in indexes.items() if not _moves(samples, own, name)
        }  # X's own numbers put these in order
    elif samples is not None:
        indexes = {"X": samples} | indexes
    for k, (name, index) in enumerate(indexes.items()):
        for earlier, wanted in list(indexes.items())[:k]:
            if len(index) != len(wanted):
                raise ValueError(
                    f"{earlier} has {len(wanted)} samples but {name} has {len(index)}; the "
                    "lengths are inconsistent."
                )
            if _moves(wanted, index, name):
                raise unclear_order(name, earlier)
            lines_for(wanted, index, name, "sample")  # which refuses other labels


def _moves(wanted: pd.Index, index: pd.Index, name: str) -> bool:
    if same_labels(wanted, index):
        return False
    lines: Array = find(wanted, index, name)
    return bool((lines >= 0).all())
