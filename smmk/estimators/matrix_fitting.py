"""The two ways to fit a probability matrix, and the predictions of either."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from smmk.calibration.held_out import Fold
from smmk.fitting.base_model import BaseModel
from smmk.fitting.functions import EntryFunction
from smmk.fitting.spaces import EntrySpace
from smmk.inputs.binary_matrix import (
    as_labelled,
    in_triplet_order,
    is_listed,
    is_sparse,
    read_network,
)
from smmk.inputs.covariates import CovariateCode
from smmk.inputs.entries import Entries
from smmk.inputs.graphs import Graph
from smmk.inputs.labelled import Labelled
from smmk.inputs.labels import names_of
from smmk.inputs.layout import Layout
from smmk.inputs.pairing import read_cv
from smmk.inputs.sample import Sample
from smmk.inputs.side_covariates import SideCovariates, in_order_of, labels_of, read_side
from smmk.runtime.arrays import Array
from smmk.runtime.limits import MAX_DENSE_BYTES, check_bytes
from smmk.runtime.parallel import using_cores
from smmk.sampling.chains import Run, sample
from smmk.sampling.posterior import Posterior
from smmk.search import factor_model
from smmk.search.folds import is_counted, make_folds
from smmk.search.model import Model
from smmk.search.state import State
from smmk.search.tuner import Tuner, Validation

_CHUNK = 200_000  # entries that a ladder predicts at a time


@dataclass(frozen=True)
class MatrixData:
    """A network's entries are mirrored, and its columns have its rows' covariates by default."""

    entries: Entries
    symmetric: bool
    covariates: list[SideCovariates]
    cv: Any  # None, a count, a splitter, or a fold label for each entry
    layout: Layout

    @property
    def terms(self) -> list[Array]:
        return [side.terms for side in self.covariates]

    def take(self, index: Array) -> "MatrixData":
        cv = self.cv[index] if isinstance(self.cv, np.ndarray) else self.cv
        return replace(self, entries=self.entries.take(index), cv=cv)

    def folds(self, seed: int, cv: Any, outer: bool = False) -> list[Fold]:
        """Mirrored entries stay together in any square matrix, as it may be nearly symmetric."""
        pairs, values = self.entries.unordered_pairs(), self.entries.values
        if not self.symmetric and not is_counted(cv):
            return make_folds(cv, values, True, None, None, seed, outer=outer)
        first = np.unique(pairs, return_index=True)[1]
        if getattr(cv, "shape", None) == pairs.shape:
            cv = np.asarray(cv)[first]
        folds = make_folds(cv, values[first], True, None, None, seed, outer=outer)
        return [
            (np.flatnonzero(np.isin(pairs, a)), np.flatnonzero(np.isin(pairs, b))) for a, b in folds
        ]


def by_entry(cv: Any, Y: Any, entries: Entries, layout: Layout) -> Any:
    """Fold labels that are shaped like Y, as a label for each entry."""
    cv = in_triplet_order(Y, read_cv(cv))
    if isinstance(cv, np.ndarray) and cv.ndim == 2 and not is_listed(Y):
        cv = replace(as_labelled(Y), values=cv) if cv.shape == as_labelled(Y).shape else cv
    if isinstance(cv, (pd.DataFrame, Labelled)):
        cv = as_labelled(cv).arranged(layout.axes)
        if cv.shape != layout.shape:
            raise ValueError(f"cv has the shape {cv.shape}, where Y has {layout.shape}.")
        places = [layout.places(axis, cv.labels[axis], "cv") for axis in (0, 1)]
        rows, columns = (slice(None) if own is None else own.argsort() for own in places)
        cv = cv.values[rows][:, columns]
    if getattr(cv, "shape", None) == entries.shape:
        return np.asarray(cv)[tuple(entries.pairs.T)]
    return np.asarray(cv) if isinstance(cv, pd.Series) else cv


def by_row(cv: Any, Y: Any, layout: Layout, axis: int) -> Any:
    """Fold labels that go by position follow the Y beside them, whatever order the fit had."""
    cv = read_cv(cv)
    if is_listed(Y) or not isinstance(cv, (list, np.ndarray)):
        return cv
    labels = as_labelled(Y).arranged(layout.axes).labels[axis]
    are_labels = labels is not None and len(cv) == len(labels) and all(map(np.isscalar, cv))
    return pd.Series(cv, labels) if are_labels else cv


def read_data(
    Y: Any, shape: tuple[int, int] | None, covariates: list[Any], symmetric: bool | str,
    unstored: str, cv: Any,
) -> MatrixData:  # fmt: skip
    given, symmetric = read_network(Y, shape, symmetric, unstored)
    entries = given.with_columns_as_rows() if symmetric else given
    reordered = entries is not given
    tables = [read_side(own, axis) for axis, own in enumerate(covariates)]
    listed = is_listed(Y) and shape is None
    sides: list[pd.DataFrame | None] = []
    for axis, table in enumerate(tables):
        # Triplets cannot list a row without entries, so the covariates say which there are.
        if listed and unstored == "missing" and (named := labels_of(table)) is not None:
            for own in (0, 1) if symmetric else (axis,):
                given = entries = entries.with_labels(own, named)
        ordered = not listed and not isinstance(Y, Graph)
        sides.append(in_order_of(table, given.labels[axis], given.shape[axis], axis, ordered))
    if reordered and sides[1] is not None:
        sides[1] = sides[1].loc[entries.labels[1]]
    if symmetric and (sides[0] is None) != (sides[1] is None):
        sides = [sides[0] if sides[1] is None else sides[1]] * 2
    learnt = [SideCovariates.of(sides[axis], entries.shape[axis], axis) for axis in (0, 1)]
    dims = (None,) if is_listed(Y) else as_labelled(Y).dims
    axes = None if None in dims or dims[0] == dims[1] else [str(dim) for dim in dims]
    rows, columns = map(names_of, entries.labels)
    layout = Layout(
        entries.shape, rows, columns, axes=axes, symmetric=symmetric, reordered=reordered
    )
    if symmetric:
        entries = entries.as_network(dense=not is_listed(Y) and not is_sparse(Y))
    return MatrixData(entries, symmetric, learnt, by_entry(cv, Y, entries, layout), layout)


def _check_varies(values: Array) -> None:
    if not len(values) or values.min() == values.max():
        found = "no observed entries"
        if len(values):
            found = f"all {'ones' if values[0] else 'zeros'} where observed"
        raise ValueError(
            f"Y has {found}, so there is nothing to tell apart. "
            "If the missing entries are really zeros, fill them in."
        )


def _state(data: MatrixData, model: Model, validations: list[Validation]) -> State:
    entries = data.entries
    n, ones = len(entries.values), int(entries.values.sum())
    return State(
        [model],
        validations,
        data.layout,
        n,
        CovariateCode(None, []),
        np.arange(2),
        np.array([n - ones, ones]),
        fingerprint={"Y": entries.fingerprint(), "cells": entries.some_cells()},
        labels=entries.labels,
        side_covariates=data.covariates,
    )


def sampled(data: MatrixData, tuner: Tuner, n_draws: int | None) -> Run:
    _check_varies(data.entries.values)
    rank = max(tuner.grid.rank) if tuner.grid.rank else None
    return sample(
        data.entries, data.terms, rank, n_draws, data.symmetric, tuner.solving.seed, tuner.verbose
    )


def fit_posterior(data: MatrixData, tuner: Tuner, n_draws: int | None) -> State:
    with using_cores(tuner.n_jobs):
        run = sampled(data, tuner, n_draws)
        model, validation = factor_model.ladder_of(run, data.entries)
    return replace(_state(data, model, [validation]), posterior=run.posterior)


def fit_ladder(data: MatrixData, tuner: Tuner) -> State:
    entries, ones = data.entries, np.ones(len(data.entries.values))
    _check_varies(entries.values)
    space = EntrySpace(len(ones), entries.shape, data.symmetric, data.terms)
    training = Sample(entries.pairs, entries.values[:, None], ones, ones, ones[:, None])
    # The two entries of an undirected pair are one observation.
    pairs = entries.unordered_pairs() if data.symmetric and tuner.searches else None
    folds = partial(data.folds, tuner.solving.seed)
    (model,), validations = tuner.fit(space, training, data.cv, folds, pairs)
    if validations:
        bases = [_with_typical_factors(base, data) for base in model.base_models]
        model = replace(model, base_models=bases)
    return _state(data, model, validations)


def _with_typical_factors(base: BaseModel, data: MatrixData) -> BaseModel:
    """A row or column without entries is like the others on average, which zero need not be."""
    function = base.function
    assert isinstance(function, EntryFunction)
    sides = [function.left.copy(), function.right.copy()]
    for axis, (side, positions) in enumerate(zip(sides, data.entries.pairs.T, strict=True)):
        seen = np.bincount(positions, minlength=side.shape[1]) > 0
        terms = np.column_stack([np.ones(len(seen)), data.terms[axis]])
        for factors in side:
            factors[~seen] = terms[~seen] @ np.linalg.lstsq(terms[seen], factors[seen])[0]
    return replace(base, function=replace(function, left=sides[0], right=sides[1]))


def covariates_of(state: State) -> list[SideCovariates]:
    """Format 1 had none."""
    lengths = enumerate(state.layout.shape)
    return state.side_covariates or [SideCovariates.of(None, n, axis) for axis, n in lengths]


def posterior_of(state: State) -> Posterior:
    terms = [side.terms for side in covariates_of(state)]
    return state.posterior or factor_model.posterior_of(state.models[0], terms)


def check_count(entries: int) -> None:
    check_bytes(8.0 * entries, MAX_DENSE_BYTES, "That many probabilities", "Ask for fewer entries.")


def probabilities(state: State, rows: Array, columns: Array) -> Array:
    check_count(rows.size)
    if state.posterior is not None:
        return state.posterior.mean(rows, columns)
    out = np.empty(rows.size)
    for begin in range(0, rows.size, _CHUNK):
        chunk = slice(begin, begin + _CHUNK)
        pairs = np.column_stack([rows.flat[chunk], columns.flat[chunk]])
        out[chunk] = factor_model.predicted(state.models[0], pairs)
    return out.reshape(rows.shape)
