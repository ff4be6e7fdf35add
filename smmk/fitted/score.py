"""What the attributes and the plots ask of the fit for one output."""

import numpy as np

from smmk.runtime.arrays import Array


class Score:
    """A fitted score, with thresholds if it has levels."""

    @property
    def levels(self) -> Array | None:
        """On the scale of the targets."""
        raise NotImplementedError

    @property
    def objective(self) -> Array | float:
        raise NotImplementedError

    @property
    def histories(self) -> list[Array]:
        """The course of the objective, for each fit or chain."""
        raise NotImplementedError

    @property
    def is_one_score(self) -> bool:
        """Whether the levels differ only in their thresholds."""
        return True

    def coefficients(self) -> Array:
        """B, of shape (d1, d2); or (levels, d1, d2), if it differs between them."""
        raise NotImplementedError

    def intercepts(self) -> Array:
        """(levels,), or (1,) without any."""
        raise NotImplementedError

    def side_factor(self, axis: int) -> Array:
        """F such that F Fᵀ holds the inner products of the rows' (or columns') contributions.

        For a linear model that is B Bᵀ.
        """
        raise NotImplementedError

    def loadings(self, axis: int) -> Array:
        """Orthonormal loadings on the rows (or columns), the strongest first."""
        factor = self.side_factor(axis)
        if not factor.size:
            return factor
        vectors, values, _ = np.linalg.svd(factor, full_matrices=False)
        kept = max(1, int(np.count_nonzero(values > 1e-7 * values[0])))
        vectors = vectors[:, :kept]
        return vectors * np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(kept)])
