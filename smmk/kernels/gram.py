"""Features from a Gram matrix, so that kernels need no solvers of their own."""

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dpstrf, dtrtri

from smmk.runtime.arrays import Array


class GramRoot:
    """A table L with LLᵀ = gram, from a Cholesky factorisation that stops at rounding noise."""

    def __init__(self, gram: Array, noise: float) -> None:
        factor, pivots, rank, _ = dpstrf(gram, tol=noise, lower=False)
        self._pivots, self._triangle = pivots[:rank] - 1, np.triu(factor[:rank])
        self.table = np.zeros((len(gram), max(rank, 1)))
        self.table[pivots - 1, :rank] = self._triangle.T

    def whitening(self) -> Array:
        """W such that gram · W is the table, which extends it to any sample's kernel values."""
        whiten, rank = np.zeros(self.table.shape), len(self._pivots)
        if rank:
            whiten[self._pivots] = dtrtri(self._triangle[:, :rank])[0]
        return whiten

    def expand(self, weights: Array) -> Array:
        """Coefficients a on the samples with Lᵀa = weights."""
        coefficients, rank = np.zeros(len(self.table)), len(self._pivots)
        if rank:
            coefficients[self._pivots] = solve_triangular(
                self._triangle[:, :rank], weights, check_finite=False
            )
        return coefficients
