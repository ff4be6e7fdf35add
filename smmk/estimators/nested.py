"""Nested cross-validation: the whole fit again, without each outer fold."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from smmk.calibration.held_out import Fold
from smmk.estimators.base import LadderEstimator
from smmk.estimators.probability_matrix import ProbabilityMatrix
from smmk.estimators.supervised import SupervisedEstimator
from smmk.estimators.training import Training, read_training
from smmk.inference.report import HeldOutRows, Kind, pooled_scores, scores_by_fold
from smmk.inference.results import CrossValidation
from smmk.inputs.copies import copies_of
from smmk.inputs.raw import RawSamples
from smmk.inputs.responses import class_codes
from smmk.runtime.arrays import Array
from smmk.runtime.jobs import Jobs
from smmk.search.folds import (
    DEFAULT_FOLDS,
    fold_names,
    is_counted,
    make_folds,
    names_samples,
    own_folds,
)
from smmk.search.state import State


@dataclass(frozen=True, eq=False)
class _Nesting:
    estimator: SupervisedEstimator
    data: Training
    inner: list[Fold] | None  # the folds of the fit, if they name samples
    steps: Pipeline | None  # what comes before the estimator,
    raw: RawSamples | None  # and X as that takes it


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


def _outer_fold(work: _Nesting, fold: Fold, blind: bool) -> tuple[Array, Array]:
    """The held-out predictions, and the mean of the training ones. `blind` hides X."""
    data, model, state = work.data, clone(work.estimator), work.data.state
    sample, y = data.sample, data.y[fold[0]]
    if blind:
        sample, model = (
            replace(sample, inputs=np.zeros((len(sample), 1, 1))),
            _for_covariates(model),
        )
    train, test = sample.take(fold[0]), sample.take(fold[1])
    matrices: tuple[Any, Any] = train.inputs, test.inputs
    if work.steps is not None and work.raw is not None and not blind:
        steps, (old, new) = clone(work.steps), (data.given.kept[rows] for rows in fold)
        matrices = (
            work.raw.in_order(steps.fit_transform(work.raw.take(old), work.raw.named(y, old)), old),
            work.raw.in_order(steps.transform(work.raw.take(new)), new),
        )

    def covariates(encoded: Array) -> Array | None:
        return encoded[:, 1:] if encoded.shape[1] > 1 else None

    groups = None if data.groups is None else data.groups[fold[0]]
    if state.classes is not None and state.grades is not None:
        y = pd.Categorical(y, state.classes[np.argsort(state.grades)], ordered=True)
    arguments = matrices[0], y, train.sample_weight, groups, covariates(train.covariates)
    inner = read_training(model, *arguments, model.cv, state.classes)
    if work.inner is not None and model._tuner(inner.state.layout.shape).searches:
        inner = replace(inner, cv=_part_of(work.inner, fold[0], len(sample)))
    held_out, alike = state.covariates.as_if_new(test.covariates, train.covariates)
    fitted = model._fit(inner)._respond(matrices[0], covariates(alike))
    fitted = fitted if model.state_.models[0].ladder else expit(fitted)
    return model._respond(matrices[1], covariates(held_out)), fitted.mean(axis=0)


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
    state, seed = data.state, estimator._seed()
    inner = clone(estimator).set_params(random_state=seed)
    kind = Kind(state.classes is not None, isinstance(estimator, LadderEstimator))
    y = data.all_y
    observed = y.astype(float) if state.classes is None else class_codes(y, state.classes)
    kept, classify = data.given.kept, state.classes is not None
    response = observed[kept]
    own = own_folds(data.in_order(inner.cv), saved_folds)
    cv, copies, fixed = _outer_cv(own, data), copies_of(data.rough.inputs), None
    folds = make_folds(cv, response, classify, data.groups, copies, seed, data.given, outer=True)
    names = fold_names(cv, data.group_names, [kept[test[0]] for _, test in folds])
    if own is not None and names_samples(own):
        fixed = make_folds(own, response, classify, None, None, seed, data.given)

    blinds = [False, True] if state.covariates.names else [False]
    work = _Nesting(clone(inner.set_params(cv=None) if fixed else inner), data, fixed, steps, raw)
    with Jobs(work, estimator.n_jobs, estimator.verbose, "Nested cross-validation") as jobs:
        found = jobs.map(_outer_fold, [(fold, blind) for blind in blinds for fold in folds])

    held = np.concatenate([test for _, test in folds])
    fold = np.repeat(np.arange(len(folds)), [len(test) for _, test in folds])

    def rows_of(parts: list[tuple[Array, Array]]) -> HeldOutRows:
        predicted, base_rates = zip(*parts, strict=True)
        weights, units = (
            data.sample.sample_weight,
            held if data.groups is None else data.groups[held],
        )
        return HeldOutRows(
            response[held],
            np.vstack(predicted),
            np.array(base_rates)[fold],
            weights[held],
            fold,
            units,
        )

    rows, baseline = rows_of(found[: len(folds)]), found[len(folds) :]
    means = (
        pd.DataFrame(rows.predicted).groupby(kept[held]).mean().reindex(range(len(y))).to_numpy()
    )
    # Folds that the user has drawn, such as sites, may differ as wholes.
    by_fold = names_samples(cv) and len(folds) > 1 and len(np.unique(held)) == len(held)
    return CrossValidation(
        pooled_scores(kind, rows, rows_of(baseline) if baseline else None, by_fold),
        observed,
        means[:, 0] if means.shape[1] == 1 else means,
        scores_by_fold(kind, rows, names),
        _frame(state, data, rows, kept[held], names),
    )


def _frame(
    state: State, data: Training, rows: HeldOutRows, positions: Array, folds: pd.Index
) -> pd.DataFrame:
    columns: dict[str, Any] = {
        "sample": positions if data.index is None else data.index.to_numpy()[positions],
        "fold": folds[rows.fold],
        "group": np.nan if data.group_names is None else data.group_names[positions],
        "observed": data.all_y[positions],
    }
    names = ["predicted"]
    if rows.predicted.shape[1] > 1 and state.classes is not None:
        names = [f"predicted {label}" for label in state.classes]
    frame = pd.DataFrame(columns | dict(zip(names, rows.predicted.T, strict=True)))
    return frame.iloc[np.argsort(positions, kind="stable")].reset_index(drop=True)
