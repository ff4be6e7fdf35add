"""Everything that a fit learns, as one plain record. Summaries, plots and files read it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from smmk.data.covariates import CovariateCode
from smmk.data.layout import Layout
from smmk.fit.base_model import BaseModel
from smmk.fitted.contributions import KERNEL_PROBE, linear_contributions, swapped_contributions
from smmk.fitted.model import Model
from smmk.fitted.score import Score
from smmk.fitted.tempering import Tempering
from smmk.fitted.validation import Validation
from smmk.link.ladder import respond
from smmk.prepare.bounds import Bounds
from smmk.prepare.filling import Imputer
from smmk.prepare.novelty import Novelty
from smmk.prepare.pattern import HolePattern
from smmk.prepare.scales import Scale
from smmk.prepare.steps import Step
from smmk.response.base import Response
from smmk.response.sample import Fold, Sample
from smmk.runtime.arrays import TINY, Array
from smmk.runtime.parallel import using_cores


@dataclass(frozen=True, kw_only=True)
class State:
    """What every fit has."""

    layout: Layout
    n_samples: int
    response: Response
    # None if nothing was tuned. In a file of format 1, each class has its own.
    validations: list[Validation] = field(default_factory=list)
    fingerprint: dict[str, Array] = field(default_factory=dict)  # of the training data
    parameters: dict[str, Any] = field(default_factory=dict)  # of the estimator, when it was fitted
    inference: dict[str, Any] = field(default_factory=dict)

    @property
    def symmetric(self) -> bool:
        return self.layout.symmetric

    @property
    def outputs(self) -> Sequence[Score]:
        """One, or one for each of three or more classes."""
        raise NotImplementedError

    def rank(self, output: Any) -> int:
        raise NotImplementedError

    def unconverged(self) -> str | None:
        """What to tell the user, if the fit may not have finished."""
        raise NotImplementedError

    def sizes(self, axis: int) -> Array:
        """(outputs, length): what each row (or column) adds to the score; here, a squared norm."""
        norms = [(output.side_factor(axis) ** 2).sum(axis=1) for output in self.outputs]
        return np.array([own if own.size else np.zeros(self.layout.shape[axis]) for own in norms])

    def importances(self, axis: int) -> Array:
        """The same, as shares."""
        sizes = self.sizes(axis)
        return sizes / (sizes.sum(axis=1, keepdims=True) + TINY)

    def for_sharing(self) -> Self:
        """Without any training data that predictions do not need."""
        return self


@dataclass(frozen=True, kw_only=True)
class ModelState(State):
    """A fit of penalised models."""

    models: list[Model] = field(default_factory=list)

    @property
    def outputs(self) -> Sequence[Model]:
        return self.models

    @property
    def has_kernel(self) -> bool:
        return any(model.has_kernel for model in self.models)

    @property
    def base_models(self) -> list[BaseModel]:
        return [base for model in self.models for base in model.base_models]

    @property
    def searched(self) -> list[Model]:
        """One model for each search."""
        return self.models if len(self.validations) > 1 else self.models[:1]

    def rank(self, output: Model) -> int:
        """For an average of linear models it is the sum, or the next rank that the user listed."""
        settings = [base.setting for base in output.base_models]
        if output.has_kernel:
            return settings[0].rank
        averaged = self.symmetric and output.linear  # B with its transpose, which doubles its rank
        total = sum(s.rank * (1 + (averaged and not s.penalty.keeps_symmetry)) for s in settings)
        tilts = 0 if output.score_for_each_level else output.free().shape[1] - 1
        total, given = min(total + tilts, *self.layout.shape), self.parameters["rank"]
        listed = np.ravel([] if isinstance(given, str) else given)
        return int(min((rank for rank in listed if rank >= total), default=total))

    def unconverged(self) -> str | None:
        converged = np.concatenate([base.converged for base in self.base_models])
        if converged.all():
            return None
        gap = np.concatenate([base.gap for base in self.base_models])[~converged].max()
        sweeps = max(len(history) for model in self.models for history in model.histories)
        return (
            f"{np.count_nonzero(~converged)} of {len(converged)} fits did not converge: after "
            f"{sweeps} sweeps the relative duality gap or Newton decrement was {gap:.2g} "
            f"(tol={self.parameters['tol']:g}). The objective may still fall. Raise max_iter, "
            "lam or tol."
        )


@dataclass(frozen=True, kw_only=True)
class SampleState(ModelState):
    """A fit to a sample of matrices."""

    covariates: CovariateCode
    steps: list[Step] = field(default_factory=list)  # that prepare X, with the filling last
    covariate_steps: list[Step] = field(default_factory=list)  # for them as (n, q, 1) matrices
    pattern: HolePattern | None = None  # whose scores follow the covariates
    novelty: Novelty | None = None
    tempering: Tempering | None = None
    n_wild: int = 0  # cells of the training matrices
    null_model: Array | None = None  # (outputs, 1 + covariates): the fit of the covariates alone
    grouped: bool = False
    folds: list[Fold] | None = None  # those of a splitter that may keep related samples together
    constant: Array = field(default_factory=lambda: np.zeros(1, bool))  # entries that never vary
    missing: float = 0.0  # the share of the training entries
    usual_variance: float = 0.0  # that holes gave the log odds of a training sample
    spreads: Array | None = None  # each entry's standard deviation, for a linear model
    covariate_spreads: Array | None = None
    contributions: list[Array] | None = None  # the `sizes` of both axes, once they are known
    probe: Array | None = None  # some training matrices of a kernel model, which are never saved
    probe_holes: Array | None = None

    @property
    def bounds(self) -> Bounds | None:
        return _step(self.steps, Bounds)

    @property
    def scale(self) -> Scale | None:
        return _step(self.steps, Scale)

    @property
    def imputer(self) -> Imputer | None:
        return _step(self.steps, Imputer)

    @property
    def covariate_scale(self) -> Scale | None:
        return _step(self.covariate_steps, Scale)

    @property
    def terms(self) -> list[str]:
        """The names of all that stands beside X in the score."""
        labels = self.response.outputs
        own = ["holes"] if labels is None else [f"holes[{label}]" for label in labels[1:]]
        return self.covariates.names + (own if self.pattern else [])

    @property
    def null_hypothesis(self) -> str:
        return "X is unrelated to y" + (", given the covariates" if self.covariates.names else "")

    def measured(self, sample: Sample, probe: int = KERNEL_PROBE) -> Self:
        """With what its importances need of the prepared training data."""
        if self.has_kernel:
            chosen = np.random.default_rng(0).permutation(len(sample))[:probe]
            return replace(self, probe=sample.inputs[chosen], probe_holes=sample.take(chosen).holes)
        *sides, entries = linear_contributions(self.coef(), sample.inputs, sample.sample_weight)
        return replace(self, contributions=sides, spreads=np.sqrt(entries) * ~self.constant)

    @cached_property
    def _contributions(self) -> list[Array] | None:
        """A kernel model finds them when they are first asked for."""
        if self.probe is None:
            return self.contributions
        with using_cores(-1):
            return swapped_contributions(self.models, self.probe, self.probe_holes, self.symmetric)

    def sizes(self, axis: int) -> Array:
        """The variances that they give the score, which a file of format 1 did not keep."""
        return super().sizes(axis) if self._contributions is None else self._contributions[axis]

    def for_sharing(self) -> Self:
        return replace(self, contributions=self._contributions, probe=None, probe_holes=None)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self.for_sharing())

    def coef(self) -> Array:
        """(outputs, d1, d2), on the score that stands for each linear model."""
        return np.stack([model.main_coefficients() for model in self.models])

    def covariate_effects(self) -> Array:
        """(outputs, covariates), on the same scores."""
        return np.array([model.free()[1:, model.main_score] for model in self.models])

    def respond(self, scores: list[Array]) -> Array:
        """(n, outputs): probabilities, expected responses or, without a ladder, decision values."""
        return self.response.decoded(respond([model.ladder for model in self.models], scores))


def _step[S: Step](steps: list[Step], kind: type[S]) -> S | None:
    return next((step for step in steps if isinstance(step, kind)), None)
