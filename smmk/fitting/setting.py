"""One choice of everything but the penalty's weight."""

from dataclasses import dataclass

from smmk.fitting.kernels.matrix import MatrixKernel
from smmk.fitting.penalties import FROBENIUS, Penalty


@dataclass(frozen=True)
class Setting:
    rank: int
    loss: str
    kernel: MatrixKernel | None = None  # None is the linear model
    penalty: Penalty = FROBENIUS
    support: tuple[int, int] | None = None
    effects: bool = False
