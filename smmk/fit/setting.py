"""The structure of a model: one choice of everything but the penalty's weight."""

from dataclasses import dataclass

from smmk.fit.forms import PLAIN, Form
from smmk.fit.penalties import FROBENIUS, Penalty
from smmk.kernels.matrix_kernel import MatrixKernel
from smmk.solvers.losses import Loss


@dataclass(frozen=True)
class Setting:
    rank: int
    loss: Loss
    kernel: MatrixKernel | None = None  # None is the linear model
    penalty: Penalty = FROBENIUS
    support: tuple[int, int] | None = None
    effects: bool = False  # of the rows and columns of one matrix
    form: Form = PLAIN
