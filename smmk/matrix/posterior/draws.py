"""The draws of the factor model, and the probabilities that they give."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from smmk.matrix.posterior.moves import SideDraws, probabilities
from smmk.runtime.arrays import PIECE, Array, pieces
from smmk.runtime.parallel import in_threads, stop_if_interrupted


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

        def summarise(part: slice) -> Array:
            stop_if_interrupted()
            return summary(self.draws(rows.flat[part], columns.flat[part]))

        parts = pieces(max(rows.size, 1), len(self.links), 5 * PIECE)
        return np.concatenate(in_threads(summarise, parts, worth_it=True))

    def mean(self, rows: Array, columns: Array) -> Array:
        means = self.summarised(rows, columns, lambda draws: draws.mean(axis=1, dtype=float))
        return means.reshape(rows.shape)

    def transposed(self) -> Posterior:
        return Posterior(self.sides[::-1], self.links, self.information, False, self.n_chains)
