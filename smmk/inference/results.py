"""What the inference methods return."""

from dataclasses import dataclass, field

import pandas as pd

from smmk.runtime.arrays import Array


@dataclass(frozen=True)
class Bootstrap:
    """Sampling variation of a fit at its chosen settings.

    Attributes
    ----------
    prediction, prediction_low, prediction_high : arrays of shape (m,)
        The probability of `classes_[1]`, the expected response or the decision value. With
        more than two classes they are (m, classes), and the arrays below gain a first axis.
    coef, coef_low, coef_high : arrays of shape (d1, d2), or None for kernel models
        B scaled to unit norm, since without a link only its direction has a meaning.
    row_frequency, column_frequency : arrays of shape (d1,) and (d2,)
        The share of resamples that selected each: non-zero if the model has a `support`, and
        otherwise of more than average importance.
    """

    level: float
    n_resamples: int
    prediction: Array = field(repr=False)
    prediction_low: Array = field(repr=False)
    prediction_high: Array = field(repr=False)
    coef: Array | None = field(repr=False)
    coef_low: Array | None = field(repr=False)
    coef_high: Array | None = field(repr=False)
    row_frequency: Array = field(repr=False)
    column_frequency: Array = field(repr=False)


@dataclass(frozen=True)
class PermutationTest:
    """A test that X adds nothing to the covariates. `null` holds the resampled statistics."""

    p_value: float
    statistic: float
    n_permutations: int
    null: Array = field(repr=False)


@dataclass(frozen=True)
class CrossValidation:
    """Nested cross-validation.

    Attributes
    ----------
    scores : DataFrame
        Each measure's estimate and its standard error over the outer folds.
    observed, predicted : arrays
        The held-out responses (class indices for a classifier) and their predictions.
    """

    scores: pd.DataFrame
    observed: Array = field(repr=False)
    predicted: Array = field(repr=False)
