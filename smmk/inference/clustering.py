"""How much less grouped samples say than independent ones would."""

import numpy as np
from scipy import sparse
from scipy.special import ndtri, stdtrit

from smmk.data.covariates import whitened
from smmk.data.vectors import effective
from smmk.response.sample import Sample
from smmk.runtime.arrays import TINY, Array

_SURELY = 0.7  # of the estimated likeness, which must not be overstated
_COLUMNS = 300  # entries of X that show its likeness well enough


def _standardised(values: Array) -> Array:
    values = np.subtract(values, values[0], dtype=float)
    return (values - values.mean(axis=0)) / (values.std(axis=0) + TINY)


def _sums(values: Array, groups: Array) -> Array:
    return sparse.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups))))) @ values


def some_entries(X: Array) -> Array:
    flat = np.arange(0, X[0].size, -(-X[0].size // _COLUMNS))
    rows, columns = np.divmod(flat, X.shape[2])
    return _standardised(X[:, rows, columns])


def likeness(values: Array, groups: Array) -> float:
    """The correlation within groups, pooled over the columns."""
    values, sizes = _standardised(values), np.bincount(groups)
    several, squares = sizes > 1, np.bincount(groups, (values**2).sum(axis=1))
    # Each group counts by its size, not by its pairs, so that a large one does not decide alone.
    products = ((_sums(values, groups) ** 2).sum(axis=1) - squares)[several] / (sizes[several] - 1)
    return float(np.clip(products.sum() / (squares[several].sum() + TINY), 0, 1))


def _few_groups(groups: Array) -> float:
    """By how much a variance from this many groups must be raised, to act like a known one."""
    free = max(groups.max(), 1)
    return float((free + 1) / free * (stdtrit(free, 0.975) / ndtri(0.975)) ** 2)


def effective_weights(sample: Sample, groups: Array | None, fitted: Array) -> tuple[Array, float]:
    """Weights that sum to the number of independent samples that the data are worth for B; and a
    factor on the width of intervals, for what that number may overstate.

    What matters is how alike the pulls on B are: the residuals times X, or times the fit. Caution
    cannot go into the weights, since data that seem quieter than noise would argue for B = 0.
    """
    weights = effective(sample.weights)
    if groups is None:
        return weights, 1.0
    residuals, entries = sample.targets - fitted, some_entries(sample.inputs)
    alike = float(np.mean([likeness(own[:, None] * entries, groups) for own in residuals.T]))
    at_most = max(alike, likeness(residuals * _standardised(fitted), groups)) * _few_groups(groups)
    others = np.bincount(groups)[groups] - 1
    likely, least = (weights / (1 + others * share) for share in (_SURELY * alike, at_most))
    return likely, float(np.sqrt(likely.sum() / least.sum()))


def shifts_between_groups(
    sample: Sample, groups: Array, fitted: Array, slopes: Array, size: float, count: int
) -> Array:
    """(count, outputs, 1 + covariates) draws of what the groups add to the error of the intercept
    and the covariates' effects, beyond that of `size` independent samples.

    `slopes` are those of the fitted means in the units of the effects.
    """
    free, back = whitened(sample.covariates)
    rng, shifts = np.random.default_rng(0), []
    for residuals, slope in zip((sample.targets - fitted).T, slopes.T, strict=True):
        inverse = np.linalg.pinv((free.T * (sample.weights * slope)) @ free)
        pulls = (sample.weights * residuals)[:, None] * free @ inverse
        by_group = _sums(pulls, groups)
        kish = sample.weights.sum() ** 2 / (sample.weights @ sample.weights)
        excess = _few_groups(groups) * by_group.T @ by_group - kish / size * pulls.T @ pulls
        values, vectors = np.linalg.eigh(excess)
        root = back @ vectors * np.sqrt(values.clip(0))
        shifts.append(rng.standard_normal((count, len(values))) @ root.T)
    return np.stack(shifts, axis=1)
