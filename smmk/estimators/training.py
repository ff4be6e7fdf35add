"""The arguments of `fit`, checked and put in one order."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import check_cv

from smmk.calibration.held_out import Fold
from smmk.estimators.parameters import read_shape
from smmk.fitting.imputation import with_means
from smmk.inputs.checks import one_of
from smmk.inputs.copies import trials_of
from smmk.inputs.covariates import CovariateCode
from smmk.inputs.matrices import (
    check_length,
    check_scale,
    read_like,
    read_matrices,
)
from smmk.inputs.networks import as_networks
from smmk.inputs.outliers import without_wild_samples
from smmk.inputs.pairing import in_sample_order, named_by
from smmk.inputs.responses import declared_order, read_groups, read_vector, read_weights
from smmk.inputs.sample import Sample
from smmk.inputs.structure import (
    constant_entries,
    has_holes,
)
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

    def in_order(self, cv: Any) -> Any:
        """With any fold labels in the order of the samples."""
        return in_sample_order(self.index, cv=cv)[0]

    def with_inputs(self, inputs: Array) -> "Training":
        return replace(self, sample=replace(self.sample, inputs=inputs))

    def without_wild_samples(self) -> Sample:
        positions, covariates = self.given.kept, self.sample.covariates.copy()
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
    if fitted is None:
        matrices, layout = read_matrices(X, read_shape(estimator.shape))
    else:
        matrices, layout = read_like(X, fitted.layout, type(estimator).__name__), fitted.layout
    X, index = matrices.values, matrices.labels[0]
    if layout.flat and isinstance(y, pd.Series) and len(X) > len(y):
        check_length(X, len(y))  # which says how to lay out a long table
    y, sample_weight, groups, covariates, cv = in_sample_order(
        index, ordered=matrices.ordered, y=y, sample_weight=sample_weight, groups=groups,
        covariates=covariates, cv=cv,
    )  # fmt: skip
    index = named_by([y, covariates, groups]) if index is None else index
    y, order = read_vector(y, "y"), declared_order(y)
    check_length(X, len(y))
    with using_cores(estimator.n_jobs):
        if fitted is None:
            X, layout = as_networks(X, layout)
        holed = has_holes(X)
    names = None if groups is None else read_vector(groups, "groups")
    weights, groups = read_weights(sample_weight, len(y)), read_groups(groups, len(y))
    code = fitted.covariates if fitted else CovariateCode.of(covariates, len(y))
    blank = Sample(X, weights[:, None], weights, weights, code.encode(covariates, len(y)))
    blank, kept = _counted(blank, y)
    if len(code.names) >= len(blank):
        raise ValueError(
            f"{len(code.names)} unpenalised covariates are too many for {len(blank)} samples."
        )
    rough, missing = _roughly_filled(blank.inputs, holed, layout.symmetric)
    check_scale(rough)
    code = replace(code, means=np.average(blank.covariates, 0, blank.sample_weight))
    state = State(
        [],
        [],
        layout,
        len(blank),
        code,
        classes,
        grades=fitted.grades if fitted else None,
        grouped=groups is not None,
    )
    state = replace(state, constant=constant_entries(rough), missing=missing)
    sample, state = estimator._pose(blank, y[kept], order, state)
    given = GivenSamples(y if state.classes is None else pd.factorize(y)[0], groups, kept)
    groups = None if groups is None else pd.factorize(groups[kept])[0]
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


def _counted(sample: Sample, y: Array) -> tuple[Sample, Array]:
    """The samples that count, and their positions: not those of weight zero, and the lines of a
    table of counts as often as they occurred."""
    (kept,) = np.nonzero(sample.weights)
    sample = sample if len(kept) == len(y) else sample.take(kept)
    trials = trials_of(sample.inputs, pd.factorize(y[kept])[0], sample.covariates, sample.weights)
    if trials is None:
        return sample, kept
    shares = sample.weights / trials
    sample = replace(sample, sample_weight=shares, weights=shares)
    return sample.take(np.arange(len(kept)).repeat(trials)), kept.repeat(trials)


def _roughly_filled(X: Array, holed: bool, symmetric: bool) -> tuple[Array, float]:
    """X with means in its holes, and the share that is missing."""
    if not holed:
        return X, 0.0
    if (missing := float(np.isnan(X).mean())) == 1:
        raise ValueError("Every entry of X is missing.")
    return with_means(X, symmetric), missing


def splitter_folds(data: Training) -> list[Fold] | None:
    """A splitter cannot be saved, so its folds are, unless the groups say what it knew."""
    given = data.given
    if own_folds(data.cv, None) is None or given.groups is not None or is_plain(data.cv):
        return None
    return list(check_cv(data.cv).split(given.y, given.y))
