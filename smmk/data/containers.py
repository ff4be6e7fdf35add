"""Containers of matrices as one labelled array. What a labelled matrix lacks is NaN."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from smmk.data.graphs import Graph
from smmk.data.labelled import Labelled, index_of, real_values
from smmk.data.labels import are_whole_numbers, is_numbering, keys_of, natural_order, union_of
from smmk.data.layout import AXES, Layout
from smmk.data.reader import read
from smmk.runtime.arrays import Array
from smmk.runtime.limits import MAX_DENSE_BYTES, check_bytes

_LEAST_FILLED = 0.1  # of all the labels' pairs; less means that the labels were not meant to match
_LONG_COLUMNS = ["sample", "row", "column", "value"]


def gathered(X: Any, fitted: Layout | None = None) -> Labelled:
    """Any sample of matrices as (n, d1, d2), or a table of vectors as (n, d).

    The samples of a `fitted` layout may have its dimensions in any order, and need have no labels
    in common with one another.
    """
    X = as_long(read(X, "X"))
    if isinstance(X, Graph):
        raise ValueError("X is one graph. Pass a list with a graph for each sample.")
    if is_long(X):
        found = _from_long(X, learning=fitted is None)
    elif isinstance(X, pd.DataFrame) and X.columns.nlevels > 1:
        found = _from_wide(X)
    elif isinstance(X, dict) and not sparse.issparse(X):
        found = _stacked(list(X.values()), pd.Index(list(X)), fitted)
    elif _holds_samples(X):
        found = _stacked(list(X), index_of(X) if isinstance(X, pd.Series) else None, fitted)
    elif isinstance(X, pd.Series) and X.index.nlevels > 1:
        raise ValueError(
            f"The index of X has {X.index.nlevels} levels. A long table needs three: the sample, "
            "the row and the column."
        )
    else:
        found = Labelled.of(X, "X")
    if fitted is None or fitted.axes is None:
        return found
    if found.ndim == 2 and set(found.dims) == set(fitted.axes):  # one matrix, which says so
        return _stacked([found], None, fitted)
    return found.arranged(fitted.axes) if found.ndim == 3 else found


def holds_matrices(X: Any) -> bool:
    """Whether what the reader has returned is a sample of matrices, not a table or a vector."""
    if isinstance(X, pd.DataFrame):
        return X.columns.nlevels > 1 or is_long(as_long(X))
    items = list(X.values()) if isinstance(X, dict) else X
    if _holds_samples(items):
        return np.ndim(next(iter(items))) > 1
    return is_long(X) or np.ndim(items) > 2


def as_long(X: Any) -> Any:
    """A table with the four columns of a long table as a Series, and anything else as it is."""
    if isinstance(X, pd.DataFrame) and X.shape[1] == 4 and set(X.columns) == set(_LONG_COLUMNS):
        return X.set_index(_LONG_COLUMNS[:3])["value"]
    return X


def is_long(values: Any) -> bool:
    """Whether it is a long table: numbers under their sample, row and column."""
    if not isinstance(values, pd.Series) or values.index.nlevels != 3:
        return False
    return not len(values) or np.ndim(values.iloc[0]) == 0


def _holds_samples(X: Any) -> bool:
    """Whether it is a sequence of matrices, or of labelled vectors."""
    boxed = isinstance(X, (list, tuple)) or getattr(X, "dtype", None) == np.dtype("O")
    if not boxed or isinstance(X, pd.DataFrame) or not len(X):
        return False
    labelled = any(isinstance(own, (pd.Series, pd.DataFrame, Labelled, dict)) for own in X)
    return labelled or hasattr(first := next(iter(X)), "_fields") or np.ndim(first) == 2


def blank_matrices(shape: tuple[int, ...], given: int, learning: bool) -> Array:
    """NaN throughout, for samples that have `given` values in all."""
    size = int(np.prod(shape, dtype=float))
    if learning and given < _LEAST_FILLED * size:
        raise ValueError(
            f"X has {shape[1]:,} different rows and {shape[-1]:,} columns, and its samples "
            f"fill only {given / size:.1%} of them. Give the samples common labels, such as "
            "visit numbers instead of dates or of a table's line numbers."
        )
    check_bytes(
        8.0 * (size - given), MAX_DENSE_BYTES, "The missing entries of X", "Bin its labels."
    )
    return np.full(shape, np.nan)


def _check_keys(keys: pd.MultiIndex) -> None:
    if keys.has_duplicates:
        key = keys[keys.duplicated()].tolist()[0]
        raise ValueError(
            f"X has more than one value for {key!r}. Keep one, or average them with "
            f"X.groupby(level={list(range(keys.nlevels))}).mean()."
        )
    if any((codes < 0).any() for codes in keys.codes):
        raise ValueError("X has a value whose sample, row or column is missing.")


def _from_long(X: pd.Series, learning: bool) -> Labelled:
    _check_keys(X.index)
    sample, samples = X.index.get_level_values(0).factorize()
    fullest = sample == np.bincount(sample, minlength=1).argmax()
    (row, rows), (column, columns) = (_coded(X.index.get_level_values(k), fullest) for k in (1, 2))
    _check_keys(pd.MultiIndex([samples, rows, columns], [sample, row, column]))
    values = blank_matrices((len(samples), len(rows), len(columns)), len(X), learning)
    values[sample, row, column] = real_values(X, "X")
    ordered = samples.is_monotonic_increasing
    return Labelled(values, (samples, rows, columns), _dims(X.index.names), ordered=ordered)


def _coded(labels: pd.Index, of_one_sample: Array) -> tuple[Array, pd.Index]:
    """Each line's position among the distinct labels, and those in their natural order."""
    codes, distinct = labels.factorize()
    order = natural_order(distinct)
    (keys,) = keys_of(distinct[order], distinct=labels[of_one_sample].unique())
    return keys.factorize()[0][order.argsort()][codes], distinct[order][~keys.duplicated()]


def _dims(names: Any) -> tuple[str | None, ...]:
    return tuple(None if name is None else str(name) for name in names)


def _from_wide(X: pd.DataFrame) -> Labelled:
    keys = X.columns
    if keys.nlevels > 2:  # as pivot gives for a list of one value column
        idle = [k for k in range(keys.nlevels) if len(keys.unique(k)) == 1]
        keys = keys.droplevel(idle[: keys.nlevels - 2])
    if keys.nlevels != 2:
        raise ValueError(f"The columns of X have {X.columns.nlevels} levels, where two are needed.")
    _check_keys(keys)
    (row, rows), (column, columns) = (keys.get_level_values(k).factorize() for k in (0, 1))
    if not keys.equals(pd.MultiIndex.from_product([rows, columns])):  # which is an order of its own
        row, rows = _coded(keys.get_level_values(0), column == np.bincount(column).argmax())
        column, columns = _coded(keys.get_level_values(1), row == np.bincount(row).argmax())
    values = blank_matrices((len(X), len(rows), len(columns)), X.size, learning=True)
    if len(np.unique(row * len(columns) + column)) < len(keys):
        raise ValueError("Some columns of X have labels that differ only by rounding. Join them.")
    values[:, row, column] = real_values(X, "X")
    return Labelled(values, (X.index, rows, columns), _dims([X.index.name, *keys.names]))


def _matrix(item: Any, name: str) -> Labelled:
    """One sample, with a dense array for its values."""
    item = item._asdict() if hasattr(item, "_fields") else item
    matrix = Labelled.of(pd.Series(item) if isinstance(item, dict) else item, name)
    if isinstance(matrix, Graph):
        if matrix.other_weight is not None:
            raise ValueError(
                f"The edges of {name} have no 'weight', but they have {matrix.other_weight!r}. "
                "Give them a weight, or pass nx.to_pandas_adjacency(graph, weight=...) for each."
            )
        # A graph's nodes have no order, and numbered ones are meant in that of their numbers.
        rows, columns = (
            natural_order(own) if are_whole_numbers(own) else np.arange(len(own))
            for own in matrix.to_pandas().axes
        )
        return Labelled.of(matrix.to_pandas().iloc[rows, columns], name)
    if sparse.issparse(matrix.values):
        return replace(matrix, values=matrix.values.toarray())
    if matrix.ndim == 3 and len(matrix.values) == 1 and any(matrix.dims):  # as epochs[k] is
        return matrix.matrix(0)
    return matrix


def _stacked(items: list, samples: pd.Index | None, fitted: Layout | None) -> Labelled:
    if not items:
        raise ValueError("X has no samples.")
    matrices = [_matrix(item, f"X[{k}]") for k, item in enumerate(items)]
    dims = max((own.dims for own in matrices), key=lambda dims: sum(map(bool, dims)))
    dims = tuple(fitted.axes) if fitted and fitted.axes and len(dims) == 2 else dims
    matrices = [matrix.arranged(dims) for matrix in matrices]
    if any(own.ndim != len(dims) or own.ndim > 2 for own in matrices):
        _check_one_shape(matrices)
        return Labelled.of(np.stack([own.values for own in matrices]), "X")
    labels, places = zip(*(_common(matrices, k, fitted) for k in range(len(dims))), strict=True)
    shape = tuple(
        length if own is None else len(own)
        for own, length in zip(labels, matrices[0].shape, strict=True)
    )
    for k, matrix in enumerate(matrices):
        if any(places[a][k] is None and matrix.shape[a] != shape[a] for a in range(len(dims))):
            _check_one_shape(matrices)
            return Labelled.of(np.stack([own.values for own in matrices]), "X")
    if any(isinstance(item, Graph) for item in items):
        _check_same_nodes(matrices, shape)
    values = _laid_out(matrices, places, shape, learning=fitted is None)
    return Labelled(values, (samples, *labels), (None, *dims))


def _check_one_shape(matrices: list[Labelled]) -> None:
    for k, matrix in enumerate(matrices):
        if matrix.shape != matrices[0].shape:
            raise ValueError(
                f"The matrices in X differ in shape: X[0] is {matrices[0].shape} but X[{k}] is "
                f"{matrix.shape}. Pad them with NaN, or label their rows and columns."
            )


def _check_same_nodes(matrices: list[Labelled], shape: tuple[int, ...]) -> None:
    for k, matrix in enumerate(matrices):
        if matrix.shape != shape:
            raise ValueError(
                f"The graph X[{k}] lacks some nodes, which may have no edges or be missing. Add "
                "them with add_nodes_from, or if they are missing pass nx.to_pandas_adjacency."
            )


def _common(
    matrices: list[Labelled], axis: int, fitted: Layout | None
) -> tuple[pd.Index | None, list[Array | None]]:
    """The labels along one axis, and where each matrix's own belong; None to go by position."""
    distinct: dict[tuple, pd.Index] = {}
    keys: list[tuple | None] = []
    previous = None
    for labels in (matrix.labels[axis] for matrix in matrices):
        if labels is not None and previous is not None and labels.equals(previous):
            keys.append(keys[-1])
        else:
            keys.append(None if labels is None else tuple(labels))
        if labels is not None:
            distinct.setdefault(keys[-1] or (), labels)
        previous = labels
    if not distinct:
        return None, [None] * len(matrices)
    if fitted is not None and fitted.labels(axis) and matrices[0].ndim == 2:
        if None in keys:
            fitted.check_positions(axis)
        found = {key: fitted.places(axis, own, "X") for key, own in distinct.items()}
        labels = pd.Index(fitted.labels(axis))
        return _typed(labels, distinct, found), [found.get(key) for key in keys]  # type: ignore[arg-type]
    if not all(map(are_whole_numbers, distinct.values())):  # then 0, 1, 2, ... are no labels
        distinct = {key: own for key, own in distinct.items() if not is_numbering(own) or not key}
    labels, places = union_of(list(distinct.values()))
    reorders = any((np.diff(own) < 0).any() for own in places)
    if fitted is not None and matrices[0].ndim == 2 and reorders and not are_whole_numbers(labels):
        raise ValueError(
            f"The {AXES[axis]} of X come in several orders, and the fit has no labels to say which "
            "is its own. Put them all in that order."
        )
    found = dict(zip(distinct, places, strict=True))
    for key, own in found.items():
        if own is not None and len(np.unique(own)) < len(own):
            repeated = labels.tolist()[np.bincount(own).argmax()]
            raise ValueError(f"X[{keys.index(key)}] has the label {repeated!r} more than once.")
    each = [found.get(key) for key in keys]  # type: ignore[arg-type]
    if fitted is None:
        _check_shared(each, AXES[axis])
    return labels, each


def _typed(labels: pd.Index, distinct: dict, places: dict) -> pd.Index:
    """A fit keeps its labels as text. A matrix that has them all gives them their type back."""
    for key, own in distinct.items():
        if places[key] is not None and len(own) == len(labels):
            return own[places[key].argsort()]
    return labels


def _check_shared(places: list[Array | None], side: str) -> None:
    uses = np.bincount(np.concatenate([own for own in places if own is not None]))
    for k, own in enumerate(places):
        if own is not None and 0 < len(own) < len(uses) and uses[own].max() == 1:
            raise ValueError(
                f"The {side} of X[{k}] do not match those of any other sample by name. Give the "
                "samples common labels or, to match by position, pass arrays."
            )


def _laid_out(matrices: list[Labelled], places: Any, shape: tuple, learning: bool) -> Array:
    values = [matrix.values for matrix in matrices]
    if any(map(np.ma.is_masked, values)):
        values = [np.ma.filled(own * 1.0, np.nan) for own in values]
    given = sum(own.size for own in values)
    if given == len(values) * np.prod(shape):
        stack = np.empty((len(values), *shape), np.result_type(*{own.dtype for own in values}))
    else:
        stack = blank_matrices((len(values), *shape), given, learning)
    for k, own in enumerate(values):
        where = [
            np.arange(length) if side[k] is None else side[k]
            for side, length in zip(places, shape, strict=True)
        ]
        in_place = own.shape == shape and all((np.diff(side) > 0).all() for side in where)
        stack[k][... if in_place else np.ix_(*where)] = own
    return stack
