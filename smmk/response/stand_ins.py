"""Estimators that only hand finished predictions to a scikit-learn scorer."""

from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from smmk.runtime.arrays import Array


class StandIn(BaseEstimator):
    """It knows the predictions for the fold's inputs, in any order."""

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


class RegressorStandIn(RegressorMixin, StandIn):
    def predict(self, X: Any) -> Array:
        return self._at(X)[:, 0]


class ClassifierStandIn(ClassifierMixin, StandIn):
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


class ProbabilityStandIn(ClassifierStandIn):
    def predict_proba(self, X: Any) -> Array:
        return expit(self._sorted(X))
