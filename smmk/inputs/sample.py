"""Training data in the one form that every estimator reduces to."""

from dataclasses import dataclass, replace
from functools import cached_property

from smmk.runtime.arrays import Array


@dataclass(frozen=True)
class Sample:
    """Targets lie in [0, 1]: one column for two classes or a scaled response, else one a class."""

    inputs: Array
    targets: Array  # (n, outputs)
    sample_weight: Array  # its sum divides the loss
    weights: Array  # sample weights times class weights
    covariates: Array  # a column of ones, then the encoded covariates
    low: float = 0.0  # the original response is low + span * target
    span: float = 1.0
    grades: Array | None = None  # each class's place, if the classes have an order
    levels: Array | None = None  # the user's own, on the scale of the targets

    def __len__(self) -> int:
        return len(self.targets)

    def take(self, index: Array | slice) -> "Sample":
        return replace(
            self,
            inputs=self.inputs[index],
            targets=self.targets[index],
            sample_weight=self.sample_weight[index],
            weights=self.weights[index],
            covariates=self.covariates[index],
        )

    @property
    def n_outputs(self) -> int:
        return self.targets.shape[1]

    def outputs(self) -> list["Sample"]:
        """A sample for each class against the rest, or just this one."""
        if self.n_outputs == 1:
            return [self]
        return [replace(self, targets=column[:, None]) for column in self.targets.T]

    @property
    def response(self) -> Array:
        """The one target, or else the class's index."""
        return self.targets[:, 0] if self.n_outputs == 1 else self.targets.argmax(axis=1)

    @cached_property
    def means(self) -> Array:
        return self.weights @ self.targets / self.weights.sum()

    @cached_property
    def categorical(self) -> bool:
        return bool(((self.targets == 0) | (self.targets == 1)).all())
