"""The observed entries of one binary matrix, from any of the forms that it may come in."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from smmk.arrays import Array
from smmk.limits import MAX_DENSE_BYTES, MAX_SIDE, check_bytes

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
        aligned, (rows, columns) = self, self.labels
        if (
            rows is not None
            and columns is not None
            and rows.is_unique
            and set(rows) == set(columns)
        ):
            moved = rows.get_indexer(columns)[self.pairs[:, 1]]
            aligned = replace(self, pairs=np.column_stack([self.pairs[:, 0], moved]))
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
        own = self.take(np.flatnonzero(self.pairs[:, 0] != self.pairs[:, 1]))
        lone = ~pd.Index(own.keys(flipped=True)).isin(own.keys())
        pairs = np.asfortranarray(np.concatenate([own.pairs, own.pairs[lone, ::-1]]))
        return replace(own, pairs=pairs, values=np.concatenate([own.values, own.values[lone]]))


def read_entries(
    Y: Any, shape: tuple[int, int] | None = None, unstored: str = "missing", network: bool = False
) -> Entries:
    """`network` makes triplets draw their rows and columns from one set of nodes."""
    if isinstance(Y, pd.DataFrame) and set(Y.columns) == set(_TRIPLET_COLUMNS):
        return _from_triplets([Y[name] for name in _TRIPLET_COLUMNS], shape, unstored, network)
    if isinstance(Y, tuple) and len(Y) == 3 and all(np.ndim(part) == 1 for part in Y):
        return _from_triplets(Y, shape, unstored, network)
    if isinstance(Y, list) and Y and all(isinstance(row, tuple) and len(row) == 3 for row in Y):
        return _from_triplets(list(zip(*Y, strict=True)), shape, unstored, network)
    if sparse.issparse(Y):
        stored = Y.tocoo()
        return _from_triplets((stored.row, stored.col, stored.data), Y.shape, unstored, False)
    labels: Labels = (Y.index, Y.columns) if isinstance(Y, pd.DataFrame) else (None, None)
    matrix = _numbers(Y)
    if matrix.ndim != 2 or shape not in (None, matrix.shape):
        raise ValueError(
            f"Y must be a matrix{f' of shape {shape}' if shape else ''}; got {matrix.shape}."
        )
    seen = ~np.isnan(matrix)
    pairs = np.empty((np.count_nonzero(seen), 2), np.uint32, order="F")
    pairs[:, 0] = np.repeat(np.arange(len(matrix), dtype=np.uint32), seen.sum(axis=1))
    pairs[:, 1] = np.broadcast_to(np.arange(matrix.shape[1], dtype=np.uint32), matrix.shape)[seen]
    return _binary(Entries(pairs, matrix[seen], (matrix.shape[0], matrix.shape[1]), labels))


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

    for k in np.flatnonzero(~ones & ~zeros & (values != -1))[:1]:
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
    rows, columns, values = pd.Index(parts[0]), pd.Index(parts[1]), _numbers(parts[2])
    if not len(rows) == len(columns) == len(values) or not len(values):
        raise ValueError(f"Triplets need equal, non-zero lengths; got {[len(p) for p in parts]}.")
    if rows.hasnans or columns.hasnans:
        raise ValueError("A triplet's row or column is missing.")
    (rows, row_labels), (columns, column_labels) = _coded(rows), _coded(columns)
    if row_labels is not None and column_labels is not None and network:
        nodes = row_labels.union(column_labels)
        rows, columns = (
            nodes.get_indexer(row_labels)[rows],
            nodes.get_indexer(column_labels)[columns],
        )
        row_labels = column_labels = nodes
    labels = row_labels, column_labels
    needed = [
        int(index.max()) + 1 if named is None else len(named)
        for index, named in zip((rows, columns), labels, strict=True)
    ]
    shape = shape or ((max(needed), max(needed)) if network else (needed[0], needed[1]))
    if any(
        n > size or (named is not None and n != size)
        for n, size, named in zip(needed, shape, labels, strict=True)
    ):
        raise ValueError(f"The triplets need the shape {tuple(needed)}, not {shape}.")
    if max(shape) > MAX_SIDE:
        raise ValueError(
            f"Y would have shape {shape}, over the limit of {MAX_SIDE:,} rows or columns. "
            "Integers are read as positions; pass identifiers as strings."
        )
    pairs = np.asfortranarray(np.column_stack([rows, columns]), np.uint32)
    entries = Entries(pairs, values, shape, labels)
    if np.isnan(values).any():
        entries = entries.take(np.flatnonzero(~np.isnan(values)))
    entries = _binary(entries)
    if unstored == "missing":
        off_diagonal = entries.values[entries.pairs[:, 0] != entries.pairs[:, 1]]
        if len(off_diagonal) and off_diagonal.all():
            raise ValueError(
                "The stored entries are all ones, and entries that are not stored count as "
                "missing, so there is nothing to tell apart. If they are zeros, "
                "pass unstored='zero'."
            )
        return entries
    check_bytes(
        100.0 * shape[0] * shape[1], MAX_DENSE_BYTES, "unstored='zero'", "Sample the zeros."
    )
    absent = np.ones(shape, bool)
    absent[rows, columns] = False
    zeros = np.argwhere(absent).astype(np.uint32)
    pairs = np.asfortranarray(np.concatenate([entries.pairs, zeros]))
    return replace(
        entries, pairs=pairs, values=np.concatenate([entries.values, np.zeros(len(zeros))])
    )


def _coded(index: pd.Index) -> tuple[Array, pd.Index | None]:
    """Whole numbers are positions. Anything else is a label."""
    if index.dtype.kind in "iuf" and index.min() >= 0 and not (index.to_numpy() % 1).any():
        return index.to_numpy(np.int64), None
    codes, labels = pd.factorize(index.to_numpy(), sort=True)
    return codes, pd.Index(labels)
