"""Samples of matrices."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array

from smmk.arrays import Array
from smmk.parallel import in_slices

Names = list[str] | None


@dataclass(frozen=True)
class Layout:
    """The shape of one matrix, and the names of its rows and columns where it has any."""

    shape: tuple[int, int]
    rows: Names = None
    columns: Names = None

    def names(self, axis: int, first: int = 0) -> list[str]:
        return (self.rows, self.columns)[axis] or [str(k + first) for k in range(self.shape[axis])]


@dataclass(frozen=True)
class NamedMatrices:
    """An (n, d1, d2) array with names, as R has, without the cost of n DataFrames."""

    values: Array
    rows: Names
    columns: Names


def names_of(index: pd.Index) -> Names:
    default = index.equals(pd.RangeIndex(len(index)))
    return None if default else [str(name) for name in index]


def order_of(names: Names, wanted: Names, what: str) -> Array | slice:
    """The positions in `names` that put them in the `wanted` order."""
    if names is None or wanted is None or names == wanted:
        return slice(None)
    if sorted(names) != sorted(wanted) or len(set(names)) < len(names):
        strangers = sorted(set(names) ^ set(wanted))[:5]
        raise ValueError(f"The {what} do not match by name; these differ: {strangers}.")
    return pd.Index(names).get_indexer(pd.Index(wanted))


def _is_sequence_of_matrices(X: Any) -> bool:
    boxed = isinstance(X, (list, tuple)) or getattr(X, "dtype", None) == np.dtype("O")
    return boxed and len(X) > 0 and np.ndim(next(iter(X))) == 2


def _stack(matrices: Any) -> tuple[Any, Names, Names]:
    shapes = [np.shape(matrix) for matrix in matrices]
    for k, shape in enumerate(shapes):
        if shape != shapes[0]:
            raise ValueError(
                f"The matrices in X differ in shape: X[0] is {shapes[0]} but X[{k}] is {shape}."
            )
    if not all(isinstance(matrix, pd.DataFrame) for matrix in matrices):
        dense = [matrix.toarray() if sparse.issparse(matrix) else matrix for matrix in matrices]
        return np.ma.stack(dense), None, None
    rows, columns = names_of(matrices[0].index), names_of(matrices[0].columns)
    aligned = []
    for k, frame in enumerate(matrices):
        by_row = order_of(names_of(frame.index), rows, f"rows of X[0] and X[{k}]")
        by_column = order_of(names_of(frame.columns), columns, f"columns of X[0] and X[{k}]")
        aligned.append(frame.to_numpy(float, na_value=np.nan)[by_row][:, by_column])
    return np.stack(aligned), rows, columns


def read_matrices(X: Any) -> tuple[Array, Layout]:
    """An (n, d1, d2) view of X in its own dtype. Its values are not checked."""
    rows = columns = None
    if isinstance(X, NamedMatrices):
        X, rows, columns = X.values, X.rows, X.columns
    elif isinstance(X, pd.DataFrame):
        rows = names_of(X.columns)
    elif _is_sequence_of_matrices(X):
        X, rows, columns = _stack(list(X))
    if np.ma.isMaskedArray(X):
        X = np.ma.filled(X.astype(float), np.nan) if np.ma.is_masked(X) else X.data
    X = check_array(X, allow_nd=True, ensure_all_finite=False, input_name="X")
    if X.ndim > 3 or not X.size:
        raise ValueError(f"X must have shape (n, d1, d2) with no empty axis; got {X.shape}.")
    if X.dtype.kind not in "biuf":
        raise ValueError(f"X must hold real numbers, not {X.dtype}.")
    X = X.reshape(*X.shape[:2], -1)
    return X, Layout((X.shape[1], X.shape[2]), rows, columns)


def check_finite(X: Array) -> None:
    if X.dtype.kind != "f":
        return
    with np.errstate(all="ignore"):
        totals = in_slices(lambda first, last: X[first:last].sum(), len(X), work=X.size / 2)
        if np.isfinite(sum(totals)):
            return
    for k, matrix in enumerate(X):
        for row, column in np.argwhere(~np.isfinite(matrix))[:1]:
            found = "NaN" if np.isnan(matrix[row, column]) else "infinity"
            raise ValueError(
                f"X contains {found}, first in sample {k} at row {row}, column {column}. "
                "Impute or drop missing values first."
            )


def check_scale(X: Array) -> None:
    size = np.abs(X[:8].astype(float)).max()
    if size and not 1e-100 < size < 1e100:
        raise ValueError(f"X has values of size {size:.1g}, too extreme to square. Rescale it.")


def check_length(X: Array, n: int) -> None:
    if len(X) != n:
        hint = " The samples seem to be on the last axis: pass np.moveaxis(X, -1, 0)."
        raise ValueError(
            f"X holds {len(X)} matrices but y has {n} values; the lengths are inconsistent."
            + hint * (n in (X.shape[2], X.shape[1] * (X.shape[2] == 1)))
        )


def read_like(X: Any, fitted: Layout, owner: str) -> Array:
    """New matrices, which must have the fitted shape. Named ones are put in the fitted order."""
    X, layout = read_matrices(X)
    (d1, d2), shape = fitted.shape, layout.shape
    if shape != fitted.shape:
        if d2 == shape[1] == 1:
            raise ValueError(
                f"X has {shape[0]} features, but {owner} is expecting {d1} features as input."
            )
        hint = ""
        if shape == (d2, d1):
            hint = " They seem to be transposed."
        elif X.shape == (d1, d2, 1):
            hint = " For a single matrix, pass [X]."
        elif X.shape[:2] == (d1, d2):
            hint = " The samples seem to be on the last axis: pass np.moveaxis(X, -1, 0)."
        raise ValueError(
            f"X has matrices of shape {shape}, but {owner} was fitted to {(d1, d2)}.{hint}"
        )
    by_row = order_of(layout.rows, fitted.rows, "rows of X and of the training matrices")
    by_column = order_of(
        layout.columns, fitted.columns, "columns of X and of the training matrices"
    )
    return X[:, by_row][:, :, by_column]


def is_symmetric(X: Array) -> bool:
    """Whether every matrix equals its transpose, but for rounding."""
    if X.shape[1] != X.shape[2] or X.shape[1] == 1:
        return False
    slack = 1e-6 * np.ptp(X[:8].astype(float), axis=0).max()
    pieces = [X[:1], *np.array_split(X, max(1, X.size // 200_000))]
    return all(
        (np.abs(np.subtract(piece, piece.swapaxes(1, 2), dtype=float)) <= slack).all()
        for piece in pieces
    )


def constant_entries(X: Array) -> Array:
    """A (d1, d2) mask. A few samples usually show that there are none."""
    constant = np.all(X[:8] == X[0], axis=0)
    for piece in np.array_split(X, max(1, X.size // 1_000_000)) if constant.any() else ():
        constant &= np.all(piece == X[0], axis=0)
    return constant


def twins_of(X: Array) -> Array | None:
    """A label that equal matrices share, or None if all differ."""
    hashes = np.array([hash(matrix.tobytes()) for matrix in X])
    labels = pd.factorize(hashes)[0]
    return labels if labels.max() + 1 < len(X) else None
