"""Fitting and predicting on samples of matrices, for any kind of response."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import Tags

from smmk.calibration.held_out import Fold, covariates_alone
from smmk.estimators.base import Estimator
from smmk.estimators.training import NEW_LEVELS, Training, read_training, splitter_folds
from smmk.fitting.imputation import Imputer, cross_filled
from smmk.fitting.spaces import MatrixSpace
from smmk.inputs.checks import one_of
from smmk.inputs.copies import copies_of
from smmk.inputs.fingerprint import fingerprint
from smmk.inputs.matrices import read_like
from smmk.inputs.pairing import in_sample_order
from smmk.inputs.responses import read_vector, read_weights
from smmk.inputs.sample import Sample
from smmk.inputs.structure import probe_of
from smmk.reporting.coefficients import measured
from smmk.runtime.arrays import Array
from smmk.runtime.parallel import using_cores
from smmk.search import holes
from smmk.search.contributions import KERNEL_PROBE
from smmk.search.folds import make_folds
from smmk.search.model import for_ladders, raw_scores
from smmk.search.state import State
from smmk.search.tuner import Tuner

_USUAL = 40  # samples that show how much doubt holes usually bring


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

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, covariates: Any = None
    ) -> Self:
        """Fit the model, cross-validating every choice that is not fixed.

        Parameters
        ----------
        X : array of shape (n, d1, d2), or a list of n matrices or DataFrames
            Or a dict of them, an xarray DataArray, a DataFrame with two-level columns, or a Series
            indexed by sample, row and column; MNE Epochs; or a list of networkx graphs. Tables may
            be those of pandas, polars or Arrow. (n, d) is read as (n, d, 1), unless `shape` is set.
            NaN is missing.
        y : array of shape (n,)
        sample_weight : array of shape (n,), optional
            Their scale is immaterial, unless they make X and y a table of counts.
        groups : array of shape (n,), optional
            Samples with one label, such as a subject's repeated scans, stay in one fold.
        covariates : array or DataFrame of shape (n, q), optional
            Not penalised by λ; with shared directions they have a weak normal prior. Text and
            categorical columns become indicators.
        """
        return self._fit(read_training(self, X, y, sample_weight, groups, covariates, self.cv))

    def _fit(self, data: Training) -> Self:
        tuner, sample, state = self._tuner(data.state.layout.shape), data.sample, data.state
        tuner = replace(tuner, metric=replace(tuner.metric, classes=state.classes))
        duplicates = copies_of(data.rough.inputs) if tuner.searches else None

        def split(cv: Any) -> list[Fold]:
            return make_folds(
                cv, sample.response, sample.categorical, data.groups, duplicates,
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
        # A low rank would give weight to entries that the data say nothing about.
        imputer = replace(imputer, unseen=imputer.unseen | state.constant)
        models = [model.without(state.constant, imputer.centre) for model in models]
        state = replace(
            state,
            models=models,
            validations=validations,
            covariate_spreads=sample.covariates[:, 1:].std(axis=0),
            fingerprint=fingerprint(data.rough, data.groups, imputer.spread),
            imputer=imputer,
            without_X=covariates_alone(sample, state.classes is not None),
            folds=splitter_folds(data),
        )
        if state.missing and holes.allows_for_holes(state) and all(m.linear for m in models):
            variances = holes.score_variances(state, probe_of(given, _USUAL))
            state = replace(state, usual_variance=float(np.median(variances)))
        self._finish(measured(state, sample, KERNEL_PROBE))
        return self

    def _read_new(self, X: Any, covariates: Any, name: str = "covariates") -> tuple[Array, Array]:
        """The matrices, with their holes, and the encoded covariates."""
        state = self._state
        X, covariates = self._paired(X, **{name: covariates})
        average = one_of(*NEW_LEVELS)(self.new_levels, "new_levels") == "average"
        return X.values, state.covariates.encode(covariates, len(X.values), average)

    def _paired(self, X: Any, **arguments: Any) -> list[Any]:
        """X in the layout of the fit, and then each argument in the order of X's samples."""
        state = self._state
        X = read_like(X, state.layout, type(self).__name__)
        columns = state.covariates.columns
        return [X, *in_sample_order(X.labels[0], ordered=X.ordered, fitted=columns, **arguments)]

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
        X, y, sample_weight, covariates = self._paired(
            X, y=y, sample_weight=sample_weight, covariates=covariates
        )
        predicted = self.predict(X, covariates)
        n = len(predicted)
        return read_vector(y, "y", n), predicted, read_weights(sample_weight, n)

    def _margins(self, X: Any, covariates: Any) -> Array:
        return self._margins_of(*self._read_new(X, covariates))

    def _margins_of(self, X: Array, covariates: Array) -> Array:
        pairs = zip(self._state.models, self._scores_of(X, covariates), strict=True)
        margins = [model.ladder.margins(scores) for model, scores in pairs if model.ladder]
        return margins[0] if len(margins) == 1 else np.stack(margins, axis=1)

    def _signs(self, X: Any, covariates: Any, levels: Array) -> Array:
        """An empty matrix has the covariates' prediction, which no margin knows of."""
        X, covariates = self._read_new(X, covariates)
        above = self._margins_of(X, covariates) > 0
        blank = np.full((len(above), len(self._state.models)), np.nan)
        alone = holes.with_empty(self._state, blank, X, covariates)
        alone = alone.reshape(*above.shape[:-1], 1)
        return np.where(np.where(np.isnan(alone), above, alone > levels), 1, -1)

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


def space_of(state: State, tuner: Tuner) -> MatrixSpace:
    return MatrixSpace(state.n_samples, state.layout.shape, state.symmetric, tuner.searches)
