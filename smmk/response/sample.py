"""Training data in the one form that every estimator reduces to."""

from __future__ import annotations  # so that they can be read without the imports that they name

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from smmk.runtime.arrays import Array

if TYPE_CHECKING:
    from smmk.response.base import Response

Fold = tuple[Array, Array]  # the positions of the training samples, and of the held-out ones


@dataclass(frozen=True)
class Sample:
    """The targets lie in [0, 1]. There is one column, or one for each of three or more classes."""

    inputs: Array
    targets: Array  # (n, outputs)
    sample_weight: Array  # its sum divides the loss
    weights: Array  # sample weights times class weights
    covariates: Array  # a column of ones, then the encoded covariates
    response: Response
    holes: Array | None = None  # a mask of the inputs that were filled

    def __len__(self) -> int:
        return len(self.targets)

    def take(self, index: Array | slice) -> Sample:
        return replace(
            self,
            inputs=self.inputs[index],
            targets=self.targets[index],
            sample_weight=self.sample_weight[index],
            weights=self.weights[index],
            covariates=self.covariates[index],
            holes=None if self.holes is None else self.holes[index],
        )

    @property
    def n_outputs(self) -> int:
        return self.targets.shape[1]

    def outputs(self) -> list[Sample]:
        """A sample for each class against the rest, or just this one."""
        if self.n_outputs == 1:
            return [self]
        return [replace(self, targets=column[:, None]) for column in self.targets.T]

    @property
    def y(self) -> Array:
        """The one target, or else the index of the class."""
        return self.targets[:, 0] if self.n_outputs == 1 else self.targets.argmax(axis=1)

    @cached_property
    def means(self) -> Array:
        return self.weights @ self.targets / self.weights.sum()

    @property
    def shares(self) -> Array:
        """Each sample's weight in the objective."""
        return self.weights * (self.response.span / self.sample_weight.sum())
