"""What a sample of matrices shows of itself: holes, symmetry and constant entries."""

import numpy as np

from smmk.runtime.arrays import Array, pieces
from smmk.runtime.parallel import in_slices

FEWEST_EDGES = 15  # that would not lie on one side of the diagonal by chance

_PROBE = 15  # samples that are enough to show an entry's typical spread
_ROUNDING_STEPS = 16  # what a short computation can lose, in units of the last place
_RESIDUE = 1e-5  # of 1, and of other entries' ranges; single precision leaves less than this
_NEGLIGIBLE_ASYMMETRY = 1e-5  # of an entry's spread; inverting a matrix can leave this much


def _precision(X: Array) -> float:
    return float(np.finfo(X.dtype).eps) if X.dtype.kind == "f" else 0.0


def probe_of(values: Array, count: int) -> Array:
    """Up to `count` of the samples. A stride could meet only one class, if classes alternate."""
    if len(values) <= count:
        return values
    return values[np.sort(np.random.default_rng(0).choice(len(values), count, replace=False))]


def has_holes(X: Array) -> bool:
    """Whether any entry is missing. Infinity is refused."""
    if X.dtype.kind != "f":
        return False
    with np.errstate(all="ignore"):
        totals = in_slices(lambda first, last: X[first:last].sum(), len(X), work=X.size / 2)
        if np.isfinite(sum(totals)):
            return False
    if (infinite := np.isinf(X)).any():
        sample, row, column = np.unravel_index(infinite.argmax(), X.shape)
        raise ValueError(
            f"X contains infinity, first in sample {sample} at row {row}, column {column}. "
            "If it stands for a missing value, make it NaN."
        )
    return bool(np.isnan(X).any())


def is_symmetric(X: Array) -> bool:
    """Whether every matrix equals its transpose, but for rounding on each entry's own scale."""
    if X.shape[1] != X.shape[2] or X.shape[1] == 1:
        return False
    transposed = X.swapaxes(1, 2)
    # The first row settles most directed data at once.
    return _agree(X[:_PROBE, :1], transposed[:_PROBE, :1]) and _agree(X, transposed)


def _agree(A: Array, B: Array) -> bool:
    probe = A[:_PROBE].astype(float)
    spread = np.median(np.abs(probe - np.median(probe, axis=0)), axis=0)
    return all(
        np.allclose(a * 1.0, b * 1.0, rtol=2 * _precision(A), atol=_NEGLIGIBLE_ASYMMETRY * spread)
        for a, b in ((A[rows], B[rows]) for rows in pieces(len(A), A[0].size))
    )


def constant_entries(X: Array) -> Array:
    """A (d1, d2) mask of the entries that vary by no more than rounding."""
    probe = X[:_PROBE].reshape(-1, X[0].size)
    widest = float(np.ptp(probe.astype(float), axis=0).max())
    constant = _rounding_only(probe, widest).reshape(X.shape[1:])
    if constant.any():  # a few samples usually show that there are none
        rows, columns = np.nonzero(constant)
        for part in pieces(len(rows), len(X)):
            where = rows[part], columns[part]
            constant[where] = _rounding_only(X[:, *where], widest)
    return constant


def _rounding_only(columns: Array, widest: float) -> Array:
    low, high = columns.min(axis=0).astype(float), columns.max(axis=0).astype(float)
    width = high - low
    # Half precision is too coarse to tell its rounding from real variation.
    precision = min(_precision(columns), float(np.finfo(np.float32).eps))
    constant = width <= _ROUNDING_STEPS * precision * np.abs(high)
    # Rounding outlives a change of dtype or a formula, as on the diagonal of sqrt(1 - corrcoef).
    # Unlike a measurement in tiny units, it takes only a few values.
    tiny = ~constant & (width <= _RESIDUE * min(widest, 1))
    changes = np.count_nonzero(np.diff(np.sort(columns[:, tiny], axis=0), axis=0), axis=0)
    constant[tiny] = changes < min(_ROUNDING_STEPS, len(columns) / 2)
    return constant
