"""Fitting and predicting on samples of matrices, for any kind of response."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.model_selection import check_cv
from sklearn.utils import Tags

from smmk.calibration.held_out import Fold
from smmk.estimators.base import Estimator
from smmk.fitting.spaces import MatrixSpace
from smmk.inputs.covariates import CovariateCode
from smmk.inputs.fingerprint import fingerprint
from smmk.inputs.labels import in_sample_order, index_of
from smmk.inputs.matrices import (
    check_finite,
    check_length,
    check_scale,
    read_like,
    read_matrices,
)
from smmk.inputs.outliers import without_wild_samples
from smmk.inputs.responses import declared_order, read_groups, read_vector, read_weights
from smmk.inputs.sample import Sample
from smmk.inputs.structure import constant_entries, duplicates_of, is_symmetric
from smmk.reporting.coefficients import measured
from smmk.runtime.arrays import Array
from smmk.runtime.parallel import using_cores
from smmk.saving.values import is_plain
from smmk.search.contributions import KERNEL_PROBE
from smmk.search.folds import GivenSamples, make_folds, own_folds
from smmk.search.state import State
from smmk.search.tuner import Tuner


@dataclass(frozen=True)
class Training:
    """Checked training data, and a state that lacks the models."""

    sample: Sample
    y: Array
    groups: Array | None
    given: GivenSamples
    cv: Any  # with any fold labels in the order of the samples
    state: State
    all_y: Array  # this and the rest include the samples of zero weight
    group_names: Array | None
    index: pd.Index | None

    def without_wild_samples(self) -> Sample:
        positions, covariates = np.flatnonzero(self.given.kept), self.sample.covariates.copy()
        for name, column in zip(self.state.covariates.names, covariates.T[1:], strict=True):
            column[:] = without_wild_samples(column[:, None, None], positions, repr(name)).ravel()
        inputs = without_wild_samples(self.sample.inputs, positions, "X")
        return replace(self.sample, inputs=inputs, covariates=covariates)


@dataclass(eq=False, repr=False, kw_only=True)
class SupervisedEstimator(Estimator):
    kernel: Any = "linear"
    support: Any = None

    # A model that was fitted with covariates cannot do without them, so routing is on by default.
    __metadata_request__fit = {"covariates": True}  # noqa: RUF012
    __metadata_request__predict = {"covariates": True}  # noqa: RUF012
    __metadata_request__score = {"covariates": True}  # noqa: RUF012

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    def _pose(
        self, blank: Sample, y: Array, order: Array | None, state: State
    ) -> tuple[Sample, State]:
        """Fill in the targets. `order` lists the categories of an ordered y."""
        raise NotImplementedError

    def _read_training(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        groups: Any,
        covariates: Any,
        cv: Any,
        classes: Array | None = None,
        fitted: State | None = None,
    ) -> Training:
        """`classes` orders the labels, which are otherwise sorted. A `fitted` state orders the
        rows, columns and covariates."""
        y, sample_weight, groups, covariates, cv = in_sample_order(
            X, y=y, sample_weight=sample_weight, groups=groups, covariates=covariates, cv=cv
        )
        indexes = (index_of(values) for values in (X, y, covariates, groups))
        index = next((own for own in indexes if own is not None), None)
        if fitted is None:
            X, layout = read_matrices(X)
        else:
            X, layout = read_like(X, fitted.layout, type(self).__name__), fitted.layout
        y, order = read_vector(y, "y"), declared_order(y)
        check_length(X, len(y))
        with using_cores(self.n_jobs):
            check_finite(X)
        check_scale(X)
        names = groups
        weights, groups = read_weights(sample_weight, len(y)), read_groups(groups, len(y))
        names = None if names is None else read_vector(names, "groups")
        code = fitted.covariates if fitted else CovariateCode.of(covariates, len(y))
        kept = slice(None) if weights.all() else np.flatnonzero(weights)
        blank = Sample(X, weights[:, None], weights, weights, code.encode(covariates, len(y))).take(
            kept
        )
        if len(code.names) >= len(blank):
            raise ValueError(
                f"{len(code.names)} unpenalised covariates are too many for {len(blank)} samples."
            )
        state = State(
            [],
            [],
            layout,
            len(blank),
            is_symmetric(blank.inputs),
            code,
            classes,
            grades=fitted.grades if fitted else None,
            grouped=groups is not None,
        )
        state = replace(state, constant=constant_entries(blank.inputs))
        sample, state = self._pose(blank, y[kept], order, state)
        given = GivenSamples(
            y if state.classes is None else pd.factorize(y)[0], groups, weights > 0
        )
        groups = None if groups is None else pd.factorize(groups[kept])[0]
        cv = list(cv) if isinstance(cv, Iterator) else cv
        return Training(sample, y[kept], groups, given, cv, state, y, names, index)

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, covariates: Any = None
    ) -> Self:
        """Fit the model, cross-validating every choice that is not fixed.

        Parameters
        ----------
        X : array of shape (n, d1, d2), or a list of n matrices or DataFrames
            (n, d) is read as (n, d, 1).
        y : array of shape (n,)
        sample_weight : array of shape (n,), optional
        groups : array of shape (n,), optional
            Samples with one label, such as a subject's repeated scans, stay in one fold.
        covariates : array or DataFrame of shape (n, q), optional
            Unpenalised, and fitted jointly. Text and categorical columns become indicators.
        """
        return self._fit(self._read_training(X, y, sample_weight, groups, covariates, self.cv))

    def _fit(self, data: Training) -> Self:
        tuner, sample, state = self._tuner(data.state.layout.shape), data.sample, data.state
        tuner = replace(tuner, metric=replace(tuner.metric, classes=state.classes))
        duplicates = None
        if tuner.searches:
            sample, duplicates = data.without_wild_samples(), duplicates_of(sample.inputs)

        def split(cv: Any) -> list[Fold]:
            together = duplicates if data.groups is None else None
            return make_folds(
                cv, sample.response, sample.categorical, data.groups, together,
                tuner.solving.seed, data.given,
            )  # fmt: skip

        models, validations = tuner.fit(
            space_of(state, tuner), sample, data.cv, split, data.groups, duplicates
        )
        state = replace(
            state,
            models=models,
            validations=validations,
            covariate_spreads=sample.covariates[:, 1:].std(axis=0),
            fingerprint=fingerprint(data.sample, data.groups),
            folds=_splitter_folds(data),
        )
        self._finish(measured(state, sample, KERNEL_PROBE))
        return self

    def _scores(self, X: Any, covariates: Any) -> list[Array]:
        state = self._state
        (covariates,) = in_sample_order(X, covariates=covariates)
        X = read_like(X, state.layout, type(self).__name__)
        encoded = state.covariates.encode(covariates, len(X))
        linear = all(model.linear for model in state.models)
        with np.errstate(invalid="ignore", over="ignore"):
            if not linear:
                check_finite(X)
            with nullcontext() if linear else using_cores(self.n_jobs):
                scores = state.scores(X, encoded)
            # A linear score is finite only if its matrix is, which saves a pass over X.
            if not np.isfinite(scores[0][:, 0].sum()):
                check_finite(X)
                raise ValueError("X is too large for the scale that the model was fitted on.")
        return scores

    def _respond(self, X: Any, covariates: Any) -> Array:
        return self._state.respond(self._scores(X, covariates))

    def _scored(
        self, X: Any, y: Any, sample_weight: Any, covariates: Any
    ) -> tuple[Array, Array, Array]:
        """The responses, their predictions and their weights."""
        y, sample_weight, covariates = in_sample_order(
            X, y=y, sample_weight=sample_weight, covariates=covariates
        )
        predicted = self.predict(X, covariates)
        n = len(predicted)
        return read_vector(y, "y", n), predicted, read_weights(sample_weight, n)

    def _margins(self, X: Any, covariates: Any) -> Array:
        pairs = zip(self._state.models, self._scores(X, covariates), strict=True)
        margins = [model.ladder.margins(scores) for model, scores in pairs if model.ladder]
        return margins[0] if len(margins) == 1 else np.stack(margins, axis=1)

    @property
    def n_features_in_(self) -> int:
        """d1, as scikit-learn counts features along the second axis."""
        return self._state.layout.shape[0]

    @property
    def covariate_coef_(self) -> Array:
        """γ: (q,), or (H - 1, q) for a ladder, in the order of `covariate_names_`."""

        return self._per_model(
            lambda model: self._squeeze(model, model.by_level(model.free()[1:].T))
        )

    @property
    def covariate_names_(self) -> list[str]:
        """The encoded covariates, such as "age" and "sex[male]"."""
        return self._state.covariates.names

    @property
    def kernel_(self) -> Any:
        """The MatrixKernel, or "linear"; for an average, that of its largest part."""
        return self._per_model(lambda model: model.base_models[0].setting.kernel or "linear")

    @property
    def kernel_shares_(self) -> pd.Series:
        """Each kernel's share of the model, the largest first."""
        models = self._state.models
        names = [str(base.setting.kernel or "linear") for m in models for base in m.base_models]
        shares = pd.Series(np.concatenate([m.shares for m in models]) / len(models), name="share")
        return shares.groupby(pd.Index(names, name="kernel")).sum().sort_values(ascending=False)

    @property
    def support_(self) -> Any:
        """The limit (s1, s2) on the non-zero rows and columns, or None."""
        return self._per_model(lambda model: model.base_models[0].setting.support)


def _splitter_folds(data: Training) -> list[Fold] | None:
    """A splitter cannot be saved, so its folds are, unless the groups say what it knew."""
    given = data.given
    if own_folds(data.cv, None) is None or given.groups is not None or is_plain(data.cv):
        return None
    return list(check_cv(data.cv).split(given.y, given.y))


def space_of(state: State, tuner: Tuner) -> MatrixSpace:
    return MatrixSpace(state.n_samples, state.layout.shape, state.symmetric, tuner.searches)
