"""What may trade places if X is unrelated to y given the covariates.

The covariates are regressed out of X and y. A unit is a group, or else a sample. The units' mean
residuals are permuted among like units, and the deviations within each group flip sign together.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.linalg import orth

from smmk.inference.confounding import adjusting_columns
from smmk.response.sample import Sample
from smmk.runtime.arrays import TINY, Array, pieces

_LEAST_STRATUM = 8  # units on average, or the categories are too many to permute within
_BINS, _LEAST_BIN = 5, 15  # of units with like fitted values; and of like group sizes
_EXPLAINED = 1e-9  # of a column's length; less is what rounding leaves of one that is explained


@dataclass(frozen=True)
class AdjustedTable:
    between: Array  # (units, p), in the precision of X
    sums_of_squares: Array  # (p,)
    within: Array | None  # (units, outputs, p): each unit's part of the score statistic
    within_variance: Array | float


class _Adjustment:
    """Removes some columns by weighted least squares."""

    def __init__(self, columns: Array, weights: Array) -> None:
        self._roots = np.sqrt(weights)[:, None]
        lengths = np.linalg.norm(self._roots * columns, axis=0)
        kept = lengths > _EXPLAINED * np.sqrt(weights.sum())  # the columns are whitened
        self._basis = orth(self._roots * columns[:, kept], 1e-7) if kept.any() else columns[:, :0]

    def residuals(self, values: Array) -> Array:
        scaled = self._roots * values
        return (scaled - self._basis @ (self._basis.T @ scaled)) / self._roots


def _without_rounding(residuals: Array, values: Array) -> Array:
    lengths = np.linalg.norm(residuals, axis=0)
    return residuals * (lengths > _EXPLAINED * np.linalg.norm(values, axis=0))


class Exchange:
    def __init__(self, sample: Sample, groups: Array | None, has_holes: bool, seed: int) -> None:
        n, weights, self._seed = len(sample), sample.sample_weight, seed
        self._units = units = np.arange(n) if groups is None else groups
        self._sizes = sizes = np.bincount(units)
        columns = adjusting_columns(sample.covariates, sample.inputs, len(sizes))

        # The part of a weight that its class sets travels with y. The rest stays with X.
        labels = sample.response.categories(sample.y)
        by_class = (np.bincount(labels, weights) / np.bincount(labels))[labels]
        self._weights = weights / by_class / sizes[units]  # each unit counts alike
        residuals = _Adjustment(columns, self._weights * by_class).residuals(sample.targets)
        fitted = sample.targets - residuals
        residuals = by_class[:, None] * _without_rounding(residuals, sample.targets)

        self._unit_weights = np.bincount(units, self._weights)
        shares = self._weights / self._unit_weights[units]
        self._means = sparse.csr_array((shares, (units, np.arange(n))))
        self._between = _Adjustment(self._means @ columns, self._unit_weights)
        self._unit_residuals = self._between.residuals(self._means @ residuals)
        # Larger groups say more of what happens within them.
        self._within_weights = self._weights * np.sqrt(sizes / sizes.mean())[units]
        self._within = _Adjustment(self._deviations(columns), self._within_weights)
        self._within_residuals = _without_rounding(
            self._within.residuals(self._deviations(residuals)), residuals
        )
        self._strata = _strata(self._means @ sample.covariates[:, 1:], self._means @ fitted, sizes)
        self._is_plain = groups is None and columns.shape[1] == 1
        self._is_plain &= not (has_holes or np.ptp(weights))

    def _deviations(self, values: Array) -> Array:
        return values - (self._means @ values)[self._units]

    def features(self, table: Array, varies: Array | bool = True) -> AdjustedTable:
        """The table is read a few columns at a time, so that only the results take memory."""
        (n, p), count = table.shape, len(self._sizes)
        between = np.empty((count, p), np.result_type(table.dtype, np.float32))
        squares, varies = np.empty(p), np.broadcast_to(varies, p)
        outputs = self._within_residuals.T
        within = np.empty((count, len(outputs), p)) if outputs.any() else None
        sums = sparse.csr_array((self._within_weights, (self._units, np.arange(n))))
        for part in pieces(p, n):
            own = np.subtract(table[:, part], table[0, part], dtype=float) * varies[part]
            found = _without_rounding(self._between.residuals(self._means @ own), own)
            between[:, part], squares[part] = found, (found**2).sum(axis=0)
            if within is not None:
                deviations = _without_rounding(self._within.residuals(self._deviations(own)), own)
                within[:, :, part] = np.stack(
                    [sums @ (r[:, None] * deviations) for r in outputs], 1
                )
        variance = 0.0 if within is None else np.einsum("ukp,ukp->kp", within, within)
        return AdjustedTable(between, squares, within, variance)

    def pulls(self, features: AdjustedTable, indices: range) -> tuple[Array, Array, Array]:
        """Score statistics, (resamples, outputs, p), and two estimates of their variances.

        The first allows for unequal spreads. The second is steadier, where a test of independence
        is exact without that. Resample 0 is the data.
        """
        orders, signs = map(np.array, zip(*map(self._draw, indices), strict=True))
        shuffled = np.hstack(list(self._unit_residuals[orders]))
        weighted = (self._unit_weights[:, None] * self._between.residuals(shuffled)).T
        shape = len(indices), self._unit_residuals.shape[1], -1
        both = np.zeros((2, len(weighted), features.between.shape[1]))
        for rows in pieces(*features.between.shape):
            own = np.asarray(features.between[rows], float)
            both[0] += weighted[:, rows] @ own
            both[1] += weighted[:, rows] ** 2 @ own**2
        pulls, variances = both.reshape(2, *shape)
        if features.within is not None:
            pulls += np.tensordot(signs, features.within, 1)
            variances = variances + self._left_within(signs)[:, :, None] * features.within_variance
        if not self._is_plain:
            return pulls, variances, variances
        pooled = np.outer((weighted**2).mean(axis=1), features.sums_of_squares)
        return pulls, variances, pooled.reshape(shape)

    def _left_within(self, signs: Array) -> Array:
        """The share of the flipped deviations that the covariates do not explain."""
        flipped = self._within_residuals[:, None] * signs.T[self._units, :, None]
        left = self._within.residuals(flipped.reshape(len(flipped), -1)).reshape(flipped.shape)
        before = self._within_weights @ self._within_residuals**2
        return np.tensordot(self._within_weights, left**2, 1) / (before + TINY)

    def _draw(self, index: int) -> tuple[Array, Array]:
        count = len(self._sizes)
        if index == 0:
            return np.arange(count), np.ones(count)
        rng, order = np.random.default_rng([self._seed, index]), np.empty(count, int)
        shuffled = rng.permutation(count)
        by_stratum = shuffled[np.argsort(self._strata[shuffled], kind="stable")]
        order[np.argsort(self._strata, kind="stable")] = by_stratum
        return order, rng.choice([-1.0, 1.0], count)


def _strata(covariates: Array, fitted: Array, sizes: Array) -> Array:
    """Units with the same categories, like fitted values and like sizes have like residuals."""
    strata = np.zeros(len(sizes), int)
    for column in covariates.round(9).T:
        values, codes = np.unique(column, return_inverse=True)
        finer = pd.factorize(strata * len(values) + codes)[0]
        if (finer.max() + 1) * _LEAST_STRATUM <= len(sizes):
            strata = finer
    # Of several classes, the first component; of two, the direction that swapping them keeps.
    left = np.linalg.svd(fitted - fitted.mean(axis=0), full_matrices=False)
    for values in (sizes, np.abs(left.S[0]) * left.U[:, 0]):
        keys = pd.Series(np.round(values, 9)).groupby(strata)
        bins = (keys.transform("size") // _LEAST_BIN).clip(1, _BINS)
        places = ((keys.rank() - 0.5) / keys.transform("size") * bins).to_numpy(int)
        strata = pd.factorize(strata * _BINS + places)[0]
    return strata
