"""The arguments of `fit`, checked and put in one order."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import check_cv

from smmk.data.checks import one_of
from smmk.data.copies import trials_of
from smmk.data.covariates import CovariateCode
from smmk.data.matrices import check_length, check_scale, read_like, read_matrices
from smmk.data.networks import as_networks
from smmk.data.pairing import in_sample_order, named_by
from smmk.data.structure import constant_entries, has_holes
from smmk.data.vectors import read_groups, read_vector, read_weights
from smmk.estimators.parameters import read_shape
from smmk.fitted.state import SampleState
from smmk.prepare.filling import with_means
from smmk.response.base import Response
from smmk.response.labels import declared_order
from smmk.response.sample import Fold, Sample
from smmk.runtime.arrays import Array
from smmk.runtime.parallel import using_cores
from smmk.saving.values import is_plain
from smmk.select.folds import GivenSamples, own_folds

NEW_LEVELS = ("error", "average")


@dataclass(frozen=True)
class Training:
    """Checked training data, and a state that lacks the models."""

    sample: Sample
    y: Array
    groups: Array | None
    given: GivenSamples
    cv: Any  # with any fold labels in the order of the samples
    state: SampleState
    all_y: Array  # this and the rest include the samples of zero weight
    group_names: Array | None
    index: pd.Index | None
    rough: Sample  # with means in the holes of X

    def in_order(self, cv: Any) -> Any:
        """With any fold labels in the order of the samples."""
        return in_sample_order(self.index, cv=cv)[0]

    @property
    def samples(self) -> Array:
        """The user's label or position of each sample of the fit."""
        return self.given.kept if self.index is None else self.index.to_numpy()[self.given.kept]


def read_training(
    estimator: Any, X: Any, y: Any, sample_weight: Any, groups: Any, covariates: Any, cv: Any,
    known: Response | None = None, fitted: SampleState | None = None,
) -> Training:  # fmt: skip
    """A `known` response orders the labels, which are otherwise sorted. A `fitted` state orders
    the rows, columns and covariates."""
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
    encoded = code.encode(covariates, len(y))
    kept, weights = _counted(X, y, weights, encoded)
    if not np.array_equal(kept, np.arange(len(y))):
        X, encoded = X[kept], encoded[kept]
    if len(code.names) >= len(kept):
        raise ValueError(
            f"{len(code.names)} unpenalised covariates are too many for {len(kept)} samples."
        )
    rough, missing = _roughly_filled(X, holed, layout.symmetric)
    check_scale(rough)
    response = estimator._response(y[kept], order, known)
    by_class = estimator._weights(response, y[kept], weights)
    sample = Sample(X, response.targets(y[kept]), weights, by_class, encoded, response)
    state = SampleState(
        layout=layout,
        n_samples=len(kept),
        response=response,
        covariates=replace(code, means=np.average(encoded, 0, weights)),
        grouped=groups is not None,
        constant=constant_entries(rough),
        missing=missing,
    )
    given = GivenSamples(response.for_splitter(y), groups, kept)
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


def _counted(X: Array, y: Array, weights: Array, covariates: Array) -> tuple[Array, Array]:
    """The positions of the samples that count, and their weights. Those of weight zero are left
    out, and the lines of a table of counts come as often as they occurred."""
    (kept,) = np.nonzero(weights)
    used = slice(None) if len(kept) == len(y) else kept
    trials = trials_of(X[used], pd.factorize(y[used])[0], covariates[used], weights[used])
    if trials is None:
        return kept, weights[kept]
    return kept.repeat(trials), (weights[kept] / trials).repeat(trials)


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
