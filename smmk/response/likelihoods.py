"""How a response depends on its score, through a link with unknown parameters.

Scores and targets are (..., outputs, n), and the link's parameters (..., count).
"""

from typing import ClassVar

import numpy as np
from scipy.special import log_softmax, softmax

from smmk.runtime.arrays import Array

_NEAREST = 1e-6  # that a probability comes to 0 or 1


class Likelihood:
    prior: ClassVar[Array] = np.empty((0, 2))  # each parameter's normal mean and deviation
    has_noise: ClassVar[bool] = False  # whether the log likelihood is over an unknown variance

    def mean(self, scores: Array, link: Array) -> Array:
        raise NotImplementedError

    def logs(self, scores: Array, link: Array, targets: Array) -> Array:
        """Each sample's log likelihood, (..., n)."""
        raise NotImplementedError

    def slopes(self, scores: Array, link: Array, targets: Array) -> Array:
        """Its derivatives in the scores."""
        raise NotImplementedError

    def information(self, spread: Array, outputs: int) -> Array:
        """Roughly what one sample says of its score, if scores have this standard deviation."""
        return 1 / (2 * max(outputs, 2) * np.sqrt(1 + spread**2 / 2.5))


class Multinomial(Likelihood):
    """Three or more, in a softmax."""

    def mean(self, scores: Array, link: Array) -> Array:
        return softmax(scores, axis=-2)

    def logs(self, scores: Array, link: Array, targets: Array) -> Array:
        return (log_softmax(scores, axis=-2) * targets).sum(axis=-2)

    def slopes(self, scores: Array, link: Array, targets: Array) -> Array:
        return targets - self.mean(scores, link)


def _parameters(link: Array, like: Array) -> Array:
    return np.moveaxis(link, -1, 0)[..., None, None].astype(like.dtype)


def _rise(x: Array, skew: Array, bend: Array) -> Array:
    """From -1/2 to 1/2, like the logistic function. `skew` steepens one tail, and `bend` both."""
    size = np.sqrt(1 + x * x)
    return np.tanh((x * (1 + np.exp(bend) * size) + np.tanh(skew) * (size - 1)) / 2) / 2


def _steepness(x: Array, rise: Array, skew: Array, bend: Array) -> Array:
    size = np.sqrt(1 + x * x)
    inner = 1 + np.exp(bend) * (2 * size - 1 / size) + np.tanh(skew) * x / size
    return inner * (0.25 - rise * rise)


class Bernoulli(Likelihood):
    """The parameters are the logits of twice the floor and of twice the gap below 1, a shift, the
    skew, and the log of the bend. Their prior centres near the logistic link."""

    prior = np.array([[-3, 2.5], [-3, 2.5], [0, 1], [0, 0.5], [-2.5, 2.5]])

    def _curve(self, scores: Array, link: Array) -> tuple[Array, tuple]:
        low, high, shift, skew, bend = _parameters(link, scores)
        floor, gap = (0.49 / (1 + np.exp(-end)) + _NEAREST for end in (low, high))
        span = 1 - floor - gap
        x = scores / span + shift  # so that a floor leaves the slope as it is
        rise = _rise(x, skew, bend)
        return floor + span * (rise + 0.5), (x, rise, skew, bend)

    def mean(self, scores: Array, link: Array) -> Array:
        return self._curve(scores, link)[0]

    def logs(self, scores: Array, link: Array, targets: Array) -> Array:
        p = self.mean(scores, link)
        return (targets * np.log(p) + (1 - targets) * np.log(1 - p))[..., 0, :]

    def slopes(self, scores: Array, link: Array, targets: Array) -> Array:
        p, shape = self._curve(scores, link)
        return _steepness(*shape) / (p + (targets - 1))


class Normal(Likelihood):
    """Normal noise. The parameters are the mean at a score of zero, the log of the link's range,
    a shift, the skew and the log of the bend. A wide range makes it linear or exponential."""

    prior = np.array([[0.5, 0.5], [0.3, 1], [0, 1.5], [0, 0.5], [-3, 2]])
    has_noise = True

    def _curve(self, scores: Array, link: Array) -> tuple[Array, tuple, Array]:
        middle, width, shift, skew, bend = _parameters(link, scores)
        at_zero = _rise(shift, skew, bend)
        # The slope at zero is a quarter whatever the shape, so that the two can move apart.
        rate = 0.25 / (_steepness(shift, at_zero, skew, bend) + _NEAREST)
        x = scores * (rate / np.exp(width)) + shift
        rise = _rise(x, skew, bend)
        return middle + np.exp(width) * (rise - at_zero), (x, rise, skew, bend), rate

    def mean(self, scores: Array, link: Array) -> Array:
        return self._curve(scores, link)[0]

    def logs(self, scores: Array, link: Array, targets: Array) -> Array:
        return -((targets - self.mean(scores, link))[..., 0, :] ** 2) / 2

    def slopes(self, scores: Array, link: Array, targets: Array) -> Array:
        mean, shape, rate = self._curve(scores, link)
        return (targets - mean) * _steepness(*shape) * rate

    def information(self, spread: Array, outputs: int) -> Array:
        return 1 / (16 * np.sqrt(1 + spread**2))
