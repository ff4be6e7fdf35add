"""Credible intervals for the entries of a probability matrix."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from smmk.matrix.posterior.draws import Posterior
from smmk.runtime.arrays import Array

_LINK_PIECES = 10  # as in a reliability plot


@dataclass(frozen=True)
class EntryIntervals:
    """Credible intervals for probabilities. Each estimate is the model's own, and lies inside.

    Attributes
    ----------
    prediction, prediction_low, prediction_high
        Shaped like `probability_`, or like the `rows` and `columns` that were asked for.
    r_hat : float
        How far the sampler's chains disagree; at 1 they do not.
    """

    level: float
    n_draws: int
    r_hat: float
    prediction: Any = field(repr=False)
    prediction_low: Any = field(repr=False)
    prediction_high: Any = field(repr=False)
    positions: tuple[Array, ...] = field(repr=False)
    labels: list[pd.Index] = field(repr=False)

    def to_frame(self) -> pd.DataFrame:
        """A line for each entry: its `row`, `column`, `estimate`, `low` and `high`."""
        rows, columns = (
            labels.to_numpy()[positions.ravel()]
            for labels, positions in zip(self.labels, self.positions, strict=True)
        )
        return pd.DataFrame(
            {
                "row": rows,
                "column": columns,
                "estimate": np.ravel(self.prediction),
                "low": np.ravel(self.prediction_low),
                "high": np.ravel(self.prediction_high),
            }
        )


def draws_needed(level: float) -> int:
    """The truth lies within the range of S draws with probability (S - 1) / (S + 1)."""
    return int(np.ceil((1 + level) / (1 - level) - 1e-9))


def bounds(
    posterior: Posterior, rows: Array, columns: Array, level: float, n: float
) -> tuple[Array, Array]:
    """The model's link has few parameters, and is surer than n entries can make a free one.

    So the binomial error of one piece of a free link is added, on the scale where it is constant.
    """
    shares = [(1 - level) / 2, 0.5, (1 + level) / 2]

    def ends(draws: Array) -> Array:
        # Weibull's rule gives the stated coverage even from few draws.
        return np.quantile(draws, shares, axis=1, method="weibull").T

    low, middle, high = np.arcsin(np.sqrt(posterior.summarised(rows, columns, ends).T, dtype=float))
    error = ndtri(shares[-1]) / (2 * np.sqrt(n / _LINK_PIECES))
    both = middle - np.hypot(middle - low, error), middle + np.hypot(high - middle, error)
    low, high = np.sin(np.clip(both, 0, np.pi / 2)) ** 2
    return low.reshape(rows.shape), high.reshape(rows.shape)
