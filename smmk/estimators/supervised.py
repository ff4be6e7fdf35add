"""Fitting and predicting on samples of matrices, for any kind of response."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.model_selection import check_cv
from sklearn.utils import Tags

from smmk.calibration.held_out import Fold, covariates_alone
from smmk.estimators.base import Estimator
from smmk.estimators.parameters import read_shape
from smmk.fitting.imputation import Imputer, cross_filled, with_means
from smmk.fitting.spaces import MatrixSpace
from smmk.inputs.checks import one_of
from smmk.inputs.covariates import CovariateCode
from smmk.inputs.fingerprint import fingerprint
from smmk.inputs.labels import in_sample_order, samples_of
from smmk.inputs.matrices import (
    check_length,
    check_scale,
    has_holes,
    in_fitted_dims,
    read_like,
    read_matrices,
)
from smmk.inputs.outliers import without_wild_samples
from smmk.inputs.responses import declared_order, read_groups, read_vector, read_weights
from smmk.inputs.sample import Sample
from smmk.inputs.structure import constant_entries, duplicates_of, is_symmetric, probe_of
from smmk.reporting.coefficients import measured
from smmk.runtime.arrays import Array
from smmk.runtime.parallel import using_cores
from smmk.saving.values import is_plain
from smmk.search import holes
from smmk.search.contributions import KERNEL_PROBE
from smmk.search.folds import GivenSamples, make_folds, own_folds
from smmk.search.model import for_ladders, raw_scores
from smmk.search.state import State
from smmk.search.tuner import Tuner

_USUAL = 40  # samples that show how much doubt holes usually bring
NEW_LEVELS = ("error", "average")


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
    rough: Sample  # with means in the holes of X

    def with_inputs(self, inputs: Array) -> "Training":
        return replace(self, sample=replace(self.sample, inputs=inputs))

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
    shape: Any = None
    new_levels: str = "error"

    # A model that was fitted with covariates cannot do without them, so routing is on by default.
    __metadata_request__fit = {"covariates": True}  # noqa: RUF012
    __metadata_request__predict = {"covariates": True}  # noqa: RUF012
    __metadata_request__score = {"covariates": True}  # noqa: RUF012

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = tags.input_tags.allow_nan = True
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
        one_of(*NEW_LEVELS)(self.new_levels, "new_levels")
        X = X if fitted is None else in_fitted_dims(X, fitted.layout)
        y, sample_weight, groups, covariates, cv = in_sample_order(
            X, y=y, sample_weight=sample_weight, groups=groups, covariates=covariates, cv=cv
        )
        indexes = [samples_of(X), *(getattr(own, "index", None) for own in (y, covariates, groups))]
        index = next((own for own in indexes if isinstance(own, pd.Index)), None)
        if fitted is None:
            X, layout = read_matrices(X, read_shape(self.shape))
        else:
            X, layout = read_like(X, fitted.layout, type(self).__name__), fitted.layout
        y, order = read_vector(y, "y"), declared_order(y)
        check_length(X, len(y))
        with using_cores(self.n_jobs):
            holed = has_holes(X)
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
        rough, symmetric, missing = _roughly_filled(blank.inputs, holed)
        check_scale(rough)
        code = replace(code, means=np.average(blank.covariates, 0, blank.sample_weight))
        state = State(
            [],
            [],
            layout,
            len(blank),
            symmetric,
            code,
            classes,
            grades=fitted.grades if fitted else None,
            grouped=groups is not None,
        )
        state = replace(state, constant=constant_entries(rough), missing=missing)
        sample, state = self._pose(blank, y[kept], order, state)
        given = GivenSamples(
            y if state.classes is None else pd.factorize(y)[0], groups, weights > 0
        )
        groups = None if groups is None else pd.factorize(groups[kept])[0]
        cv = list(cv) if isinstance(cv, Iterator) else cv
        return Training(
            sample,
            y[kept],
            groups,
            given,
            cv,
            state,
            y,
            names,
            index,
            replace(sample, inputs=rough),
        )

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, covariates: Any = None
    ) -> Self:
        """Fit the model, cross-validating every choice that is not fixed.

        Parameters
        ----------
        X : array of shape (n, d1, d2), or a list of n matrices or DataFrames
            Or a dict of them, an xarray DataArray, a DataFrame with two-level columns, or a Series
            indexed by sample, row and column. (n, d) is read as (n, d, 1), unless `shape` is set.
            NaN is missing.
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
        duplicates = duplicates_of(data.rough.inputs) if tuner.searches else None

        def split(cv: Any) -> list[Fold]:
            together = duplicates if data.groups is None else None
            return make_folds(
                cv, sample.response, sample.categorical, data.groups, together,
                tuner.solving.seed, data.given,
            )  # fmt: skip

        given = sample.inputs
        with using_cores(self.n_jobs):
            imputer = Imputer.learn(sample.inputs, state.symmetric, state.missing > 0)
            if state.missing:
                folds = split(data.cv) if tuner.searches else []
                data = data.with_inputs(cross_filled(sample.inputs, imputer, folds))
        sample = data.without_wild_samples() if tuner.searches else data.sample
        models, validations = tuner.fit(
            space_of(state, tuner), sample, data.cv, split, data.groups, duplicates
        )
        state = replace(
            state,
            models=models,
            validations=validations,
            covariate_spreads=sample.covariates[:, 1:].std(axis=0),
            fingerprint=fingerprint(data.rough, data.groups, imputer.spread),
            imputer=imputer,
            without_X=covariates_alone(sample, state.classes is not None),
            folds=_splitter_folds(data),
        )
        if state.missing and holes.allows_for_holes(state) and all(m.linear for m in models):
            variances = holes.score_variances(state, probe_of(given, _USUAL))
            state = replace(state, usual_variance=float(np.median(variances)))
        self._finish(measured(state, sample, KERNEL_PROBE))
        return self

    def _read_new(self, X: Any, covariates: Any, name: str = "covariates") -> tuple[Array, Array]:
        """The matrices, with their holes, and the encoded covariates."""
        state = self._state
        X = in_fitted_dims(X, state.layout)
        (covariates,) = in_sample_order(X, **{name: covariates})
        X = read_like(X, state.layout, type(self).__name__)
        average = one_of(*NEW_LEVELS)(self.new_levels, "new_levels") == "average"
        return X, state.covariates.encode(covariates, len(X), average)

    def _scores_of(self, X: Array, covariates: Array) -> list[Array]:
        state = self._state
        # A linear score is finite only if its matrix is, which saves a pass over X.
        quick = all(model.linear for model in state.models) and not state.missing
        with np.errstate(invalid="ignore", over="ignore"):
            if quick and np.isfinite((scores := state.scores(X, covariates))[0][:, 0].sum()):
                return scores
            with using_cores(self.n_jobs):
                filled = state.filled(X)
                scores = raw_scores(state.models, filled, covariates)
                scores = scores if filled is X else holes.tempered(state, scores, X, covariates)
                scores = for_ladders(state.models, scores)
        if not np.isfinite(scores[0][:, 0].sum()):
            raise ValueError("X is too large for the scale that the model was fitted on.")
        return scores

    def _scores(self, X: Any, covariates: Any) -> list[Array]:
        return self._scores_of(*self._read_new(X, covariates))

    def _respond_to(self, X: Array, covariates: Array) -> Array:
        values = self._state.respond(self._scores_of(X, covariates))
        return holes.with_empty(self._state, values, X, covariates)

    def _respond(self, X: Any, covariates: Any) -> Array:
        return self._respond_to(*self._read_new(X, covariates))

    def _scored(
        self, X: Any, y: Any, sample_weight: Any, covariates: Any
    ) -> tuple[Array, Array, Array]:
        """The responses, their predictions and their weights."""
        X = in_fitted_dims(X, self._state.layout)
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
        """d1, as scikit-learn counts features along the second axis; d1 · d2 with `shape`."""
        layout = self._state.layout
        return layout.shape[0] * (layout.shape[1] if layout.tabular else 1)

    @property
    def feature_names_in_(self) -> Array:
        """The columns of a flat table that was read with `shape`."""
        if not self._state.layout.features:
            raise AttributeError("This model was not fitted to a named table with a shape.")
        return np.array(self._state.layout.features, object)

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


def _roughly_filled(X: Array, holed: bool) -> tuple[Array, bool, float]:
    """X with means in its holes, whether it is symmetric, and the share that is missing."""
    if not holed:
        return X, is_symmetric(X), 0.0
    seen = ~np.isnan(X)
    if not seen.any():
        raise ValueError("Every entry of X is missing.")
    if X.shape[1] == X.shape[2] and np.triu((seen & seen.swapaxes(1, 2)).any(axis=0), 1).any():
        rough = with_means(X, symmetric=True)
        if is_symmetric(rough):
            return rough, True, 1 - float(seen.mean())
    return with_means(X, symmetric=False), False, 1 - float(seen.mean())


def _splitter_folds(data: Training) -> list[Fold] | None:
    """A splitter cannot be saved, so its folds are, unless the groups say what it knew."""
    given = data.given
    if own_folds(data.cv, None) is None or given.groups is not None or is_plain(data.cv):
        return None
    return list(check_cv(data.cv).split(given.y, given.y))


def space_of(state: State, tuner: Tuner) -> MatrixSpace:
    return MatrixSpace(state.n_samples, state.layout.shape, state.symmetric, tuner.searches)
