"""New rows of a probability matrix: the row step alone, with all else held fixed."""

from collections.abc import Iterator, Sequence

import numpy as np

from smmk.fitting.designs.base import Design, Fit, Step, Task, keep_weights
from smmk.runtime.arrays import Array
from smmk.solvers.block_features import BlockFeatures, Grouping


class NewRowDesign(Design):
    """A state is the rows' weights on `right[:, :-1]`; the last column is an offset."""

    n_blocks = 1

    def __init__(self, by_row: Grouping, right: Array, intercept: float) -> None:
        self.features = BlockFeatures(right[:, :-1], by_row)
        self.offset = right[by_row.rows, -1] + intercept
        self.free, self.size = np.zeros((len(self.offset), 1)), len(self.offset)

    def start(self, task: Task, rng: np.random.Generator | None) -> Array:
        return np.zeros(self.features.n_blocks * self.features.table.shape[1])

    def steps(self, block: int, fits: Sequence[Fit]) -> Iterator[Step]:
        for fit in fits:
            yield Step(self.features, fit.state, keep_weights, self.offset)
