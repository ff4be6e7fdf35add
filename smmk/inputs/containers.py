"""Labelled containers of matrices, as one array with names. What a container lacks is NaN."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from smmk.inputs.labels import (
    Names,
    are_whole_numbers,
    as_text,
    is_data_array,
    is_long,
    is_numbering,
    names_of,
    order_of,
)
from smmk.runtime.arrays import Array
from smmk.runtime.limits import MAX_DENSE_BYTES, check_bytes

_LEAST_FILLED = 0.1  # of all the labels' pairs; less means that the labels were not meant to match

RESHAPE_HINT = (
    "If it is a long table, pass X.set_index([sample, row, column])[value], or with a column for "
    "each measurement, X.set_index([sample, time]).stack()."
)


@dataclass(frozen=True)
class NamedMatrices:
    """An (n, d1, d2) array with names, as R has, without the cost of n DataFrames."""

    values: Array
    rows: Names
    columns: Names
    axes: list[str] | None = None  # what the rows and the columns are, such as channel and time


def real_values(table: pd.DataFrame | pd.Series, name: str) -> Array:
    """Floats, with NaN for what is missing. pandas would drop an imaginary part in silence."""
    values = table.to_numpy()
    if values.dtype.kind in "biuf":
        return values
    kind = pd.api.types.infer_dtype(values.ravel())
    if values.dtype.kind in "cmM" or kind == "complex":
        raise ValueError(f"{name} must hold real numbers, not {kind} values.")
    try:
        return np.where(pd.isna(values), np.nan, values).astype(float)
    except (TypeError, ValueError) as error:
        hint = f" {RESHAPE_HINT}" if name == "X" and values.ndim == 2 else ""
        raise ValueError(f"{name} must hold real numbers: {error}.{hint}") from None


def has_two_levels(X: Any) -> bool:
    return isinstance(X, pd.DataFrame) and X.columns.nlevels > 1


def gathered(X: Any, known: tuple[Names, Names] = (None, None)) -> Any:
    """`NamedMatrices` for a container of matrices, and anything else as it is.

    Frames whose labels are all among the `known` rows and columns are laid out like those.
    """
    if type(X).__name__ == "Dataset":
        raise ValueError("X is a Dataset. Pass one of its variables, or X.to_dataarray().")
    if is_data_array(X):
        return _from_data_array(X) if X.ndim == 3 else X.to_pandas()
    if is_long(X):
        return _from_long(X, learning=None in known)
    if has_two_levels(X):
        return _from_wide(X)
    if isinstance(X, Mapping) and not sparse.issparse(X):
        X = list(X.values())
    if not is_sequence_of_matrices(X):
        return X
    matrices = [own.to_pandas() if is_data_array(own) else own for own in X]
    if _are_parts(matrices, known):
        return _from_uneven(matrices, pd.Index(known[0]), pd.Index(known[1]), learning=False)
    return _from_sequence(matrices)


def _are_parts(matrices: list, known: tuple[Names, Names]) -> bool:
    if None in known or not all(isinstance(matrix, pd.DataFrame) for matrix in matrices):
        return False
    wanted = [as_text(names) for names in known]
    if all(frame.shape == (len(wanted[0]), len(wanted[1])) for frame in matrices):
        return False
    within = (as_text(f.axes[k]).isin(wanted[k]).all() for f in matrices for k in range(2))
    return all(own.is_unique for own in wanted) and all(within)


def _axis_names(names: Any) -> list[str] | None:
    return [str(name) for name in names] if None not in names and len(set(names)) == 2 else None


def _from_data_array(X: Any) -> NamedMatrices:
    rows, columns = (names_of(X.indexes.get(dim)) for dim in X.dims[1:])
    generic = all(re.fullmatch(r"dim_\d", str(dim)) for dim in X.dims)
    return NamedMatrices(X.to_numpy(), rows, columns, None if generic else _axis_names(X.dims[1:]))


def _in_natural_order(labels: pd.Index) -> pd.Index:
    """Numbers, times and categories in their own order, and "week 2" before "week 10"."""
    if pd.api.types.infer_dtype(labels) not in ("string", "mixed", "mixed-integer"):
        return labels.sort_values()

    def key(label: Any) -> list:
        parts = re.split(r"((?:^-)?\d+(?:\.\d+)?)", str(label))
        return [float(part) if k % 2 else part for k, part in enumerate(parts)]

    return pd.Index(sorted(labels, key=key), object)


def _blank(n: int, rows: pd.Index, columns: pd.Index, given: int, learning: bool = True) -> Array:
    size = n * len(rows) * len(columns)
    if learning and given < _LEAST_FILLED * size:
        raise ValueError(
            f"X has {len(rows):,} different rows and {len(columns):,} columns, and its samples "
            f"fill only {given / size:.1%} of them. Give the samples common labels, such as "
            "visit numbers instead of dates or of a table's line numbers."
        )
    check_bytes(
        8.0 * (size - given), MAX_DENSE_BYTES, "The missing entries of X", "Bin its labels."
    )
    return np.full((n, len(rows), len(columns)), np.nan)


def _check_keys(keys: pd.MultiIndex) -> None:
    if keys.has_duplicates:
        key = keys[keys.duplicated()].tolist()[0]
        raise ValueError(f"X has more than one value for {key!r}. Keep one, or average them.")
    if any((codes < 0).any() for codes in keys.codes):
        raise ValueError("X has a value whose sample, row or column is missing.")


def _from_long(X: pd.Series, learning: bool) -> NamedMatrices:
    _check_keys(X.index)
    keys = [X.index.get_level_values(k) for k in range(3)]
    labels = [keys[0].unique(), *(_in_natural_order(own.unique()) for own in keys[1:])]
    values = _blank(len(labels[0]), labels[1], labels[2], len(X), learning)
    where = tuple(own.get_indexer(key) for own, key in zip(labels, keys, strict=True))
    values[where] = real_values(X, "X")
    return NamedMatrices(
        values, names_of(labels[1]), names_of(labels[2]), _axis_names(X.index.names[1:])
    )


def _from_wide(X: pd.DataFrame) -> NamedMatrices:
    keys = X.columns
    if keys.nlevels > 2:  # as pivot gives for a list of one value column
        idle = [k for k in range(keys.nlevels) if len(keys.unique(k)) == 1]
        keys = keys.droplevel(idle[: keys.nlevels - 2])
    if keys.nlevels != 2:
        raise ValueError(f"The columns of X have {X.columns.nlevels} levels, where two are needed.")
    _check_keys(keys)
    rows, columns = keys.unique(0), keys.unique(1)
    if not keys.equals(pd.MultiIndex.from_product([rows, columns])):  # which is an order of its own
        rows, columns = _in_natural_order(rows), _in_natural_order(columns)
    values = _blank(len(X), rows, columns, X.size)
    where = (
        rows.get_indexer(keys.get_level_values(0)),
        columns.get_indexer(keys.get_level_values(1)),
    )
    values[:, *where] = real_values(X, "X")
    return NamedMatrices(values, names_of(rows), names_of(columns), _axis_names(keys.names))


def is_sequence_of_matrices(X: Any) -> bool:
    boxed = isinstance(X, (list, tuple)) or getattr(X, "dtype", None) == np.dtype("O")
    if not boxed or not len(X):
        return False
    first = next(iter(X))
    return isinstance(first, pd.Series) or np.ndim(first) == 2


def _all_labels(axes: list[pd.Index]) -> pd.Index:
    """Those of the first frame that has them all, or else all in their natural order."""
    distinct = [axes[0], *(own for own in axes if not own.equals(axes[0]))]
    if len(distinct) == 1:
        return axes[0]
    joined = distinct[0].append(distinct[1:])
    joined = joined[~as_text(joined).duplicated()]
    return next((own for own in distinct if len(own) >= len(joined)), _in_natural_order(joined))


def _from_sequence(matrices: list) -> Any:
    shapes = [np.shape(matrix) for matrix in matrices]
    labelled = [k for k, m in enumerate(matrices) if isinstance(m, (pd.DataFrame, pd.Series))]
    if len(labelled) == len(matrices) and {len(shape) for shape in shapes} == {2}:
        rows, columns = (_all_labels([m.axes[axis] for m in matrices]) for axis in range(2))
        if any(shape != (len(rows), len(columns)) for shape in shapes) and not _by_position(
            matrices
        ):
            return _from_uneven(matrices, rows, columns, learning=True)
    for k, shape in enumerate(shapes):
        if shape != shapes[0]:
            raise ValueError(
                f"The matrices in X differ in shape: X[0] is {shapes[0]} but X[{k}] is {shape}. "
                "Pad them with NaN, or label their rows and columns."
            )
    arrays = [matrix.toarray() if sparse.issparse(matrix) else matrix for matrix in matrices]
    if not labelled:
        return np.ma.stack(arrays)
    first = labelled[0]
    names = [names_of(axis) for axis in matrices[first].axes]
    for k in labelled:
        arrays[k] = real_values(matrices[k], f"X[{k}]")
        for axis, labels in enumerate(matrices[k].axes):
            if not labels.equals(matrices[first].axes[axis]):
                what = f"{('rows', 'columns')[axis]} of X[{first}] and X[{k}]"
                order = order_of(names_of(labels), names[axis], what)
                arrays[k] = arrays[k].take(np.arange(len(labels))[order], axis)
    values = np.ma.stack(arrays)
    return NamedMatrices(values, names[0], names[1] if len(names) > 1 else None)


def _by_position(frames: list[pd.DataFrame]) -> bool:
    """Whether frames of one shape differ in labels only in that some have pandas' default ones."""
    if len({frame.shape for frame in frames}) > 1:
        return False
    for axis in range(2):
        own = [frame.axes[axis] for frame in frames]
        named = {frozenset(as_text(labels)) for labels in own if not is_numbering(labels)}
        # Beside other whole numbers, 0, 1, 2, ... are visits or times too.
        numbered = any(map(is_numbering, own)) and any(map(are_whole_numbers, named))
        if len(named) > 1 or (numbered and named != {frozenset(map(str, range(len(own[0]))))}):
            return False
    return True


def _from_uneven(
    frames: list[pd.DataFrame], rows: pd.Index, columns: pd.Index, learning: bool
) -> NamedMatrices:
    values = _blank(len(frames), rows, columns, sum(frame.size for frame in frames), learning)
    wanted, places = (as_text(rows), as_text(columns)), []
    for k, frame in enumerate(frames):
        own = [as_text(labels) for labels in frame.axes]
        if repeated := [label for labels in own for label in labels[labels.duplicated()]]:
            raise ValueError(f"X[{k}] has the label {repeated[0]!r} more than once.")
        places.append([all_of.get_indexer(some) for all_of, some in zip(wanted, own, strict=True)])
        values[k][np.ix_(*places[-1])] = real_values(frame, f"X[{k}]")
    for axis, name in enumerate(("rows", "columns") if learning else ()):
        uses = np.bincount(np.concatenate([place[axis] for place in places]))
        for k, place in enumerate(places):
            if 0 < len(place[axis]) < len(uses) and uses[place[axis]].max() == 1:
                raise ValueError(
                    f"The {name} of X[{k}] do not match those of any other sample by name. To "
                    "match by position, pass arrays."
                )
    return NamedMatrices(values, names_of(rows), names_of(columns))
