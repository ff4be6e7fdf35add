"""Classes, judged by their margins or by their probabilities."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
import pandas as pd
from scipy.special import expit, logit, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from smmk.data.vectors import effective
from smmk.response.base import Predictions, Response
from smmk.response.labels import class_codes, encode_labels
from smmk.response.likelihoods import Bernoulli, Likelihood, Multinomial
from smmk.response.sample import Sample
from smmk.response.stand_ins import ClassifierStandIn, ProbabilityStandIn, StandIn
from smmk.runtime.arrays import TINY, Array
from smmk.solvers.regression import prior_scaling, regress, smoothed

_SOFTNESS = 0.1  # of the median margin, within which an error counts only in part


@dataclass(frozen=True, eq=False)
class Classes(Response):
    """Two classes have one target, and three or more have one each. Predictions are margins."""

    labels: Array
    counts: Array
    grades: Array | None = None  # each class's place, if the classes have an order

    better: ClassVar[dict[str, int]] = {"log loss": -1, "Brier score": -1} | dict.fromkeys(
        ["AUC", "accuracy", "balanced accuracy", "sensitivity", "specificity"], 1
    )
    has_log_odds = True
    _stand_in: ClassVar[type[ClassifierStandIn]] = ClassifierStandIn
    _undecided: ClassVar[float] = 0.0  # the prediction that lies between two classes

    @classmethod
    def of(cls, y: Array, order: Array | None, known: Classes | None = None) -> Self:
        """`order` lists the categories of an ordered y. The labels keep the order of `known`."""
        labels, codes = encode_labels(y, None if known is None else known.labels)
        grades = None if known is None else known.grades
        if order is not None and len(labels) > 2:
            grades = class_codes(labels, order)
        return cls(labels, np.bincount(codes), grades)

    @property
    def outputs(self) -> Array | None:  # type: ignore[override]
        return self.labels if len(self.labels) > 2 else None

    def observed(self, y: Array) -> Array:
        return class_codes(y, self.labels)

    def targets(self, y: Array) -> Array:
        codes = self.observed(y)
        if codes.min() < 0:
            label = y.tolist()[codes.argmin()]
            raise ValueError(f"y has the label {label!r}, which was not in the fit.")
        return self._indicators(codes).astype(float)

    def _indicators(self, codes: Array) -> Array:
        return codes[:, None] == ([1] if len(self.labels) == 2 else np.arange(len(self.labels)))

    def means(self, predicted: Array) -> Array:
        return expit(predicted)

    def reordered(self, order: Array) -> Self:
        if len(order) == 1:
            return self
        grades = None if self.grades is None else self.grades[order]
        return replace(self, labels=self.labels[order], counts=self.counts[order], grades=grades)

    def matches(self, other: Self) -> bool:
        return np.array_equal(self.counts, other.counts)

    def facts(self) -> dict[str, str]:
        if len(self.labels) > 2:
            return {"Classes": str(len(self.labels))}
        roles = {1: "Positive class", 0: "Negative class"}
        return {role: f"{self.labels[k]} ({self.counts[k]:,})" for k, role in roles.items()}

    def for_splitter(self, y: Array) -> Array:
        return pd.factorize(y)[0]

    def categories(self, y: Array) -> Array:
        return y.astype(int)

    def strata(self, y: Array, n_folds: int) -> Array:
        return y.astype(np.int32)

    def forms(self, sample: Sample) -> list[str]:
        if sample.n_outputs == 1:
            return []
        return ["common factors"] if self.grades is None else ["common factors", "ordinal"]

    def evidence(self, gain: float, null: Array, fitted: Array, rows: Sample) -> float:
        """Where the covariates alone part the classes, nothing is left for X to explain."""
        decided = null[0] > 0.5 if len(null) == 1 else null.argmax(axis=0)
        return 0.0 if (decided == rows.y).all() else gain

    def likelihood(self, sample: Sample) -> Likelihood:
        return Bernoulli() if sample.n_outputs == 1 else Multinomial()

    def null_model(self, sample: Sample) -> Array:
        """Each class's logistic regression against the rest."""
        if sample.covariates.shape[1] == 1:
            return logit(sample.means)[:, None]
        scaling, weights = prior_scaling(sample.covariates), effective(sample.weights)
        free, no_scores = (sample.covariates @ scaling).T, np.empty((0, 1, len(sample)))
        fits = [
            regress(no_scores, free, smoothed(column[:, None], weights).T, weights, np.empty(0))
            for column in sample.targets.T
        ]
        return np.vstack([fit.free for fit in fits]) @ scaling.T

    def null_predictions(self, scores: Array) -> Array:
        return scores

    @property
    def metric(self) -> str:
        return "smoothed error rate"

    def losses(self, predicted: Array, rows: Sample) -> Array:
        """Errors counted softly near the boundary, which is far less noisy than accuracy."""
        if rows.n_outputs == 1:
            margins = (2 * rows.y - 1) * predicted[:, 0]
        else:
            own = rows.targets > 0
            margins = predicted[own] - np.where(own, -np.inf, predicted).max(axis=1)
        return expit(-margins / (_SOFTNESS * np.median(np.abs(margins)) + TINY))

    def for_scorer(
        self, predicted: Array, rows: Sample, inputs: Array, by_name: bool
    ) -> tuple[StandIn, Array]:
        labels = self.labels
        if by_name and 1 not in labels.tolist():
            # A named scorer's positive class is the label 1. Without one, it is ours.
            labels = np.arange(len(labels))
        by_class = np.hstack([-predicted, predicted]) if rows.n_outputs == 1 else predicted
        return self._stand_in(by_class, inputs, labels), labels[rows.y.astype(int)]

    def levelled(self, found: Predictions, base_rates: Array, folds: Array) -> Array:
        """Holding out a case leaves fewer cases to learn from. So unless the folds are stratified,
        even a model that knows nothing would rank every case below every control."""
        if _are_stratified(found.y, folds):
            return found.predicted
        return _shifted(found.predicted, logit(base_rates.clip(1e-12, 1 - 1e-12)))

    def measures(self, found: Predictions) -> dict[str, float]:
        y, predicted, weights = found.y, found.predicted, found.weights
        binary, count = len(self.labels) == 2, len(self.labels)
        right = y == (predicted[:, 0] > self._undecided if binary else predicted.argmax(axis=1))
        with np.errstate(invalid="ignore"):  # a fold may lack a class
            recalls = np.bincount(y, weights * right, count) / np.bincount(y, weights, count)
        area = np.nan
        if not np.isnan(recalls).any():
            truth = self._indicators(y).squeeze()
            area = roc_auc_score(truth, found.ranked.squeeze(), sample_weight=weights)
        return {
            "AUC": area,
            "accuracy": np.average(right, weights=weights),
            "balanced accuracy": recalls.mean(),
            **({"sensitivity": recalls[1], "specificity": recalls[0]} if binary else {}),
        }


class Probabilities(Classes):
    """Classes whose predictions are probabilities."""

    gives_probabilities = True
    _stand_in = ProbabilityStandIn
    _undecided = 0.5

    def means(self, predicted: Array) -> Array:
        return predicted

    def null_predictions(self, scores: Array) -> Array:
        p = expit(scores.clip(-30, 30))
        return p if p.shape[1] == 1 else p / p.sum(axis=1, keepdims=True)

    @property
    def metric(self) -> str:
        return "log loss"

    def losses(self, predicted: Array, rows: Sample) -> Array:
        return _log_losses(predicted, rows.targets)

    def for_scorer(
        self, predicted: Array, rows: Sample, inputs: Array, by_name: bool
    ) -> tuple[StandIn, Array]:
        return super().for_scorer(logit(predicted), rows, inputs, by_name)

    def levelled(self, found: Predictions, base_rates: Array, folds: Array) -> Array:
        if _are_stratified(found.y, folds):
            return found.predicted
        base_rates = base_rates.clip(1e-12, 1 - 1e-12)
        if len(self.labels) == 2:
            return expit(_shifted(logit(found.predicted), logit(base_rates)))
        return softmax(_shifted(np.log(found.predicted), np.log(base_rates)), axis=1)

    def measures(self, found: Predictions) -> dict[str, float]:
        truth, weights = self._indicators(found.y), found.weights
        errors, decisions = found.predicted - truth, super().measures(found)
        has_slope = not np.isnan(decisions["AUC"]) and np.ptp(found.ranked, axis=0).any()
        return {
            "log loss": np.average(_log_losses(found.predicted, truth), weights=weights),
            "Brier score": np.average((errors**2).sum(axis=1), weights=weights),
            **decisions,
            "calibration slope": _slope(found.ranked, truth, weights) if has_slope else np.nan,
            "calibration gap": np.average(errors[:, -1], weights=weights),
        }


def _log_losses(p: Array, targets: Array) -> Array:
    if p.shape[1] == 1:
        return -np.log(np.where(targets > 0, p, 1 - p)[:, 0])
    return -np.log(np.einsum("ik,ik->i", p, targets))


def _slope(p: Array, truth: Array, weights: Array) -> float:
    """Of the logistic regression of the outcomes on the predicted log odds."""
    logits = logit(p.clip(1e-12, 1 - 1e-12)).reshape(-1, 1)
    repeated = np.repeat(weights / weights.mean(), truth.shape[1])
    return LogisticRegression().fit(logits, truth.ravel(), 100 * repeated).coef_[0, 0]


def _are_stratified(y: Array, folds: Array) -> bool:
    counts = pd.crosstab(folds, y).to_numpy()
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    return bool(counts.all() and np.abs(counts - expected).max() <= 1)


def _shifted(scores: Array, levels: Array) -> Array:
    """As if all had the same level. They are rounded, so that constant predictions tie."""
    return (scores - levels).round(8) + levels.mean(axis=0)
