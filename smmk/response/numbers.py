"""A continuous response."""

import warnings
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from smmk.data.covariates import whitened
from smmk.data.vectors import read_numbers
from smmk.response.base import Predictions, Response
from smmk.response.likelihoods import Likelihood, Normal
from smmk.response.sample import Sample
from smmk.response.stand_ins import RegressorStandIn, StandIn
from smmk.runtime.arrays import TINY, Array

_BY_QUANTILE = 0.8  # the rest of a level's place is by value, so no gap in y is left empty
_LONG_TAIL = 4  # the range over that between the deciles; a normal sample of 10,000 has 3
_LEAST_DISPERSION = 1e-3  # keeps a response without noise from counting as infinite evidence
_LEAST_SAMPLES = 20  # with fewer, it is unclear what is usual
_WILD_GAP = 100  # ranges of the other values; one Cauchy sample in a hundred has such a gap
_FURTHEST = 10  # ranges of y; a level beyond that would squeeze y into a corner of the scale
_ROOM = 0.01  # of y's range, past a level that lies outside it; a ladder needs an end beyond each


@dataclass(frozen=True, eq=False)
class Numbers(Response):
    """The target is y's place in its range, (y - low) / span."""

    low: float = 0.0
    span: float = 1.0
    given_levels: Array | None = None  # the user's own, in the units of y

    better: ClassVar[dict[str, int]] = {"squared error": -1, "absolute error": -1, "R2": 1}

    @classmethod
    def of(cls, y: Array, levels: Array | None) -> Self:
        low, high = _usual_range(read_numbers(y, "y"))
        if low == high:
            raise ValueError(
                f"y is constant over its {len(y)} sample(s), so there is nothing to fit."
            )
        if levels is not None:
            low, high = _range_around(levels, low, high)
        return cls(low, high - low, levels)

    def observed(self, y: Array) -> Array:
        return read_numbers(y, "y")

    def targets(self, y: Array) -> Array:
        return self.means(self.observed(y)[:, None]).clip(0, 1)

    def decoded(self, values: Array) -> Array:
        return self.low + self.span * values

    def means(self, predicted: Array) -> Array:
        return (predicted - self.low) / self.span

    def matches(self, other: Self) -> bool:
        ends = [own.decoded(np.arange(2)) for own in (self, other)]
        return np.allclose(ends[0], ends[1], rtol=1e-6, atol=1e-6 * self.span)

    def facts(self) -> dict[str, str]:
        title = "Response range" if self.given_levels is None else "Range of y and levels"
        return {title: f"{self.low:.4g} to {self.low + self.span:.4g}"}

    def forms(self, sample: Sample) -> list[str]:
        low, high = np.quantile(sample.targets, [0.1, 0.9])
        return ["ranked"] if _LONG_TAIL * (high - low) < 1 else []

    def levels(self, sample: Sample, H: int) -> Array:
        """The user's levels, or else ones that are near the quantiles but never far apart."""
        if self.given_levels is not None:
            return self.means(self.given_levels)
        values, inverse = np.unique(sample.y, return_inverse=True)
        weights = np.bincount(inverse, sample.sample_weight)
        position = np.cumsum(weights) - weights / 2
        position = (position - position[0]) / (position[-1] - position[0])
        places = _BY_QUANTILE * position + (1 - _BY_QUANTILE) * values
        return np.interp(np.arange(1, H) / H, places, values)

    def finer(self) -> Self | None:
        return None if self.given_levels is None else replace(self, given_levels=None)

    @property
    def keeps_mean(self) -> bool:
        """Moving the ladder would take the signs off any levels that the user asked about."""
        return self.given_levels is None

    def dispersion(self, columns: Array, y: Array) -> float:
        if columns.shape[1] == 1:
            return dispersion_along(columns[:, 0], y)
        columns = columns / np.where(columns.any(axis=0), np.abs(columns).max(axis=0), 1)
        return dispersion_along(columns @ np.linalg.lstsq(columns, y)[0], y)

    def evidence(self, gain: float, null: Array, fitted: Array, rows: Sample) -> float:
        """It is divided by Pearson's dispersion, as in a quasi-likelihood."""
        (p,) = fitted
        return gain * (p @ (1 - p)) / (np.sum((rows.y - p) ** 2) + TINY)

    def likelihood(self, sample: Sample) -> Likelihood:
        return Normal()

    def null_model(self, sample: Sample) -> Array:
        """Least squares."""
        (free, back), roots = whitened(sample.covariates), np.sqrt(sample.weights)[:, None]
        return (back @ np.linalg.lstsq(roots * free, roots * sample.targets)[0]).T

    def null_predictions(self, scores: Array) -> Array:
        return self.decoded(scores.clip(0, 1))

    @property
    def metric(self) -> str:
        return "squared error" if self.given_levels is None else "weighted sign error"

    def losses(self, predicted: Array, rows: Sample) -> Array:
        """With the user's levels t, the mean of |y - t| where the estimate is on t's wrong side.

        The squared error of a few uneven levels can be least when their signs are wrong.
        """
        if self.given_levels is None:
            return (self.span * (predicted[:, 0] - rows.y)) ** 2
        levels = self.means(self.given_levels)
        sums = np.append(0, np.cumsum(levels))
        # The wrong levels are those between the estimate and y.
        start, end = np.searchsorted(levels, [predicted[:, 0], rows.y])
        return self.span * ((end - start) * rows.y - (sums[end] - sums[start])) / len(levels)

    def for_scorer(
        self, predicted: Array, rows: Sample, inputs: Array, by_name: bool
    ) -> tuple[StandIn, Array]:
        return RegressorStandIn(self.decoded(predicted), inputs, np.empty(0)), self.decoded(rows.y)

    def measures(self, found: Predictions) -> dict[str, float]:
        y, errors, weights = found.y, found.predicted[:, 0] - found.y, found.weights
        squared = np.average(errors**2, weights=weights)
        spread = np.average((y - np.average(y, weights=weights)) ** 2, weights=weights)
        return {
            "squared error": squared,
            "absolute error": np.average(np.abs(errors), weights=weights),
            "R2": 1 - squared / spread if spread else np.nan,
        }


def dispersion_along(score: Array, targets: Array) -> float:
    """The variance of the targets between neighbouring scores, over that of a coin."""
    y = targets[np.argsort(score, kind="stable")]
    noise, coin = np.sum(np.diff(y) ** 2), y[1:] @ (1 - y[:-1]) + y[:-1] @ (1 - y[1:])
    return max(noise / coin, _LEAST_DISPERSION) if coin else 1.0


def _usual_range(y: Array) -> tuple[float, float]:
    """The range that a regression's levels span: all of y, but for one wild value at either end.

    One value says nothing of E[y | X] around it, and this far out it would set every estimate.
    """
    values = np.sort(y)
    inner = values[1:-1]
    if len(np.unique(inner)) < _LEAST_SAMPLES:
        return float(values[0]), float(values[-1])
    reach = _WILD_GAP * (inner[-1] - inner[0])
    kept = values[(values >= inner[0] - reach) & (values <= inner[-1] + reach)]
    for position in np.flatnonzero((y < kept[0]) | (y > kept[-1])):
        warnings.warn(
            f"y is {y[position]:.4g} in sample {position}, but otherwise lies between "
            f"{kept[0]:.4g} and {kept[-1]:.4g}. It was taken for an error, and clipped.",
            stacklevel=6,
        )
    return float(kept[0]), float(kept[-1])


def _range_around(levels: Array, low: float, high: float) -> tuple[float, float]:
    """y's range, widened to hold the levels: a fold may lack the y that pass the outer ones."""
    if not ((low < levels) & (levels < high)).any():
        raise ValueError(
            f"No value of levels lies inside the range of y, {low:.4g} to {high:.4g}. They are in "
            "the units of y; to choose how many there are, set H instead."
        )
    if max(low - levels[0], levels[-1] - high) > _FURTHEST * (high - low):
        raise ValueError(
            f"levels run from {levels[0]:.4g} to {levels[-1]:.4g}, far outside the range of y, "
            f"{low:.4g} to {high:.4g}. Leave the far ones out; their signs are known."
        )
    room = _ROOM * (high - low)
    return (
        low if low < levels[0] else levels[0] - room,
        high if high > levels[-1] else levels[-1] + room,
    )
