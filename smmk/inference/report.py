"""Scores of held-out predictions, for the nested cross-validation report."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, logit, softmax, stdtrit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from smmk.inputs.labels import natural_order
from smmk.runtime.arrays import Array

_BLOCKS = 20  # of the jackknife
_LOWER_IS_BETTER = ["log loss", "Brier score", "squared error", "absolute error"]
_HIGHER_IS_BETTER = ["accuracy", "balanced accuracy", "sensitivity", "specificity", "AUC", "R2"]
_BETTER = dict.fromkeys(_LOWER_IS_BETTER, -1) | dict.fromkeys(_HIGHER_IS_BETTER, 1)


@dataclass(frozen=True)
class Kind:
    classifies: bool
    has_ladder: bool


@dataclass(frozen=True)
class HeldOutRows:
    """A row for each held-out prediction."""

    y: Array
    predicted: Array  # (rows, outputs)
    base_rates: Array  # the same shape: the mean prediction of the fold's model on its own data
    weights: Array
    fold: Array
    unit: Array  # rows of one unit are not independent

    def take(self, rows: Array) -> "HeldOutRows":
        return HeldOutRows(*(values[rows] for values in vars(self).values()))


def _regression(rows: HeldOutRows) -> dict[str, float]:
    y, errors, weights = rows.y, rows.predicted[:, 0] - rows.y, rows.weights
    squared = np.average(errors**2, weights=weights)
    spread = np.average((y - np.average(y, weights=weights)) ** 2, weights=weights)
    return {
        "squared error": squared,
        "absolute error": np.average(np.abs(errors), weights=weights),
        "R2": 1 - squared / spread if spread else np.nan,
    }


def _are_stratified(rows: HeldOutRows) -> bool:
    counts = pd.crosstab(rows.fold, rows.y).to_numpy()
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    return bool(counts.all() and np.abs(counts - expected).max() <= 1)


def _levelled(rows: HeldOutRows, ladder: bool) -> Array:
    """For ranking: the predictions as if every fold's model had seen the same base rates.

    Holding out a case leaves fewer cases to learn from, so even a model that knows nothing would
    rank every case below every control.
    """
    if _are_stratified(rows):
        return rows.predicted
    several = rows.predicted.shape[1] > 1
    scale = np.log if several and ladder else logit
    shifts = scale(rows.base_rates.clip(1e-12, 1 - 1e-12))
    scores = (scale(rows.predicted) if ladder else rows.predicted) - shifts
    scores = scores.round(8) + shifts.mean(axis=0)  # so that constant predictions tie
    if not ladder:
        return scores
    return softmax(scores, axis=1) if several else expit(scores)


def _decisions(rows: HeldOutRows, ranked: Array, ladder: bool) -> dict[str, float]:
    y, predicted, weights = rows.y, rows.predicted, rows.weights
    binary = predicted.shape[1] == 1
    truth = y[:, None] == (1 if binary else np.arange(predicted.shape[1]))
    right = y == (predicted[:, 0] > 0.5 * ladder if binary else predicted.argmax(axis=1))
    classes = max(predicted.shape[1], 2)
    with np.errstate(invalid="ignore"):  # a fold may lack a class
        recalls = np.bincount(y, weights * right, classes) / np.bincount(y, weights, classes)
    scores = {"AUC": np.nan, "accuracy": np.average(right, weights=weights)}
    scores["balanced accuracy"] = recalls.mean()
    if binary:
        scores |= {"sensitivity": recalls[1], "specificity": recalls[0]}
    if ladder:
        scores["calibration slope"] = np.nan
    if np.isnan(recalls).any():
        return scores
    scores["AUC"] = roc_auc_score(truth.squeeze(), ranked.squeeze(), sample_weight=weights)
    if ladder and np.ptp(ranked, axis=0).any():
        logits = logit(ranked.clip(1e-12, 1 - 1e-12)).reshape(-1, 1)
        spread = np.repeat(weights / weights.mean(), truth.shape[1])
        line = LogisticRegression(C=100).fit(logits, truth.ravel(), spread)
        scores["calibration slope"] = line.coef_[0, 0]
    return scores


def _losses(rows: HeldOutRows) -> dict[str, float]:
    predicted, weights = rows.predicted, rows.weights
    binary = predicted.shape[1] == 1
    truth = rows.y[:, None] == (1 if binary else np.arange(predicted.shape[1]))
    given = np.where(truth, predicted, 1 - predicted)[:, 0] if binary else predicted[truth]
    return {
        "log loss": np.average(-np.log(given), weights=weights),
        "Brier score": np.average(((predicted - truth) ** 2).sum(axis=1), weights=weights),
        "calibration gap": np.average((predicted - truth)[:, -1], weights=weights),
    }


def _scorer(kind: Kind, rows: HeldOutRows, pooled: bool) -> Callable[[Array], pd.Series]:
    """From some of the rows to their measures."""
    ladder = kind.has_ladder
    if not kind.classifies:
        return lambda chosen: pd.Series(_regression(rows.take(chosen)))
    ranked = _levelled(rows, ladder) if pooled else rows.predicted

    def scores(chosen: Array) -> pd.Series:
        found = _decisions(rows.take(chosen), ranked[chosen], ladder)
        if not ladder:
            return pd.Series(found)
        losses = _losses(rows.take(chosen))
        gap = {"calibration gap": losses.pop("calibration gap")}
        return pd.Series(losses | found | gap)

    return scores


def scores_by_fold(kind: Kind, rows: HeldOutRows, names: pd.Index) -> pd.DataFrame:
    scores = _scorer(kind, rows, pooled=False)
    table = pd.DataFrame([scores(rows.fold == k) for k in range(len(names))], names)
    return table if isinstance(names, pd.RangeIndex) else table.iloc[natural_order(names)]


def pooled_scores(
    kind: Kind, rows: HeldOutRows, baseline: HeldOutRows | None, by_fold: bool = False
) -> pd.DataFrame:
    """Standard errors come from leaving out blocks of units in turn (the jackknife).

    `by_fold` says that each fold is a unit too, such as a site. A few folds may agree by chance,
    so the larger of the two errors counts.
    """
    scorers = [_scorer(kind, own, pooled=True) for own in (rows, baseline) if own is not None]

    def measures(chosen: Array) -> pd.Series:
        """The model's scores, then those of the covariates alone and the gains over them."""
        found = {"estimate": scorers[0](chosen)}
        if baseline is not None:
            found["covariates alone"] = scorers[1](chosen)
            signs = found["estimate"].index.map(_BETTER).to_numpy(float)
            found["gain"] = signs * (found["estimate"] - found["covariates alone"])
        return pd.concat(found)

    whole = measures(np.ones(len(rows.y), bool))
    jackknives = [_jackknife(measures, own) for own in (rows.unit, rows.fold)[: 1 + by_fold]]
    errors, reaches = (
        pd.concat(parts, axis=1).max(axis=1) for parts in zip(*jackknives, strict=True)
    )
    table = pd.DataFrame({"estimate": whole["estimate"], "std. error": errors["estimate"]})
    if baseline is None:
        return table
    gain, reach = whole["gain"], reaches["gain"]
    columns = {"covariates alone": whole["covariates alone"], "gain": gain}
    return table.assign(**columns, **{"gain low": gain - reach, "gain high": gain + reach})


def _jackknife(measures: Callable[[Array], pd.Series], units: Array) -> tuple[pd.Series, pd.Series]:
    """The measures' standard errors, and half the width of their 95% intervals."""
    units = pd.factorize(units)[0]
    blocks = np.random.default_rng(0).permutation(units.max() + 1)[units] % _BLOCKS
    count = blocks.max() + 1
    if count == 1:
        return measures(blocks == 0) * np.nan, measures(blocks == 0) * np.nan
    replicates = pd.DataFrame([measures(blocks != k) for k in range(count)])
    errors = replicates.std(ddof=0) * np.sqrt(count - 1)
    return errors, stdtrit(count - 1, 0.975) * errors
