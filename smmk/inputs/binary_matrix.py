"""One binary matrix, from any of the forms that it may come in."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from smmk.inputs.containers import NamedMatrices
from smmk.inputs.entries import Entries, Labels
from smmk.inputs.labels import (
    in_sample_order,
    is_numbering,
    positions_of,
)
from smmk.inputs.matrices import Layout
from smmk.runtime.arrays import Array
from smmk.runtime.limits import MAX_DENSE_BYTES, MAX_SIDE, check_bytes

_TRIPLET_COLUMNS = ["row", "column", "value"]


def read_entries(
    Y: Any, shape: tuple[int, int] | None = None, unstored: str = "missing", network: bool = False
) -> Entries:
    """In a `network`, rows and columns are one set of nodes, and (i, j) also stands for (j, i)."""
    if sparse.issparse(Y):
        _check_shape(Y.shape, shape)
        stored = Y.tocoo()
        return _from_triplets((stored.row, stored.col, stored.data), Y.shape, unstored, network)
    if (parts := _triplet_parts(Y, shape)) is not None:
        return _from_triplets(parts, shape, unstored, network)
    labels: Labels = (None, None)
    if isinstance(Y, pd.DataFrame):
        labels = Y.index, Y.columns
    elif isinstance(Y, NamedMatrices):
        rows, columns = (
            None if names is None else pd.Index(names) for names in (Y.rows, Y.columns)
        )
        Y, labels = Y.values, (rows, columns)
    matrix = _numbers(Y)
    _check_shape(matrix.shape, shape)
    seen = ~np.isnan(matrix)
    pairs = np.empty((np.count_nonzero(seen), 2), np.uint32, order="F")
    pairs[:, 0] = np.repeat(np.arange(len(matrix), dtype=np.uint32), seen.sum(axis=1))
    pairs[:, 1] = np.broadcast_to(np.arange(matrix.shape[1], dtype=np.uint32), matrix.shape)[seen]
    entries = _binary(Entries(pairs, matrix[seen], (matrix.shape[0], matrix.shape[1]), labels))
    return entries.without_blanks() if network else entries


def read_entries_like(Y: Any, layout: Layout, unstored: str, network: bool) -> Entries:
    """The matrix of a fit again, in the fitted order."""
    entries = read_entries(Y, None, unstored, network)
    if entries.shape != layout.shape:  # as when triplets are positions, and leave some out
        entries = read_entries(Y, layout.shape, unstored, network)
    return entries.matched_to(layout, 0).matched_to(layout, 1)


def read_new_rows(Y: Any, layout: Layout, columns: pd.Index | None, unstored: str) -> Entries:
    """Rows in the columns of a fit, which has the labels `columns`."""
    if isinstance(Y, pd.Series):
        Y = Y.to_frame().T
    elif (parts := _triplet_parts(Y, layout.shape)) is not None:
        places = positions_of(np.asarray(parts[1]), columns, layout.shape[1], "column")
        return _from_triplets(
            (parts[0], places, parts[2]), (None, layout.shape[1]), unstored, False
        )
    elif np.ndim(Y) == 1:
        Y = np.ma.atleast_2d(Y)
    return read_entries(Y, unstored=unstored).matched_to(layout, 1)


def in_triplet_order(Y: Any, cv: Any) -> Any:
    """Fold labels for a frame of triplets follow its index."""
    return in_sample_order(Y, cv=cv)[0] if _is_triplet_frame(Y) else cv


def _is_triplet_frame(Y: Any) -> bool:
    return isinstance(Y, pd.DataFrame) and set(Y.columns) == set(_TRIPLET_COLUMNS)


def _check_shape(found: tuple[int, ...], shape: tuple[int, int] | None) -> None:
    if len(found) != 2 or shape not in (None, found):
        raise ValueError(f"Y must be a matrix{f' of shape {shape}' if shape else ''}; got {found}.")


def _triplet_parts(Y: Any, shape: tuple[int, int] | None) -> Any:
    """The rows, columns and values, if Y is in one of the forms of triplets."""
    if _is_triplet_frame(Y):
        return [Y[name] for name in _TRIPLET_COLUMNS]
    if isinstance(Y, tuple) and len(Y) == 3 and all(np.ndim(part) == 1 for part in Y):
        parts: tuple = Y
    elif isinstance(Y, list) and Y and all(isinstance(row, tuple) and len(row) == 3 for row in Y):
        parts = tuple(zip(*Y, strict=True))
    else:
        return None
    if shape is None and all(
        pd.Index(part).dropna().isin([-1, 0, 1, False, True]).all() for part in parts[:2]
    ):
        raise ValueError(
            "Y could be triplets, or a binary matrix made of tuples. Pass shape= with triplets, "
            "or np.array(Y) for a matrix."
        )
    return in_sample_order(None, rows=parts[0], columns=parts[1], values=parts[2])


def _numbers(values: Any) -> Array:
    """Floats, with NaN for missing values and infinity for what is no number."""
    if np.ma.isMaskedArray(values):
        return np.where(np.ma.getmaskarray(values), np.nan, _numbers(values.data))
    values = np.asarray(values)
    if values.dtype.kind in "biuf":
        return values.astype(float, copy=False)
    flat = pd.Series(values.ravel(), dtype=object)
    numbers = flat.map(
        lambda v: (
            float(v) if isinstance(v, (int, float, np.integer, np.floating, np.bool_)) else np.inf
        )
    )
    return numbers.mask(flat.isna()).to_numpy(float).reshape(values.shape)


def _binary(entries: Entries) -> Entries:
    values = entries.values
    ones, zeros = values == 1, values == 0
    if np.count_nonzero(ones) + np.count_nonzero(zeros) == len(values):
        return entries

    def place(k: int | np.integer) -> str:
        row, column = (
            int(index) if labels is None else labels.tolist()[index]
            for index, labels in zip(entries.pairs[k], entries.labels, strict=True)
        )
        return f"row {row!r}, column {column!r}"

    strange = ~ones & ~zeros & (values != -1)
    if strange.any():
        k = strange.argmax()
        found = f"the value {values[k]:g}" if np.isfinite(values[k]) else "text or infinity"
        hint = " Pass triplets as a tuple (rows, columns, values)." if entries.shape[1] == 3 else ""
        raise ValueError(
            f"Y has {found} at {place(k)}; use 0/1, -1/1 or booleans, and NaN for missing.{hint}"
        )
    if zeros.any():
        raise ValueError(
            f"Y has both 0 (at {place(zeros.argmax())}) and -1 (at {place(values.argmin())}). "
            "If one of them means missing, replace it with NaN."
        )
    return replace(entries, values=ones.astype(float))


def _from_triplets(parts: Any, shape: tuple | None, unstored: str, network: bool) -> Entries:
    listed = _listed(parts, shape, network)
    entries = _binary(listed.take(np.flatnonzero(~np.isnan(listed.values))))
    if unstored == "zero":
        return _with_zeros(entries, listed.pairs, network)
    off_diagonal = entries.values[entries.pairs[:, 0] != entries.pairs[:, 1]]
    if len(off_diagonal) and off_diagonal.all():
        raise ValueError(
            "The stored entries are all ones, and entries that are not stored count as "
            "missing, so there is nothing to tell apart. If they are zeros, "
            "pass unstored='zero'."
        )
    return entries


def _listed(parts: Any, shape: tuple | None, network: bool) -> Entries:
    """The triplets as they stand, with any values."""
    rows, columns, values = pd.Index(parts[0]), pd.Index(parts[1]), _numbers(parts[2])
    if not len(rows) == len(columns) == len(values) or not len(values):
        raise ValueError(f"Triplets need equal, non-zero lengths; got {[len(p) for p in parts]}.")
    if pd.isna(rows.to_numpy()).any() or pd.isna(columns.to_numpy()).any():
        raise ValueError("A triplet's row or column is missing.")
    sizes = shape or (None, None)
    if network and sizes[0] == sizes[1]:
        codes, nodes, size = _coded(rows.append(columns), sizes[0], "rows")
        pairs, labels, shape = codes.reshape(2, -1).T, (nodes, nodes), (size, size)
    else:
        by_row, row_labels, d1 = _coded(rows, sizes[0], "rows")
        by_column, column_labels, d2 = _coded(columns, sizes[1], "columns")
        pairs, labels = np.column_stack([by_row, by_column]), (row_labels, column_labels)
        shape = d1, d2
    if max(shape) > MAX_SIDE:
        raise ValueError(
            f"Y would have shape {shape}, over the limit of {MAX_SIDE:,} rows or columns."
        )
    return Entries(np.asfortranarray(pairs, np.uint32), values, shape, labels)


def _coded(index: pd.Index, size: int | None, side: str) -> tuple[Array, pd.Index | None, int]:
    """Positions, labels and their number. Whole numbers are positions only in a given `size`."""
    if size is not None and index.dtype.kind in "iuf":
        numbers = index.to_numpy()
        if numbers.min() < 0 or numbers.max() >= size or (numbers % 1).any():
            raise ValueError(
                f"With shape=, the {side} are positions from 0 to {size - 1}, but they run from "
                f"{numbers.min()} to {numbers.max()}. If they are identifiers, leave shape out."
            )
        return numbers.astype(np.int64), None, size
    codes, labels = pd.factorize(index, sort=True)  # which keeps the order of categories
    labels = labels.to_numpy()
    if size not in (None, len(labels)):
        raise ValueError(f"The triplets have {len(labels)} {side}, not {size}.")
    if labels.dtype.kind == "f" and not (labels % 1).any():
        labels = labels.astype(np.int64)
    # The labels 0, 1, 2, ... with no gap say no more than the positions do.
    plain = labels.dtype.kind in "iu" and is_numbering(labels)
    return codes, None if plain else pd.Index(labels).infer_objects(), len(labels)


def _with_zeros(entries: Entries, listed: Array, network: bool) -> Entries:
    d1, d2 = entries.shape
    check_bytes(100.0 * d1 * d2, MAX_DENSE_BYTES, "unstored='zero'", "Sample the zeros.")
    absent = np.ones(entries.shape, bool)
    absent[tuple(listed.T)] = False
    if network and d1 == d2:
        absent = absent & absent.T
    zeros = np.argwhere(absent).astype(np.uint32)
    pairs = np.asfortranarray(np.concatenate([entries.pairs, zeros]))
    values = np.concatenate([entries.values, np.zeros(len(zeros))])
    return replace(entries, pairs=pairs, values=values)
