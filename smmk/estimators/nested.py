"""Nested cross-validation: the whole fit again, without each outer fold."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from smmk.data.copies import copies_of
from smmk.data.raw import RawSamples
from smmk.estimators.probability_matrix import ProbabilityMatrix
from smmk.estimators.supervised import SupervisedEstimator
from smmk.estimators.training import Training, read_training
from smmk.inference.results import CrossValidation
from smmk.inference.validation import Study, cross_validation
from smmk.response.sample import Fold
from smmk.runtime.arrays import Array
from smmk.select.constants import DEFAULT_FOLDS
from smmk.select.folds import fold_names, is_counted, make_folds, names_samples, own_folds


class _SampleStudy(Study):
    """`inner` are the folds of the fit, if they name samples. `steps` come before the estimator,
    and `raw` is X as they take it."""

    def __init__(
        self, estimator: SupervisedEstimator, data: Training, inner: list[Fold] | None,
        steps: Pipeline | None, raw: RawSamples | None,
    ) -> None:  # fmt: skip
        self.estimator, self.data, self.inner = estimator, data, inner
        self.steps, self.raw, self.response = steps, raw, data.state.response
        self.y, self.weights = self.response.observed(data.y), data.sample.sample_weight
        self.units = np.arange(len(self.y)) if data.groups is None else data.groups
        self.has_covariates = bool(data.state.covariates.names)

    def predict(self, fold: tuple, blind: bool) -> tuple[Array, Array]:
        data, model, (train, test) = self.data, clone(self.estimator), fold
        if blind:
            model, matrices = _for_covariates(model), [np.zeros((len(part), 1, 1)) for part in fold]
        else:
            matrices = self._matrices(fold)

        def given(encoded: Array) -> Array | None:
            return encoded[:, 1:] if self.has_covariates else None

        groups, covariates = (
            None if data.groups is None else data.groups[train],
            data.sample.covariates,
        )
        arguments = data.y[train], self.weights[train], groups, given(covariates[train])
        inner = read_training(model, matrices[0], *arguments, model.cv, self.response)
        if self.inner is not None and model._tuner(inner.state.layout.shape).searches:
            inner = replace(inner, cv=_part_of(self.inner, train, len(self.y)))
        held_out, alike = data.state.covariates.as_if_new(covariates[test], covariates[train])
        fitted = self.response.means(
            model._fit(inner)._respond(matrices[0], given(alike), quiet=True)
        )
        return model._respond(matrices[1], given(held_out), quiet=True), fitted.mean(axis=0)

    def _matrices(self, fold: tuple) -> list[Any]:
        """The training and the held-out ones, as the estimator gets them."""
        data, raw = self.data, self.raw
        if self.steps is None or raw is None:
            return [data.sample.inputs[part] for part in fold]
        steps, (old, new) = clone(self.steps), (data.given.kept[part] for part in fold)
        training = steps.fit_transform(raw.take(old), raw.named(data.y[fold[0]], old))
        return [raw.in_order(training, old), raw.in_order(steps.transform(raw.take(new)), new)]

    def describe(self, held: Array, folds: pd.Index) -> pd.DataFrame:
        data, positions = self.data, self.data.given.kept[held]
        columns = {
            "sample": positions if data.index is None else data.index.to_numpy()[positions],
            "fold": folds,
            "group": np.nan if data.group_names is None else data.group_names[positions],
            "observed": data.all_y[positions],
        }
        return pd.DataFrame(columns, positions)

    def in_order(self, held: Array, predicted: Array) -> tuple[Array, Array]:
        y, means = (
            self.data.all_y,
            pd.DataFrame(predicted).groupby(self.data.given.kept[held]).mean(),
        )
        return self.response.observed(y), means.reindex(range(len(y))).to_numpy()


def _part_of(folds: list[Fold], kept: Array, n: int) -> list[Fold]:
    """The folds among the `kept` samples, counted from zero again."""
    positions = np.full(n, -1)
    positions[kept] = np.arange(len(kept))
    pairs = [(positions[train], positions[test]) for train, test in folds]
    pairs = [(train[train >= 0], test[test >= 0]) for train, test in pairs]
    if found := [(train, test) for train, test in pairs if len(train) and len(test)]:
        return found
    raise ValueError(
        "Without an outer fold, the folds of the fit leave nothing to tune on. Fit with at least "
        "three folds, or with groups= instead."
    )


def _for_covariates(model: SupervisedEstimator) -> SupervisedEstimator:
    """The same kind of model with nothing to choose about X, so that the gain is X's alone."""
    given = model.get_params(deep=False)
    plain = {"rank": 1, "lam": 1.0, "kernel": "linear", "penalty": "auto", "support": None}
    plain["shape"] = None
    if not isinstance(given["loss"], str) or given["loss"] == "auto":
        plain["loss"] = "logistic"
    if "directions" in given:
        plain |= {"directions": "shared", "loss": "logistic", "H": "auto", "rule": "auto"}
    if "levels" in given:
        plain["levels"] = None
    return model.set_params(**plain)


def _outer_cv(own: Any, data: Training) -> Any:
    if own is not None and data.cv is None:
        return own
    if own is not None and data.groups is None and is_counted(data.cv):
        raise ValueError(
            "This model has its own folds, which random ones would break. Leave cv out to use "
            "them again, or pass groups=."
        )
    return DEFAULT_FOLDS if data.cv is None else data.cv


def cross_validate(
    model: Any, X: Any, y: Any = None, *, sample_weight: Any = None, groups: Any = None,
    covariates: Any = None, cv: Any = None, **of_matrix: Any,
) -> CrossValidation:  # fmt: skip
    """Held-out scores for an estimator, or for a Pipeline that ends in one; fitted or not.

    Every step, and all the tuning, is repeated without each fold of `cv`: by default five folds,
    or the estimator's own if it has fold labels or a splitter that does not shuffle. The weights,
    groups and covariates go to the last step. `model` is left as it is.

    For a `ProbabilityMatrix`, X is its Y, and the options are those of its own `cross_validate`.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from smmk import LevelSetClassifier, MatrixScaler, datasets
    >>> X, y = datasets.load_covid_serology(return_X_y=True)
    >>> model = make_pipeline(MatrixScaler("row"), LevelSetClassifier(random_state=0))
    >>> bool(cross_validate(model, X, y).scores.estimate["AUC"] > 0.75)
    True
    """
    last, steps = last_step(model)
    if isinstance(last, ProbabilityMatrix):
        if any(given is not None for given in (steps, y, sample_weight, groups, covariates)):
            raise ValueError(
                "A ProbabilityMatrix takes no y, weights, groups, covariates or earlier steps. "
                "It has row_covariates, column_covariates and fold labels."
            )
        return last._validate_as_it_is(X, cv=cv, **of_matrix)
    if of_matrix:
        raise TypeError(f"{type(last).__name__} takes no argument {next(iter(of_matrix))!r}.")
    if not isinstance(last, SupervisedEstimator):
        raise ValueError(
            "model must be one of smmk's estimators, or a Pipeline that "
            f"ends in one; got {type(last).__name__}."
        )
    fitted = getattr(last, "state_", None)
    if fitted and fitted.grouped and groups is None:
        raise ValueError("This model was fitted with groups; pass groups= here too.")
    reader, raw = last, None
    if steps is not None:  # only the steps need be able to read X
        reader, raw = clone(last).set_params(shape=None), RawSamples.of(X)
        X = raw.stand_in
    data = read_training(reader, X, y, sample_weight, groups, covariates, cv)
    return validate(last, data, fitted and fitted.folds, steps, raw)


def last_step(model: Any) -> tuple[Any, Pipeline | None]:
    """The estimator at the end of a Pipeline, and the steps before it if there are any."""
    if not isinstance(model, Pipeline):
        return model, None
    last, inner = last_step(model[-1])
    steps = [*model.steps[:-1], *([] if inner is None else [(model.steps[-1][0], inner)])]
    return last, Pipeline(steps) if steps else None


def validate(
    estimator: SupervisedEstimator, data: Training, saved_folds: list[Fold] | None,
    steps: Pipeline | None = None, raw: RawSamples | None = None,
) -> CrossValidation:  # fmt: skip
    response, seed, given = data.state.response, estimator._seed(), data.given
    inner, y = clone(estimator).set_params(random_state=seed), response.observed(data.y)
    own = own_folds(data.in_order(inner.cv), saved_folds)
    cv, copies, fixed = _outer_cv(own, data), copies_of(data.rough.inputs), None
    folds = make_folds(cv, y, response, data.groups, copies, seed, given, outer=True)
    names = fold_names(cv, data.group_names, [given.kept[test[0]] for _, test in folds])
    if own is not None and names_samples(own):
        fixed = make_folds(own, y, response, None, None, seed, given)
    study = _SampleStudy(
        clone(inner.set_params(cv=None) if fixed else inner), data, fixed, steps, raw
    )
    # Folds that the user has drawn, such as sites, may differ as wholes.
    held = np.concatenate([test for _, test in folds])
    are_units = names_samples(cv) and len(folds) > 1 and len(np.unique(held)) == len(held)
    return cross_validation(study, folds, names, estimator.n_jobs, estimator.verbose, are_units)
