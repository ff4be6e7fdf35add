"""Training data in the one form that every estimator reduces to, and the tasks that it poses."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from smmk.arrays import Array
from smmk.designs.base import Task

_BY_SAMPLE = ("inputs", "response", "mass", "weights", "covariates")


@dataclass(frozen=True)
class Sample:
    """A response scaled to [0, 1], so that two classes are the special case of 0 and 1."""

    inputs: Array
    response: Array
    mass: Array  # sample weights; their sum divides the loss
    weights: Array  # sample weights times class weights
    covariates: Array  # a column of ones, then the encoded covariates
    low: float = 0.0  # the original response is low + span * response
    span: float = 1.0

    def __len__(self) -> int:
        return len(self.response)

    def take(self, index: Array | slice) -> "Sample":
        return replace(self, **{name: getattr(self, name)[index] for name in _BY_SAMPLE})

    @staticmethod
    def joined(parts: list["Sample"]) -> "Sample":
        arrays: dict = {
            name: np.concatenate([getattr(p, name) for p in parts]) for name in _BY_SAMPLE
        }
        return replace(parts[0], **arrays)

    @cached_property
    def mean(self) -> float:
        return float(self.weights @ self.response / self.weights.sum())

    @cached_property
    def binary(self) -> bool:
        return bool(((self.response == 0) | (self.response == 1)).all())

    @cached_property
    def _shares(self) -> Array:
        return self.weights * (self.span / self.mass.sum())

    def plain_task(self, lam: float, loss: str) -> Task:
        """The unweighted classifier. A continuous response gives it soft labels."""
        return Task(2 * self.response - 1, self._shares, lam, loss)

    def level_task(self, level: float, lam: float, loss: str) -> Task:
        """The weighted classifier whose sign estimates whether E[response | X] exceeds `level`."""
        excess = self.response - level
        return Task(np.copysign(1.0, excess), self._shares * np.abs(excess), lam, loss)

    def levels(self, H: int) -> Array:
        """H - 1 levels, near the quantiles but never far apart; h / H for two classes."""
        steps = np.arange(1, H) / H
        if self.binary:
            return steps
        values, inverse = np.unique(self.response, return_inverse=True)
        mass = np.bincount(inverse, self.mass)
        position = np.cumsum(mass) - mass / 2
        position = (position - position[0]) / (position[-1] - position[0])
        return np.interp(steps, 0.8 * position + 0.2 * values, values)
