"""The observed entries of one binary matrix."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from smmk.inputs.labels import (
    as_text,
    names_of,
    order_of,
)
from smmk.inputs.matrices import Layout
from smmk.runtime.arrays import Array

Labels = tuple[pd.Index | None, pd.Index | None]

_MIRRORED_BY_ACCIDENT = 0.05  # the share of edges that a triangle may have on both sides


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
        same = rows is None or columns is None or as_text(rows).equals(as_text(columns))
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

    def without_blanks(self) -> "Entries":
        """If a full array has each edge once, as a triangle does, the other zeros are blanks."""
        ones = self.values == 1
        edges = ones & (self.pairs[:, 0] != self.pairs[:, 1])
        mirrors = pd.Index(self.keys(flipped=True))
        faces_edge = mirrors.isin(self.keys()[edges])
        twice = np.count_nonzero(edges & faces_edge)
        if twice > _MIRRORED_BY_ACCIDENT * np.count_nonzero(edges) or not faces_edge.any():
            return self
        blank = ~ones & (faces_edge | ~mirrors.isin(self.keys()))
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
