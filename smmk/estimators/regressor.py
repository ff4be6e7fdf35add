"""The ladder for a continuous response."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from smmk.estimators.base import LadderEstimator
from smmk.estimators.docs import documented
from smmk.estimators.inference import InferringEstimator
from smmk.inputs.outliers import response_range
from smmk.inputs.responses import read_numbers
from smmk.inputs.sample import Sample
from smmk.runtime.arrays import Array
from smmk.search.metrics import Metric, SquaredError
from smmk.search.state import State


@documented
@dataclass(eq=False, repr=False, kw_only=True)
class LevelSetRegressor(RegressorMixin, InferringEstimator, LadderEstimator):
    """E[y | X] without an assumed link, from a ladder of weighted classifiers.

    Level t classifies sign(y_i - t) with the weights |y_i - t|, so its sign estimates whether
    E[y | X] > t. The levels follow the quantiles of y.

    Parameters
    ----------
    {parameters}

    Examples
    --------
    >>> from smmk.datasets import make_low_rank
    >>> data = make_low_rank(n_samples=300, shape=(8, 6), rank=1, random_state=0)
    >>> y = np.tanh(2 * data.score)
    >>> bool(LevelSetRegressor(random_state=0).fit(data.X, y).score(data.X, y) > 0.95)
    True
    """

    _metric: ClassVar[type[Metric]] = SquaredError

    def _pose(
        self, blank: Sample, y: Array, order: Array | None, state: State
    ) -> tuple[Sample, State]:
        y = read_numbers(y, "y")
        low, high = response_range(y)
        if low == high:
            raise ValueError(
                f"y is constant over its {len(y)} sample(s), so there is nothing to fit."
            )
        span = high - low
        sample = replace(
            blank, targets=np.clip((y[:, None] - low) / span, 0, 1), low=low, span=span
        )
        return sample, replace(state, low=low, span=span)

    def predict(self, X: Any, covariates: Any = None) -> Array:
        """(n,) estimates of E[y | X], within the range of the training responses."""
        return self._respond(X, covariates)[:, 0]

    def level_margins(self, X: Any, covariates: Any = None) -> Array:
        """(n, H - 1): f_h(X) for each level."""
        return self._margins(X, covariates)

    def score(self, X: Any, y: Any, sample_weight: Any = None, covariates: Any = None) -> float:
        """R²."""
        y, predicted, weights = self._scored(X, y, sample_weight, covariates)
        return r2_score(y, predicted, sample_weight=weights)
