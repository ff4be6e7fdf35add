"""What the cross-validation of a search found."""

from dataclasses import dataclass

import pandas as pd

from smmk.runtime.arrays import Array

TABLE_COLUMNS = [
    *("directions", "kind", "loss", "kernel", "rank", "penalty", "support", "effects"),
    *("lam", "H", "cv_loss", "cv_se", "share"),
]


@dataclass(frozen=True)
class HeldOutScores:
    """X's part of the chosen model's log odds, (n, outputs), for samples that it had not seen."""

    scores: Array
    effects: Array  # (outputs, 1 + covariates), which give the rest of the log odds
    targets: Array
    covariates: Array
    weights: Array


@dataclass(frozen=True)
class Validation:
    """`table` has a line for each candidate. `loss` and `error` are those of the chosen model."""

    table: pd.DataFrame
    metric: str
    loss: float
    error: float
    n_folds: int
    gain: float  # of X over the covariates, in held-out log likelihood
    held_out: HeldOutScores | None = None  # of a learnt link; a finished fit does not keep them
