"""Samples of matrices."""

from dataclasses import replace
from textwrap import shorten
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array

from smmk.data.containers import gathered
from smmk.data.labelled import RESHAPE_HINT, Labelled
from smmk.data.labels import names_of, order_of_features
from smmk.data.layout import Layout
from smmk.data.networks import made_whole
from smmk.runtime.arrays import Array

_LONGEST_MESSAGE = 500


def read_matrices(X: Any, shape: tuple[int, int] | None = None) -> tuple[Labelled, Layout]:
    """X as (n, d1, d2) in its own dtype, copied only if need be. Its values are not checked.

    With a `shape`, a table's lines are such matrices, row by row.
    """
    X, flat = _checked(gathered(X))
    rows, columns = map(names_of, X.labels[1:])
    named = None not in X.dims[1:] and X.dims[1] != X.dims[2]
    layout = Layout(X.shape[1:], rows, columns, flat, list(X.dims[1:]) if named else None)  # type: ignore[arg-type]
    if shape is None or layout.shape == shape:
        return X, layout
    if not flat or X.shape[1] != shape[0] * shape[1]:
        given = f"{X.shape[1]} features" if flat else f"matrices of shape {layout.shape}"
        raise ValueError(f"X has {given}, but shape={shape} needs {shape[0] * shape[1]} features.")
    return _reshaped(X, shape), Layout(shape, features=rows, tabular=True)


def _reshaped(X: Labelled, shape: tuple[int, int]) -> Labelled:
    return Labelled(
        X.values.reshape(-1, *shape), (X.labels[0], None, None), (X.dims[0], None, None)
    )


def _checked(X: Labelled) -> tuple[Labelled, bool]:
    """With real numbers on three axes; and whether it had only two."""
    values = X.values
    if values.dtype == object and pd.isna(values).any():
        values = np.where(pd.isna(values), np.nan, values)
    if np.ma.isMaskedArray(values):
        values = np.ma.filled(values * 1.0, np.nan) if np.ma.is_masked(values) else values.data
    try:
        values = check_array(values, allow_nd=True, ensure_all_finite=False, input_name="X")
    except ValueError as error:  # scikit-learn's messages quote the data, at any length
        raise ValueError(shorten(str(error), _LONGEST_MESSAGE)) from None
    if values.ndim > 3 or not values.size:
        raise ValueError(f"X must have shape (n, d1, d2) with no empty axis; got {values.shape}.")
    if values.dtype.kind not in "biuf":
        raise ValueError(f"X must hold real numbers, not {values.dtype}.")
    if values.ndim == 3:
        return replace(X, values=values), False
    return Labelled(values[:, :, None], (*X.labels, None), (*X.dims, None)), True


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


class _InLayout(Labelled):
    """Matrices that `read_like` has read, which need not be read again."""


def read_like(X: Any, fitted: Layout, owner: str) -> Labelled:
    """New matrices in the fitted shape. Labelled ones are put in the fitted order, and any rows or
    columns that they lack are missing. Networks are made whole."""
    if isinstance(X, _InLayout):
        return X
    X, flat = _checked(gathered(X, fitted))
    if not flat:
        return _InLayout(**vars(_placed(X, fitted, owner)))
    table = fitted
    if fitted.tabular:
        table = Layout((fitted.shape[0] * fitted.shape[1], 1), fitted.features, flat=True)
    _check_shape(X.shape, table, owner, flat)
    order = order_of_features(X.labels[1], table.rows, "features")
    features = None if X.labels[1] is None else X.labels[1][order]
    X = replace(X, values=X.values[:, order], labels=(X.labels[0], features, None))
    if fitted.tabular:
        X = _placed(_reshaped(X, fitted.shape), fitted, owner)
    return _InLayout(**vars(X))


def _placed(X: Labelled, fitted: Layout, owner: str) -> Labelled:
    if X.shape[1:] == fitted.shape[::-1]:
        _check_shape(X.shape, fitted, owner, flat=False)  # which says that they are transposed
    places = [fitted.places(axis, X.labels[axis + 1], "X") for axis in range(2)]
    lengths = [X.shape[k + 1] if own is None else fitted.shape[k] for k, own in enumerate(places)]
    _check_shape((X.shape[0], *lengths), fitted, owner, flat=False)
    values, labels = X.values, list(X.labels)
    for axis, own in enumerate(places, 1):
        if own is None:
            labels[axis] = None
        elif len(own) < fitted.shape[axis - 1]:
            whole = np.full(
                (*values.shape[:axis], lengths[axis - 1], *values.shape[axis + 1 :]), np.nan
            )
            whole.swapaxes(0, axis)[own] = values.swapaxes(0, axis)
            typed = np.array(fitted.names(axis - 1), object)
            typed[own] = labels[axis]
            values, labels[axis] = whole, pd.Index(typed.tolist())
        elif (np.diff(own) < 0).any():
            values, labels[axis] = values.take(own.argsort(), axis), labels[axis][own.argsort()]  # type: ignore[index]
    values = made_whole(values) if fitted.symmetric else values
    return replace(X, values=values, labels=tuple(labels))


def _check_shape(given: tuple[int, ...], fitted: Layout, owner: str, flat: bool) -> None:
    (d1, d2), shape = fitted.shape, given[1:]
    if shape == fitted.shape:
        return
    if d2 == shape[1] == 1:
        raise ValueError(
            f"X has {shape[0]} features, but {owner} is expecting {d1} features as input."
        )
    hint = ""
    if shape == (d2, d1):
        hint = " They seem to be transposed."
    elif given == (d1, d2, 1):
        hint = " For a single matrix, pass [X]."
    elif given[:2] == (d1, d2):
        hint = " The samples seem to be on the last axis: pass np.moveaxis(X, -1, 0)."
    elif flat:
        hint = f" {RESHAPE_HINT}"
    raise ValueError(f"X has matrices of shape {shape}, but {owner} takes {(d1, d2)}.{hint}")
