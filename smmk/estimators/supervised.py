"""Fitting and predicting on samples of matrices, for any kind of response."""

from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from smmk.data.checks import one_of
from smmk.data.copies import copies_of
from smmk.data.labelled import Labelled
from smmk.data.matrices import read_like
from smmk.data.pairing import in_sample_order
from smmk.data.vectors import read_vector, read_weights
from smmk.estimators.base import Estimator
from smmk.estimators.parameters import Choices, Kernel, Pair
from smmk.estimators.preparation import Preparation, with_wild_responses_clipped
from smmk.estimators.training import NEW_LEVELS, Training, read_training, splitter_folds
from smmk.fit.matrix_space import MatrixSpace
from smmk.fitted import prediction
from smmk.fitted.fingerprint import fingerprint
from smmk.fitted.holes import with_tempering
from smmk.fitted.prediction import Prepared
from smmk.fitted.state import SampleState, State
from smmk.fitted.validation import HeldOutScores
from smmk.reporting.curves import row_curves
from smmk.reporting.oddities import (
    bounded_cells,
    warn_of_errors,
    warn_of_new_data,
    warn_of_responses,
)
from smmk.reporting.tables import Report, SampleReport
from smmk.response.base import Response
from smmk.response.sample import Fold, Sample
from smmk.runtime.arrays import Array
from smmk.runtime.parallel import using_cores
from smmk.select.folds import make_folds
from smmk.select.tuner import Tuner


@dataclass(eq=False, repr=False, kw_only=True)
class SupervisedEstimator(Estimator):
    kernel: Choices[Kernel] = "linear"
    support: Choices[Pair | None] = None
    shape: Pair | None = None
    new_levels: Literal["error", "average"] = "error"
    rescale: Literal["auto"] | None = "auto"
    missing: Literal["fill", "informative"] = "fill"

    # A model that was fitted with covariates cannot do without them, so routing is on by default.
    __metadata_request__fit = {"covariates": True}  # noqa: RUF012
    __metadata_request__predict = {"covariates": True}  # noqa: RUF012
    __metadata_request__score = {"covariates": True}  # noqa: RUF012

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = tags.input_tags.allow_nan = True
        return tags

    @property
    def _state(self) -> SampleState:
        check_is_fitted(self, "state_")
        return self.state_

    def _choices(self) -> dict[str, Any]:
        return super()._choices() | {
            "kernel": self.kernel,
            "support": self.support,
            "missing": self.missing,
        }

    def _response(self, y: Array, order: Array | None, known: Any) -> Response:
        """`order` lists the categories of an ordered y. `known` is an earlier fit's response."""
        raise NotImplementedError

    def _weights(self, response: Any, y: Array, sample_weight: Array) -> Array:
        return sample_weight

    def _report(self, first: int = 0) -> Report:
        return SampleReport(self._state, first)

    def _dear_attributes(self) -> list[str]:
        importances = (
            [] if self._state.probe is None else ["row_importances_", "column_importances_"]
        )
        return super()._dear_attributes() + importances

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
        data = read_training(self, X, y, sample_weight, groups, covariates, self.cv)
        return self._fit(data)._warn_of_training(data)

    def _fit(self, data: Training) -> Self:
        tuner = self._tuner(data.state.layout.shape)
        sample = with_wild_responses_clipped(data.sample, data.y, tuner.searches)
        state, held_out = self._fitted(data, tuner, sample)
        if sample is not data.sample and not _clipping_holds(sample, held_out):
            plain = with_wild_responses_clipped(data.sample, data.y, False)
            if not np.array_equal(plain.targets, sample.targets):
                state, _ = self._fitted(data, tuner, plain)
        self._finish(state)
        return self

    def _fitted(
        self, data: Training, tuner: Tuner, sample: Sample
    ) -> tuple[SampleState, HeldOutScores | None]:
        reads_holes, state = tuner.grid.holes, replace(data.state, response=sample.response)
        duplicates = copies_of(data.rough.inputs) if tuner.searches or reads_holes else None

        def split(cv: Any) -> list[Fold]:
            return make_folds(
                cv, data.sample.y, sample.response, data.groups, duplicates,
                tuner.solving.seed, data.given,
            )  # fmt: skip

        rescales = one_of("auto", None)(self.rescale, "rescale") is not None
        folds = cache(partial(split, data.cv))
        distinct = (
            slice(None) if duplicates is None else np.unique(duplicates, return_index=True)[1]
        )
        preparation = Preparation(tuner.grid, tuner.searches, rescales, folds, distinct)
        with using_cores(self.n_jobs):
            state, sample, unfilled = preparation.learn(state, sample)
        models, validations = tuner.fit(
            space_of(state, tuner), sample, data.cv, split, data.groups, duplicates
        )
        imputer, held_out = state.imputer, validations[0].held_out if validations else None
        assert imputer is not None
        state = replace(
            state,
            # A low rank would give weight to entries that the data say nothing about.
            models=[model.without(state.constant, imputer.centre) for model in models],
            validations=[replace(own, held_out=None) for own in validations],
            covariate_spreads=sample.covariates[:, 1:].std(axis=0),
            fingerprint=fingerprint(data.rough, data.groups, imputer.spread),
            null_model=_null_model(sample, data.sample.covariates.shape[1]),
            folds=splitter_folds(data),
        )
        with using_cores(self.n_jobs):
            return with_tempering(state, unfilled, held_out).measured(sample), held_out

    def _warn_of_training(self, data: Training) -> Self:
        warn_of_errors(self._state, data.sample.inputs, data.sample.covariates, data.samples)
        warn_of_responses(self._state, data.y, data.samples)
        return self

    def _read_new(
        self, X: Any, covariates: Any, name: str = "covariates"
    ) -> tuple[Labelled, Array]:
        """The matrices as they are, and the encoded covariates."""
        X, covariates = self._paired(X, **{name: covariates})
        average = one_of(*NEW_LEVELS)(self.new_levels, "new_levels") == "average"
        return X, self._state.covariates.encode(covariates, len(X.values), average)

    def _prepared(
        self, X: Any, covariates: Any, name: str = "covariates", quiet: bool = False
    ) -> Prepared:
        X, covariates = self._read_new(X, covariates, name)
        with using_cores(self.n_jobs):
            new = Prepared.of(self._state, X.values, covariates)
        if not quiet:
            warn_of_new_data(self._state, X.values, covariates, new, _samples(X))
        return new

    def model_matrices(self, X: Any, covariates: Any = None) -> Array:
        """(n, d1, d2): X as the model sees it, bounded, rescaled and filled.

        A linear model's score is linear in these matrices, with the coefficients `coef_`. They
        never depend on the covariates, which are only checked.
        """
        if covariates is not None:
            return self._prepared(X, covariates).matrices.astype(float)
        (X,) = self._paired(X)
        with using_cores(self.n_jobs):
            return prediction.model_matrices(self._state, X.values)[1].astype(float)

    def bounded_cells(self, X: Any, covariates: Any = None) -> pd.DataFrame:
        """A line for each value of X, and of any covariates given, that the bounds change.

        The columns are `sample`, `row`, `column`, `value`, `used` and `wild`. A covariate has its
        name under `row`. `used` is the limit that the value is clipped to, or NaN if it is treated
        as missing. `wild` says whether it lies far beyond all the usual values.
        """
        return self._bounded_cells(X, covariates)

    def _bounded_cells(self, X: Any, covariates: Any, first: int = 0) -> pd.DataFrame:
        X, encoded = (
            (*self._paired(X), None) if covariates is None else self._read_new(X, covariates)
        )
        table = bounded_cells(self._state, X.values, encoded, _samples(X, first), first)
        return table.infer_objects()

    def row_curves(self) -> pd.DataFrame:
        """For a model with a panel kernel, each row's curve: the columns `row`, `value`, `effect`.

        The effect is what those kernels add to the score if the row has that value throughout,
        rather than its median. With three or more classes, there is a column `class` too.
        """
        return row_curves(self._state)

    def _paired(self, X: Any, **arguments: Any) -> list[Any]:
        """X in the layout of the fit, and then each argument in the order of X's samples."""
        state = self._state
        X = read_like(X, state.layout, type(self).__name__)
        columns = state.covariates.columns
        return [X, *in_sample_order(X.labels[0], ordered=X.ordered, fitted=columns, **arguments)]

    def _scores(self, X: Any, covariates: Any) -> list[Array]:
        with using_cores(self.n_jobs):
            return prediction.ladder_scores(self._state, self._prepared(X, covariates))

    def _respond(self, X: Any, covariates: Any, quiet: bool = False) -> Array:
        new = self._prepared(X, covariates, quiet=quiet)
        with using_cores(self.n_jobs):
            return prediction.predictions(self._state, new)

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
        with using_cores(self.n_jobs):
            return prediction.margins(self._state, self._prepared(X, covariates))

    def _signs(self, X: Any, covariates: Any, levels: Array) -> Array:
        with using_cores(self.n_jobs):
            return prediction.signs(self._state, self._prepared(X, covariates), levels)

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
        """γ, in the order of `covariate_names_`; (H - 1, q) if each level has its own."""
        return self._per_output(lambda model: model.covariate_coefficients())

    @property
    def score_intercept_(self) -> Any:
        """b, before any level's threshold is taken off."""
        return self._per_output(lambda model: float(model.free()[0, model.main_score]))

    @property
    def covariate_names_(self) -> list[str]:
        """The encoded covariates, such as "age" and "sex[male]"."""
        return self._state.terms

    @property
    def kernel_(self) -> Any:
        """The MatrixKernel, or "linear"; for an average, that of its largest part."""
        return self._of_largest_part(lambda base: base.setting.kernel or "linear")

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
        return self._of_largest_part(lambda base: base.setting.support)


def _null_model(sample: Sample, count: int) -> Array:
    """Of the user's covariates alone; a score for the holes, which comes from X, gets no weight."""
    coef = sample.response.null_model(replace(sample, covariates=sample.covariates[:, :count]))
    return np.pad(coef, [(0, 0), (0, sample.covariates.shape[1] - count)])


def _clipping_holds(sample: Sample, held_out: HeldOutScores | None) -> bool:
    """Whether neither X nor the covariates are seen to explain the responses that were clipped."""
    if held_out is None:
        return False
    scores = held_out.scores + held_out.covariates @ held_out.effects.T
    return not sample.response.clips_signal(scores, held_out.targets)


def _samples(X: Labelled, first: int = 0) -> Array:
    """Their labels, or else their numbers."""
    index = X.labels[0]
    return np.arange(len(X.values)) + first if index is None else index.to_numpy()


def space_of(state: State, tuner: Tuner) -> MatrixSpace:
    return MatrixSpace(state.n_samples, state.layout.shape, state.symmetric, tuner.searches)
