"""The ladder for a continuous response."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from smmk.estimators.base import LadderEstimator
from smmk.estimators.docs import documented
from smmk.estimators.inference import InferringEstimator
from smmk.estimators.parameters import read_levels
from smmk.response.numbers import Numbers
from smmk.runtime.arrays import Array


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
    >>> import numpy as np
    >>> from smmk.datasets import make_low_rank
    >>> data = make_low_rank(n_samples=300, shape=(8, 6), rank=1, random_state=0)
    >>> y = np.tanh(2 * data.score)
    >>> bool(LevelSetRegressor(random_state=0).fit(data.X, y).score(data.X, y) > 0.95)
    True
    """

    levels: ArrayLike | None = None

    def _choices(self) -> dict[str, Any]:
        if (levels := read_levels(self.levels)) is None:
            return super()._choices()
        if not (isinstance(self.H, str) and self.H == "auto"):
            raise ValueError("Set levels or H, but not both: the levels say how many there are.")
        return super()._choices() | {"H": len(levels) + 1}

    def _response(self, y: Array, order: Array | None, known: Numbers | None) -> Numbers:
        return Numbers.of(y, read_levels(self.levels))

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
