"""The inference methods of the estimators that take matrices."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from smmk.data.checks import fraction, one_of, whole
from smmk.data.copies import copies_of, is_discrete_design
from smmk.data.layout import AXES
from smmk.estimators import nested
from smmk.estimators.supervised import SupervisedEstimator, space_of
from smmk.estimators.training import Training, read_training
from smmk.fit.workload import Workload
from smmk.fitted.fingerprint import differences, fingerprint
from smmk.fitted.prediction import Prepared
from smmk.fitted.state import SampleState
from smmk.inference.bootstrap import Resampling, bootstrap
from smmk.inference.intervals import intervals
from smmk.inference.permutation import permutation_test
from smmk.inference.results import Bootstrap, CrossValidation, Intervals, Named, PermutationTest
from smmk.prepare.filling import with_means
from smmk.prepare.pattern import HolePattern
from smmk.reporting.frames import Frames
from smmk.response.sample import Sample
from smmk.runtime.jobs import Jobs
from smmk.runtime.limits import MAX_DENSE_BYTES, MAX_RESAMPLES, check_bytes
from smmk.runtime.parallel import using_cores
from smmk.select.auto_kernels import screened_kernels
from smmk.select.folds import make_folds, own_folds

_FEWEST_DRAWS = 80


class InferringEstimator(SupervisedEstimator):
    """Each method takes the data of `fit` again, and adds its result to `summary()`."""

    @property
    def inference_(self) -> dict[str, Any]:
        """The results of the inference methods since the fit."""
        state = self._state
        return {name: replace(own, frames=Frames(state)) for name, own in state.inference.items()}

    def _keep[T: Named](self, name: str, result: T) -> T:
        self.state_ = replace(self._state, inference=self._state.inference | {name: result})
        return self.inference_[name]

    def coef_table(self) -> pd.DataFrame:
        """A line for each covariate and each entry of B, under the names of the data.

        The columns are `term`, `row`, `column`, `estimate` and `standardised`, which is the effect
        of one standard deviation. After `intervals` there are `low` and `high` too, and after
        `permutation_test` the `p_value` of association. A network has each edge once, with its
        whole effect. A kernel model has only its covariates.

        Effects are on the score: about log odds for a ladder, and for the regressor the logit of
        y's place within its range. With several classes, a `joint_p_value` tests them all at once.
        """
        return Frames(self._state).coef_table()

    def importance_table(self, side: str = "rows") -> pd.DataFrame:
        """The `importance` of each of the "rows" or "columns", and what inference has found."""
        return Frames(self._state).importance_table(AXES.index(one_of(*AXES)(side, "side")))

    def _read_again(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, covariates: Any, cv: Any = None
    ) -> Training:
        state = self._state
        data = read_training(
            self._as_fitted(), X, y, sample_weight, groups, covariates, cv, state.response, state
        )
        if state.grouped and groups is None:
            raise ValueError("This model was fitted with groups; pass groups= here too.")
        same = state.n_samples == data.state.n_samples
        changed = [] if state.response.matches(data.state.response) else ["y"]
        if same and not changed and state.imputer is not None:
            given = fingerprint(data.rough, data.groups, state.imputer.spread)
            changed += differences(state.fingerprint, given)
        if own_folds(state.parameters["cv"], state.folds) is None:
            changed = [name for name in changed if name != "order"]  # only folds refer to it
        if changed or not same:
            cause = "the samples" if not same or changed == ["order"] else changed[0]
            raise ValueError(
                "Pass the same X, y, weights, groups and covariates as to fit; "
                f"{cause} did not match."
            )
        return data

    def _read_units(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, covariates: Any
    ) -> Training:
        """For the methods that must know which samples are independent."""
        data, state = self._read_again(X, y, sample_weight, groups, covariates), self._state
        if groups is None and own_folds(state.parameters["cv"], state.folds) is not None:
            raise ValueError(
                "This model was fitted with its own folds, which may keep related samples "
                "together. Say which are related with groups=; if none are, give each its own "
                "label."
            )
        if groups is None:  # copies of a sample are no more evidence than the sample
            copies = copies_of(data.rough.inputs)
            if copies is not None and not is_discrete_design(copies, data.sample.y):
                return replace(data, groups=copies)
        return data

    def intervals(
        self, X: Any, y: Any, *, sample_weight: Any = None, groups: Any = None,
        covariates: Any = None, level: float = 0.95, X_new: Any = None, covariates_new: Any = None,
        n_draws: int = 800,
    ) -> Intervals:  # fmt: skip
        """Credible intervals for the predictions, the entries of B and the covariates.

        Predictions are for `X_new`, by default X. The intervals come from a Bayesian model of
        one linear score under an unknown link, so kernel and turning models are refused.
        """
        state = self._state
        if any(m.has_kernel or (m.ladder and m.ladder.is_tilted) for m in state.models):
            raise ValueError(
                "intervals needs a model with one linear score, and this one has a kernel or "
                "turning directions. cross_validate, permutation_test and bootstrap take any model."
            )
        data = self._read_units(X, y, sample_weight, groups, covariates)
        n_draws = whole(_FEWEST_DRAWS, MAX_RESAMPLES)(n_draws, "n_draws")
        level = fraction(level, "level")
        if X_new is None:
            if covariates_new is not None:
                raise ValueError("covariates_new describes X_new, so pass that too.")
            X_new, covariates_new = X, covariates
        is_training = X_new is X
        index = data.index if is_training else None
        (X_new,) = self._paired(X_new)
        index = X_new.labels[0] if index is None else index
        needed = 24.0 * n_draws * len(state.models) * X_new.values[0].size
        check_bytes(needed, MAX_DENSE_BYTES, "These intervals", "Use fewer draws.")
        new = self._prepared(X_new, covariates_new, "covariates_new", quiet=is_training)
        tuner = self._as_fitted()._tuner(state.layout.shape)
        sample = _as_in_fit(state, data, tuner.solving.seed)
        with using_cores(self.n_jobs):
            found = intervals(state, sample, data.groups, new, level, n_draws, tuner.solving.seed)
        return self._keep("intervals", replace(found, samples=index))

    def bootstrap(
        self, X: Any, y: Any, *, sample_weight: Any = None, groups: Any = None,
        covariates: Any = None, n_resamples: int = 200,
    ) -> Bootstrap:  # fmt: skip
        """How often each row and column is selected, when the samples or groups are resampled."""
        data, state = self._read_units(X, y, sample_weight, groups, covariates), self._state
        n_resamples = whole(2, MAX_RESAMPLES)(n_resamples, "n_resamples")
        needed = 32.0 * n_resamples * len(state.models) * sum(state.layout.shape)
        check_bytes(needed, MAX_DENSE_BYTES, "This bootstrap", "Use fewer resamples.")
        units = np.arange(len(data.y)) if data.groups is None else data.groups
        strata = np.zeros(units.max() + 1, int)
        strata[units] = state.response.categories(data.sample.y)
        tuner = self._as_fitted()._tuner(state.layout.shape)
        sample = _as_in_fit(state, data, tuner.solving.seed)
        workload = Workload(space_of(state, tuner), sample, tuner.solving, [])
        work = Resampling(state, workload, units, strata)
        with Jobs(work, self.n_jobs, self.verbose, "Bootstrapping") as jobs:
            return self._keep("bootstrap", bootstrap(work, n_resamples, jobs))

    def permutation_test(
        self, X: Any, y: Any, *, sample_weight: Any = None, groups: Any = None,
        covariates: Any = None, n_permutations: int = 999,
    ) -> PermutationTest:  # fmt: skip
        """Test whether X is associated with y, given the covariates: as a whole, against the
        estimator's kernels; and for each row, column and entry, with family-wise control."""
        data, state = self._read_units(X, y, sample_weight, groups, covariates), self._state
        count = whole(1, MAX_RESAMPLES)(n_permutations, "n_permutations")
        needed = 24.0 * count * sum(state.layout.shape)
        check_bytes(needed, MAX_DENSE_BYTES, "This test", "Use fewer permutations.")
        tuner, sample = self._as_fitted()._tuner(state.layout.shape), _for_testing(state, data)
        with using_cores(self.n_jobs):
            kernels = tuner.grid.kernel or [None, *screened_kernels(sample.inputs, state.symmetric)]
            result = permutation_test(
                sample, data.groups, data.state, kernels, count, tuner.solving.seed
            )
        return self._keep("permutation_test", result)

    def cross_validate(
        self, X: Any, y: Any, *, sample_weight: Any = None, groups: Any = None,
        covariates: Any = None, cv: Any = None,
    ) -> CrossValidation:  # fmt: skip
        """Held-out scores: the whole fit, tuning included, is repeated without each fold of `cv`.

        `cv` is five folds by default, or the fit's own if it was given fold labels or a splitter
        that does not shuffle. Groups and weights reach the inner and the outer folds.
        """
        data = self._read_again(X, y, sample_weight, groups, covariates, cv)
        return self._keep(
            "cross_validation", nested.validate(self._as_fitted(), data, self._state.folds)
        )


def _as_in_fit(state: SampleState, data: Training, seed: int) -> Sample:
    sample, own = _prepared_again(state, data)
    if state.pattern is None:
        return sample
    # The model's own scores for the holes have seen these labels.
    folds = make_folds(None, sample.y, sample.response, data.groups, None, seed, data.given)
    _, scores = HolePattern.learn(own.unfilled, sample.targets, sample.weights, folds)
    return replace(sample, covariates=np.hstack([sample.covariates, scores]))


def _prepared_again(state: SampleState, data: Training) -> tuple[Sample, Prepared]:
    """The sample has only the user's covariates."""
    own = Prepared.of(state, data.sample.inputs, data.sample.covariates)
    sample = replace(
        data.sample, inputs=own.matrices, holes=own.holes, response=state.response,
        covariates=own.covariates[:, : data.sample.covariates.shape[1]],
        targets=state.response.targets(data.y),
    )  # fmt: skip
    return sample, own


def _for_testing(state: SampleState, data: Training) -> Sample:
    """X is bounded, but keeps its scale, which was chosen by the labels. Means fill its holes."""
    sample, X = _prepared_again(state, data)[0], data.rough.inputs
    if state.bounds is not None and state.bounds.changes(data.sample.inputs):
        X = with_means(state.bounds.apply(data.sample.inputs), state.symmetric)
    return replace(sample, inputs=X)
