"""Nested cross-validation: the whole fit again, without each outer fold."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.base import clone

from smmk.calibration.held_out import Fold
from smmk.estimators.supervised import SupervisedEstimator, Training
from smmk.inference.report import HeldOutRows, pooled_scores, scores_by_fold
from smmk.inference.results import CrossValidation
from smmk.inputs.responses import class_codes
from smmk.inputs.structure import duplicates_of
from smmk.runtime.arrays import Array
from smmk.runtime.jobs import Jobs
from smmk.search.folds import DEFAULT_FOLDS, is_counted, make_folds, names_samples, own_folds
from smmk.search.state import State


@dataclass(frozen=True, eq=False)
class _Nesting:
    estimator: SupervisedEstimator
    data: Training
    inner: list[Fold] | None  # the folds of the fit, if they name samples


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

    def covariates(encoded: Array) -> Array | None:
        return encoded[:, 1:] if encoded.shape[1] > 1 else None

    groups = None if data.groups is None else data.groups[fold[0]]
    if state.classes is not None and state.grades is not None:
        y = pd.Categorical(y, state.classes[np.argsort(state.grades)], ordered=True)
    if work.inner is not None and model._tuner(train.inputs.shape[1:]).searches:
        model.set_params(cv=_part_of(work.inner, fold[0], len(sample)))
    arguments = train.inputs, y, train.sample_weight, groups, covariates(train.covariates)
    model._fit(model._read_training(*arguments, model.cv, state.classes))
    fitted = model._respond(train.inputs, covariates(train.covariates))
    fitted = fitted if model.state_.models[0].ladder else expit(fitted)
    return model._respond(test.inputs, covariates(test.covariates)), fitted.mean(axis=0)


def _for_covariates(model: SupervisedEstimator) -> SupervisedEstimator:
    """The same kind of model with nothing to choose about X, so that the gain is X's alone."""
    given = model.get_params(deep=False)
    plain = {"rank": 1, "lam": 1.0, "kernel": "linear", "penalty": "auto", "support": None}
    if not isinstance(given["loss"], str) or given["loss"] == "auto":
        plain["loss"] = "logistic"
    if "directions" in given:
        plain |= {"directions": "shared", "loss": "logistic", "H": "auto", "rule": "auto"}
    return model.set_params(**plain)


def _outer_folds(fitted: State, data: Training, response: Array, seed: int) -> list[Fold]:
    cv, groups, own = data.cv, data.groups, own_folds(fitted.parameters["cv"], fitted.folds)
    if own is not None and cv is None:
        cv = own
    elif own is not None and groups is None and is_counted(cv):
        raise ValueError(
            "This model was fitted with its own folds, which random ones would break. Leave cv "
            "out to use them again, or pass groups=."
        )
    duplicates = duplicates_of(data.sample.inputs) if groups is None else None
    classify = fitted.classes is not None
    cv = DEFAULT_FOLDS if cv is None else cv
    return make_folds(cv, response, classify, groups, duplicates, seed, data.given)


def cross_validate(estimator: SupervisedEstimator, data: Training) -> CrossValidation:
    state, inner = estimator._state, estimator._as_fitted()
    seed = inner._tuner(state.layout.shape).solving.seed
    inner.set_params(random_state=seed)
    y = data.all_y
    observed = y.astype(float) if state.classes is None else class_codes(y, state.classes)
    (kept,) = np.nonzero(data.given.kept)
    response, classify = observed[kept], state.classes is not None
    folds, fixed = _outer_folds(state, data, response, seed), None
    own = own_folds(inner.cv, state.folds)
    if own is not None and names_samples(own):
        fixed = make_folds(own, response, classify, None, None, seed, data.given)

    blinds = [False, True] if state.covariates.names else [False]
    work = _Nesting(clone(inner.set_params(cv=None) if fixed else inner), data, fixed)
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
    return CrossValidation(
        pooled_scores(state, rows, rows_of(baseline) if baseline else None),
        observed,
        means[:, 0] if means.shape[1] == 1 else means,
        scores_by_fold(state, rows),
        _frame(state, data, rows, kept[held]),
    )


def _frame(state: State, data: Training, rows: HeldOutRows, positions: Array) -> pd.DataFrame:
    columns: dict[str, Any] = {
        "sample": positions if data.index is None else data.index.to_numpy()[positions],
        "fold": rows.fold,
        "group": np.nan if data.group_names is None else data.group_names[positions],
        "observed": data.all_y[positions],
    }
    names = ["predicted"]
    if len(state.models) > 1 and state.classes is not None:
        names = [f"predicted {label}" for label in state.classes]
    frame = pd.DataFrame(columns | dict(zip(names, rows.predicted.T, strict=True)))
    return frame.iloc[np.argsort(positions, kind="stable")].reset_index(drop=True)
