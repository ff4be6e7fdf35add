"""From a sample to posterior draws of B, the covariates' effects and the link, in its units."""

from dataclasses import dataclass

import numpy as np

from smmk.data.covariates import whitened
from smmk.fit.coordinates import Coordinates, entry_variances
from smmk.fit.rotated import RotatedCopy
from smmk.inference.bayes.sampler import Chains, Data
from smmk.response.likelihoods import Likelihood
from smmk.response.sample import Sample
from smmk.runtime.arrays import TINY, Array

N_CHAINS = 8
_WARM_UP = 60  # sweeps; the chains start near the fit
_RANK = 4


@dataclass(frozen=True)
class Draws:
    """The first two axes are (sweeps, chains) and the third, but for `link`, the outputs."""

    coef: Array
    free: Array  # on ones and the covariates, for X less `origin`
    link: Array
    origin: Array

    def scores(self, inputs: Array, covariates: Array) -> Array:
        """(draws, outputs, n)."""
        moved = np.subtract(inputs, self.origin).reshape(len(inputs), -1)
        unit = np.abs(moved).max(axis=0) + TINY  # keeps single precision in range
        flat = (self.coef.reshape(-1, len(unit)) * unit).astype(np.float32)
        scores = flat @ (moved / unit).astype(np.float32).T
        free = self.free.reshape(-1, *self.free.shape[2:])
        return scores.reshape(*free.shape[:2], -1) + free @ covariates.T


class Sampler:
    def __init__(
        self, sample: Sample, weights: Array, likelihood: Likelihood, coordinates: Coordinates,
        guess: Array, outstanding: Array, seed: int,
    ) -> None:  # fmt: skip
        """`guess` is (outputs, d1, d2), and `outstanding` the flat positions of some entries."""
        X, n = sample.inputs, len(sample)
        self._coordinates, self._outstanding = coordinates, outstanding
        self._copy = copy = RotatedCopy(X, coordinates, True, np.float32)
        self._origin = X.mean(axis=0, dtype=float)
        self._spreads = np.sqrt(entry_variances(X).ravel()[outstanding])
        rows, columns = np.unravel_index(outstanding, X.shape[1:])
        entries = (X[:, rows, columns] - self._origin[rows, columns]) / self._spreads
        # X gives up what the covariates explain, so that the two need not move together.
        free, self._back = whitened(sample.covariates)
        self._explained = free.T.astype(np.float32) @ copy.table / n, free.T @ entries / n
        self._unit = float(np.sqrt(copy.variances().sum())) or 1.0
        copy.table -= free.astype(np.float32) @ self._explained[0]
        copy.table /= self._unit
        entries -= free @ self._explained[1]
        # Beside a link with a level of its own, an intercept would only slow the chains.
        self._used = np.append(not likelihood.has_noise, np.ones(free.shape[1] - 1))
        free = free * self._used
        free, entries, targets = (
            a.astype(np.float32, "C") for a in (free, entries.T, sample.targets.T)
        )
        data = Data(copy.table, copy.variances(), free, entries, targets, weights, likelihood)

        # The guess is carried over through its scores, since coordinates need have no inverse.
        start = _ridge_like(data, np.tensordot(guess, X - self._origin, ([1, 2], [1, 2])))
        rank = min(_RANK, *copy.shape)
        self._chains = Chains(data, start, rank, N_CHAINS, seed)
        for _ in range(_WARM_UP):
            self._chains.sweep(warming=True)
        self._kept: list[tuple[Array, Array, Array]] = []
        self._thinning = 1

    def draw(self, count: int) -> Draws:
        """`count` draws from each chain. A further call doubles the run, and thins it to match."""
        if self._kept:
            self._kept, self._thinning = self._kept[1::2], 2 * self._thinning
        while len(self._kept) < count:
            for _ in range(self._thinning):
                self._chains.sweep(warming=False)
            self._kept.append(self._in_original_units(self._chains))
        coef, free, link = map(np.stack, zip(*self._kept, strict=True))
        return Draws(coef, free, link, self._origin)

    def _in_original_units(self, chains: Chains) -> tuple[Array, Array, Array]:
        coef, free, effects = chains.coefficients(chains.point)
        coef = coef / self._unit
        free = free * self._used - coef.reshape(*coef.shape[:2], -1) @ self._explained[0].T
        free = free - effects @ self._explained[1].T
        coef = np.ascontiguousarray(self._coordinates.back(self._copy.original(coef)))
        coef.reshape(*coef.shape[:2], -1)[..., self._outstanding] += effects / self._spreads
        return coef, free @ self._back.T, chains.link.copy()


def _ridge_like(data: Data, scores: Array) -> Array:
    """Coefficients on the table whose scores resemble these, by a diagonal step scaled to fit."""
    variances = data.variances.ravel()
    coef = scores @ data.table / (variances + variances.mean() + TINY)
    fitted = coef.astype(np.float32) @ data.table.T
    factor = (fitted * scores).sum() / ((fitted.astype(float) ** 2).sum() + TINY)
    return (factor * coef).reshape(-1, *data.variances.shape)
