"""What a model says of the rows, the columns and the entries."""

from dataclasses import replace
from typing import Any

import numpy as np

from smmk.fitting.functions import EntryFunction, KernelFunction, LinearFunction
from smmk.inputs.sample import Sample
from smmk.runtime.arrays import TINY, Array
from smmk.search.contributions import linear_contributions
from smmk.search.model import Model
from smmk.search.state import State


def _coefficients(function: Any) -> Array:
    if isinstance(function, LinearFunction):
        return function.coef
    left, right = function.factors()
    return left @ right.swapaxes(1, 2)


def level_coefficients(model: Model) -> Array:
    """(levels, d1, d2), for a model without kernels."""
    return model.by_level(model.total([_coefficients(b.function) for b in model.base_models]))


def main_coefficients(model: Model) -> Array:
    """(d1, d2), for a linear model."""
    k = model.main_score
    return model.total([_coefficients(base.function)[k] for base in model.base_models])


def side_factor(model: Model, axis: int) -> Array:
    """F such that F Fᵀ holds the inner products of the rows' (or columns') contributions.

    For a linear model that is B Bᵀ. Base models with different kernels count as orthogonal.
    """
    k, side = model.main_score, ("rows", "columns")[axis]
    functions = list(zip(model.weights, (base.function for base in model.base_models), strict=True))
    parts = [w * s.factor[k] for w, function in functions if isinstance(function, KernelFunction)
             for s in function.sides if s.side == side and s.kernel.view is None]  # fmt: skip
    if linear := [w * s.completed[k] for w, s in functions if isinstance(s, LinearFunction)]:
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


def measured(state: State, sample: Sample, kernel_probe: int) -> State:
    """With what its importances need of the training data."""
    if any(model.has_kernel for model in state.models):
        chosen = np.random.default_rng(0).permutation(len(sample))[:kernel_probe]
        return replace(state, probe=sample.inputs[chosen])
    coef = np.stack([main_coefficients(model) for model in state.models])
    *sides, entries = linear_contributions(coef, sample.inputs, sample.sample_weight)
    return replace(state, contributions=sides, spreads=np.sqrt(entries) * ~state.constant)


def importances(state: State, axis: int) -> Array:
    """(models, length): each row's (or column's) share of the variance that they give the score.

    A probability matrix has no X, and a file of format 1 kept none. They get shares of the
    squared norm.
    """
    if state.variances is not None:
        sizes = state.variances[axis]
    else:
        norms = [(side_factor(model, axis) ** 2).sum(axis=1) for model in state.models]
        sizes = np.array([own if own.size else np.zeros(state.layout.shape[axis]) for own in norms])
    return sizes / (sizes.sum(axis=1, keepdims=True) + TINY)


def covariate_effects(state: State) -> Array:
    """(models, covariates), on the score that stands for each model."""
    return np.array([model.free()[1:, model.main_score] for model in state.models])
