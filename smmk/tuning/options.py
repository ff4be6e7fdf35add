"""The user's choices, as lists to try. None stands for "auto"."""

from dataclasses import dataclass, fields
from math import prod

from smmk.kernels import MatrixKernel


@dataclass(frozen=True)
class Options:
    rank: list[int] | None
    lam: list[float] | None
    loss: list[str] | None
    directions: list[str] | None
    H: list[int] | None
    kernel: list[MatrixKernel | None] | None
    support: list[tuple[int, int] | None] | None
    penalty: list[str] | None
    effects: list[bool] | None

    def _lists(self) -> list[list | None]:
        return [getattr(self, field.name) for field in fields(self)]

    @property
    def grid_size(self) -> int:
        return prod(len(values) for values in self._lists() if values is not None)

    @property
    def fixed(self) -> bool:
        """Whether there is one candidate, and it needs no out-of-fold scores."""
        one = None not in self._lists() and self.grid_size == 1
        return one and self.directions in (["single"], ["separate"])
