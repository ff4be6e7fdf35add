"""Everything that a fit learns, as one plain record. Summaries, plots and files read it."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from smmk.calibration.held_out import Fold
from smmk.calibration.ladder import respond
from smmk.fitting.functions import EntryFunction
from smmk.fitting.imputation import Imputer
from smmk.inputs.covariates import CovariateCode
from smmk.inputs.entries import Labels
from smmk.inputs.layout import Layout
from smmk.inputs.side_covariates import SideCovariates
from smmk.inputs.structure import has_holes
from smmk.runtime.arrays import Array
from smmk.runtime.parallel import using_cores
from smmk.sampling.posterior import Posterior
from smmk.search.contributions import swapped_contributions
from smmk.search.model import Model, scores_of
from smmk.search.tuner import Validation


@dataclass(frozen=True)
class State:
    models: list[Model]  # one, or one for each of three or more classes
    validations: list[Validation]  # none if nothing was tuned; in format 1, one for each model
    layout: Layout
    n_samples: int
    covariates: CovariateCode
    classes: Array | None = None
    class_counts: Array | None = None
    grades: Array | None = None  # each class's place, if they have an order
    low: float = 0.0  # a ladder's 0 and 1 stand for low and low + span
    span: float = 1.0
    grouped: bool = False
    constant: Array = field(default_factory=lambda: np.zeros(1, bool))  # entries that never vary
    spreads: Array | None = None  # each entry's standard deviation, for a linear model
    covariate_spreads: Array | None = None
    contributions: list[Array] | None = None  # the `variances`, once they are known
    probe: Array | None = None  # some training matrices of a kernel model, which are never saved
    imputer: Imputer | None = None
    missing: float = 0.0  # the share of the training entries
    without_X: Array | None = None  # (outputs, 1 + covariates): the fit of the covariates alone
    usual_variance: float = 0.0  # that holes gave the log odds of a training sample
    fingerprint: dict[str, Array] = field(default_factory=dict)  # of the training data
    folds: list[Fold] | None = None  # those of a splitter that may keep related samples together
    labels: Labels = (None, None)  # of a probability matrix, as are the next two
    posterior: Posterior | None = None  # if there is one it predicts, and `models` describe it
    side_covariates: list[SideCovariates] | None = None
    parameters: dict[str, Any] = field(default_factory=dict)  # of the estimator, when it was fitted
    inference: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def variances(self) -> list[Array] | None:
        """What each row, and each column, gives each score. Kernel models find out when asked."""
        if self.probe is None:
            return self.contributions
        with using_cores(-1):
            return swapped_contributions(self.models, self.probe, self.symmetric)

    def without_probe(self) -> "State":
        """For sharing: with the importances, in place of the samples that they are found from."""
        return replace(self, contributions=self.variances, probe=None)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self.without_probe())

    @property
    def symmetric(self) -> bool:
        return self.layout.symmetric

    @property
    def of_entries(self) -> bool:
        """Whether this is a probability matrix."""
        return isinstance(self.models[0].base_models[0].function, EntryFunction)

    @property
    def null_hypothesis(self) -> str:
        return "X is unrelated to y" + (", given the covariates" if self.covariates.names else "")

    def scores(self, inputs: Array, covariates: Array) -> list[Array]:
        return scores_of(self.models, inputs, covariates)

    def respond(self, scores: list[Array]) -> Array:
        """(n, models): probabilities, expected responses or, without a ladder, decision values."""
        values = respond([model.ladder for model in self.models], scores)
        return values if self.classes is not None else self.low + self.span * values

    def filled(self, X: Array) -> Array:
        """X as the models take it."""
        holed = has_holes(X)
        if self.imputer is None and holed:
            raise ValueError(
                "X has missing entries, and this model was saved without a way to fill them. "
                "Fit it again."
            )
        if self.imputer is not None and (holed or self.imputer.unseen.any()):
            return self.imputer.fill(X)
        return X

    def validation_of(self, position: int) -> Validation | None:
        return self.validations[position % len(self.validations)] if self.validations else None
