"""The draws of the factor model, and the probabilities that they give."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from smmk.runtime.arrays import Array
from smmk.runtime.parallel import in_threads, stop_if_interrupted
from smmk.sampling.moves import SideDraws, probabilities

_VALUES_AT_A_TIME = 1_000_000


@dataclass(frozen=True)
class Posterior:
    """Draw s has p[i, j] = link_s(a_i + b_j + u_i · v_j), where row i's x is (a_i, u_i)."""

    sides: list[SideDraws]  # the rows, then the columns
    links: Array  # (draws, knots)
    information: float  # of a typical entry about its score
    symmetric: bool
    n_chains: int  # whose draws follow each other

    def draws(self, rows: Array, columns: Array) -> Array:
        """(entries, draws). In a network, (i, j) and (j, i) are two draws of one probability."""
        rows, columns = rows.astype(np.uint32), columns.astype(np.uint32)
        if not self.symmetric:
            return self._one_way(rows, columns)
        low, high = np.minimum(rows, columns), np.maximum(rows, columns)
        return np.hstack([self._one_way(low, high), self._one_way(high, low)])

    def _one_way(self, rows: Array, columns: Array) -> Array:
        out = np.empty((len(rows), len(self.links)), np.float32)
        probabilities(self.sides[0].x, self.sides[1].x, self.links, rows, columns, out)
        return out

    def summarised(self, rows: Array, columns: Array, summary: Callable[[Array], Array]) -> Array:
        """The summary of each entry's draws, which are never all held at once."""
        step = _VALUES_AT_A_TIME // len(self.links)

        def part(begin: int) -> Array:
            stop_if_interrupted()
            chunk = slice(begin, begin + step)
            return summary(self.draws(rows.flat[chunk], columns.flat[chunk]))

        return np.concatenate(in_threads(part, range(0, max(rows.size, 1), step), worth_it=True))

    def mean(self, rows: Array, columns: Array) -> Array:
        means = self.summarised(rows, columns, lambda draws: draws.mean(axis=1, dtype=float))
        return means.reshape(rows.shape)

    def transposed(self) -> "Posterior":
        return Posterior(self.sides[::-1], self.links, self.information, False, self.n_chains)
