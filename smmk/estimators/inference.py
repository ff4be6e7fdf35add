"""The inference methods of the estimators that take matrices."""

from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from sklearn.base import clone

from smmk.calibration.held_out import Fold
from smmk.candidates.auto_kernels import screened_kernels
from smmk.candidates.workload import Workload
from smmk.estimators.supervised import SupervisedEstimator, Training, space_of
from smmk.inference.bootstrap import Resampling, bootstrap
from smmk.inference.permutation import permutation_test
from smmk.inference.report import report
from smmk.inference.results import Bootstrap, CrossValidation, PermutationTest
from smmk.inputs.checks import whole
from smmk.inputs.labels import in_sample_order
from smmk.inputs.matrices import check_finite, read_like
from smmk.inputs.responses import encode_labels
from smmk.inputs.structure import duplicates_of
from smmk.runtime.arrays import Array
from smmk.runtime.jobs import Jobs
from smmk.runtime.limits import MAX_DENSE_BYTES, MAX_RESAMPLES, check_bytes
from smmk.runtime.parallel import using_cores
from smmk.search.folds import make_folds, names_samples

T = TypeVar("T")


class InferringEstimator(SupervisedEstimator):
    """Each method takes the data of `fit` again, and adds its result to `summary()`."""

    @property
    def inference_(self) -> dict[str, Any]:
        """The results of `bootstrap`, `permutation_test` and `cross_validate` since the fit."""
        return dict(self._state.inference)

    def _keep(self, name: str, result: T) -> T:
        self.state_ = replace(self._state, inference=self._state.inference | {name: result})
        return result

    def _read_again(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, covariates: Any, cv: Any = None
    ) -> Training:
        state = self._state
        data = self._as_fitted()._read_training(
            X, y, sample_weight, groups, covariates, cv, state.classes, state
        )
        same = all(
            np.array_equal(getattr(data.state, name), getattr(state, name))
            for name in ("n_samples", "class_counts", "low", "span")
        )
        if not same:
            raise ValueError("Pass the same X, y, weights and covariates as to fit.")
        if state.grouped and groups is None:
            raise ValueError("This model was fitted with groups; pass groups= here too.")
        return data

    def bootstrap(
        self, X: Any, y: Any, *, sample_weight: Any = None, groups: Any = None,
        covariates: Any = None, n_resamples: int = 200, level: float = 0.95, X_new: Any = None,
        covariates_new: Any = None,
    ) -> Bootstrap:  # fmt: skip
        """Intervals for the predictions and for B, and how often each row and column is selected.

        Whole groups are resampled if there are any. Predictions are for `X_new`, by default X.
        The intervals leave out the penalty's bias, so they are not confidence intervals.
        """
        data, state = self._read_again(X, y, sample_weight, groups, covariates), self._state
        n_resamples = whole(2, MAX_RESAMPLES)(n_resamples, "n_resamples")
        if not 0 < level < 1:
            raise ValueError(f"level must lie between 0 and 1; got {level!r}.")
        if X_new is None:
            X_new, covariates_new = X, covariates
        (covariates_new,) = in_sample_order(X_new, covariates_new=covariates_new)
        X_new = read_like(X_new, state.layout, type(self).__name__)
        check_finite(X_new)
        needed = 16.0 * n_resamples * len(state.models) * (len(X_new) + X_new[0].size)
        check_bytes(
            needed, MAX_DENSE_BYTES, "This bootstrap", "Use fewer resamples or a smaller X_new."
        )
        new = X_new, state.covariates.encode(covariates_new, len(X_new))
        units = np.arange(len(data.y)) if data.groups is None else data.groups
        strata = np.zeros(units.max() + 1, int)
        if state.classes is not None:
            strata[units] = encode_labels(data.y, state.classes)[1]
        tuner = self._as_fitted()._tuner(state.layout.shape)
        sample = data.without_wild_samples() if tuner.searches else data.sample
        workload = Workload(space_of(state, tuner), sample, tuner.grid, tuner.solving, [])
        work = Resampling(state, workload, units, strata, new)
        with Jobs(work, self.n_jobs, self.verbose, "Bootstrapping") as jobs:
            return self._keep("bootstrap", bootstrap(work, n_resamples, level, jobs))

    def permutation_test(
        self, X: Any, y: Any, *, sample_weight: Any = None, groups: Any = None,
        covariates: Any = None, n_permutations: int = 999,
    ) -> PermutationTest:  # fmt: skip
        """Test that X adds nothing to the covariates, against the estimator's kernels."""
        data = self._read_again(X, y, sample_weight, groups, covariates)
        count = whole(1, MAX_RESAMPLES)(n_permutations, "n_permutations")
        tuner = self._as_fitted()._tuner(self._state.layout.shape)
        space = space_of(self._state, tuner)
        kernels = tuner.grid.kernel or [
            None,
            *screened_kernels(data.sample.inputs, space.symmetric),
        ]
        with using_cores(self.n_jobs):
            result = permutation_test(
                space, data.sample, data.groups, kernels, count, tuner.solving
            )
        return self._keep("permutation_test", result)

    def cross_validate(
        self, X: Any, y: Any, *, sample_weight: Any = None, groups: Any = None,
        covariates: Any = None, cv: Any = 5,
    ) -> CrossValidation:  # fmt: skip
        """Unbiased scores: the whole fit, tuning included, is repeated without each fold of `cv`.

        For probabilities they are log loss, Brier score, accuracy, AUC, and the slope (ideally
        1) and mean gap (ideally 0) of calibration.
        """
        data, state = self._read_again(X, y, sample_weight, groups, covariates, cv), self._state
        inner = self._as_fitted()
        seed = inner._tuner(state.layout.shape).solving.seed
        inner.set_params(random_state=seed)
        if names_samples(inner.cv):
            inner.set_params(cv=None)  # fixed folds do not fit a subset
        classify = state.classes is not None
        response = encode_labels(data.y, state.classes)[1] if classify else data.y.astype(float)
        duplicates = duplicates_of(data.sample.inputs) if data.groups is None else None
        folds = make_folds(
            5 if cv is None else data.cv,
            response,
            classify,
            data.groups,
            duplicates,
            seed,
            data.given,
        )
        work = _Nesting(clone(inner), data, response)
        with Jobs(work, self.n_jobs, self.verbose, "Nested cross-validation") as jobs:
            parts = jobs.map(_outer_fold, [(fold,) for fold in folds])
        return self._keep("cross_validation", report(state, parts))


@dataclass(frozen=True, eq=False)
class _Nesting:
    estimator: InferringEstimator
    data: Training
    response: Array


def _outer_fold(work: _Nesting, fold: Fold) -> tuple[Array, Array, Array]:
    data, (train, test) = work.data, (work.data.sample.take(index) for index in fold)

    def covariates(encoded: Array) -> Array | None:
        return encoded[:, 1:] if encoded.shape[1] > 1 else None

    groups = None if data.groups is None else data.groups[fold[0]]
    model, y, state = clone(work.estimator), data.y[fold[0]], data.state
    if state.classes is not None and state.grades is not None:
        y = pd.Categorical(y, state.classes[np.argsort(state.grades)], ordered=True)
    model._fit(
        model._read_training(
            train.inputs,
            y,
            train.sample_weight,
            groups,
            covariates(train.covariates),
            model.cv,
            data.state.classes,
        )
    )
    return (
        work.response[fold[1]],
        model._respond(test.inputs, covariates(test.covariates)),
        test.sample_weight,
    )
