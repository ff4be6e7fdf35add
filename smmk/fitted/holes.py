"""What missing entries do to a prediction, beyond being filled."""

from dataclasses import replace

import numpy as np

from smmk.data.structure import probe_of
from smmk.fit.functions import LinearFunction
from smmk.fitted.model import raw_scores
from smmk.fitted.state import SampleState
from smmk.fitted.tempering import Measurement, Tempering
from smmk.fitted.validation import HeldOutScores
from smmk.runtime.arrays import Array

_SHARES = np.array([0.1, 0.3, 0.5, 0.7, 0.85, 0.95])  # that are lost, where the effect is measured
_PROBE = 40  # samples that show what holes do


def _coefficients(state: SampleState) -> Array:
    functions = [model.functions()[0][0] for model in state.models]
    return np.stack([own.coef[0] for own in functions if isinstance(own, LinearFunction)])


def _variances(state: SampleState, X: Array) -> Array:
    """(n,): the variance of a linear model's log odds, given the entries that each matrix has."""
    assert state.imputer is not None
    coef = _coefficients(state)
    if len(coef) > 1:  # the log odds of two classes are a difference
        coef = np.sqrt(2) * (coef - coef.mean(axis=0))
    return np.mean([state.imputer.variances(X, own) for own in coef], axis=0)


def doubts(state: SampleState, X: Array) -> Array:
    """(n,): what each matrix lacks, beyond the usual that the calibration has allowed for.

    That is a variance of the log odds; or for a kernel, which has no such formula, a share.
    """
    assert state.imputer is not None
    if all(model.linear for model in state.models):
        return np.maximum(_variances(state, X) - state.usual_variance, 0)
    return np.maximum(state.imputer.share_missing(X) - state.missing, 0) / (1 - state.missing)


def with_tempering(state: SampleState, X: Array, held_out: HeldOutScores | None) -> SampleState:
    """X has the training matrices with their holes. Only calibrated log odds can be tempered."""
    if held_out is None or not state.response.has_log_odds:
        return state
    probe, centre = probe_of(X, _PROBE), held_out.scores.mean(axis=0)
    if all(model.linear for model in state.models):
        state = replace(state, usual_variance=float(np.median(_variances(state, probe))))
        measurements = _by_formula(state, centre)
    elif _reads_given_covariances(state):  # which would not survive the trial's holes
        return state
    else:
        measurements = _by_trial(state, probe, held_out.effects[:, 0])
    if not measurements:
        return state
    tempering = Tempering.learn(
        held_out.scores, held_out.covariates, held_out.effects,
        held_out.weights, measurements,
    )  # fmt: skip
    return replace(state, tempering=tempering)


def _reads_given_covariances(state: SampleState) -> bool:
    kernels = [base.setting.kernel for base in state.base_models]
    return state.symmetric and any(own and own.covariance for own in kernels)


def _by_formula(state: SampleState, centre: Array) -> list[Measurement]:
    """If the holes hold a share m of a score's variance V, filling keeps 1 - m of the score, and
    adds noise of variance m (1 - m) V."""
    assert state.imputer is not None
    covariance = state.imputer.covariance(_coefficients(state))
    whole = np.trace(covariance)
    if len(centre) > 1:
        whole = 2 * (whole / len(centre) - covariance.mean())
    if (left := whole - state.usual_variance) <= 0:
        return []
    return [
        Measurement(m * left, 1 - m, m * centre, m * (1 - m) * covariance * left / whole)
        for m in _SHARES
    ]


def _by_trial(state: SampleState, probe: Array, intercepts: Array) -> list[Measurement]:
    """Some training matrices lose entries at random, and are filled and scored again."""
    imputer, rng = state.imputer, np.random.default_rng(0)
    assert imputer is not None
    draws = rng.random(probe.shape)
    draws = np.triu(draws) + np.triu(draws, 1).swapaxes(1, 2) if state.symmetric else draws
    X = np.concatenate([np.where(draws < m, np.nan, probe) for m in [0, *_SHARES[1::2]]])
    no_covariates = np.zeros((len(X), len(state.models[0].free())))
    found = raw_scores(state.models, imputer.apply(X), no_covariates, np.isnan(X))
    scores = np.column_stack([own[:, 0] for own in found]) - intercepts
    whole, *others = np.split(scores, len(X) // len(probe))
    deviations, measurements = whole - whole.mean(axis=0), []
    if not deviations.any():
        return []
    for share, own in zip(_SHARES[1::2], others, strict=True):
        kept = np.vdot(own, deviations) / np.vdot(deviations, deviations)
        rest = own - kept * whole
        noise = np.atleast_2d(np.cov(rest.T))
        measurements.append(Measurement(share, kept, rest.mean(axis=0), noise))
    return measurements
