"""What missing entries do to a prediction, beyond being filled."""

from dataclasses import replace

import numpy as np

from smmk.data.structure import probe_of
from smmk.fit.functions import LinearFunction
from smmk.fitted.state import SampleState
from smmk.runtime.arrays import Array

# E[expit(s + e)] is about expit(s / √(1 + this · var(e))), for a normal e.
_ATTENUATION = 0.35
_USUAL = 40  # samples that show how much doubt holes usually bring


def score_variances(state: SampleState, X: Array) -> Array:
    """(n,): the variance of a linear model's log odds, given the entries that each matrix has."""
    assert state.imputer is not None
    functions = [model.functions()[0][0] for model in state.models]
    coef = np.stack([own.coef[0] for own in functions if isinstance(own, LinearFunction)])
    if len(coef) > 1:  # the log odds of two classes are a difference
        coef = np.sqrt(2) * (coef - coef.mean(axis=0))
    return np.mean([state.imputer.variances(X, own) for own in coef], axis=0)


def allows_for_holes(state: SampleState) -> bool:
    """Only calibrated log odds can be moved by a variance."""
    return state.response.has_log_odds and state.models[0].effects is not None


def with_usual_variance(state: SampleState, X: Array) -> SampleState:
    """From the training matrices, with their holes."""
    if not (state.missing and allows_for_holes(state)) or state.has_kernel:
        return state
    variances = score_variances(state, probe_of(X, _USUAL))
    return replace(state, usual_variance=float(np.median(variances)))


def attenuation(state: SampleState, X: Array) -> Array:
    """(n,) factors on a linear model's log odds. Its calibration has allowed for as much doubt as
    its training samples had, so only what exceeds that counts."""
    if state.imputer is None or not allows_for_holes(state):
        return np.ones(len(X))
    excess = np.maximum(score_variances(state, X) - state.usual_variance, 0)
    return 1 / np.sqrt(1 + _ATTENUATION * excess)


def tempered(state: SampleState, scores: list[Array], X: Array, covariates: Array) -> list[Array]:
    """The raw scores of filled matrices, made less sure by what the matrices lacked."""
    if state.imputer is None or state.null_model is None or not allows_for_holes(state):
        return scores
    if all(model.linear for model in state.models):
        factors = attenuation(state, X)[:, None]
        return [own * factors for own in scores]
    # A kernel has no such formula. Its scores give way to the covariates' as the matrix empties.
    lost = np.maximum(state.imputer.share_missing(X) - state.missing, 0) / (1 - state.missing)
    share, alone = lost[:, None] ** 2, covariates @ state.null_model.T
    return [(1 - share) * own + share * alone[:, [k]] for k, own in enumerate(scores)]


def with_empty(state: SampleState, values: Array, X: Array, covariates: Array) -> Array:
    """The predictions, but those of the covariates alone where X has nothing to say."""
    if state.imputer is None or state.null_model is None:
        return values
    empty = state.imputer.empty(X)
    values[empty] = state.response.null_predictions(covariates[empty] @ state.null_model.T)
    return values
