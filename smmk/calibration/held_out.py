"""The held-out parts of some folds, end to end, and how much evidence they hold."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import logit

from smmk.calibration.regression import regress
from smmk.inputs.covariates import whitened
from smmk.inputs.sample import Sample
from smmk.runtime.arrays import Array

Fold = tuple[Array, Array]

_LEAST_DISPERSION = 1e-3  # keeps a response without noise from counting as infinite evidence
_UNIT = 0.2  # standard deviations of a continuous covariate that get an indicator's prior
_MOVED = 0.2  # of one label; a whole one tripled the loss where the classes separate
_FEW = 40  # samples; fewer separate by chance too often, and get up to a whole label
_ENOUGH_TO_SORT = 20_000  # rows that show quantiles and noise well enough


@dataclass(frozen=True, eq=False)
class HeldOut:
    training: Sample
    rows: Sample  # whose `inputs` are positions in `training`
    folds: list[slice]
    groups: Array | None

    @classmethod
    def of(cls, sample: Sample, folds: list[Fold], groups: Array | None) -> "HeldOut":
        positions = np.concatenate([test for _, test in folds])
        ends = np.cumsum([len(test) for _, test in folds])
        return cls(
            sample,
            replace(sample, inputs=np.arange(len(sample))).take(positions),
            [slice(end - len(test), end) for end, (_, test) in zip(ends, folds, strict=True)],
            None if groups is None else groups[positions],
        )

    @cached_property
    def weights(self) -> Array:
        """Scaled to sum to Kish's effective number of samples, however often each is held out."""
        by_sample = np.bincount(self.rows.inputs, self.rows.weights / self.rows.weights.max())
        effective = by_sample.sum() ** 2 / (by_sample @ by_sample)
        return self.rows.weights * (effective / self.rows.weights.sum())

    @cached_property
    def probe(self) -> Array | slice:
        """All the rows, or enough of them."""
        if len(self.rows) <= _ENOUGH_TO_SORT:
            return slice(None)
        return np.random.default_rng(0).integers(len(self.rows), size=_ENOUGH_TO_SORT)

    @cached_property
    def scaling(self) -> Array:
        """The map from the covariates to centred ones, in the units of their prior."""
        covariates = self.training.covariates[:, 1:]
        low, high = covariates.min(axis=0), covariates.max(axis=0)
        two_valued = ((covariates == low) | (covariates == high)).all(axis=0)
        spread = np.where(two_valued, high - low, _UNIT * covariates.std(axis=0))
        spread[high == low] = np.inf
        scaling = np.diag(np.append(1, 1 / spread))
        scaling[0, 1:] = -covariates.mean(axis=0) / spread
        return scaling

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
        if self.rows.categorical:
            return 1.0
        columns, y = np.vstack([score, self.free]).T[self.probe], self.rows.response[self.probe]
        if len(self.free) == 1:
            return dispersion(columns[:, 0], y)
        columns[:, 0] /= columns[:, 0].std() or 1.0
        return dispersion(columns @ np.linalg.lstsq(columns, y)[0], y)


def dispersion(score: Array, response: Array) -> float:
    """The variance of the response between neighbouring scores, over that of a coin."""
    y = response[np.argsort(score, kind="stable")]
    noise, coin = np.sum(np.diff(y) ** 2), y[1:] @ (1 - y[:-1]) + y[:-1] @ (1 - y[1:])
    return max(noise / coin, _LEAST_DISPERSION) if coin else 1.0


def smoothed(targets: Array, weights: Array) -> Array:
    """Targets with part of a label moved to the others, which keeps separable data finite."""
    means = weights @ targets / weights.sum()
    impurity = 1 - means @ means if len(means) > 1 else 2 * means[0] * (1 - means[0])
    moved = np.clip(_MOVED * _FEW / weights.sum(), _MOVED, 1)
    share = moved / max(weights.sum() * impurity, 2)
    # Held-out rows may lack a class altogether.
    return targets + share * (means.clip(1e-6, 1 - 1e-6) - targets)


def covariates_alone(sample: Sample, classify: bool) -> Array:
    """(outputs, 1 + covariates): each class's logistic regression on the covariates, or else a
    linear one."""
    if not classify:
        (free, back), roots = whitened(sample.covariates), np.sqrt(sample.weights)[:, None]
        return (back @ np.linalg.lstsq(roots * free, roots * sample.targets)[0]).T
    if sample.covariates.shape[1] == 1:
        return logit(sample.means)[:, None]
    everything = HeldOut.of(sample, [(np.empty(0, int), np.arange(len(sample)))], None)
    weights, nothing = everything.weights, np.empty((0, 1, len(sample)))
    fits = [
        regress(
            nothing, everything.free, smoothed(column[:, None], weights).T, weights, np.empty(0)
        )
        for column in sample.targets.T
    ]
    return np.vstack([fit.free for fit in fits]) @ everything.scaling.T
