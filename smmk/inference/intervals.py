"""Credible intervals for the predictions, B and the covariates of a linear model."""

import warnings
from dataclasses import replace

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri, softmax
from sklearn.exceptions import ConvergenceWarning

from smmk.data.structure import constant_entries
from smmk.fit.coordinates import Coordinates, entry_variances, side_variances
from smmk.fit.penalties import Smooth, Standardised
from smmk.fit.score_statistics import ScoreStatistics
from smmk.fitted.contributions import linear_contributions
from smmk.fitted.model import raw_scores, scores_of
from smmk.fitted.prediction import Prepared, predictions, tempering
from smmk.fitted.state import SampleState
from smmk.inference.bayes.draws import N_CHAINS, Sampler
from smmk.inference.bayes.scale import in_score_units
from smmk.inference.clustering import effective_weights, shifts_between_groups
from smmk.inference.results import Intervals
from smmk.response.sample import Sample
from smmk.runtime.arrays import PIECE, TINY, Array, pieces

_MIXED = 1.1  # the largest R-hat at which the chains count as agreeing
_RUNS = 4  # each is twice as long as the last, until the chains agree
_PROBE = 200  # samples on which the chains are compared, and the link is straightened
_MOST_OUTSTANDING = 16
_MIXED_UNITS = 100  # times by which variances differ, beyond what their rows and columns explain
_LEAST_NOISE = 0.2  # of the mean noise; the line may cross zero
_FOR_IMPORTANCES = 120  # draws


def intervals(
    state: SampleState, sample: Sample, groups: Array | None, new: Prepared, level: float,
    n_draws: int, seed: int,
) -> Intervals:  # fmt: skip
    """`new` has the samples to predict."""
    fitted = state.respond(scores_of(state.models, sample.inputs, sample.covariates))
    fitted = state.response.means(fitted)
    weights, widening = effective_weights(sample, groups, fitted)
    likelihood = state.response.likelihood(sample)
    if likelihood.has_noise:
        weights *= _precisions(sample.targets - fitted, fitted, weights)
    coef = state.coef()
    sampler = Sampler(
        sample,
        weights,
        likelihood,
        _coordinates(state, sample.inputs),
        coef,
        _outstanding(state, sample),
        seed,
    )
    probe = sample.take(np.random.default_rng(0).permutation(len(sample))[:_PROBE])
    for _ in range(_RUNS):
        draws = sampler.draw(-(-n_draws // N_CHAINS))
        scores = draws.scores(probe.inputs, probe.covariates)
        link = draws.link.reshape(len(scores), draws.link.shape[2])
        means = likelihood.mean(scores, link)
        if (r_hat := _r_hat(means.reshape(len(draws.link), N_CHAINS, -1))) <= _MIXED:
            break
    else:
        warnings.warn(
            f"The sampler's chains disagree (R-hat {r_hat:.3f}, where {_MIXED} is wanted), so "
            "these intervals are rough. Raise n_draws.",
            ConvergenceWarning,
            stacklevel=3,
        )

    own = raw_scores(state.models, probe.inputs, probe.covariates)
    own_scores = np.array([s[:, m.main_score] for m, s in zip(state.models, own, strict=True)])
    straight = in_score_units(state, draws, scores, means, own_scores)
    slopes = np.full_like(fitted, np.mean(fitted * (1 - fitted)))
    shifts = np.zeros((len(scores), len(state.models), sample.covariates.shape[1]))
    if groups is not None:
        slopes = slopes if likelihood.has_noise else fitted * (1 - fitted)
        shifts = shifts_between_groups(sample, groups, fitted, slopes, weights.sum(), len(scores))
        straight = replace(straight, free=straight.free + shifts.reshape(straight.free.shape))
    # Chains that still differ have not seen all of the tails, so those are read further out.
    tail = ndtr(ndtri((1 - level) / 2) * np.sqrt(r_hat) * widening)
    tails = [tail, 1 - tail]

    def ends(estimate: Array, low: Array, high: Array) -> list[Array]:
        found = [estimate, np.minimum(low, estimate), np.maximum(high, estimate)]
        return [values[0] for values in found] if len(state.models) == 1 else found

    factors, moves = tempering(state, new)

    def limits(rows: slice) -> Array:
        inputs, covariates = new.matrices[rows], new.covariates[rows]
        if state.models[0].ladder is None:
            return np.quantile(straight.scores(inputs, covariates), tails, axis=0)
        values = likelihood.mean(draws.scores(inputs, covariates), link)
        if likelihood.has_noise:
            values += slopes.mean() * shifts @ covariates.T
        else:
            log_odds = np.log(values) if len(state.models) > 1 else logit(values)
            values = (log_odds + shifts @ covariates.T) * factors[rows].T + moves[rows].T
            values = softmax(values, axis=1) if len(state.models) > 1 else expit(values)
        # Of a matrix that is unlike all the others, nothing is known.
        trust = new.familiar[rows]
        anything = np.array([0, 1])[:, None, None] * (1 - trust)
        return state.response.decoded(trust * np.quantile(values, tails, axis=0) + anything)

    bounds = np.concatenate(
        [limits(rows) for rows in pieces(len(new.trust), len(scores), 5 * PIECE)], 2
    )
    drawn = (straight.coef + straight.coef.swapaxes(3, 4)) / 2 if state.symmetric else straight.coef
    drawn = drawn * ((coef != 0) | ~state.constant)  # a constant entry has no weight
    parts: list = [
        *(values.T for values in ends(predictions(state, new).T, *bounds)),
        *ends(coef, *np.quantile(drawn, tails, axis=(0, 1))),
        *ends(state.covariate_effects(), *np.quantile(straight.free, tails, axis=(0, 1))[..., 1:]),
        *_importance_ranges(state, drawn, probe, tails),
    ]
    return Intervals(level, len(scores), r_hat, *parts)


def _importance_ranges(
    state: SampleState, coef: Array, probe: Sample, tails: list[float]
) -> list[Array]:
    coef = coef.reshape(-1, *coef.shape[2:])[:: -(-len(coef) * N_CHAINS // _FOR_IMPORTANCES)]
    sides = linear_contributions(coef.reshape(-1, *coef.shape[2:]), probe.inputs, probe.weights)
    ranges = []
    for axis, sizes in enumerate(sides[:2]):
        shares = (sizes / (sizes.sum(axis=1, keepdims=True) + TINY)).reshape(*coef.shape[:2], -1)
        (low, high), own = np.quantile(shares, tails, axis=0), state.importances(axis)
        ends = np.stack([np.minimum(low, own), np.maximum(high, own)])
        ranges.append(ends[:, 0] if len(state.models) == 1 else ends)
    return ranges


def _precisions(residuals: Array, fitted: Array, weights: Array) -> Array:
    """Relative to their mean. Noise often grows with the mean, so its size is a line in that."""
    sizes, columns = np.abs(residuals[:, 0]), np.hstack([np.ones_like(fitted), fitted])
    noise = columns @ np.linalg.lstsq(columns, sizes)[0] / (sizes.mean() + TINY)
    precisions = 1 / noise.clip(_LEAST_NOISE) ** 2
    return precisions / np.average(precisions, weights=weights)


def _coordinates(state: SampleState, X: Array) -> Coordinates:
    """The prior ignores units, and is smooth if the model mostly is."""
    model = state.models[0]
    penalties = [base.setting.penalty for base in model.base_models]
    smooth = [isinstance(penalty, Smooth) for penalty in penalties]
    penalty = penalties[smooth.index(True)] if model.shares @ smooth > 0.5 else Standardised()
    variances = entry_variances(X)
    left = (variances / side_variances(variances, (1, 0, 1, 0)))[~constant_entries(X)]
    mixed = left.size and np.quantile(left, 0.95) > _MIXED_UNITS * np.quantile(left, 0.05)
    return penalty.coordinates(X, rank=min(X.shape[1:]) if mixed else 0)


def _outstanding(state: SampleState, sample: Sample) -> Array:
    """The entries whose evidence could lift them from zero alone. An edge comes once."""
    squares = (ScoreStatistics(sample, state.layout.shape, state.symmetric).z ** 2).max(axis=0)
    squares = (np.triu(squares) if state.symmetric else squares).ravel()
    top = np.argsort(-squares, kind="stable")[:_MOST_OUTSTANDING]
    return top[squares[top] > max(np.log(len(squares)), 4)]


def _r_hat(values: Array) -> float:
    """Gelman and Rubin's ratio on half chains, (sweeps, chains, quantities). Four in five
    of the quantities have a lower one."""
    ranks = values.reshape(-1, values.shape[2]).argsort(axis=0).argsort(axis=0)
    half = len(values) // 2
    halves = np.concatenate(np.split(ranks.reshape(values.shape)[: 2 * half], 2), axis=1)
    between, within = halves.mean(axis=0).var(axis=0, ddof=1), halves.var(axis=0).mean(axis=0)
    return float(np.sqrt(1 + np.quantile(between / (within + TINY), 0.8)))
