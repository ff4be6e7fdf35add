"""X in the user's own container, as the steps of a Pipeline hand it on."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import joblib
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import _safe_indexing

from smmk.data.containers import as_long, gathered, is_long
from smmk.data.copies import copies_of
from smmk.data.labelled import Labelled
from smmk.data.labels import find
from smmk.data.layout import Layout
from smmk.data.matrices import read_matrices
from smmk.data.reader import is_a, read
from smmk.runtime.arrays import Array


def in_form_of(given: Any, result: Labelled, layout: Layout, as_frames: bool = False) -> Any:
    """The (n, d1, d2) `result`, in a container like the `given` one that keeps its labels.

    With `as_frames`, even what had no labels comes back as DataFrames.
    """
    if is_a(given, "xarray", "DataArray"):
        return _like_data_array(given, result, layout)
    samples, *sides = result.labels
    has_labels = as_frames or any(own is not None for own in sides)
    for axis, names in enumerate((layout.rows, layout.columns)):
        sides[axis] = pd.Index(names) if sides[axis] is None and names else sides[axis]
    result = replace(result, labels=(samples, *sides))
    if is_long(plain := as_long(read(given, "X"))):  # its samples may be in no clear order
        # Text would be sorted when it is read again, but categories keep their order.
        axes = result.matrix(0).to_pandas().axes
        axes = [pd.CategoricalIndex(own, own) if own.dtype.kind == "O" else own for own in axes]
        index = pd.MultiIndex.from_product(
            [samples, *axes], names=plain.index.names[:1] + list(result.dims[1:])
        )
        long = pd.Series(result.values.ravel(), index, name=plain.name)
        return long if isinstance(given, pd.Series) else long.reset_index()
    if layout.flat:
        table = result.values[:, :, 0]
        return (
            pd.DataFrame(table, samples, sides[0]) if has_labels or samples is not None else table
        )
    matrices: Any = result.values
    if has_labels:
        matrices = [result.matrix(k).to_pandas() for k in range(len(matrices))]
    if isinstance(given, Mapping) and samples is not None:
        return dict(zip(samples, matrices, strict=True))
    return matrices if samples is None else pd.Series(list(matrices), samples, object)


def _like_data_array(given: Any, result: Labelled, layout: Layout) -> Any:
    """It keeps its coordinates and attributes, and gains the rows and columns that it lacked."""
    if given.ndim == 2 and not layout.flat:
        given = given.expand_dims("sample")
    if all(result.dims[1 : given.ndim]):
        by_name = {str(dim): dim for dim in given.dims}
        given = given.transpose(..., *(by_name[str(dim)] for dim in result.dims[1 : given.ndim]))
    own = Labelled.of(read(given, "X"), "X").labels
    for dim, before, after in list(zip(given.dims, own, result.labels, strict=False))[1:]:
        if after is not None and before is not None:
            places = find(after, before, "X")
            given = given.isel({dim: places.clip(0)})
            if places.min() < 0:
                along = [name for name, coord in given.coords.items() if dim in coord.dims]
                given = given.drop_vars(along).assign_coords({dim: after.to_numpy()})
    return given.copy(data=result.values.reshape(given.shape))


@dataclass(frozen=True, eq=False)
class RawSamples:
    """X for a Pipeline's first step, which may be able to read more than smmk can.

    `stand_in` has a number for each sample, which its copies share, under the samples' names.
    """

    X: Any
    stand_in: Labelled
    lines: Array | None = None  # of a long table: the sample that each belongs to

    @classmethod
    def of(cls, X: Any) -> RawSamples:
        try:
            matrices, layout = read_matrices(X)
        except ValueError:
            return cls._unread(X)
        copies = copies_of(np.nan_to_num(matrices.values, posinf=0, neginf=0))
        if _lacks_labels(X, matrices):  # or a held-out sample might have one that is new
            X = in_form_of(X, matrices, layout)
        numbers = np.arange(matrices.shape[0]) if copies is None else copies
        plain = as_long(read(X, "X"))
        lines = plain.index.get_level_values(0).factorize()[0] if is_long(plain) else None
        return cls(X, _numbered(numbers, matrices.labels[0], matrices.ordered), lines)

    @classmethod
    def _unread(cls, X: Any) -> RawSamples:
        samples, lines = _samples_of(X), None
        if is_long(X):
            lines, samples = X.index.get_level_values(0).factorize()
        ordered = lines is None or pd.Index(samples).is_monotonic_increasing
        count = len(X if samples is None else samples) if not sparse.issparse(X) else X.shape[0]
        raw = cls(X, _numbered(np.arange(count), samples, ordered), lines)
        hashes = [joblib.hash(_contents(raw.take(np.array([k])))) for k in range(count)]
        return replace(raw, stand_in=_numbered(pd.factorize(np.array(hashes))[0], samples, ordered))

    def take(self, positions: Array) -> Any:
        X, samples = self.X, self.stand_in.labels[0]
        if self.lines is not None:
            return _safe_indexing(X, np.flatnonzero(np.isin(self.lines, positions)))
        if samples is not None and isinstance(X, Mapping):
            return {name: X[name] for name in samples[positions]}
        if is_a(X, "mne", "BaseEpochs") or is_a(X, "xarray", "DataArray"):
            return X[positions]
        return _safe_indexing(X, positions)

    def named(self, y: Array, positions: Array) -> Any:
        """The responses of some samples, under their names if they have any."""
        samples = self.stand_in.labels[0]
        return y if samples is None else pd.Series(y, samples[positions])

    def in_order(self, transformed: Any, positions: Array) -> Any:
        """What the steps made of some samples, in their order and without their names."""
        found, samples = gathered(transformed), self.stand_in.labels[0]
        own = found.labels[0]
        if own is not None and samples is not None:
            lines = find(samples[positions], own, "X")
            found = replace(found, values=found.values[lines]) if lines.min() >= 0 else found
        return replace(found, labels=(None, *found.labels[1:]), ordered=True)


def _numbered(numbers: Array, samples: pd.Index | None, ordered: bool) -> Labelled:
    return Labelled(numbers[:, None, None], (samples, None, None), (None,) * 3, ordered=ordered)


def _samples_of(X: Any) -> pd.Index | None:
    if is_a(X, "xarray", "DataArray"):
        return X.indexes.get(X.dims[0])
    if isinstance(X, Mapping):
        return pd.Index(list(X))
    return X.index if isinstance(X, (pd.Series, pd.DataFrame)) else None


def _lacks_labels(X: Any, matrices: Labelled) -> bool:
    """Whether X is a long table, or a collection of frames, in which some sample lacks a label."""
    plain = as_long(read(X, "X"))
    if is_long(plain):
        return len(plain) < matrices.values.size
    items = plain.values() if isinstance(plain, dict) else plain
    frames = isinstance(plain, (list, tuple, dict, pd.Series))
    return frames and any(
        np.size(own) < matrices.values[0].size for own in items if isinstance(own, pd.DataFrame)
    )


def _contents(sample: Any) -> Any:
    """One sample without its name."""
    if sparse.issparse(sample):
        return sample.toarray()
    return list(sample.values()) if isinstance(sample, Mapping) else np.asarray(sample)
