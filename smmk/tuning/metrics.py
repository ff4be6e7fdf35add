"""Losses of held-out predictions: ours, or any scikit-learn scorer. Lower is better."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, logit
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer

from smmk.arrays import Array
from smmk.sample import Sample


def _log_loss(predicted: Array, sample: Sample) -> Array:
    return -np.log(np.where(sample.response > 0.5, predicted, 1 - predicted))


def _squared_error(predicted: Array, sample: Sample) -> Array:
    return (sample.span * (predicted - sample.response)) ** 2


def _smoothed_error(predicted: Array, sample: Sample) -> Array:
    """Errors counted softly near the boundary, which is far less noisy than accuracy."""
    width = 0.1 * np.median(np.abs(predicted)) + 1e-300
    return expit((1 - 2 * sample.response) * predicted / width)


POINTWISE = {
    "log loss": _log_loss,
    "squared error": _squared_error,
    "smoothed error rate": _smoothed_error,
}


class _Predicted(BaseEstimator):
    """Hands predictions that are already made to a scikit-learn scorer."""

    def __init__(self, values: Array) -> None:
        self.values = values


class _PredictedValues(RegressorMixin, _Predicted):
    def predict(self, X: Any) -> Array:
        return self.values


class _PredictedMargins(ClassifierMixin, _Predicted):
    def __init__(self, values: Array, classes: Array) -> None:
        self.values, self.classes_ = values, classes

    def decision_function(self, X: Any) -> Array:
        return self.values

    def predict(self, X: Any) -> Array:
        return self.classes_[(self.values > 0).astype(int)]

    def predict_proba(self, X: Any) -> Array:
        raise ValueError("This scoring needs probabilities, which only the ladder gives.")


class _PredictedLogits(_PredictedMargins):
    def predict_proba(self, X: Any) -> Array:
        return expit(np.column_stack([-self.values, self.values]))


@dataclass(frozen=True)
class Metric:
    """`default` names the estimator's own loss, which `scoring` replaces if it is given."""

    default: str
    scoring: str | Callable[..., float] | None
    classes: Array | None = None

    @property
    def name(self) -> str:
        if self.scoring is None:
            return self.default
        text = self.scoring if isinstance(self.scoring, str) else "score"
        return text[4:] if text.startswith("neg_") else f"negative {text}"

    def _scored_classes(self) -> Array:
        """The user's labels. A named scorer's positive class is the label 1, or else ours."""
        if self.classes is None or (
            isinstance(self.scoring, str) and 1 not in self.classes.tolist()
        ):
            return np.arange(2)
        return self.classes

    def pointwise(self, predicted: Array, sample: Sample) -> Array:
        return POINTWISE[self.default](predicted, sample)

    def __call__(self, predicted: Array, sample: Sample) -> float:
        if self.scoring is None or (self.scoring, self.default) == ("neg_log_loss", "log loss"):
            return float(np.average(self.pointwise(predicted, sample), weights=sample.weights))
        model: _Predicted
        if self.default == "squared error":
            model = _PredictedValues(sample.low + sample.span * predicted)
            y = sample.low + sample.span * sample.response
        else:
            classes = self._scored_classes()
            y, ladder = classes[sample.response.astype(int)], self.default == "log loss"
            values = logit(predicted) if ladder else predicted
            if classes[0] > classes[1]:  # R may order them so, but scikit-learn assumes not
                classes, values = classes[::-1], -values
            model = (_PredictedLogits if ladder else _PredictedMargins)(values, classes)
        weights = {"sample_weight": sample.weights} if np.ptp(sample.weights) else {}
        score = get_scorer(self.scoring)(model, sample.inputs, y, **weights)
        if not np.isfinite(score):
            raise ValueError(f"scoring={self.scoring!r} is undefined on a fold. Use fewer folds.")
        return -float(score)
