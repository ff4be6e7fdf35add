"""The ladder on the entries of one binary matrix."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from smmk.calibration.held_out import Fold
from smmk.calibration.ladder import respond
from smmk.candidates import kind_named
from smmk.estimators.base import LadderEstimator
from smmk.estimators.docs import documented
from smmk.fitting.alternating import SolverSettings, fit_path
from smmk.fitting.base_model import BaseModel
from smmk.fitting.designs.new_rows import NewRowDesign
from smmk.fitting.functions import EntryFunction
from smmk.fitting.spaces import EntrySpace
from smmk.inputs.binary_matrix import in_triplet_order, read_entries, read_new_rows
from smmk.inputs.checks import one_of, whole
from smmk.inputs.covariates import CovariateCode
from smmk.inputs.entries import Entries
from smmk.inputs.labels import in_sample_order, names_of, order_of, positions_of
from smmk.inputs.matrices import Layout
from smmk.inputs.sample import Sample
from smmk.runtime.arrays import Array
from smmk.runtime.limits import MAX_DENSE_BYTES, check_bytes
from smmk.runtime.parallel import using_cores
from smmk.search.folds import make_folds
from smmk.search.model import Model
from smmk.search.state import State
from smmk.solvers.block_features import Grouping
from smmk.solvers.losses import DERIVATIVES

_CHUNK = 200_000  # entries predicted at a time


@documented
@dataclass(eq=False, repr=False, kw_only=True)
class ProbabilityMatrix(LadderEstimator):
    """Every p_ij = P(Y_ij = 1), from one binary matrix whose entries may be mostly missing.

    It is `LevelSetClassifier` on indicator matrices: ⟨B, X_ij⟩ = B[i, j], and n is the number
    of observed entries. Cross-validation holds out entries.

    Parameters
    ----------
    {parameters}

    Examples
    --------
    >>> from smmk.datasets import make_probability_matrix
    >>> data = make_probability_matrix((60, 50), random_state=0)
    >>> model = ProbabilityMatrix(random_state=0).fit(data.Y)
    >>> bool(abs(model.probability_ - data.P).mean() < 0.12)
    True
    """

    effects: Any = "auto"
    symmetric: bool | str = "auto"
    unstored: str = "missing"

    def fit(self, Y: Any, y: None = None, *, shape: tuple[int, int] | None = None) -> Self:
        """Fit to the observed entries.

        Parameters
        ----------
        Y : array, masked array, DataFrame or SciPy sparse matrix of shape (d1, d2), or triplets
            Values are 0/1, -1/1 or booleans; NaN, NA and masked entries are missing. Triplets
            are a tuple (rows, columns, values), a list of such tuples, or a DataFrame with the
            columns "row", "column" and "value"; a repeated pair is a repeated trial.
        y : ignored
        shape : (int, int), optional
            Makes the whole numbers in triplets positions in a matrix of this shape. Without it
            they are labels, and only those that occur get a row or column.
        """
        symmetric = one_of("auto", False, True)(self.symmetric, "symmetric")
        unstored = one_of("missing", "zero")(self.unstored, "unstored")
        entries = read_entries(Y, _read_shape(shape), unstored, symmetric is True)
        symmetric = entries.looks_symmetric() if symmetric == "auto" else symmetric
        entries = entries.mirrored() if symmetric else entries
        n, ones = len(entries.values), int(entries.values.sum())
        if ones in (0, n):
            found = (
                "no observed entries"
                if n == 0
                else f"all {'ones' if ones else 'zeros'} where observed"
            )
            raise ValueError(
                f"Y has {found}, so there is nothing to tell apart. "
                "If the missing entries are really zeros, fill them in."
            )
        tuner = self._tuner(entries.shape)
        folds = partial(self._folds, entries, symmetric, tuner.solving.seed)
        space = EntrySpace(n, entries.shape, symmetric)
        # The two entries of an undirected pair are one observation.
        pairs = entries.unordered_pairs() if symmetric and tuner.searches else None
        models, validations = tuner.fit(
            space, _sample(entries), in_triplet_order(Y, self.cv), folds, pairs
        )
        if validations:
            bases = [_with_typical_factors(base, entries) for base in models[0].base_models]
            models = [replace(models[0], base_models=bases)]
        rows, columns = map(names_of, entries.labels)
        self._finish(
            State(
                models,
                validations,
                Layout(entries.shape, rows, columns),
                n,
                symmetric,
                CovariateCode(None, []),
                np.arange(2),
                np.array([n - ones, ones]),
                labels=entries.labels,
            )
        )
        return self

    def _folds(self, entries: Entries, symmetric: bool, seed: int, cv: Any) -> list[Fold]:
        """Mirrored entries stay together in any square matrix, as it may be nearly symmetric."""
        pairs = entries.unordered_pairs()
        if isinstance(cv, pd.DataFrame):
            by_row = order_of(cv.index, entries.labels[0], "rows of cv and of Y")
            cv = cv.iloc[by_row, order_of(cv.columns, entries.labels[1], "columns of cv and of Y")]
        if getattr(cv, "shape", None) == entries.shape:
            cv = np.asarray(cv)[tuple(entries.pairs.T)]
        if not symmetric and cv is not None and not np.isscalar(cv):
            return make_folds(cv, entries.values, True, None, None, seed)
        first = np.unique(pairs, return_index=True)[1]
        if getattr(cv, "shape", None) == pairs.shape:
            cv = np.asarray(cv)[first]
        folds = make_folds(cv, entries.values[first], True, None, None, seed)
        return [
            (np.flatnonzero(np.isin(pairs, a)), np.flatnonzero(np.isin(pairs, b))) for a, b in folds
        ]

    def _positions(self, index: Any, axis: int) -> Array:
        state, name = self._state, ("row", "column")[axis]
        labels, numbers = state.labels[axis], pd.api.types.infer_dtype(np.ravel(index)) == "integer"
        if numbers and state.layout.rows == state.layout.columns:
            labels = state.labels[0]  # a CSV file makes the same nodes numbers here and text there
        return positions_of(index, labels, state.layout.shape[axis], name)

    def predict_proba(self, rows: Any, columns: Any) -> Array:
        """P(Y[row, column] = 1) for pairs of positions or labels, which broadcast together.

        Integers are positions, unless the fitted labels are themselves numbers.
        """
        in_sample_order(None, rows=rows, columns=columns)  # refuses Series that disagree
        rows, columns = np.broadcast_arrays(self._positions(rows, 0), self._positions(columns, 1))
        return _predict(self._state.models[0], rows, columns)

    @property
    def probability_(self) -> Any:
        """The (d1, d2) probabilities, built on each access; a DataFrame if Y had labels."""
        return _predict_all(self._state.models[0], self._state.layout.shape, self._state.labels)

    def predict_rows(self, Y: Any) -> Any:
        """(m, d2) probabilities for new rows, from their observed entries and without refitting.

        Y has shape (m, d2) or (d2,), and NaN where an entry is missing.
        """
        state, model = self._state, self._state.models[0]
        entries = read_new_rows(Y, state.layout, state.labels[1], state.parameters["unstored"])
        with using_cores(self.n_jobs):
            base_models = [_with_new_rows(base, entries, state) for base in model.base_models]
        labels = entries.labels[0], state.labels[1]
        return _predict_all(replace(model, base_models=base_models), entries.shape, labels)


def _read_shape(shape: Any) -> tuple[int, int] | None:
    if shape is None:
        return None
    if np.shape(shape) != (2,):
        raise ValueError(f"shape must be a pair (rows, columns); got {shape!r}.")
    return whole(1)(shape[0], "shape[0]"), whole(1)(shape[1], "shape[1]")


def _sample(entries: Entries) -> Sample:
    ones = np.ones(len(entries.values))
    return Sample(entries.pairs, entries.values[:, None], ones, ones, ones[:, None])


def _predict(model: Model, rows: Array, columns: Array) -> Array:
    check_bytes(
        8.0 * rows.size,
        MAX_DENSE_BYTES,
        "That many probabilities",
        "Use predict_proba on fewer pairs.",
    )
    out = np.empty(rows.size)
    for begin in range(0, rows.size, _CHUNK):
        chunk = slice(begin, begin + _CHUNK)
        pairs = np.column_stack([rows.flat[chunk], columns.flat[chunk]])
        out[chunk] = respond([model.ladder], [model.scores(pairs, np.ones((len(pairs), 1)))])[:, 0]
    return out.reshape(rows.shape)


def _predict_all(model: Model, shape: tuple[int, int], labels: tuple[Any, Any]) -> Any:
    matrix = _predict(model, *np.broadcast_arrays(*np.indices(shape, sparse=True)))
    if labels[0] is None and labels[1] is None:
        return matrix
    return pd.DataFrame(matrix, index=labels[0], columns=labels[1])


def _with_typical_factors(base: BaseModel, entries: Entries) -> BaseModel:
    """A row or column without entries is like the others on average, which zero need not be."""
    function = base.function
    assert isinstance(function, EntryFunction)
    sides = [function.left.copy(), function.right.copy()]
    for side, positions in zip(sides, entries.pairs.T, strict=True):
        seen = np.bincount(positions, minlength=side.shape[1]) > 0
        side[:, ~seen] = side[:, seen].mean(axis=1, keepdims=True)
    return replace(base, function=replace(function, left=sides[0], right=sides[1]))


def _with_new_rows(base: BaseModel, entries: Entries, state: State) -> BaseModel:
    function, ladder = base.function, state.models[0].ladder
    assert (
        isinstance(function, EntryFunction)
        and ladder is not None
        and state.class_counts is not None
    )
    left = np.zeros((len(function.left), entries.shape[0], function.left.shape[2]))
    left[..., -1] = 1
    if state.validations:
        left[:] = function.left.mean(axis=1, keepdims=True)
    candidate, mean = kind_named(base.kind)(base.setting), state.class_counts[1] / state.n_samples
    # A smooth convex problem has one solution, which Newton steps reach for all rows at once.
    # Where the others stop depends on the path, so each row takes its own.
    rows = entries.pairs[:, 0]
    if base.setting.loss in DERIVATIVES:
        batches, tol = [np.arange(len(rows))], 1e-14
    else:
        batches, tol = list(pd.Series(rows).groupby(rows).indices.values()), 1e-6
    for batch in filter(len, batches):
        part = entries.take(batch)
        present, blocks = np.unique(part.pairs[:, 0], return_inverse=True)
        by_row = Grouping.of(blocks.astype(np.uint32), part.pairs[:, 1].copy(), len(present))
        lam = base.lam * state.n_samples / len(batch)  # each entry weighs what it did in the fit
        for k, task in enumerate(candidate.tasks(_sample(part), lam, ladder.levels, mean)):
            design = NewRowDesign(by_row, function.right[k], base.free[0, k])
            if task.loss == "adaptive":  # against the link of the fit, not one learnt anew
                task = replace(task, loss="logistic", warp=base.warp)
            (result,) = fit_path(design, [task].__getitem__, 1, SolverSettings(tol=tol))
            left[k, present, :-1] = result.state.reshape(len(present), -1)
    return replace(base, function=replace(function, left=left, symmetric=False))
