"""Which entries of a matrix measure the same thing: usually those of a row."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from smmk.data.structure import probe_of
from smmk.runtime.arrays import Array

_PROBE = 100  # samples that show an entry's size to within a tenth
_CLEARLY = 3  # times by which the columns must differ more than the rows


@dataclass(frozen=True)
class Variables:
    """Each row is one variable, or each column; or in a network, the edges and the diagonal."""

    kind: str  # "rows", "columns" or "network"

    @classmethod
    def of(cls, X: Array, symmetric: bool) -> Self:
        """The columns are the variables if their sizes differ, and those of the rows do not."""
        if symmetric:
            return cls("network")
        sizes = np.abs(probe_of(X, _PROBE).astype(float))
        means = np.ma.log(np.ma.masked_invalid(sizes).mean(axis=0))
        rows, columns = (np.ma.filled(means.mean(axis=axis).std(), 0) for axis in (1, 0))
        noise = 1 / np.sqrt(len(sizes))
        return cls("columns" if len(means) > 1 and columns > _CLEARLY * rows + noise else "rows")

    def numbers(self, shape: tuple[int, ...]) -> Array:
        """(d1, d2): the variable that each entry belongs to."""
        if self.kind == "network":
            return np.eye(shape[0], dtype=int)
        return np.indices(shape)[int(self.kind == "columns")]

    def places(self, shape: tuple[int, ...]) -> list[tuple]:
        """For each variable, the index of its entries in a (d1, d2) array."""
        if self.kind == "network":
            return [np.nonzero(self.numbers(shape) == k) for k in (0, 1)]
        if self.kind == "columns":
            return [(slice(None), k) for k in range(shape[1])]
        return [(k, slice(None)) for k in range(shape[0])]

    def pooled(self, values: Array, function: Callable[[Array], float]) -> Array:
        """(d1, d2) values, each replaced by a summary of the known ones of its variable."""
        pooled = np.empty_like(values)
        for place in self.places(values.shape):
            known = values[place][~np.isnan(values[place])]
            pooled[place] = function(known) if len(known) else np.nan
        return pooled
