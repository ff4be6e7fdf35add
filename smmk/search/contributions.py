"""How much each row and column moves the score. Unlike a coefficient, that has no units."""

import numpy as np

from smmk.fitting.functions import KernelFunction
from smmk.fitting.kernels.covariance import Covariance
from smmk.fitting.kernels.windows import segment_bounds
from smmk.inputs.order import AXES
from smmk.runtime.arrays import Array
from smmk.search.model import Model, raw_scores

_LINEAR_PROBE = 1000  # samples that show a variance to within a twentieth
_PIECE = 200_000  # values handled at a time
KERNEL_PROBE = 64  # samples that a kernel model keeps, on which its parts are swapped
_PREDICTIONS = 3000  # about as many as all the swaps may take
_FEWEST_SWAPS = 12
_MOST_PARTS = 128  # a longer axis is swapped in blocks
_TIME_PARTS = 16  # and so is time, where swapping a single position would make a spike


def linear_contributions(coef: Array, X: Array, weights: Array) -> list[Array]:
    """For (K, d1, d2) coefficients, the variances of the terms of each row, (K, d1), and each
    column, (K, d2); then the variance of each entry of X."""
    rows = np.arange(0, len(X), -(-len(X) // _LINEAR_PROBE))
    shares = weights[rows] / weights[rows].sum()
    sums: list = [0.0] * 3
    squares: list = [0.0] * 3
    for part in np.array_split(
        np.arange(len(rows)), min(len(rows), 1 + len(rows) * X[0].size // _PIECE)
    ):
        piece = np.subtract(X[rows[part]], X[0], dtype=float)
        terms = (
            np.einsum("ist,kst->iks", piece, coef),
            np.einsum("ist,kst->ikt", piece, coef),
            piece,
        )
        for j, term in enumerate(terms):
            sums[j] += np.tensordot(shares[part], term, 1)
            squares[j] += np.tensordot(shares[part], term * term, 1)
    return [np.maximum(square - total**2, 0) for total, square in zip(sums, squares, strict=True)]


def swapped_contributions(models: list[Model], probe: Array, symmetric: bool) -> list[Array]:
    """The same for rows and columns under any model: half the variance of the change in the
    score, when the part is taken from another sample."""
    sides = [
        side
        for base in models[0].base_models
        if isinstance(base.function, KernelFunction)
        for side in base.function.sides
    ]
    views = [side.kernel.view for side in sides]
    times = {getattr(view, "along", None) for view in views}
    definite = any(isinstance(view, Covariance) and view.along is None for view in views)
    bounds = [
        segment_bounds(length, _TIME_PARTS if name in times and not symmetric else _MOST_PARTS)
        for name, length in zip(AXES[: 2 - symmetric], probe.shape[1:], strict=False)
    ]
    count = max(_PREDICTIONS // sum(map(len, bounds)), _FEWEST_SWAPS)
    X, donors = probe[:count].astype(float), np.roll(probe, len(probe) // 2, axis=0)[:count]

    def scores(inputs: Array) -> Array:
        covariates = np.zeros((len(inputs), len(models[0].free())))
        found = raw_scores(models, inputs, covariates)
        return np.array([own[:, m.main_score] for m, own in zip(models, found, strict=True)])

    before, variances = scores(X), []
    for axis, cuts in enumerate(bounds):
        parts = map(slice, cuts[:-1], cuts[1:])
        changes = [
            scores(_swapped(X, donors, axis, part, symmetric, definite)) - before for part in parts
        ]
        widths = np.diff(cuts)
        variances.append(np.repeat(np.var(changes, axis=2).T / (2 * widths), widths, axis=1))
    return variances * 2 if symmetric else variances


def _swapped(
    X: Array, donors: Array, axis: int, part: slice, symmetric: bool, definite: bool
) -> Array:
    swapped = X.copy()
    if definite:  # another sample's covariances would not fit in, so the channels are cut off
        swapped[:, part], swapped[:, :, part] = 0, 0
        swapped[:, part, part] = donors[:, part, part]
        return swapped
    if axis == 0:
        swapped[:, part] = donors[:, part]
    if axis == 1 or symmetric:
        swapped[:, :, part] = donors[:, :, part]
    return swapped
