"""The two classifiers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
from scipy.special import logit
from sklearn.base import ClassifierMixin

from smmk.estimators.base import LadderEstimator
from smmk.estimators.docs import documented
from smmk.estimators.inference import InferringEstimator
from smmk.response.classes import Classes, Probabilities
from smmk.response.labels import class_codes, class_weights
from smmk.runtime.arrays import Array


@dataclass(eq=False, repr=False, kw_only=True)
class _Classifier(ClassifierMixin, InferringEstimator):
    class_weight: Mapping[Any, float] | Literal["balanced"] | None = None

    _classes: ClassVar[type[Classes]] = Classes

    __metadata_request__decision_function = {"covariates": True}  # noqa: RUF012

    def _response(self, y: Array, order: Array | None, known: Classes | None) -> Classes:
        return self._classes.of(y, order, known)

    def _weights(self, response: Classes, y: Array, sample_weight: Array) -> Array:
        codes = response.observed(y)
        by_class = class_weights(self.class_weight, response.labels, codes, sample_weight)
        return sample_weight * by_class[codes]

    @property
    def classes_(self) -> Array:
        """The sorted labels. With two, `classes_[1]` is the positive class."""
        response = self._state.response
        assert isinstance(response, Classes)
        return response.labels

    def _decide(self, responses: Array) -> Array:
        return responses

    def decision_function(self, X: Any, covariates: Any = None) -> Array:
        """(n,) scores, positive for `classes_[1]`; (n, classes) with more than two classes.

        For a ladder they are the logits of `predict_proba`.
        """
        scores = self._decide(self._respond(X, covariates))
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any, covariates: Any = None) -> Array:
        """(n,) labels."""
        scores = self.decision_function(X, covariates)
        return self.classes_[
            (scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)
        ]

    def score(self, X: Any, y: Any, sample_weight: Any = None, covariates: Any = None) -> float:
        """Accuracy."""
        y, predicted, weights = self._scored(X, y, sample_weight, covariates)
        codes = class_codes(y, self.classes_)
        if codes.max() < 0:
            raise ValueError(f"y has none of the labels of the fit, {self.classes_.tolist()}.")
        return float(np.average(codes == class_codes(predicted, self.classes_), weights=weights))


@documented
@dataclass(eq=False, repr=False, kw_only=True)
class MatrixClassifier(_Classifier):
    """One low-rank large-margin classifier of matrices.

    For labels y = ±1, it minimises

        (1/n) Σ ω(y_i) L(y_i (⟨B, X_i⟩ + γᵀz_i + b)) + λ‖B‖²_F    subject to rank(B) ≤ r.

    With three or more classes, attributes gain a first axis. Each class is fitted against the
    rest, or with `loss="auto"` also all at once by multinomial likelihood.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> from smmk.datasets import make_low_rank
    >>> data = make_low_rank(n_samples=500, shape=(8, 6), rank=1, random_state=0)
    >>> model = MatrixClassifier(rank=1, lam=0.01, loss="hinge").fit(data.X, data.y)
    >>> model.coef_.shape, bool(model.score(data.X, data.y) > 0.8)
    ((8, 6), True)
    """

    select: Literal["average", "best", "1se"] = "best"


@documented
@dataclass(eq=False, repr=False, kw_only=True)
class LevelSetClassifier(_Classifier, LadderEstimator):
    """P(y = 1 | X) without an assumed link, from a ladder of weighted classifiers.

    In the published method, `directions="separate"`, level π = h/H solves the problem of
    `MatrixClassifier` with ω(+1) = 1 - π and ω(-1) = π. Its sign estimates whether p(X) > π, so

        p̂(X) = (1/2 + #{h : f_h(X) > 0}) / H.

    By default, all the levels share one score instead. The link is learnt from held-out scores,
    and shrunk towards the logistic; rank, penalty and loss are cross-validated. Three or
    more classes are one search and one softmax, which uses the order of an ordered categorical.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> from smmk.datasets import make_low_rank
    >>> data = make_low_rank(n_samples=500, shape=(8, 6), rank=1, random_state=0)
    >>> model = LevelSetClassifier(random_state=0).fit(data.X, data.y)
    >>> bool(abs(model.predict_proba(data.X)[:, 1] - data.p).mean() < 0.08)
    True
    """

    _classes = Probabilities

    __metadata_request__predict_proba = {"covariates": True}  # noqa: RUF012

    def _decide(self, responses: Array) -> Array:
        return logit(responses)

    def predict_proba(self, X: Any, covariates: Any = None) -> Array:
        """(n, classes) probabilities, never exactly 0 or 1."""
        p = self._respond(X, covariates)
        return np.hstack([1 - p, p]) if p.shape[1] == 1 else p

    def level_margins(self, X: Any, covariates: Any = None) -> Array:
        """(n, H - 1), or (n, classes, H - 1): f_h(X), positive where p(X) is above level h.

        For a linear model and a complete matrix it is ⟨`coef_`, X⟩ + `covariate_coef_` · z +
        `intercept_`. For classes in one softmax, the log of the others' summed odds is taken off;
        their scores have the intercepts `score_intercept_`.
        """
        return self._margins(X, covariates)

    def predict_signs(self, X: Any, covariates: Any = None) -> Array:
        """+1 where p(X) is judged to be above the level, else -1; shaped like `level_margins`.

        Each of several classes is judged against the rest, before their sum is scaled to one.
        """
        return self._signs(X, covariates, self.levels_)
