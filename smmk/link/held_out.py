"""The held-out parts of some folds, end to end, and how much evidence they hold."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from smmk.data.vectors import effective
from smmk.response.sample import Fold, Sample
from smmk.runtime.arrays import Array
from smmk.solvers.regression import prior_scaling

_ENOUGH_TO_SORT = 20_000  # rows that show quantiles and noise well enough


@dataclass(frozen=True, eq=False)
class HeldOut:
    training: Sample
    rows: Sample  # whose `inputs` are positions in `training`
    folds: list[slice]
    groups: Array | None

    @classmethod
    def of(cls, sample: Sample, folds: list[Fold], groups: Array | None) -> HeldOut:
        positions = np.concatenate([test for _, test in folds])
        ends = np.cumsum([len(test) for _, test in folds])
        return cls(
            sample,
            replace(sample, inputs=np.arange(len(sample)), holes=None).take(positions),
            [slice(end - len(test), end) for end, (_, test) in zip(ends, folds, strict=True)],
            None if groups is None else groups[positions],
        )

    @cached_property
    def weights(self) -> Array:
        """Scaled to sum to Kish's effective number of samples, however often each is held out."""
        size = effective(np.bincount(self.rows.inputs, self.rows.weights)).sum()
        return self.rows.weights * (size / self.rows.weights.sum())

    @cached_property
    def probe(self) -> Array | slice:
        """All the rows, or enough of them."""
        if len(self.rows) <= _ENOUGH_TO_SORT:
            return slice(None)
        return np.random.default_rng(0).integers(len(self.rows), size=_ENOUGH_TO_SORT)

    @cached_property
    def scaling(self) -> Array:
        """The map from the covariates to centred ones, in the units of their prior."""
        return prior_scaling(self.training.covariates)

    @cached_property
    def free(self) -> Array:
        """(1 + covariates, n): ones, then the scaled covariates."""
        return np.ascontiguousarray((self.rows.covariates @ self.scaling).T)

    def information(self, scores: Array) -> Array:
        """Weights under which the log likelihood of a curve in `scores` (n, outputs) is evidence.

        Samples count for less if their groups repeat them, and for more if the response is
        continuous and so less noisy than a coin.
        """
        return self.weights / (self._design_effect(scores) * self._dispersion(scores[:, 0]))

    def effective_size(self, scores: Array) -> float:
        return float(self.weights.sum() / self._design_effect(scores))

    def _design_effect(self, scores: Array) -> float:
        """By how much groups raise the variance of the covariance of scores and targets."""
        if self.groups is None:
            return 1.0
        shares = self.weights / self.weights.sum()
        terms = ((self.rows.targets - self.rows.means) * (scores - shares @ scores)).sum(axis=1)
        terms = shares * (terms - shares @ terms)
        by_sample = np.bincount(self.rows.inputs, terms)
        by_group, size = np.bincount(self.groups, terms), np.bincount(self.groups, shares)
        if not by_sample.any() or np.count_nonzero(size) < 2:
            return 1.0
        # Centring hides part of a large group's deviation.
        return max(1.0, (by_group**2 / (1 - size)).sum() / (by_sample @ by_sample))

    def _dispersion(self, score: Array) -> float:
        columns = np.vstack([score, self.free]).T if len(self.free) > 1 else score[:, None]
        return self.rows.response.dispersion(columns[self.probe], self.rows.y[self.probe])
