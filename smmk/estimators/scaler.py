"""Standardisation that keeps matrices as matrices."""

from dataclasses import replace
from os import PathLike
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from smmk.data.checks import one_of
from smmk.data.labelled import Labelled
from smmk.data.layout import Layout
from smmk.data.matrices import read_like, read_matrices
from smmk.data.networks import as_networks
from smmk.data.raw import in_form_of
from smmk.data.structure import constant_entries, has_holes
from smmk.prepare.filling import with_means
from smmk.runtime.arrays import TINY, Array
from smmk.saving import files

_POOLED_AXES = {"entry": (), "row": (1,), "column": (0,), "whole": (0, 1)}


class MatrixScaler(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Centre each entry over the samples, and scale to unit variance.

    Parameters
    ----------
    by : "entry", "row", "column" or "whole", default="entry"
        What shares one scale. All but "entry" keep a low-rank signal low-rank. Parts that are
        constant, or vary only by rounding, are left unscaled.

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
        tags.input_tags.three_d_array = tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the means and scales of X, of shape (n, d1, d2)."""
        axes = _POOLED_AXES[one_of(*_POOLED_AXES)(self.by, "by")]
        matrices, layout = read_matrices(X)
        X, layout = as_networks(matrices.values, layout)
        rough, seen = X, np.ones((1, *layout.shape), bool)
        if has_holes(X):
            rough, seen = with_means(X, symmetric=False), ~np.isnan(X)
        # The holes add nothing to the sum of squares, so only the counts need mending.
        squares = rough.var(axis=0, dtype=float) * ~constant_entries(rough)
        shares = seen.mean(axis=0).mean(axis=axes, keepdims=True)
        scale = np.sqrt(squares.mean(axis=axes, keepdims=True) / (shares + TINY))
        scale = np.where(scale > 0, scale, np.ones(layout.shape))
        return self._set_fitted(rough.mean(axis=0, dtype=float), scale, layout)

    def _set_fitted(self, mean: Array, scale: Array, layout: Layout) -> Self:
        self.mean_, self.scale_ = mean, scale
        self.layout_, self.n_features_in_ = layout, layout.shape[0]
        return self

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fitted scaler to one file, which `smmk.load` reads."""
        files.write_file(path, self._record())

    def _record(self) -> dict[str, Any]:
        check_is_fitted(self)
        state = {"mean": self.mean_, "scale": self.scale_, "layout": self.layout_}
        return {"estimator": "MatrixScaler", "parameters": self.get_params(), "state": state}

    def transform(self, X: Any) -> Any:
        """The standardised matrices. What had labels keeps them, and NaN stays."""
        matrices = self._read(X)
        return self._like(X, replace(matrices, values=(matrices.values - self.mean_) / self.scale_))

    def inverse_transform(self, X: Any) -> Any:
        """Back to the original units."""
        matrices = self._read(X)
        return self._like(X, replace(matrices, values=matrices.values * self.scale_ + self.mean_))

    def set_output(self, *, transform: str | None = None) -> Self:
        """With "pandas", matrices come out as a list of DataFrames, and a table as one."""
        if transform is not None:
            # Under this name, `clone` carries the choice over.
            choice = one_of("default", "pandas")(transform, "transform")
            self._sklearn_output_config = {"transform": choice}
        return self

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The names of the rows, which are the features of an (n, d) table."""
        check_is_fitted(self)
        names = self.layout_.rows or [f"x{k}" for k in range(self.n_features_in_)]
        return np.array(names if input_features is None else input_features, object)

    def _read(self, X: Any) -> Labelled:
        check_is_fitted(self)
        X = read_like(X, self.layout_, type(self).__name__)
        has_holes(X.values)  # which refuses infinity
        return X

    def _like(self, given: Any, result: Labelled) -> Any:
        chosen = getattr(self, "_sklearn_output_config", {}).get("transform")
        as_frames = (chosen or get_config()["transform_output"]) == "pandas"
        return in_form_of(given, result, self.layout_, as_frames)
