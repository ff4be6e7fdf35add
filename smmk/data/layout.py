"""How the matrices of a fit are laid out, which later data must follow."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from smmk.data.labels import Names, places_in
from smmk.runtime.arrays import Array

AXES = ("rows", "columns")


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
    symmetric: bool = False  # whether the matrices are undirected networks
    reordered: bool = False  # whether a network's columns were put in the order of its rows

    def labels(self, axis: int) -> Names:
        return (self.rows, self.columns)[axis]

    def names(self, axis: int, first: int = 0) -> list[str]:
        """The labels or, if there are none, the positions counted from `first`."""
        return self.labels(axis) or [str(k + first) for k in range(self.shape[axis])]

    def places(self, axis: int, labels: Any, name: str) -> Array | None:
        """Where the rows (or columns) of the argument `name` belong; None to go by position."""
        places = places_in(labels, self.labels(axis), f"{AXES[axis]} of {name} and of the fit")
        if places is None:
            self.check_positions(axis)
        elif len(np.unique(places)) < len(places):
            repeated = self.names(axis)[np.bincount(places).argmax()]
            raise ValueError(f"{name} has the label {repeated!r} more than once.")
        return places

    def check_positions(self, axis: int) -> None:
        if axis and self.reordered:
            raise ValueError(
                "The fit's columns came in another order than its rows, so it is unclear what a "
                "column's position means. Give the columns their labels."
            )
