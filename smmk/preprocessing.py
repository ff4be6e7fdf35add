"""Standardisation that keeps matrices as matrices."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from smmk.arrays import Array
from smmk.inputs.matrices import check_finite, read_like, read_matrices
from smmk.inputs.parameters import one_of

_POOLED_AXES = {"entry": (), "row": (1,), "column": (0,), "whole": (0, 1)}


class MatrixScaler(TransformerMixin, BaseEstimator):
    """Centre each entry over the samples, and scale to unit variance.

    Parameters
    ----------
    by : "entry", "row", "column" or "whole", default="entry"
        What shares one scale. All but "entry" keep a low-rank signal low-rank. Constant parts
        are left unscaled.

    Attributes
    ----------
    mean_, scale_ : arrays of shape (d1, d2)

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(50, 2, 3)) * [[1e-6], [1e3]]
    >>> MatrixScaler(by="row").fit_transform(X).std(axis=(0, 2)).round(6)
    array([1., 1.])
    """

    def __init__(self, by: str = "entry") -> None:
        self.by = by

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the means and scales of X, of shape (n, d1, d2)."""
        axes = _POOLED_AXES[one_of(*_POOLED_AXES)(self.by, "by")]
        X, layout = read_matrices(X)
        check_finite(X)
        variance = X.var(axis=0, dtype=float) * (X.max(axis=0) > X.min(axis=0))
        scale = np.sqrt(variance.mean(axis=axes, keepdims=True))
        self.mean_ = X.mean(axis=0, dtype=float)
        self.scale_ = np.where(scale > 0, scale, np.ones(layout.shape))
        self.layout_, self.n_features_in_ = layout, layout.shape[0]
        return self

    def transform(self, X: Any) -> Any:
        """The standardised matrices. A list of named DataFrames stays one."""
        return self._like(X, (self._read(X) - self.mean_) / self.scale_)

    def inverse_transform(self, X: Any) -> Any:
        """Back to the original units."""
        return self._like(X, self._read(X) * self.scale_ + self.mean_)

    def _read(self, X: Any) -> Array:
        check_is_fitted(self)
        X = read_like(X, self.layout_, type(self).__name__)
        check_finite(X)
        return X

    def _like(self, given: Any, result: Array) -> Any:
        layout = self.layout_
        if isinstance(given, list) and isinstance(given[0], pd.DataFrame):
            return [pd.DataFrame(matrix, layout.rows, layout.columns) for matrix in result]
        return result[:, :, 0] if layout.shape[1] == 1 and np.asarray(given).ndim == 2 else result
