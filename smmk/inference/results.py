"""What the inference methods return."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from smmk.data.checks import one_of
from smmk.data.layout import AXES
from smmk.reporting.frames import Frames
from smmk.runtime.arrays import Array


@dataclass(frozen=True)
class Named:
    """The estimator hands over the names of its fit, which are not saved twice."""

    frames: Frames = field(default=None, repr=False, kw_only=True)  # type: ignore[assignment]


@dataclass(frozen=True)
class Intervals(Named):
    """Credible intervals. Each estimate is the model's own, and lies inside its interval.

    With three or more classes, predictions are (m, classes) and the other estimates gain a first
    axis. `to_frame` gives them under the names of the data.

    Attributes
    ----------
    prediction, prediction_low, prediction_high : arrays of shape (m,)
        The probability of `classes_[1]`, the expected response or the decision value.
    coef, coef_low, coef_high : arrays of shape (d1, d2)
        B, in the units of `coef_`.
    covariate, covariate_low, covariate_high : arrays of shape (q,)
        In the order of `covariate_names_`.
    row_importance_range, column_importance_range : arrays of shape (2, d1) and (2, d2)
        The low and high ends for the importances.
    r_hat : float
        How far the sampler's chains disagree; at 1 they do not.
    """

    level: float
    n_draws: int
    r_hat: float
    prediction: Array = field(repr=False)
    prediction_low: Array = field(repr=False)
    prediction_high: Array = field(repr=False)
    coef: Array = field(repr=False)
    coef_low: Array = field(repr=False)
    coef_high: Array = field(repr=False)
    covariate: Array = field(repr=False)
    covariate_low: Array = field(repr=False)
    covariate_high: Array = field(repr=False)
    row_importance_range: Array = field(repr=False)
    column_importance_range: Array = field(repr=False)
    samples: pd.Index | None = field(default=None, repr=False)  # of the predictions

    def to_frame(self, part: str = "prediction") -> pd.DataFrame:
        """Of the "prediction", the "coef" or the "covariate". An edge has its whole effect."""
        one_of("prediction", "coef", "covariate")(part, "part")
        columns = {"estimate": getattr(self, part)}
        columns |= {end: getattr(self, f"{part}_{end}") for end in ("low", "high")}
        if part == "coef":
            return self.frames.entries(columns, {})
        if part == "covariate":
            return self.frames.covariates(columns)
        index = pd.RangeIndex(len(self.prediction)) if self.samples is None else self.samples
        if self.prediction.ndim == 1:
            return pd.DataFrame(columns, index)
        classes = np.tile(np.asarray(self.frames.state.response.outputs), len(index))
        long = {"class": classes} | {name: values.ravel() for name, values in columns.items()}
        return pd.DataFrame(long, index.repeat(self.prediction.shape[1]))


@dataclass(frozen=True)
class Bootstrap(Named):
    """How stable the leading rows and columns are. With three or more classes there is a further
    axis, for the class, before the last.

    Attributes
    ----------
    row_frequency, column_frequency : arrays of shape (d1,) and (d2,)
        The share of resamples that selected each. A resample selects nothing unless its fit
        predicts the samples that it left out. It then selects its `support`, or without one
        whatever has more than average importance.
    row_importance_range, column_importance_range : arrays of shape (2, d1) and (2, d2)
        Between these lie 95% of the resamples' importances.
    """

    n_resamples: int
    row_frequency: Array = field(repr=False)
    column_frequency: Array = field(repr=False)
    row_importance_range: Array | None = field(repr=False)
    column_importance_range: Array | None = field(repr=False)

    def to_frame(self, part: str = "rows") -> pd.DataFrame:
        """The frequencies of the "rows" or the "columns"."""
        axis = AXES.index(one_of(*AXES)(part, "part"))
        return self.frames.side(
            axis, {"frequency": (self.row_frequency, self.column_frequency)[axis]}
        )


@dataclass(frozen=True)
class PermutationTest(Named):
    """Tests of association with y, given the covariates. They do not test the entries of B.

    Attributes
    ----------
    hypothesis : str
        What `p_value` tests.
    row_p_values, column_p_values, entry_p_values : arrays of shape (d1,), (d2,) and (d1, d2)
        For a linear association of that part of X with y. Each array is adjusted for its family,
        so the chance of any false p-value below α in it is at most about α.
    null : array
        The resampled values of `statistic`.
    """

    p_value: float
    statistic: float
    n_permutations: int
    null: Array = field(repr=False)
    row_p_values: Array | None = field(repr=False)
    column_p_values: Array | None = field(repr=False)
    entry_p_values: Array | None = field(repr=False)

    @property
    def hypothesis(self) -> str:
        return self.frames.state.null_hypothesis

    def to_frame(self, part: str = "rows") -> pd.DataFrame:
        """The p-values of the "rows", the "columns" or the "entries"."""
        if one_of(*AXES, "entries")(part, "part") == "entries":
            return self.frames.entries({}, {"p_value": self.entry_p_values})
        axis = AXES.index(part)
        return self.frames.side(axis, {"p_value": (self.row_p_values, self.column_p_values)[axis]})


@dataclass(frozen=True)
class CrossValidation(Named):
    """Nested cross-validation.

    Attributes
    ----------
    scores : DataFrame
        Each measure's `estimate` and `std. error`. With covariates, also its value for the
        `covariates alone` on the same folds, and the `gain` from X with its 95% interval. If the
        folds are not stratified, the AUC and the slope discount each fold's own base rate.
    by_fold : DataFrame
        The measures in each outer fold.
    observed, predicted : arrays
        The responses (class indices for a classifier) and their held-out predictions, in the
        order of X. A sample held out several times has its mean, and one never held out NaN.
    predictions : DataFrame
        A line for each held-out prediction, with its `sample`, `fold` and `group`.
    """

    scores: pd.DataFrame
    observed: Array = field(repr=False)
    predicted: Array = field(repr=False)
    by_fold: pd.DataFrame | None = field(repr=False)
    predictions: pd.DataFrame | None = field(repr=False)
