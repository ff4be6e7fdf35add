"""A continuous response."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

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
_WILD_GAP = 100  # ranges of the other values; one Cauchy sample in a hundred has such a gap
MOST_ERRORS = 2  # more values than that are a part of the distribution, however far out
_BEYOND = 0.1  # of the usual values' range, by which a clipped value stays outside it
_RELATED = 3.0  # standard errors
_FURTHEST = 10  # ranges of y; a level beyond that would squeeze y into a corner of the scale
_ROOM = 0.01  # of y's range, past a level that lies outside it; a ladder needs an end beyond each


@dataclass(frozen=True, eq=False)
class Numbers(Response):
    """The target is y's place in its range, (y - low) / span."""

    low: float = 0.0
    span: float = 1.0
    given_levels: Array | None = None  # the user's own, in the units of y
    excess: float = 0.0  # the mean of what the targets clip, which every prediction gets back
    whole: Array | None = None  # the ends of the range, if it has been narrowed

    may_be_wild = True
    better: ClassVar[dict[str, int]] = {"squared error": -1, "absolute error": -1, "R2": 1}

    @classmethod
    def of(cls, y: Array, levels: Array | None) -> Self:
        y = read_numbers(y, "y")
        low, high = float(y.min()), float(y.max())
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
        return ((self.observed(y)[:, None] - self.low) / self.span).clip(0, 1)

    def decoded(self, values: Array) -> Array:
        return self.low + self.excess + self.span * values

    def means(self, predicted: Array) -> Array:
        return (predicted - self.low - self.excess) / self.span

    def bounded(self, y: Array, wild: Array, weights: Array, searches: bool) -> Self:
        """They may move the mean, but not the shape. A few that lie very far out are errors, and
        move neither; only those are clipped if the user fixed the fit or its levels."""
        usual, levels = y[~wild], self.given_levels
        errors = np.abs(y - y.clip(usual.min(), usual.max())) > _WILD_GAP * np.ptp(usual)
        errors &= errors.sum() <= MOST_ERRORS
        kept = usual if searches and levels is None else y[~errors]
        if len(kept) == len(y) or not np.ptp(usual):
            return self
        low, high, margin = kept.min(), kept.max(), _BEYOND * np.ptp(kept)
        low, high = low - margin * (y < low).any(), high + margin * (y > high).any()
        if levels is not None:
            low, high = _range_around(levels, low, high)
        excess = np.average((y - y.clip(low, high)) * ~errors, weights=weights)
        whole = self.decoded(np.arange(2))
        return replace(self, low=low, span=high - low, excess=excess, whole=whole)

    def clips_signal(self, scores: Array, targets: Array) -> bool:
        assert self.whole is not None
        narrowed = np.abs((self.whole - self.low) / self.span - [0, 1]) > 1e-9
        clipped = np.isin(targets[:, 0], np.flatnonzero(narrowed))
        places = ndtri(rankdata(scores[:, 0]) / (len(scores) + 1))[clipped]
        return bool(places.sum() ** 2 > _RELATED**2 * max(len(places), MOST_ERRORS + 1))

    def warnings(self, y: Array, samples: Array) -> list[str]:
        y, ends = self.observed(y), self.low + self.span * np.array([-1e-9, 1 + 1e-9])
        (wild,) = np.nonzero((y < ends[0]) | (y > ends[1]))
        if self.whole is None or not len(wild):
            return []
        return [
            f"y lies far beyond its other values in {len(wild)} sample(s), such as "
            f"{y[wild[0]]:.4g} in sample {samples.item(wild[0])!r}, and the fit does not explain "
            f"it. They were clipped, and add {self.excess:.3g} to every prediction."
        ]

    def matches(self, other: Self) -> bool:
        ends = [
            own.decoded(np.arange(2)) if own.whole is None else own.whole for own in (self, other)
        ]
        return np.allclose(ends[0], ends[1], rtol=1e-6, atol=1e-6 * self.span)

    def facts(self) -> dict[str, str]:
        title = "Response range" if self.given_levels is None else "Range of y and levels"
        found = {title: f"{self.low:.4g} to {self.low + self.span:.4g}"}
        if self.whole is None:
            return found
        return found | {"Wild responses": f"clipped; they add {self.excess:.3g}"}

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
