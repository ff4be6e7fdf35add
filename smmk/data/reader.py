"""The one door for users' data. An object is a plain array, is read with its labels, or is refused.

Behind the door there are only NumPy and SciPy arrays, pandas objects, `Labelled` arrays, and lists
and dicts of these. The libraries whose objects are read need not be installed.
"""

import array
from collections import deque
from collections.abc import Iterator, Mapping, ValuesView
from enum import Enum
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse

from smmk.data.graphs import from_networkx
from smmk.data.labelled import Labelled, unindexed
from smmk.data.labels import is_numbering

_SEQUENCES = (list, tuple, deque, ValuesView)
_SINGLE_VALUES = (str, bytes, int, float, np.generic, Enum, type(None))
_CONVERTERS = ("to_dataarray", "to_pandas", "to_networkx", "to_df", "get_data", "collect")


def read(value: Any, name: str) -> Any:
    """Return `value` in one of the forms that smmk knows, with all its labels.

    `name` is the argument's name, for messages. The caller's object is never changed.
    """
    if value is None or np.isscalar(value) or sparse.issparse(value):
        return value
    if isinstance(value, Labelled):
        return value
    if isinstance(value, np.ndarray):
        return _from_numpy(value, name)
    if isinstance(value, (pd.DataFrame, pd.Series)):
        return _from_pandas(value, name)
    if isinstance(value, (pd.Index, pd.api.extensions.ExtensionArray)):
        return _without_arrow(pd.Index(value)).array
    if isinstance(value, Mapping) and not is_a(value, "xarray", "Dataset"):
        return dict(zip(value, _read_items(list(value.values()), name), strict=True))
    if isinstance(value, tuple) and hasattr(value, "_fields") and all(map(_is_single, value)):
        return dict(zip(value._fields, value, strict=True))
    if isinstance(value, _SEQUENCES):
        items = _read_items(list(value), name)
        return tuple(items) if isinstance(value, tuple) else items
    return _from_other_library(value, name)


def _from_other_library(value: Any, name: str) -> Any:
    if is_a(value, "xarray", "DataArray"):
        return _from_xarray(value)
    if is_a(value, "mne", "BaseEpochs", "Evoked", "BaseRaw"):
        return _from_mne(value)
    if is_a(value, "networkx", "Graph"):
        return from_networkx(value)
    if is_a(value, "pyarrow", "Array", "ChunkedArray"):
        return value.to_pandas().array
    table = nw.from_native(value, pass_through=True, allow_series=True)
    if isinstance(table, nw.DataFrame):
        return _from_pandas(_from_table(table), name)
    if isinstance(table, nw.Series):
        return _from_pandas(_from_table(table.to_frame()).iloc[:, 0], name)
    if _is_plain_array(value):
        return np.asarray(value)
    raise ValueError(
        f"{name} is a {type(value).__name__}, whose labels or order smmk cannot read. "
        f"Pass {_conversion(value, name)} instead."
    )


def is_a(value: Any, library: str, *classes: str) -> bool:
    return any(
        cls.__name__ in classes and cls.__module__.partition(".")[0] == library
        for cls in type(value).__mro__
    )


def _is_plain_array(value: Any) -> bool:
    """Whether it is a tensor, or else an array with no attribute that could hold labels."""
    if isinstance(value, (range, array.array, memoryview)) or hasattr(value, "__dlpack__"):
        return True
    public = {name for name in dir(value) if not name.startswith("_")}
    return hasattr(value, "__array__") and public <= set(dir(np.ndarray))


def _conversion(value: Any, name: str) -> str:
    if isinstance(value, Iterator):
        return f"list({name})"
    for method in _CONVERTERS:
        if callable(getattr(type(value), method, None)):
            return f"{name}.{method}()"
    return f"a pandas or xarray object or, to go by position, np.asarray({name})"


def _is_single(item: Any) -> bool:
    """Whether it is one value, such as a number or a label of any type."""
    protocols = "__len__", "__iter__", "__array__", *_CONVERTERS
    return isinstance(item, _SINGLE_VALUES) or not any(hasattr(item, p) for p in protocols)


def _read_items(items: list, name: str) -> list:
    kinds = set(map(type, items))
    if all(issubclass(kind, _SINGLE_VALUES) for kind in kinds):
        return items
    if all(issubclass(kind, (list, tuple)) for kind in kinds) and all(map(_is_single, items[0])):
        return items  # the lines of a table, which may be millions
    return [item if _is_single(item) else read(item, f"{name}[k]") for item in items]


def _from_numpy(values: np.ndarray, name: str) -> Any:
    if values.dtype.names:
        return unindexed(pd.DataFrame(values))
    if values.dtype == object and values.ndim == 1 and len(values) and not _is_single(values[0]):
        return np.fromiter(_read_items(list(values), name), object)
    return values


def _is_arrow(dtype: Any) -> bool:
    if isinstance(dtype, pd.CategoricalDtype):
        return _is_arrow(dtype.categories.dtype)
    return isinstance(dtype, pd.ArrowDtype)


def _without_arrow(index: pd.Index) -> pd.Index:
    """Arrow's types answer pandas' methods in their own ways, so they give way to NumPy's."""
    if isinstance(index, pd.MultiIndex):
        if not any(_is_arrow(level.dtype) for level in index.levels):
            return index
        levels = [_without_arrow(index.get_level_values(k)) for k in range(index.nlevels)]
        return pd.MultiIndex.from_arrays(levels)
    if not _is_arrow(index.dtype):
        return index
    if isinstance(index, pd.CategoricalIndex):
        return index.rename_categories(_without_arrow(index.categories))
    return pd.Index(index.array.__arrow_array__().to_pandas(), name=index.name)


def _from_pandas(table: pd.DataFrame | pd.Series, name: str) -> Any:
    for axis, labels in enumerate(table.axes):
        if (plain := _without_arrow(labels)) is not labels:
            table = table.set_axis(plain, axis=axis)
    if isinstance(table, pd.Series):
        if table.dtype == object:
            values = _from_numpy(table.to_numpy(), name)
            return pd.Series(values, table.index, object, table.name).__finalize__(table)
        if _is_arrow(table.dtype):
            return pd.Series(_without_arrow(pd.Index(table)).array, table.index, name=table.name)
    elif any(map(_is_arrow, set(table.dtypes.to_numpy()))):
        columns = {k: _from_pandas(own, name).array for k, (_, own) in enumerate(table.items())}
        return pd.DataFrame(columns, table.index).set_axis(table.columns, axis=1)
    return table


def _from_table(table: nw.DataFrame) -> pd.DataFrame:
    if table.implementation.is_polars():  # whose conversion needs pyarrow, which it may lack
        return unindexed(
            pd.DataFrame({own.name: _from_column(own) for own in table.iter_columns()})
        )
    frame = table.to_pandas()  # which restores the index of a table that came from pandas
    return unindexed(frame) if is_numbering(frame.index) else frame


def _from_column(column: Any) -> Any:
    values = column.to_numpy()
    if isinstance(column.dtype, nw.Enum):
        return pd.Categorical(values, column.dtype.categories, ordered=True)
    return values if values.ndim == 1 else np.fromiter(values, object)


def _from_xarray(cube: Any) -> Any:
    labels = [_labels_along(cube, dim) for dim in cube.dims]
    generic = {f"dim_{k}" for k in range(cube.ndim)}  # the names that xarray makes up
    dims = [None if dim in generic else str(dim) for dim in cube.dims]
    found = Labelled(cube.to_numpy(), tuple(labels), tuple(dims))
    return found.to_pandas() if cube.ndim in (1, 2) and cube.dtype != object else found


def _labels_along(cube: Any, dim: Any) -> pd.Index | None:
    """The dimension's index or, if it has none, its one coordinate that holds distinct names."""
    if dim in cube.indexes:
        index = cube.indexes[dim]
        return pd.Index(index.to_numpy()) if isinstance(index, pd.RangeIndex) else index
    along = [pd.Index(own.to_numpy()) for own in cube.coords.values() if own.dims == (dim,)]
    names = [own for own in along if own.is_unique and own.inferred_type == "string"]
    return names[0] if len(names) == 1 else None


def _from_mne(recording: Any) -> Labelled:
    """A trigger channel holds the events, so it is left out. A channel marked as bad is missing."""
    if not getattr(recording, "preload", True):
        recording = recording.copy()  # loading drops the bad epochs in place
    kinds = zip(recording.ch_names, recording.get_channel_types(), strict=True)
    channels = pd.Index([channel for channel, kind in kinds if kind != "stim"])
    values = recording.get_data(picks=channels.tolist())
    if (bad := channels.isin(recording.info["bads"])).any():
        values = np.where(bad[:, None], np.nan, values)
    labels = channels, pd.Index(recording.times)
    if values.ndim == 2:
        return Labelled(values, labels, ("channel", "time"))
    epochs = None if recording.metadata is None else recording.metadata.index
    return Labelled(values, (epochs, *labels), ("epoch", "channel", "time"))
