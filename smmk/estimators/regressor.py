"""The ladder for a continuous response."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from smmk.estimators.base import LadderEstimator
from smmk.estimators.docs import documented
from smmk.estimators.inference import InferringEstimator
from smmk.estimators.parameters import read_levels, read_tuner
from smmk.inputs.outliers import response_range
from smmk.inputs.responses import read_numbers
from smmk.inputs.sample import Sample
from smmk.runtime.arrays import Array
from smmk.search.metrics import SignError, SquaredError
from smmk.search.state import State
from smmk.search.tuner import Tuner

_FURTHEST = 10  # ranges of y; a level beyond that would squeeze y into a corner of the scale
_ROOM = 0.01  # of y's range, past a level that lies outside it; a ladder needs an end beyond each


@documented
@dataclass(eq=False, repr=False, kw_only=True)
class LevelSetRegressor(RegressorMixin, InferringEstimator, LadderEstimator):
    """E[y | X] without an assumed link, from a ladder of weighted classifiers.

    Level t classifies sign(y_i - t) with the weights |y_i - t|, so its sign estimates whether
    E[y | X] > t. The levels follow the quantiles of y, unless `levels` sets them. That is the
    published method, `directions="separate"`. By default, all the levels share one score instead,
    and the link is learnt from held-out scores.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> from smmk.datasets import make_low_rank
    >>> data = make_low_rank(n_samples=300, shape=(8, 6), rank=1, random_state=0)
    >>> y = np.tanh(2 * data.score)
    >>> bool(LevelSetRegressor(random_state=0).fit(data.X, y).score(data.X, y) > 0.95)
    True
    """

    levels: Any = None

    def _tuner(self, shape: tuple[int, int]) -> Tuner:
        metric = SquaredError if self.levels is None else SignError
        return read_tuner(vars(self), shape, metric, self._seed())

    def _pose(
        self, blank: Sample, y: Array, order: Array | None, state: State
    ) -> tuple[Sample, State]:
        y = read_numbers(y, "y")
        low, high = response_range(y)
        if low == high:
            raise ValueError(
                f"y is constant over its {len(y)} sample(s), so there is nothing to fit."
            )
        y, levels = np.clip(y, low, high), read_levels(self.levels)
        if levels is not None:
            low, high = _range_around(levels, low, high)
            levels = (levels - low) / (high - low)
        span = high - low
        targets = (y[:, None] - low) / span
        sample = replace(blank, targets=targets, low=low, span=span, levels=levels)
        return sample, replace(state, low=low, span=span)

    @property
    def levels_(self) -> Array:
        """(H - 1,) the levels, in the units of y."""
        given = read_levels(self._state.parameters.get("levels"))
        return super().levels_ if given is None else given

    def predict(self, X: Any, covariates: Any = None) -> Array:
        """(n,) estimates of E[y | X], within the range of the training responses and levels."""
        return self._respond(X, covariates)[:, 0]

    def level_margins(self, X: Any, covariates: Any = None) -> Array:
        """(n, H - 1): f_h(X) for each level."""
        return self._margins(X, covariates)

    def predict_signs(self, X: Any, covariates: Any = None) -> Array:
        """(n, H - 1): +1 where E[y | X] is judged to be above that one of `levels_`, else -1."""
        return self._signs(X, covariates, self.levels_)

    def score(self, X: Any, y: Any, sample_weight: Any = None, covariates: Any = None) -> float:
        """R²."""
        y, predicted, weights = self._scored(X, y, sample_weight, covariates)
        return r2_score(y, predicted, sample_weight=weights)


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
