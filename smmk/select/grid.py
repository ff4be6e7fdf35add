"""The user's choices, as lists to try. None stands for "auto"."""

from dataclasses import dataclass, fields
from math import prod

from smmk.fit.penalties import Penalty
from smmk.kernels.matrix_kernel import MatrixKernel
from smmk.solvers.losses import Loss


@dataclass(frozen=True)
class Grid:
    rank: list[int] | None
    lam: list[float] | None
    loss: list[Loss] | None
    directions: list[str] | None
    H: list[int] | None
    kernel: list[MatrixKernel | None] | None
    support: list[tuple[int, int] | None] | None
    penalty: list[Penalty] | None
    effects: list[bool] | None
    holes: bool = False  # whether their pattern may count

    def _lists(self) -> list[list | None]:
        return [getattr(self, field.name) for field in fields(self) if field.name != "holes"]

    @property
    def size(self) -> int:
        return prod(len(values) for values in self._lists() if values is not None)

    def leaves_room_for(self, directions: str) -> bool:
        """Whether the user has fixed nothing that a screened kernel of this kind would break."""
        if self.rank or self.lam or self.loss or self.penalty or any(self.H or []):
            return False
        return None in (self.support or [None]) and directions in (self.directions or [directions])

    @property
    def is_one_point(self) -> bool:
        return None not in self._lists() and self.size == 1
