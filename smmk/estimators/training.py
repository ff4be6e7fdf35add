"""The arguments of `fit`, checked and put in one order."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import check_cv

from smmk.calibration.held_out import Fold
from smmk.estimators.parameters import read_shape
from smmk.fitting.imputation import with_means
from smmk.inputs.checks import one_of
from smmk.inputs.covariates import CovariateCode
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
from smmk.inputs.structure import constant_entries, is_symmetric
from smmk.runtime.arrays import Array
from smmk.runtime.parallel import using_cores
from smmk.saving.values import is_plain
from smmk.search.folds import GivenSamples, own_folds
from smmk.search.state import State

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


def read_training(
    estimator: Any, X: Any, y: Any, sample_weight: Any, groups: Any, covariates: Any, cv: Any,
    classes: Array | None = None, fitted: State | None = None,
) -> Training:  # fmt: skip
    """`classes` orders the labels, which are otherwise sorted. A `fitted` state orders the rows,
    columns and covariates."""
    one_of(*NEW_LEVELS)(estimator.new_levels, "new_levels")
    X = X if fitted is None else in_fitted_dims(X, fitted.layout)
    y, sample_weight, groups, covariates, cv = in_sample_order(
        X, y=y, sample_weight=sample_weight, groups=groups, covariates=covariates, cv=cv
    )
    indexes = [samples_of(X), *(getattr(own, "index", None) for own in (y, covariates, groups))]
    index = next((own for own in indexes if isinstance(own, pd.Index)), None)
    if fitted is None:
        X, layout = read_matrices(X, read_shape(estimator.shape))
    else:
        X, layout = read_like(X, fitted.layout, type(estimator).__name__), fitted.layout
    y, order = read_vector(y, "y"), declared_order(y)
    check_length(X, len(y))
    with using_cores(estimator.n_jobs):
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
    sample, state = estimator._pose(blank, y[kept], order, state)
    given = GivenSamples(y if state.classes is None else pd.factorize(y)[0], groups, weights > 0)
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


def splitter_folds(data: Training) -> list[Fold] | None:
    """A splitter cannot be saved, so its folds are, unless the groups say what it knew."""
    given = data.given
    if own_folds(data.cv, None) is None or given.groups is not None or is_plain(data.cv):
        return None
    return list(check_cv(data.cv).split(given.y, given.y))
