"""Samples of matrices."""

from dataclasses import dataclass, replace
from textwrap import shorten
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array

from smmk.inputs.containers import RESHAPE_HINT, NamedMatrices, gathered, real_values
from smmk.inputs.labels import (
    Names,
    are_whole_numbers,
    as_text,
    is_data_array,
    names_of,
    order_of,
    places_of,
)
from smmk.runtime.arrays import Array
from smmk.runtime.parallel import in_slices

_LONGEST_MESSAGE = 500


@dataclass(frozen=True)
class Layout:
    """The shape of one matrix, and the names of its rows and columns where it has any."""

    shape: tuple[int, int]
    rows: Names = None
    columns: Names = None
    flat: bool = False  # whether the samples came as vectors, in an (n, d) table
    axes: list[str] | None = None  # what the rows and the columns are, such as channel and time
    tabular: bool = False  # whether they came as the lines of a table, with a `shape`
    features: Names = None  # the columns of that table

    def names(self, axis: int, first: int = 0) -> list[str]:
        return (self.rows, self.columns)[axis] or [str(k + first) for k in range(self.shape[axis])]


def read_matrices(X: Any, shape: tuple[int, int] | None = None) -> tuple[Array, Layout]:
    """An (n, d1, d2) view of X in its own dtype. Its values are not checked.

    With a `shape`, a table's lines are such matrices, row by row.
    """
    X, layout = _read(X)
    if shape is None or layout.shape == shape:
        return X, layout
    if not layout.flat or X[0].size != shape[0] * shape[1]:
        given = f"{X[0].size} features" if layout.flat else f"matrices of shape {layout.shape}"
        raise ValueError(f"X has {given}, but shape={shape} needs {shape[0] * shape[1]} features.")
    return X.reshape(len(X), *shape), Layout(shape, features=layout.rows, tabular=True)


def _read(X: Any) -> tuple[Array, Layout]:
    X, rows, columns, axes = gathered(X), None, None, None
    if isinstance(X, NamedMatrices):
        X, rows, columns, axes = X.values, X.rows, X.columns, X.axes
    elif isinstance(X, pd.DataFrame):
        X, rows = real_values(X, "X"), names_of(X.columns)
    elif isinstance(X, pd.Series) and X.index.nlevels > 1:
        raise ValueError(
            f"The index of X has {X.index.nlevels} levels. A long table needs three: the sample, "
            "the row and the column."
        )
    if getattr(X, "dtype", None) == np.dtype("O") and pd.isna(X).any():
        X = np.where(pd.isna(X), np.nan, X)
    if np.ma.isMaskedArray(X):
        X = np.ma.filled(X * 1.0, np.nan) if np.ma.is_masked(X) else X.data
    try:
        X = check_array(X, allow_nd=True, ensure_all_finite=False, input_name="X")
    except ValueError as error:  # scikit-learn's messages quote the data, at any length
        raise ValueError(shorten(str(error), _LONGEST_MESSAGE)) from None
    if X.ndim > 3 or not X.size:
        raise ValueError(f"X must have shape (n, d1, d2) with no empty axis; got {X.shape}.")
    if X.dtype.kind not in "biuf":
        raise ValueError(f"X must hold real numbers, not {X.dtype}.")
    matrices = X.reshape(*X.shape[:2], -1)
    return matrices, Layout(matrices.shape[1:], rows, columns, X.ndim == 2, axes)


def has_holes(X: Array) -> bool:
    """Whether any entry is missing. Infinity is refused."""
    if X.dtype.kind != "f":
        return False
    with np.errstate(all="ignore"):
        totals = in_slices(lambda first, last: X[first:last].sum(), len(X), work=X.size / 2)
        if np.isfinite(sum(totals)):
            return False
    if (infinite := np.isinf(X)).any():
        sample, row, column = np.unravel_index(infinite.argmax(), X.shape)
        raise ValueError(
            f"X contains infinity, first in sample {sample} at row {row}, column {column}. "
            "If it stands for a missing value, make it NaN."
        )
    return bool(np.isnan(X).any())


def check_scale(X: Array) -> None:
    size = np.abs(X[:8].astype(float)).max()
    if size and not 1e-100 < size < 1e100:
        raise ValueError(f"X has values of size {size:.1g}, too extreme to square. Rescale it.")


def check_length(X: Array, n: int) -> None:
    if len(X) != n:
        hint = ""
        if n == X.shape[2] or X.shape[1:] == (n, 1):
            hint = " The samples seem to be on the last axis: pass np.moveaxis(X, -1, 0)"
            hint += ", or transpose a DataArray."
        elif X.shape[2] == 1 and len(X) > n:
            hint = f" {RESHAPE_HINT}"
        raise ValueError(
            f"X holds {len(X)} matrices but y has {n} values; the lengths are inconsistent.{hint}"
        )


def read_like(X: Any, fitted: Layout, owner: str) -> Array:
    """New matrices in the fitted shape. Named ones are put in the fitted order, and any rows or
    columns that they lack are missing."""
    X, layout = _read(gathered(in_fitted_dims(X, fitted), (fitted.rows, fitted.columns)))
    if fitted.tabular and layout.flat:
        table = Layout((fitted.shape[0] * fitted.shape[1], 1), fitted.features, flat=True)
        return _matched(X, layout, table, owner).reshape(len(X), *fitted.shape)
    if fitted.axes and layout.axes == fitted.axes[::-1]:
        X, layout = X.swapaxes(1, 2), Layout(layout.shape[::-1], layout.columns, layout.rows)
    for axis, name in enumerate(() if fitted.flat or layout.flat else ("rows", "columns")):
        wanted = getattr(fitted, name)
        if (places := places_of(getattr(layout, name), wanted)) is not None:
            whole = np.full((*X.shape[: axis + 1], len(wanted), *X.shape[axis + 2 :]), np.nan)
            whole.swapaxes(0, axis + 1)[places] = X.swapaxes(0, axis + 1)
            X, layout = whole, replace(layout, shape=whole.shape[1:], **{name: wanted})
    return _matched(X, layout, fitted, owner)


def in_fitted_dims(X: Any, fitted: Layout) -> Any:
    """A DataArray may have its dimensions in any order, or be a single matrix."""
    if not (is_data_array(X) and fitted.axes and set(fitted.axes) <= set(map(str, X.dims))):
        return X
    dims = [next(dim for dim in X.dims if str(dim) == name) for name in fitted.axes]
    return X.transpose(..., *dims) if X.ndim > 2 else X.transpose(*dims).expand_dims("_sample")


def _matched(X: Array, layout: Layout, fitted: Layout, owner: str) -> Array:
    (d1, d2), shape = fitted.shape, layout.shape
    if shape != fitted.shape:
        if d2 == shape[1] == 1:
            raise ValueError(
                f"X has {shape[0]} features, but {owner} is expecting {d1} features as input."
            )
        hint = ""
        if shape == (d2, d1):
            hint = " They seem to be transposed."
        elif X.shape == (d1, d2, 1):
            hint = " For a single matrix, pass [X]."
        elif X.shape[:2] == (d1, d2):
            hint = " The samples seem to be on the last axis: pass np.moveaxis(X, -1, 0)."
        elif layout.flat:
            hint = f" {RESHAPE_HINT}"
        elif strangers := _strangers(layout.rows, fitted.rows) + _strangers(
            layout.columns, fitted.columns
        ):
            hint = f" The fit had no {strangers[0]!r}."
        raise ValueError(
            f"X has matrices of shape {shape}, but {owner} was fitted to {(d1, d2)}.{hint}"
        )
    for given, wanted in ((layout.rows, fitted.rows), (layout.columns, fitted.columns)):
        strangers = _strangers(given, wanted)
        if strangers and not fitted.flat and are_whole_numbers([*given, *wanted]):  # type: ignore[misc]
            raise ValueError(f"X has the label {strangers[0]!r}, which the fit did not have.")
    by_row = order_of(layout.rows, fitted.rows, "rows of X and of the training matrices")
    by_column = order_of(
        layout.columns, fitted.columns, "columns of X and of the training matrices"
    )
    return X[:, by_row][:, :, by_column]


def _strangers(given: Names, fitted: Names) -> list[str]:
    return sorted(set(as_text(given)) - set(as_text(fitted))) if given and fitted else []
