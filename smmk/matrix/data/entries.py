"""The observed entries of one binary matrix."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from smmk.data.labels import find, has_numbers, order_as_rows, same_labels, union_of
from smmk.data.structure import FEWEST_EDGES
from smmk.runtime.arrays import Array

Labels = tuple[pd.Index | None, pd.Index | None]

_MIRRORED_BY_ACCIDENT = 0.05  # the share of edges that a triangle may have on both sides
_CELLS_KEPT = 2000  # enough to meet another matrix of which one entry in 500 is observed
_SHARED_BY_ACCIDENT = 0.1  # of the labels; two kinds of thing may both have one called "other"
_LOOPS_BY_CHANCE = 3  # with as many expected, two kinds of thing have none one time in twenty


@dataclass(frozen=True)
class Entries:
    pairs: Array  # (n, 2), each column contiguous
    values: Array  # 0.0 or 1.0
    shape: tuple[int, int]
    labels: Labels = (None, None)

    def take(self, index: Array) -> Entries:
        return replace(self, pairs=np.asfortranarray(self.pairs[index]), values=self.values[index])

    def in_order(self) -> Entries:
        """Sorted, so that the order in which they were given is immaterial."""
        return self.take(np.argsort(2 * self.keys() + (self.values > 0), kind="stable"))

    def transposed(self) -> Entries:
        pairs = np.asfortranarray(self.pairs[:, ::-1])
        return Entries(pairs, self.values, self.shape[::-1], self.labels[::-1])

    def names(self, axis: int) -> pd.Index:
        """The labels or, if there are none, the positions."""
        labels = self.labels[axis]
        return pd.RangeIndex(self.shape[axis]) if labels is None else labels

    def fingerprint(self) -> Array:
        """A sum by which the same entries are known again, in any order."""
        return np.array([np.sin(2.0 * self.keys() + self.values).sum()])

    def some_cells(self) -> Array:
        """The keys of a few of the entries, which say where they are but not what they hold."""
        keys = np.sort(self.keys())
        return keys[:: -(-len(keys) // _CELLS_KEPT)]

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
        aligned = self.with_columns_as_rows()
        return pd.factorize(np.minimum(aligned.keys(), aligned.keys(flipped=True)))[0]

    def _one_set_of_nodes(self) -> bool:
        rows, columns = self.labels
        same = rows is None or columns is None or same_labels(rows, columns)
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

    def mirrored(self) -> Entries:
        """Without the diagonal, and with (j, i) added wherever only (i, j) was observed."""
        if not self._one_set_of_nodes():
            raise ValueError(
                "symmetric=True needs a square Y whose rows and columns are the same nodes; "
                f"got shape {self.shape}."
            )
        own = self.take(np.flatnonzero(self.pairs[:, 0] != self.pairs[:, 1]))
        lone = ~pd.Index(own.keys(flipped=True)).isin(own.keys())
        pairs = np.asfortranarray(np.concatenate([own.pairs, own.pairs[lone, ::-1]]))
        return replace(own, pairs=pairs, values=np.concatenate([own.values, own.values[lone]]))

    def is_distinct(self) -> Array:
        """In a mirrored network: the entries above the diagonal, and those below that differ."""
        means = pd.Series(self.values).groupby(self.keys()).mean()
        differs = means[self.keys()].to_numpy() != means[self.keys(flipped=True)].to_numpy()
        return (self.pairs[:, 0] < self.pairs[:, 1]) | differs

    def looks_like_edge_list(self) -> bool:
        """Whether the ones join a set of nodes, and never both ways.

        Users and items may be numbered alike, so numbers must also lie on one side of the diagonal.
        """
        ones = self.pairs[self.values == 1]
        starts, ends = (self.names(axis).to_numpy()[ones[:, axis]] for axis in (0, 1))
        if len(ones) < FEWEST_EDGES or not pd.Index(starts).isin(ends).any():
            return False
        if starts.dtype.kind in "iuf" and ends.dtype.kind in "iuf":
            return bool((starts < ends).all() or (starts > ends).all())
        return set(zip(starts, ends, strict=True)).isdisjoint(zip(ends, starts, strict=True))

    def without_blanks(self) -> Entries:
        """If a full array has each edge once, as a triangle does, the other zeros are blanks."""
        ones = self.values == 1
        edges = ones & (self.pairs[:, 0] != self.pairs[:, 1])
        mirrors = pd.Index(self.keys(flipped=True))
        faces_edge = mirrors.isin(self.keys()[edges])
        twice = np.count_nonzero(edges & faces_edge)
        has_blanks = (faces_edge & ~ones).any()
        if twice > _MIRRORED_BY_ACCIDENT * np.count_nonzero(edges) or not has_blanks:
            return self
        blank = ~ones & (faces_edge | ~mirrors.isin(self.keys()))
        return self.take(np.flatnonzero(~blank))

    def moved(self, axis: int, places: Array, length: int, labels: pd.Index | None) -> Entries:
        """With row (or column) i at `places[i]`, among `length` that have these labels."""
        pairs = self.pairs.copy(order="F")
        pairs[:, axis] = places[pairs[:, axis]]
        if axis:
            return Entries(pairs, self.values, (self.shape[0], length), (self.labels[0], labels))
        return Entries(pairs, self.values, (length, self.shape[1]), (labels, self.labels[1]))

    def with_labels(self, axis: int, labels: pd.Index) -> Entries:
        """With a row (or column) for each of these labels too."""
        own = self.names(axis)
        more = labels[find(labels, own, "Y") < 0].unique()
        if not len(more):
            return self
        return self.moved(axis, np.arange(len(own)), len(own) + len(more), own.append(more))

    def with_columns_as_rows(self) -> Entries:
        """A network whose columns list its nodes in another order than its rows, put in one."""
        rows, columns = self.labels
        if columns is None or (order := order_as_rows(rows, columns)) is None:
            return self
        return self.moved(1, order.argsort(), len(order), columns[order])

    def on_all_nodes(self) -> Entries:
        """With a row and a column for every label of either."""
        nodes, places = union_of([self.names(0), self.names(1)])
        return self.moved(0, places[0], len(nodes), nodes).moved(1, places[1], len(nodes), nodes)

    def has_each_pair_once(self) -> bool:
        """Whether (i, j) and (j, i) are never both observed, though chance would often have it."""
        apart = self.take(np.flatnonzero(self.pairs[:, 0] != self.pairs[:, 1]))
        by_chance = (len(apart.values) / self.shape[0]) ** 2
        if not self._one_set_of_nodes() or by_chance < 2 * FEWEST_EDGES:
            return False
        return not pd.Index(apart.keys(flipped=True)).isin(apart.keys()).any()

    def joins_one_set(self, directed: bool) -> bool:
        """Whether listed rows and columns are nodes of one network, rather than two kinds of thing.

        Users and items may be numbered alike, but then some user has the item of the same number.
        So numbers are nodes only if no edge is a loop, though chance would give a few, or though
        the user has said that the edges are `directed`.
        """
        rows, columns = self.names(0), self.names(1)
        as_columns = find(rows, columns, "Y")
        if np.count_nonzero(as_columns >= 0) <= _SHARED_BY_ACCIDENT * min(self.shape):
            return False
        if not has_numbers(rows):
            return True
        starts, ends = self.pairs[self.values == 1].T
        starts = as_columns[starts]
        if (starts == ends).any():
            return False
        chances = np.bincount(ends, minlength=len(columns)) / max(len(ends), 1)
        return directed or chances[starts[starts >= 0]].sum() >= _LOOPS_BY_CHANCE

    def is_triangle(self) -> bool:
        """Whether the ones of a square matrix all lie on one side of its diagonal."""
        starts, ends = self.pairs[self.values == 1].T
        above, below = np.count_nonzero(starts < ends), np.count_nonzero(starts > ends)
        on_one_side = bool(not min(above, below) and above + below >= FEWEST_EDGES)
        return on_one_side and self._one_set_of_nodes()

    def as_network(self, dense: bool) -> Entries:
        """Mirrored, and without the zeros that only fill the other side of a triangle."""
        return (self.without_blanks() if dense or self.is_triangle() else self).mirrored()
