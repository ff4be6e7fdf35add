"""What the rest of the package may ask of a response. docs/architecture.md adds a kind."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from smmk.response.likelihoods import Likelihood
from smmk.response.sample import Sample
from smmk.response.stand_ins import StandIn
from smmk.runtime.arrays import Array


@dataclass(frozen=True)
class Predictions:
    """Held-out predictions to be measured, with a line for each."""

    y: Array  # as `Response.observed` gives it
    predicted: Array  # (lines, outputs)
    ranked: Array  # the same, made comparable between the folds
    weights: Array

    def take(self, lines: Array) -> Predictions:
        return Predictions(*(values[lines] for values in vars(self).values()))


class Response:
    """A kind of y, together with what a fit has learnt of it, such as its classes or its range.

    Models are fitted to its targets, which lie in [0, 1], and the link estimates their mean.
    """

    span: float = 1.0  # the units of y in one unit of the targets, which scale the loss
    outputs: Array | None = None  # the labels of the targets' columns, if there are several
    better: ClassVar[dict[str, int]] = {}  # +1 if more of a measure is better, and -1 if less is
    gives_probabilities: ClassVar[bool] = False
    has_log_odds: ClassVar[bool] = False  # whether a calibrated score means that
    may_be_wild: ClassVar[bool] = False  # whether y can lie far from all its other values

    # The encoding

    def observed(self, y: Array) -> Array:
        """(n,) numbers for the user's y, which folds and reports work with."""
        raise NotImplementedError

    def targets(self, y: Array) -> Array:
        """(n, outputs), for the user's y."""
        raise NotImplementedError

    def decoded(self, values: Array) -> Array:
        """From the scale of the targets to that of the predictions."""
        return values

    def means(self, predicted: Array) -> Array:
        """From predictions to the expected targets."""
        return predicted

    def reordered(self, order: Array) -> Self:
        """The response for the targets' columns in this order."""
        return self

    def bounded(self, y: Array, wild: Array, weights: Array, searches: bool) -> Self:
        """The response whose targets clip these wild values of y."""
        return self

    def clips_signal(self, scores: Array, targets: Array) -> bool:
        """Whether the values that were clipped go with the held-out scores, and so are real."""
        return False

    def warnings(self, y: Array, samples: Array) -> list[str]:
        """What the user should know of the training responses, whose samples have these names."""
        return []

    def matches(self, other: Self) -> bool:
        """Whether the two may have been learnt from the same y."""
        raise NotImplementedError

    def facts(self) -> dict[str, str]:
        """What a summary says of y."""
        raise NotImplementedError

    # Resampling

    def for_splitter(self, y: Array) -> Array:
        """The user's y, as one of scikit-learn's splitters can read it."""
        return y

    def categories(self, y: Array) -> Array:
        """(n,) codes, each of which every training set must hold."""
        return np.zeros(len(y), int)

    def strata(self, y: Array, n_folds: int) -> Array:
        """(n,) codes, which the folds share evenly. By default they are runs of the sorted y."""
        return y.argsort(kind="stable").argsort() * max(1, len(y) // (2 * n_folds)) // len(y)

    # Fitting

    def forms(self, sample: Sample) -> list[str]:
        """The names of the further forms of linear model that suit this y."""
        return []

    def levels(self, sample: Sample, H: int) -> Array:
        """The H - 1 levels of a ladder, on the scale of the targets."""
        return np.arange(1, H) / H

    def finer(self) -> Self | None:
        """If the user has chosen the levels, the response with levels of its own."""
        return None

    @property
    def keeps_mean(self) -> bool:
        """Whether a tuned ladder is moved until its fitted values have the mean of y."""
        return False

    def dispersion(self, columns: Array, y: Array) -> float:
        """The noise in y over that of a coin, given (n, k) columns that explain it."""
        return 1.0

    def evidence(self, gain: float, null: Array, fitted: Array, rows: Sample) -> float:
        """A gain in logistic log likelihood, as a gain in that of y.

        `null` and `fitted` are the (outputs, n) means of the two models.
        """
        raise NotImplementedError

    def likelihood(self, sample: Sample) -> Likelihood:
        """The model of y given its score, from which the intervals are drawn."""
        raise NotImplementedError

    # The null model

    def null_model(self, sample: Sample) -> Array:
        """(outputs, 1 + covariates): the coefficients of the covariates alone."""
        raise NotImplementedError

    def null_predictions(self, scores: Array) -> Array:
        """(n, outputs) predictions, from the scores of that model."""
        raise NotImplementedError

    # Measures

    @property
    def metric(self) -> str:
        """The name of `losses`."""
        raise NotImplementedError

    def losses(self, predicted: Array, rows: Sample) -> Array:
        """(n,): what the search minimises, for predictions on the scale of the targets."""
        raise NotImplementedError

    def for_scorer(
        self, predicted: Array, rows: Sample, inputs: Array, by_name: bool
    ) -> tuple[StandIn, Array]:
        """An estimator and a y to give to a scikit-learn scorer, which may be one `by_name`."""
        raise NotImplementedError

    def levelled(self, found: Predictions, base_rates: Array, folds: Array) -> Array:
        """The predictions, made comparable between folds whose models had these base rates."""
        return found.predicted

    def measures(self, found: Predictions) -> dict[str, float]:
        """The lines of a validation report."""
        raise NotImplementedError
