"""What the cross-validation of a search found."""

from dataclasses import dataclass

import pandas as pd

TABLE_COLUMNS = [
    *("directions", "kind", "loss", "kernel", "rank", "penalty", "support", "effects"),
    *("lam", "H", "cv_loss", "cv_se", "share"),
]


@dataclass(frozen=True)
class Validation:
    """`table` has a line for each candidate. `loss` and `error` are those of the chosen model."""

    table: pd.DataFrame
    metric: str
    loss: float
    error: float
    n_folds: int
    gain: float  # of X over the covariates, in held-out log likelihood
