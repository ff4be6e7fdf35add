"""Scores of held-out predictions, for the nested cross-validation report."""

import numpy as np
import pandas as pd
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from smmk.inference.results import CrossValidation
from smmk.runtime.arrays import Array
from smmk.search.state import State


def _regression(y: Array, predicted: Array, weights: Array) -> dict[str, float]:
    errors = predicted[:, 0] - y
    squared = np.average(errors**2, weights=weights)
    spread = np.average((y - np.average(y, weights=weights)) ** 2, weights=weights)
    return {
        "squared error": squared,
        "absolute error": np.average(np.abs(errors), weights=weights),
        "R2": 1 - squared / spread if spread else np.nan,
    }


def _classification(y: Array, predicted: Array, weights: Array, ladder: bool) -> dict[str, float]:
    binary = predicted.shape[1] == 1
    truth = y[:, None] == (1 if binary else np.arange(predicted.shape[1]))
    guess = predicted[:, 0] > 0.5 * ladder if binary else predicted.argmax(axis=1)
    both = truth.any(axis=0).all() and not truth.all(axis=0).any()
    scores = {
        "accuracy": np.average(guess == y, weights=weights),
        "AUC": roc_auc_score(truth.squeeze(), predicted.squeeze(), sample_weight=weights)
        if both
        else np.nan,
    }
    if not ladder:
        return scores
    given = np.where(truth, predicted, 1 - predicted)[:, 0] if binary else predicted[truth]
    slope = np.nan
    if both:
        logits, spread = logit(predicted).reshape(-1, 1), np.repeat(weights, truth.shape[1])
        slope = (
            LogisticRegression(C=100).fit(logits, truth.ravel(), spread / spread.mean()).coef_[0, 0]
        )
    return {
        "log loss": np.average(-np.log(given), weights=weights),
        "Brier score": np.average(((predicted - truth) ** 2).sum(axis=1), weights=weights),
        **scores,
        "calibration slope": slope,
        "calibration gap": np.average((predicted - truth)[:, -1], weights=weights),
    }


def report(state: State, folds: list[tuple[Array, Array, Array]]) -> CrossValidation:
    """Each fold is its responses, its (n, fits) predictions and its weights.

    Estimates come from all the folds pooled, and standard errors from their spread.
    """

    def scores(y: Array, predicted: Array, weights: Array) -> dict[str, float]:
        if state.classes is None:
            return _regression(y, predicted, weights)
        return _classification(y, predicted, weights, state.models[0].ladder is not None)

    y, predicted, weights = (np.concatenate(parts) for parts in zip(*folds, strict=True))
    by_fold = pd.DataFrame([scores(*fold) for fold in folds])
    table = pd.DataFrame({"estimate": scores(y, predicted, weights), "std. error": by_fold.sem()})
    return CrossValidation(table, y, predicted[:, 0] if predicted.shape[1] == 1 else predicted)
