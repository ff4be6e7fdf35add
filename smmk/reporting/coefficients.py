"""What a model says of the rows, the columns and the entries."""

from typing import Any

import numpy as np

from smmk.fitting.functions import EntryFunction, KernelFunction, LinearFunction
from smmk.runtime.arrays import Array
from smmk.search.model import Model


def _coefficients(function: Any) -> Array:
    if isinstance(function, LinearFunction):
        return function.coef
    left, right = function.factors()
    return left @ right.swapaxes(1, 2)


def level_coefficients(model: Model) -> Array:
    """(levels, d1, d2), for a model without kernels."""
    return model.by_level(model.total([_coefficients(b.function) for b in model.base_models]))


def main_score(model: Model) -> int:
    """The score that stands for the model: the shared score, or the middle level."""
    return len(model.base_models[0].objective) // 2 if model.score_for_each_level else 0


def main_coefficients(model: Model) -> Array:
    """(d1, d2), for a linear model."""
    k = main_score(model)
    return model.total([_coefficients(base.function)[k] for base in model.base_models])


def side_factor(model: Model, axis: int) -> Array:
    """F such that F Fᵀ holds the inner products of the rows' (or columns') contributions.

    For a linear model that is B Bᵀ. Base models with different kernels count as orthogonal.
    """
    k, side = main_score(model), ("rows", "columns")[axis]
    functions = list(zip(model.weights, (base.function for base in model.base_models), strict=True))
    parts = [w * s.factor[k] for w, function in functions if isinstance(function, KernelFunction)
             for s in function.sides if s.side == side]  # fmt: skip
    if linear := [w * s.coef[k] for w, s in functions if isinstance(s, LinearFunction)]:
        parts.append(np.sum(linear, axis=0).swapaxes(0, axis))
    if entries := [(w, s.factors()) for w, s in functions if isinstance(s, EntryFunction)]:
        own = np.hstack([w * factors[axis][k] for w, factors in entries])
        other = np.hstack([factors[1 - axis][k] for _, factors in entries])
        parts.append(own @ np.linalg.qr(other).R.T)
    return np.hstack(parts) if parts else np.zeros((0, 0))


def loadings(model: Model, axis: int) -> tuple[Array, Array]:
    """Orthonormal loadings on the rows (or columns), and their strengths in falling order."""
    factor = side_factor(model, axis)
    if not factor.size:
        return factor, np.zeros(0)
    vectors, values, _ = np.linalg.svd(factor, full_matrices=False)
    kept = max(1, int(np.count_nonzero(values > 1e-7 * values[0])))
    vectors = vectors[:, :kept]
    return vectors * np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(kept)]), values[
        :kept
    ]


def importance(model: Model, axis: int, length: int) -> Array:
    """Each row's (or column's) share of the squared norm; zeros if the model has no such side."""
    squares = (side_factor(model, axis) ** 2).sum(axis=1)
    return squares / squares.sum() if squares.any() else np.zeros(length)
