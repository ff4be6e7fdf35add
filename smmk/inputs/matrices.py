"""Samples of matrices."""

from collections.abc import Mapping
from dataclasses import dataclass
from textwrap import shorten
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array

from smmk.inputs.labels import Names, names_of, order_of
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

    def names(self, axis: int, first: int = 0) -> list[str]:
        return (self.rows, self.columns)[axis] or [str(k + first) for k in range(self.shape[axis])]


@dataclass(frozen=True)
class NamedMatrices:
    """An (n, d1, d2) array with names, as R has, without the cost of n DataFrames."""

    values: Array
    rows: Names
    columns: Names


def _is_sequence_of_matrices(X: Any) -> bool:
    boxed = isinstance(X, (list, tuple)) or getattr(X, "dtype", None) == np.dtype("O")
    if not boxed or not len(X):
        return False
    first = next(iter(X))
    return isinstance(first, pd.Series) or np.ndim(first) == 2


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
        raise ValueError(f"{name} must hold real numbers: {error}.") from None


def _stack(matrices: list) -> tuple[Any, Names, Names]:
    """Labelled matrices (or vectors) are put in the order of the first of them."""
    shapes = [np.shape(matrix) for matrix in matrices]
    for k, shape in enumerate(shapes):
        if shape != shapes[0]:
            raise ValueError(
                f"The matrices in X differ in shape: X[0] is {shapes[0]} but X[{k}] is {shape}."
            )
    labelled = [k for k, m in enumerate(matrices) if isinstance(m, (pd.DataFrame, pd.Series))]
    arrays = [matrix.toarray() if sparse.issparse(matrix) else matrix for matrix in matrices]
    if not labelled:
        return np.ma.stack(arrays), None, None
    first = labelled[0]
    names = [names_of(axis) for axis in matrices[first].axes]
    for k in labelled:
        arrays[k] = real_values(matrices[k], f"X[{k}]")
        for axis, labels in enumerate(matrices[k].axes):
            if not labels.equals(matrices[first].axes[axis]):
                what = f"{('rows', 'columns')[axis]} of X[{first}] and X[{k}]"
                order = order_of(names_of(labels), names[axis], what)
                arrays[k] = arrays[k].take(np.arange(len(labels))[order], axis)
    return np.ma.stack(arrays), names[0], names[1] if len(names) > 1 else None


def read_matrices(X: Any) -> tuple[Array, Layout]:
    """An (n, d1, d2) view of X in its own dtype. Its values are not checked."""
    rows = columns = None
    if isinstance(X, Mapping) and not sparse.issparse(X):
        raise ValueError("X is a dict. Pass list(X.values()), in the order of y.")
    if isinstance(X, NamedMatrices):
        X, rows, columns = X.values, X.rows, X.columns
    elif isinstance(X, pd.DataFrame):
        X, rows = real_values(X, "X"), names_of(X.columns)
    elif _is_sequence_of_matrices(X):
        X, rows, columns = _stack(list(X))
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
    return matrices, Layout(matrices.shape[1:], rows, columns, flat=X.ndim == 2)


def check_finite(X: Array) -> None:
    if X.dtype.kind != "f":
        return
    with np.errstate(all="ignore"):
        totals = in_slices(lambda first, last: X[first:last].sum(), len(X), work=X.size / 2)
        if np.isfinite(sum(totals)):
            return
    for k, matrix in enumerate(X):
        if not np.isfinite(matrix).all():
            row, column = np.argwhere(~np.isfinite(matrix))[0]
            found = "NaN" if np.isnan(matrix[row, column]) else "infinity"
            raise ValueError(
                f"X contains {found}, first in sample {k} at row {row}, column {column}. "
                "Impute or drop missing values first."
            )


def check_scale(X: Array) -> None:
    size = np.abs(X[:8].astype(float)).max()
    if size and not 1e-100 < size < 1e100:
        raise ValueError(f"X has values of size {size:.1g}, too extreme to square. Rescale it.")


def check_length(X: Array, n: int) -> None:
    if len(X) != n:
        hint = ""
        if n == X.shape[2] or X.shape[1:] == (n, 1):
            hint = " The samples seem to be on the last axis: pass np.moveaxis(X, -1, 0)."
        raise ValueError(
            f"X holds {len(X)} matrices but y has {n} values; the lengths are inconsistent.{hint}"
        )


def read_like(X: Any, fitted: Layout, owner: str) -> Array:
    """New matrices, which must have the fitted shape. Named ones are put in the fitted order."""
    X, layout = read_matrices(X)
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
        raise ValueError(
            f"X has matrices of shape {shape}, but {owner} was fitted to {(d1, d2)}.{hint}"
        )
    by_row = order_of(layout.rows, fitted.rows, "rows of X and of the training matrices")
    by_column = order_of(
        layout.columns, fitted.columns, "columns of X and of the training matrices"
    )
    return X[:, by_row][:, :, by_column]
