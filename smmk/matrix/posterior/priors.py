"""The priors of the model, and its parts as a chain finds them at the start."""

import numpy as np
from scipy.special import expit, logit

from smmk.matrix.posterior.moves import (
    KNOTS,
    LEAST_PROBABILITY,
    REACH,
    LinkMixture,
    Prior,
    Rows,
    SideDraws,
    tabulate,
)
from smmk.runtime.arrays import Array

SCORES = np.linspace(-REACH, REACH, KNOTS)  # at which a link is tabulated

# These gave the lowest held-out log loss on nine real tables of votes, answers and species.
_PLACES, _COSINES = 16, 6
_SMOOTHNESS = 2  # the m-th cosine of the curve is expected to be smaller by m to this power
_CURVE_SIZE, _MEAN_SIZE = 2.0, 0.5  # over that of the noise
_EFFECT_SIZE, _FIRST_FACTOR_SIZE = 0.7, 1.0  # the k-th factor's is smaller by √k
_ASYMPTOTE_LOG_WEIGHT, _BEND_LOG_WEIGHT = -4.3, -3.0
_BEND = 3.0  # by which the link's minor sigmoids are shifted or stretched
_FIRST_STEP = 0.3

CURVE = np.cos(
    np.pi * np.outer(np.arange(_PLACES) + 0.5, np.arange(_COSINES + 1)) / _PLACES
).astype(np.float32)
_TERM_SIZES = np.append(_MEAN_SIZE, _CURVE_SIZE / np.arange(1, _COSINES + 1) ** _SMOOTHNESS)
# The link is a weighted mean of a sigmoid, a ceiling, a floor and three other sigmoids.
_LINK_PARTS = np.array(
    [
        expit(SCORES),
        np.zeros(KNOTS),
        np.ones(KNOTS),
        expit(SCORES - _BEND),
        expit(SCORES + _BEND),
        expit(SCORES / _BEND),
    ]
)


def width_for(rank: int) -> int:
    """An effect and `rank` factors, padded to a multiple of four."""
    return 4 * (rank // 4 + 1)


def prior_for(rank: int, rate: float) -> Prior:
    """`rate` is the share of ones. The rarer they are, the lower a floor is expected to be."""
    factors = np.arange(1, width_for(rank))
    sizes = np.append(_EFFECT_SIZE, _FIRST_FACTOR_SIZE / np.sqrt(factors))
    used = np.append(True, factors <= rank)
    asymptotes = _ASYMPTOTE_LOG_WEIGHT + np.log([1 - rate, rate])
    weights = np.array([0, *asymptotes, *[_BEND_LOG_WEIGHT] * 3])
    return Prior(CURVE, sizes.astype(np.float32), used.astype(np.float32), _LINK_PARTS, weights)


def table_of(link: Array) -> Array:
    table = np.empty((2, 2 * KNOTS), np.float32)
    tabulate(link.astype(float).clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY), table)
    return table


def first_link(prior: Prior, rate: float) -> LinkMixture:
    values, steps = expit(SCORES), np.full(len(prior.link_weights), _FIRST_STEP)
    information = np.array([rate * (1 - rate)])
    return LinkMixture(prior.link_weights.copy(), steps, values, table_of(values), information)


def first_effects(positions: Array, values: Array) -> Array:
    """Each row's log odds, shrunk as if by two more entries, less its half of the overall ones."""
    rate = values.mean()
    means = (np.bincount(positions, values) + 2 * rate) / (np.bincount(positions) + 2)
    return logit(means) - logit(rate) / 2


def first_rows(x: Array, covariates: Array, prior: Prior, rng: np.random.Generator) -> Rows:
    """With random values in the dimensions that x lacks, and along the curve by their effects."""
    length, width = len(x), len(prior.sizes)
    more = rng.standard_normal((length, width)) * prior.sizes
    x = np.hstack([x, more[:, x.shape[1] :]]).astype(np.float32, order="C")
    # The covariates go first. Once the curve has taken up what they explain, it does not let go.
    slopes = covariates.T @ x / (np.sum(covariates**2, axis=0)[:, None] + 1)
    ranks = np.lexsort((rng.random(length), x[:, 0] - covariates @ slopes[:, 0])).argsort()
    terms = np.vstack([np.zeros((CURVE.shape[1], length)), covariates.T])
    return Rows(
        x=x,
        places=(ranks * _PLACES // length).astype(np.int64),
        terms=terms.astype(np.float32, order="C"),
        coef=np.vstack([np.zeros((CURVE.shape[1], width)), slopes]).astype(np.float32),
        spread=prior.sizes.copy(),
        shares=np.ones(_PLACES, np.float32),
        sizes=prior.sizes.copy(),
        term_sizes=np.append(_TERM_SIZES, np.ones(covariates.shape[1])).astype(np.float32),
        steps=np.full(length + 1, _FIRST_STEP),
    )


def room_for(rows: Rows, n_draws: int) -> SideDraws:
    shapes = [(*rows.x.shape, n_draws)]
    shapes += [(n_draws, *part.shape) for part in (rows.coef, rows.spread, rows.shares)]
    return SideDraws(*(np.empty(shape, np.float32) for shape in shapes))


def orthogonal(covariates: Array) -> Array:
    """The rotation that makes their columns orthogonal, which the sampler needs."""
    return np.linalg.eigh(covariates.T @ covariates)[1]


def turned_back(draws: SideDraws, turn: Array) -> SideDraws:
    """With the coefficients of the covariates as they were before that rotation."""
    cosines = CURVE.shape[1]
    draws.coef[:, cosines:] = turn @ draws.coef[:, cosines:]
    return draws
