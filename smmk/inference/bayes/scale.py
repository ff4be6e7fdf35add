"""Posterior draws in the units of the fitted model's own score."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from smmk.fitted.state import SampleState
from smmk.inference.bayes.draws import Draws
from smmk.runtime.arrays import TINY, Array


def in_score_units(
    state: SampleState, draws: Draws, scores: Array, means: Array, own: Array
) -> Draws:
    """Under a free link a score has no scale. It gets that of the nearest logistic model, and
    then, unless the model's own score is in log odds, that of the model."""
    slope, intercept = np.ones((len(scores), 1)), np.zeros((len(scores), 1))
    if len(state.models) == 1:
        slope, intercept = _nearest_logistic(scores[:, 0], means[:, 0].clip(1e-6, 1 - 1e-6))
    else:  # only differences between classes have a meaning
        coef, free = (a - a.mean(axis=2, keepdims=True) for a in (draws.coef, draws.free))
        draws, scores = replace(draws, coef=coef, free=free), scores - scores.mean(1, keepdims=True)
    model = state.models[0]
    likelihood = model.ladder is None and model.base_models[0].setting.loss.is_likelihood
    if model.effects is None and not (likelihood and len(state.models) == 1):
        typical = (slope[..., None] * scores + intercept[..., None]).mean(axis=0)
        factor = own.std(axis=1).mean() / (typical.std(axis=1).mean() + TINY) or 1.0
        slope, intercept = factor * slope, factor * (intercept - typical.mean(1)) + own.mean(1)
    slope = slope.reshape(*draws.link.shape[:2], 1, 1)
    free = slope * draws.free
    free[..., 0] += intercept.reshape(*draws.link.shape[:2], -1)
    return replace(draws, coef=slope[..., None] * draws.coef, free=free)


def _nearest_logistic(scores: Array, means: Array) -> tuple[Array, Array]:
    """For each row, the slope and intercept of the logistic regression of `means` on `scores`."""
    line = np.broadcast_to(logit(means.mean(axis=1, keepdims=True)), means.shape)
    for _ in range(12):
        p = expit(line).clip(1e-6, 1 - 1e-6)
        weights = p * (1 - p) / (p * (1 - p)).sum(axis=1, keepdims=True)
        working = line + (means - p) / (p * (1 - p))
        centre = (weights * scores).sum(axis=1, keepdims=True)
        run = scores - centre
        slope = (weights * run * working).sum(axis=1) / ((weights * run**2).sum(axis=1) + 1e-12)
        intercept = (weights * working).sum(axis=1, keepdims=True) - slope[:, None] * centre
        line = intercept + slope[:, None] * scores
    return slope[:, None], intercept
