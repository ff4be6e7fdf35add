"""The observed entries of one binary matrix, from any of the forms that it may come in."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from smmk.inputs.labels import in_sample_order, is_numbering, names_of, order_of
from smmk.inputs.matrices import Layout, NamedMatrices
from smmk.runtime.arrays import Array
from smmk.runtime.limits import MAX_DENSE_BYTES, MAX_SIDE, check_bytes

Labels = tuple[pd.Index | None, pd.Index | None]

_TRIPLET_COLUMNS = ["row", "column", "value"]


@dataclass(frozen=True)
class Entries:
    pairs: Array  # (n, 2), each column contiguous
    values: Array  # 0.0 or 1.0
    shape: tuple[int, int]
    labels: Labels = (None, None)

    def take(self, index: Array) -> "Entries":
        return replace(self, pairs=np.asfortranarray(self.pairs[index]), values=self.values[index])

    def dense(self) -> Array:
        """The mean of the trials at each entry, NaN where there were none."""
        cells, size = np.ravel_multi_index(tuple(self.pairs.T), self.shape), np.prod(self.shape)
        counts = np.bincount(cells, minlength=size)
        return (np.bincount(cells, self.values, size) / np.where(counts, counts, np.nan)).reshape(
            self.shape
        )

    def keys(self, flipped: bool = False) -> Array:
        rows, columns = self.pairs.T[::-1] if flipped else self.pairs.T
        return rows.astype(np.int64) * max(self.shape) + columns

    def unordered_pairs(self) -> Array:
        """A label that (i, j), (j, i) and their repeats share. In a wide matrix, repeats only."""
        if self.shape[0] != self.shape[1]:
            return pd.factorize(self.keys())[0]
        aligned = self._with_columns_like_rows()
        return pd.factorize(np.minimum(aligned.keys(), aligned.keys(flipped=True)))[0]

    def _one_set_of_nodes(self) -> bool:
        rows, columns = self.labels
        same = rows is None or columns is None or rows.equals(columns)
        return self.shape[0] == self.shape[1] and same

    def looks_symmetric(self) -> bool:
        """Whether all mirrored entries agree, and they are too many for that to be chance."""
        if not self._one_set_of_nodes():
            return False
        corner = self.take(np.flatnonzero((self.pairs[:, 0] | self.pairs[:, 1]) < 64))
        for part in (corner, self):  # the corner settles most matrices at once
            means = pd.Series(part.values).groupby(part.keys()).mean()
            above = np.unique(part.keys()[part.pairs[:, 0] < part.pairs[:, 1]])
            size = max(self.shape)
            own, mirror = (
                means[above].to_numpy(),
                means.reindex(above % size * size + above // size),
            )
            seen = mirror.notna().to_numpy()
            if (own[seen] != mirror.to_numpy()[seen]).any():
                return False
        return min((own[seen] > 0).sum(), (own[seen] < 1).sum()) >= 3

    def mirrored(self) -> "Entries":
        """Without the diagonal, and with (j, i) added wherever only (i, j) was observed."""
        if not self._one_set_of_nodes():
            raise ValueError(
                "symmetric=True needs a square Y with the same rows and columns in the same "
                f"order; got shape {self.shape}."
            )
        own = self.take(np.flatnonzero(self.pairs[:, 0] != self.pairs[:, 1]))._without_blanks()
        lone = ~pd.Index(own.keys(flipped=True)).isin(own.keys())
        pairs = np.asfortranarray(np.concatenate([own.pairs, own.pairs[lone, ::-1]]))
        return replace(own, pairs=pairs, values=np.concatenate([own.values, own.values[lone]]))

    def _without_blanks(self) -> "Entries":
        """If each edge is written once, as in a triangle, the zero that faces it is a blank."""
        edges = self.values == 1
        faces_edge = pd.Index(self.keys(flipped=True)).isin(self.keys()[edges])
        if (faces_edge & edges).any():
            return self
        blank = faces_edge
        above = self.pairs[:, 0] < self.pairs[:, 1]
        for triangle in (above, ~above):
            # The empty half of a triangle also faces the missing entries, and must not fill them.
            if edges.any() and not edges[triangle].any() and faces_edge.any():
                blank = triangle
        return self.take(np.flatnonzero(~blank))

    def reordered(self, axis: int, order: Array | slice) -> "Entries":
        """With the rows (or columns) taken in the given order."""
        if isinstance(order, slice):
            return self
        pairs, labels = self.pairs.copy(order="F"), list(self.labels)
        pairs[:, axis] = np.argsort(order)[pairs[:, axis]]
        labels[axis] = self.labels[axis][order]  # type: ignore[index]
        return replace(self, pairs=pairs, labels=(labels[0], labels[1]))

    def _with_columns_like_rows(self) -> "Entries":
        """A network whose columns list its nodes in another order than its rows, put in one."""
        rows, columns = self.labels
        if rows is None or columns is None or not (rows.is_unique and columns.is_unique):
            return self
        if set(rows) != set(columns):
            return self
        return self.reordered(1, order_of(columns, rows, "rows and columns of Y"))

    def matched_to(self, layout: Layout, axis: int) -> "Entries":
        """With the rows (or columns) in the order of a fit's."""
        side, size = ("rows", "columns")[axis], layout.shape[axis]
        if self.shape[axis] != size:
            raise ValueError(f"Y has {self.shape[axis]} {side}; the fit has {size}.")
        wanted = (layout.rows, layout.columns)[axis]
        order = order_of(names_of(self.labels[axis]), wanted, f"{side} of Y and of the fit")
        return self.reordered(axis, order)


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
    return _binary(Entries(pairs, matrix[seen], (matrix.shape[0], matrix.shape[1]), labels))


def read_entries_like(Y: Any, layout: Layout, unstored: str, network: bool) -> Entries:
    """The matrix of a fit again, in the fitted order."""
    entries = read_entries(Y, None, unstored, network)
    if entries.shape != layout.shape:  # as when triplets are positions, and leave some out
        entries = read_entries(Y, layout.shape, unstored, network)
    return entries.matched_to(layout, 0).matched_to(layout, 1)


def _check_shape(found: tuple[int, ...], shape: tuple[int, int] | None) -> None:
    if len(found) != 2 or shape not in (None, found):
        raise ValueError(f"Y must be a matrix{f' of shape {shape}' if shape else ''}; got {found}.")


def _triplet_parts(Y: Any, shape: tuple[int, int] | None) -> Any:
    """The rows, columns and values, if Y is in one of the forms of triplets."""
    if isinstance(Y, pd.DataFrame) and set(Y.columns) == set(_TRIPLET_COLUMNS):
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
        hint = " Pass triplets as a tuple (rows, columns, values)." * (entries.shape[1] == 3)
        raise ValueError(
            f"Y has {found} at {place(k)}; use 0/1, -1/1 or booleans, and NaN for missing.{hint}"
        )
    if zeros.any():
        raise ValueError(
            f"Y has both 0 (at {place(zeros.argmax())}) and -1 (at {place(values.argmin())}). "
            "If one of them means missing, replace it with NaN."
        )
    return replace(entries, values=ones.astype(float))


def _from_triplets(
    parts: Any, shape: tuple[int, int] | None, unstored: str, network: bool
) -> Entries:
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


def _listed(parts: Any, shape: tuple[int, int] | None, network: bool) -> Entries:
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
    codes, labels = pd.factorize(index.to_numpy(), sort=True)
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
