"""How the log odds of a filled matrix give way to the covariates', the more it lacks."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.special import expit, ndtri, softmax

from smmk.runtime.arrays import Array
from smmk.solvers.regression import prior_scaling, regress

_LINES = 400  # of the regression at each amount of doubt


@dataclass(frozen=True)
class Measurement:
    """How holes turn X's part s of the scores into shift + kept · s + noise."""

    doubt: float
    kept: float
    shift: Array  # (outputs,)
    noise: Array  # (outputs, outputs), its covariance


@dataclass(frozen=True)
class Tempering:
    """At each amount of doubt, the scores become slope · scores + covariates · free."""

    doubts: Array  # increasing from zero
    slopes: Array
    free: Array  # (doubts, outputs, 1 + covariates)

    @classmethod
    def learn(
        cls, own: Array, covariates: Array, effects: Array, weights: Array,
        measurements: list[Measurement],
    ) -> Self:  # fmt: skip
        """From X's part of the held-out scores, (n, outputs), and the covariates' `effects`.

        Each measurement of those scores is regressed on the probabilities that the whole scores
        give. So the mean risk stays as it is, whatever the distribution of the scores.
        """
        rng, scaling = np.random.default_rng(0), prior_scaling(covariates)
        scores = own + covariates @ effects.T
        rows = _evenly(scores[:, 0] if own.shape[1] == 1 else scores.argmax(axis=1), weights)
        own, scores, covariates = own[rows], scores[rows].T, covariates[rows]
        targets = expit(scores) if len(scores) == 1 else softmax(scores, axis=0)
        # Like scores come in pairs, and opposite noise in a pair halves the error of the fit.
        normal = ndtri((np.arange(_LINES // 2) + 0.5) / (_LINES // 2))
        normal = rng.permuted(np.tile(normal[:, None], len(scores)), axis=0)
        normal = np.stack([normal, -normal], axis=1).reshape(own.shape)
        slopes, free = [1.0], [np.zeros_like(effects)]
        for found in measurements:
            values, vectors = np.linalg.eigh(found.noise)
            noise = normal @ (vectors * np.sqrt(values.clip(0))) @ vectors.T
            measured = (found.shift + found.kept * own + noise).T[None]
            columns = (covariates @ scaling).T
            fit = regress(measured, columns, targets, np.ones(_LINES), np.ones(1), _STEADY)
            slopes.append(fit.weights[0])
            free.append(fit.free @ scaling.T - fit.weights[0] * effects)
        doubts = np.array([0, *(found.doubt for found in measurements)])
        return cls(doubts, np.array(slopes), np.array(free))

    def at(self, doubts: Array, covariates: Array) -> tuple[Array, Array]:
        """Each sample's slope, (n, 1), and shifts, (n, outputs)."""
        doubts = doubts.clip(0, self.doubts[-1])
        slopes, free = (
            make_interp_spline(self.doubts, own, 1)(doubts) for own in (self.slopes, self.free)
        )
        return slopes[:, None], np.einsum("ikq,iq->ik", free, covariates)


_STEADY = 0.01  # the precision of a prior on a slope, for scores that hardly vary


def _evenly(order_by: Array, weights: Array) -> Array:
    """Positions of samples, in proportion to their weights and spread evenly over this order."""
    order = np.argsort(order_by, kind="stable")
    reached = np.cumsum(weights[order]) / weights.sum()
    return order[np.searchsorted(reached, (np.arange(_LINES) + 0.5) / _LINES)]
