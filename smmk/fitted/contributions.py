"""How much each row and column moves the score. Unlike a coefficient, that has no units."""

import numpy as np

from smmk.data.layout import AXES
from smmk.data.order import as_series
from smmk.data.structure import probe_of
from smmk.fitted.model import Model, raw_scores
from smmk.kernels.covariance import Covariance
from smmk.kernels.function import KernelFunction
from smmk.kernels.windows import segment_bounds
from smmk.runtime.arrays import Array, pieces

_LINEAR_PROBE = 1000  # samples that show a variance to within a twentieth
KERNEL_PROBE = 64  # samples that a kernel model keeps, on which its parts are swapped
_PREDICTIONS = 3000  # about as many as all the swaps may take
_FEWEST_SWAPS = 12
_MOST_PARTS = 128  # a longer axis is swapped in blocks
_JOINT = 3  # times on each side of a swapped block, at which its level is matched
_TIME_PARTS = 16  # and so is time, where swapping a single position would make a spike


def linear_contributions(coef: Array, X: Array, weights: Array) -> list[Array]:
    """For (K, d1, d2) coefficients, the variances of the terms of each row, (K, d1), and each
    column, (K, d2); then the variance of each entry of X."""
    rows = probe_of(np.arange(len(X)), _LINEAR_PROBE)
    shares = weights[rows] / weights[rows].sum()
    sums: list = [0.0] * 3
    squares: list = [0.0] * 3
    for part in pieces(len(rows), X[0].size):
        piece = np.subtract(X[rows[part]], X[0], dtype=float)
        by_row = piece.swapaxes(0, 1) @ coef.transpose(1, 2, 0)
        by_column = np.ascontiguousarray(piece.transpose(2, 0, 1)) @ np.ascontiguousarray(coef.T)
        terms = by_row.transpose(1, 2, 0), by_column.transpose(1, 2, 0), piece
        for j, term in enumerate(terms):
            sums[j] += np.tensordot(shares[part], term, 1)
            squares[j] += np.tensordot(shares[part], term * term, 1)
    return [np.maximum(square - total**2, 0) for total, square in zip(sums, squares, strict=True)]


def swapped_contributions(
    models: list[Model], probe: Array, holes: Array | None, symmetric: bool
) -> list[Array]:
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

    holes = np.zeros(probe.shape, bool) if holes is None else holes
    own_holes, their_holes = holes[:count], np.roll(holes, len(probe) // 2, axis=0)[:count]

    def scores(inputs: Array, holes: Array) -> Array:
        covariates = np.zeros((len(inputs), len(models[0].free())))
        found = raw_scores(models, inputs, covariates, holes)
        return np.array([own[:, m.main_score] for m, own in zip(models, found, strict=True)])

    before, variances = scores(X, own_holes), []
    for axis, cuts in enumerate(bounds):
        changes = []
        for part in map(slice, cuts[:-1], cuts[1:], strict=True):
            is_time = AXES[axis] in times and not symmetric
            fitting = _levelled(X, donors, AXES[axis], part) if is_time else donors
            swapped = _swapped(X, fitting, axis, part, symmetric, definite)
            lacking = _swapped(own_holes, their_holes, axis, part, symmetric, False)
            changes.append(scores(swapped, lacking) - before)
        widths = np.diff(cuts)
        variances.append(np.repeat(np.var(changes, axis=2).T / (2 * widths), widths, axis=1))
    return variances * 2 if symmetric else variances


def _levelled(X: Array, donors: Array, along: str, part: slice) -> Array:
    """The donors, moved to meet X around the part. A step would count as an event of its own."""
    gaps = as_series(X - donors, along)
    around = (
        gaps[..., max(part.start - _JOINT, 0) : part.start],
        gaps[..., part.stop :][..., :_JOINT],
    )
    ends = [side.mean(axis=2) for side in around if side.size] or [np.zeros(gaps.shape[:2])]
    moved = donors.astype(float)
    ramp = np.linspace(ends[0], ends[-1], part.stop - part.start + 2, axis=2)
    as_series(moved, along)[..., part] += ramp[..., 1:-1]
    return moved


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
