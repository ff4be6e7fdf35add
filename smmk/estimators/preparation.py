"""What a fit learns before its search: the bounds, scale and filling of X and of the covariates."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from smmk.data.order import time_axes
from smmk.data.structure import has_holes, probe_of
from smmk.fitted.state import SampleState
from smmk.kernels.covariance import are_covariances
from smmk.prepare.bounds import Bounds, nines_among
from smmk.prepare.filling import Imputer, with_means
from smmk.prepare.novelty import Novelty
from smmk.prepare.pattern import HolePattern, predicts
from smmk.prepare.steps import Step, cross_applied, prepared
from smmk.response.numbers import MOST_ERRORS
from smmk.response.sample import Fold, Sample
from smmk.runtime.arrays import Array
from smmk.select.grid import Grid
from smmk.select.scales import chosen_scale, covariate_scale

_PROBE = 200  # samples
_SWINGS = 0.1  # the share of negative values from which a series counts as a wave


@dataclass(frozen=True)
class Preparation:
    grid: Grid
    searches: bool  # if not, X is only filled
    rescales: bool
    folds: Callable[[], list[Fold]]
    distinct: Array | slice  # one of each set of copies, which say no more of what is usual

    def learn(self, state: SampleState, sample: Sample) -> tuple[SampleState, Sample, Array]:
        """The state with its steps, the sample to fit, and its matrices with their holes."""
        given = sample.inputs
        state, sample = self._covariates(state, sample)
        steps: list[Step] = []

        def add(step: Step, X: Array) -> Array:
            steps.append(step)
            if not step.changes(X):
                return X
            return cross_applied(step, X, self.folds() if self.searches else [])

        X = given
        if self.searches and not self._stay_definite(state, X):
            bounds = Bounds.learn(X[self.distinct], state.symmetric).judged(X, sample.targets)
            state = replace(state, n_wild=bounds.count(X))
            steps.append(bounds)
            X = prepared([bounds], X)
            own = replace(sample, inputs=X)
            if self._may_rescale(state, X) and (
                scale := chosen_scale(own, X[self.distinct], state.symmetric, self.folds)
            ):
                X = add(scale, X)
        imputer = Imputer.learn(X, state.symmetric)
        holes = np.isnan(X) if has_holes(X) else None
        sample = replace(sample, inputs=add(imputer, X), holes=holes)
        state = replace(state, steps=[step.ignoring(state.constant) for step in steps])
        if self.searches:
            usual = given[self.distinct], X[self.distinct], imputer.ignoring(state.constant)
            state = replace(state, novelty=Novelty.learn(*usual))
        if self.grid.holes and holes is not None:
            pattern, scores = HolePattern.learn(X, sample.targets, sample.weights, self.folds())
            if predicts(scores, sample.targets):
                state = replace(state, pattern=pattern)
                sample = replace(sample, covariates=np.hstack([sample.covariates, scores]))
        return state, sample, X

    def _may_rescale(self, state: SampleState, X: Array) -> bool:
        """Kernels on windows and covariances read the shape of a wave, which a map would bend."""
        kernels = self.grid.kernel
        reads_waves = kernels is None or any(k and (k.windows or k.covariance) for k in kernels)
        if not (self.rescales and reads_waves) or state.symmetric:
            return self.rescales
        some = with_means(probe_of(X, _PROBE), False)
        return not (np.mean(some < 0) > _SWINGS and time_axes(some))

    def _stay_definite(self, state: SampleState, X: Array) -> bool:
        """A covariance kernel needs matrices that no step has changed cell by cell."""
        kernels = self.grid.kernel
        may_need = kernels is None or any(own and own.covariance for own in kernels)
        return may_need and state.symmetric and not has_holes(X) and are_covariances(X)

    def _covariates(self, state: SampleState, sample: Sample) -> tuple[SampleState, Sample]:
        """They pass through the same steps, as matrices of one column."""
        if not self.searches or sample.covariates.shape[1] == 1:
            return state, sample

        def with_columns(columns: Array) -> Sample:
            return replace(sample, covariates=np.insert(columns[:, :, 0], 0, 1.0, axis=1))

        given = sample.covariates[:, 1:, None]
        bounds = Bounds.of_covariates(given, sample.targets)
        steps: list[Step] = [bounds, Imputer.learn(prepared([bounds], given), False)]
        own = with_columns(prepared(steps, given))
        if self.rescales and (scale := covariate_scale(own)):
            steps.append(scale)
        state = replace(state, covariate_steps=steps)
        return state, with_columns(prepared(steps, given))


def with_wild_responses_clipped(sample: Sample, y: Array, searches: bool) -> Sample:
    """The same sample, unless y has values that lie far beyond all the others."""
    if not sample.response.may_be_wild:
        return sample
    column = sample.response.observed(y)[:, None, None]
    bounds = Bounds.learn(column, False)
    for code in nines_among(column[bounds.coded(column)]):
        if (count := np.count_nonzero(column == code)) > MOST_ERRORS:
            raise ValueError(
                f"y is {code:g} in {count:,} samples, far from all its other values. If that "
                "stands for missing, leave those samples out; if it is real, add 0.5 to them."
            )
    response = sample.response.bounded(
        column.ravel(), bounds.wild(column).ravel(), sample.weights, searches
    )
    if response is sample.response:
        return sample
    return replace(sample, response=response, targets=response.targets(y))
