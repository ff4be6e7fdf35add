"""Losses of held-out predictions, (n, outputs): ours, or any scikit-learn scorer's negative."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit, logit
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer

from smmk.inputs.sample import Sample
from smmk.runtime.arrays import TINY, Array

_SOFTNESS = 0.1  # of the median margin, within which an error counts only in part


class _Predictions(BaseEstimator):
    """Hands a scorer the predictions that are already made, for any of the fold's inputs."""

    def __init__(self, values: Array, inputs: Array, classes: Array) -> None:
        self.values, self.inputs, self.classes = values, inputs, classes

    def _at(self, X: Any) -> Array:
        if X is self.inputs:
            return self.values
        known = {matrix.tobytes(): k for k, matrix in enumerate(self.inputs)}
        rows = [known.get(matrix.tobytes(), -1) for matrix in np.asarray(X, self.inputs.dtype)]
        if -1 in rows:
            raise ValueError("A scorer can ask only for predictions of the samples it was given.")
        return self.values[rows]


class _Values(RegressorMixin, _Predictions):
    def predict(self, X: Any) -> Array:
        return self._at(X)[:, 0]


class _Margins(ClassifierMixin, _Predictions):
    """`values` has a column for each class. scikit-learn assumes that classes are sorted."""

    @property
    def classes_(self) -> Array:
        return np.sort(self.classes)

    def _sorted(self, X: Any) -> Array:
        return self._at(X)[:, np.argsort(self.classes)]

    def decision_function(self, X: Any) -> Array:
        return self._sorted(X)[:, 1] if len(self.classes) == 2 else self._sorted(X)

    def predict(self, X: Any) -> Array:
        return self.classes[self._at(X).argmax(axis=1)]

    def predict_proba(self, X: Any) -> Array:
        raise ValueError("This scoring needs probabilities, which only the ladder gives.")


class _Logits(_Margins):
    def predict_proba(self, X: Any) -> Array:
        return expit(self._sorted(X))


@dataclass(frozen=True)
class Metric:
    """An estimator's own loss, which `scoring` replaces if it is given."""

    scoring: str | Callable[..., float] | None = None
    classes: Array | None = None

    own_name: ClassVar[str]

    @property
    def is_pointwise(self) -> bool:
        return self.scoring is None

    @property
    def name(self) -> str:
        if self.scoring is None:
            return self.own_name
        text = self.scoring if isinstance(self.scoring, str) else "score"
        return text.removeprefix("neg_") if text.startswith("neg_") else f"negative {text}"

    def pointwise(self, predicted: Array, rows: Sample) -> Array:
        raise NotImplementedError

    def _posed(self, predicted: Array, rows: Sample, inputs: Array) -> tuple[_Predictions, Array]:
        """A stand-in for the estimator, and y as the user has it."""
        raise NotImplementedError

    def scored(self, predicted: Array, rows: Sample, inputs: Array) -> float:
        """As in scikit-learn, a scorer gets the sample weights but not the class weights."""
        model, y = self._posed(predicted, rows, inputs)
        weights = {"sample_weight": rows.sample_weight} if np.ptp(rows.sample_weight) else {}
        score = get_scorer(self.scoring)(model, inputs, y, **weights)
        if not np.isfinite(score):
            raise ValueError(f"scoring={self.scoring!r} is undefined on a fold. Use fewer folds.")
        return -float(score)


class SquaredError(Metric):
    own_name = "squared error"

    def pointwise(self, predicted: Array, rows: Sample) -> Array:
        return (rows.span * (predicted[:, 0] - rows.response)) ** 2

    def _posed(self, predicted: Array, rows: Sample, inputs: Array) -> tuple[_Predictions, Array]:
        model = _Values(rows.low + rows.span * predicted, inputs, np.empty(0))
        return model, rows.low + rows.span * rows.response


class SignError(SquaredError):
    """The mean over the user's levels t of |y - t|, where the estimate is on the wrong side of t.

    The squared error of a few uneven levels can be least when their signs are wrong.
    """

    own_name = "weighted sign error"

    def pointwise(self, predicted: Array, rows: Sample) -> Array:
        assert rows.levels is not None
        y, sums = rows.response, np.append(0, np.cumsum(rows.levels))
        # The wrong levels are those between the estimate and y.
        start, end = np.searchsorted(rows.levels, [predicted[:, 0], y])
        total = (end - start) * y - (sums[end] - sums[start])
        return rows.span * total / len(rows.levels)


class SmoothedError(Metric):
    """Errors counted softly near the boundary, which is far less noisy than accuracy."""

    own_name = "smoothed error rate"
    _stand_in: ClassVar[type[_Margins]] = _Margins

    def pointwise(self, predicted: Array, rows: Sample) -> Array:
        if rows.n_outputs == 1:
            margins = (2 * rows.response - 1) * predicted[:, 0]
        else:
            own = rows.targets > 0
            margins = predicted[own] - np.where(own, -np.inf, predicted).max(axis=1)
        return expit(-margins / (_SOFTNESS * np.median(np.abs(margins)) + TINY))

    def _posed(self, predicted: Array, rows: Sample, inputs: Array) -> tuple[_Predictions, Array]:
        classes = np.arange(2) if self.classes is None else self.classes
        if isinstance(self.scoring, str) and 1 not in classes.tolist():
            # A named scorer's positive class is the label 1. Without one, it is ours.
            classes = np.arange(len(classes))
        by_class = np.hstack([-predicted, predicted]) if rows.n_outputs == 1 else predicted
        return self._stand_in(by_class, inputs, classes), classes[rows.response.astype(int)]


class LogLoss(SmoothedError):
    own_name = "log loss"
    _stand_in = _Logits

    def pointwise(self, predicted: Array, rows: Sample) -> Array:
        if rows.n_outputs == 1:
            return -np.log(np.where(rows.response > 0, predicted[:, 0], 1 - predicted[:, 0]))
        return -np.log(np.einsum("ik,ik->i", predicted, rows.targets))

    def _posed(self, predicted: Array, rows: Sample, inputs: Array) -> tuple[_Predictions, Array]:
        return super()._posed(logit(predicted), rows, inputs)
