"""Penalties on B: what the solvers must know of each, and which weights and ranks suit it."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from smmk.data.structure import constant_entries
from smmk.fit.coordinates import (
    Coordinates,
    Frequencies,
    Margins,
    Scaled,
    entry_variances,
    side_variances,
)
from smmk.fit.designs.base import Design
from smmk.fit.designs.dense import Assemble, FullRankDesign, LowRankDesign
from smmk.fit.designs.lasso import LassoDesign
from smmk.fit.designs.symmetric import SymmetricDesign
from smmk.fit.designs.working_copy import WorkingCopy
from smmk.fit.parametrisations import EntryFactors, OwnFactors, Parametrisation, SymmetricFactors
from smmk.fit.score_statistics import ScoreStatistics, has_uneven_spreads
from smmk.runtime.arrays import Array

_LEAST_SPREAD = 0.1  # of an entry's range, so that one which rarely varies is not blown up
_SHORTEST_SMOOTH = 8  # positions; a shorter axis has too few frequencies to drop any
_SEEMS_SMOOTH = 0.5  # see `ScoreStatistics.smoothness`; noise passes about one time in ten


@dataclass(frozen=True)
class Penalty:
    """‖B‖²_F, the published penalty."""

    name: ClassVar[str] = "frobenius"
    needs: ClassVar[str] = ""  # for the message when no model can have it
    nuclear: ClassVar[bool] = False
    on_factors: ClassVar[bool] = False  # whether it is half the squared norm of B's factors
    rotates: ClassVar[bool] = True  # whether turning the rows and columns leaves it as it is
    keeps_symmetry: ClassVar[bool] = False  # whether a network's B has the rank of the setting
    degree: ClassVar[int] = 2  # multiplying X by c asks for the weight times c to this power
    step: ClassVar[float] = 4.0  # between weights on a path; it halves a heavily penalised score
    ranks: ClassVar[tuple[int, ...]] = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)
    # The models that it extends to, besides linear ones on matrices.
    extends_to: ClassVar[tuple[str, ...]] = ("kernels", "entries", "support", "turning")

    def __str__(self) -> str:
        return self.name

    # What to try

    def is_worth_trying(self, statistics: ScoreStatistics) -> bool:
        return True

    def settled(self, statistics: ScoreStatistics) -> Penalty:
        """With whatever it leaves to the data filled in."""
        return self

    def first_ranks(self, full: int) -> list[int]:
        return [1, min(2, full), full]

    def allows(self, rank: int, shape: tuple[int, int], symmetric: bool) -> bool:
        return True

    def middling_weight(self, shape: tuple[int, int], size: int, variance: float, n: int) -> float:
        """For the logistic loss, `size` parameters, and inputs of this mean variance.

        It stands for a normal prior under which the score has standard deviation 2.
        """
        return (variance if self.degree else 1.0) * size / (8 * n)

    # How to fit

    def is_ridge(self, rank: int, shape: tuple[int, int]) -> bool:
        """Whether, in its coordinates, the fit is a ridge regression with no constraint."""
        return rank >= min(shape) and not self.on_factors

    def coordinates(self, X: Array, rank: int) -> Coordinates:
        return Coordinates()

    def parametrise(self, outputs: int, variances: Array, rank: int) -> Parametrisation:
        """For the batched fits, unless it `is_ridge`."""
        return OwnFactors(outputs, variances, rank)

    def design(self, working: WorkingCopy, free: Array, rank: int, assemble: Assemble) -> Design:
        """For the alternating loop."""
        if self.is_ridge(rank, working.shape):
            return FullRankDesign([working], free, assemble)
        return LowRankDesign([working], free, rank, self.nuclear, assemble)

    def cleaned(self, coef: Array, tol: float) -> Array:
        """The coefficients (K, d1, d2) without what the solver left of those that vanish."""
        return coef


@dataclass(frozen=True)
class Nuclear(Penalty):
    """The sum of B's singular values. The rank only caps how many can be above zero."""

    name = "nuclear"
    nuclear = on_factors = True
    degree = 1
    step = 2.0
    ranks = (5, 10, 20)
    extends_to = ("entries",)

    def is_worth_trying(self, statistics: ScoreStatistics) -> bool:
        return min(statistics.shape) > 1  # on a vector it has the path of the Frobenius penalty

    def first_ranks(self, full: int) -> list[int]:
        return [full if full < self.ranks[1] else self.ranks[0]]

    def middling_weight(self, shape: tuple[int, int], size: int, variance: float, n: int) -> float:
        """Three tenths of the largest singular value that noise gives the gradient."""
        return 0.3 * np.sqrt(variance / (4 * n)) * np.sqrt(shape).sum()


@dataclass(frozen=True)
class Standardised(Penalty):
    """‖B‖²_F for standardised X."""

    name = "standardised"
    degree = 0
    extends_to: ClassVar[tuple[str, ...]] = ("support", "turning")

    def is_worth_trying(self, statistics: ScoreStatistics) -> bool:
        return has_uneven_spreads(statistics.sample.inputs)

    def coordinates(self, X: Array, rank: int) -> Coordinates:
        """A scale for each row times one for each column, which keeps the rank; or one an entry."""
        variances = entry_variances(X)
        if rank < min(X.shape[1:]):
            return Scaled(np.sqrt(side_variances(variances, (1, 0, 1, 0))))
        least = _LEAST_SPREAD * (X.max(axis=0).astype(float) - X.min(axis=0))
        return Scaled(np.where(constant_entries(X), np.inf, np.maximum(np.sqrt(variances), least)))


@dataclass(frozen=True)
class Lasso(Standardised):
    """The sum of the absolute entries of B, for standardised X."""

    name = "lasso"
    needs = "a sample of matrices, and no limit on the rank or the support"
    on_factors = keeps_symmetry = True
    rotates = False
    step = 1.5
    extends_to = ()

    def is_worth_trying(self, statistics: ScoreStatistics) -> bool:
        return statistics.has_scattered_entries

    def first_ranks(self, full: int) -> list[int]:
        return [full]

    def allows(self, rank: int, shape: tuple[int, int], symmetric: bool) -> bool:
        return rank == min(shape)

    def middling_weight(self, shape: tuple[int, int], size: int, variance: float, n: int) -> float:
        """One standard deviation of what noise gives an entry of the gradient."""
        return np.sqrt(1 / (4 * n))

    def parametrise(self, outputs: int, variances: Array, rank: int) -> Parametrisation:
        return EntryFactors(outputs, variances)

    def design(self, working: WorkingCopy, free: Array, rank: int, assemble: Assemble) -> Design:
        return LassoDesign(working, free, assemble)

    def cleaned(self, coef: Array, tol: float) -> Array:
        """Dropping these costs a share of the objective of about `tol` at most."""
        sizes = np.abs(coef)
        return coef * (
            sizes > np.sqrt(tol) / 3 * sizes.max(axis=(1, 2), keepdims=True, initial=0.1)
        )


@dataclass(frozen=True)
class Smooth(Penalty):
    """Σ (1 + (j / cutoff)⁴) b_j² over the frequencies j of B along an axis, for scaled channels."""

    axis: int | None = None
    cutoff: int | None = None

    name = "smooth"
    needs = "a sample of matrices, and no limit on the support"
    degree = 0
    extends_to = ("turning",)

    def __str__(self) -> str:
        return f"smooth across {('rows', 'columns')[self.axis or 0]}, cutoff {self.cutoff}"

    def _evidence(self, statistics: ScoreStatistics) -> dict[Smooth, float]:
        axes = [
            axis
            for axis in (0, 1)
            if statistics.shape[axis] >= min(_SHORTEST_SMOOTH, max(statistics.shape))
        ]
        return {
            Smooth(axis, cutoff): excess
            for axis in (axes if self.axis is None else [self.axis])
            for cutoff, excess in statistics.smoothness(axis).items()
        }

    def is_worth_trying(self, statistics: ScoreStatistics) -> bool:
        if statistics.symmetric or max(statistics.shape) < _SHORTEST_SMOOTH:
            return False
        return max(self._evidence(statistics).values()) > _SEEMS_SMOOTH

    def settled(self, statistics: ScoreStatistics) -> Penalty:
        evidence = self._evidence(statistics)
        return max(evidence, key=evidence.__getitem__)

    def first_ranks(self, full: int) -> list[int]:
        return [1, full]

    def coordinates(self, X: Array, rank: int) -> Coordinates:
        assert self.axis is not None and self.cutoff is not None
        spreads = np.sqrt(side_variances(entry_variances(X), (self.axis,)))
        prior = 1 / (1 + (np.arange(X.shape[1 + self.axis]) / self.cutoff) ** 4)
        damping = np.expand_dims(np.sqrt(prior / prior.mean()), 1 - self.axis)
        return Frequencies(spreads, self.axis - 2, damping)


@dataclass(frozen=True)
class Symmetric(Penalty):
    """‖B‖²_F over the symmetric B of the given rank, for networks."""

    name = "symmetric"
    needs = "a sample of symmetric matrices, and no limit on the support"
    keeps_symmetry = True
    extends_to = ("turning",)

    def is_worth_trying(self, statistics: ScoreStatistics) -> bool:
        return statistics.symmetric

    def allows(self, rank: int, shape: tuple[int, int], symmetric: bool) -> bool:
        return symmetric

    def parametrise(self, outputs: int, variances: Array, rank: int) -> Parametrisation:
        return SymmetricFactors(outputs, variances, rank)

    def design(self, working: WorkingCopy, free: Array, rank: int, assemble: Assemble) -> Design:
        if self.is_ridge(rank, working.shape):
            return super().design(working, free, rank, assemble)
        return SymmetricDesign(working, free, rank, assemble)


@dataclass(frozen=True)
class Nodes(Penalty):
    """B[s, t] = a_s + b_t, with the squared norms of both parts. In a network, a = b."""

    name = "nodes"
    needs = "a sample of matrices, at least rank 2, and no limit on the support"
    keeps_symmetry = True
    ranks = ()
    extends_to = ()

    def is_worth_trying(self, statistics: ScoreStatistics) -> bool:
        return statistics.symmetric

    def first_ranks(self, full: int) -> list[int]:
        return [min(2, full)]

    def allows(self, rank: int, shape: tuple[int, int], symmetric: bool) -> bool:
        return rank >= min(2, *shape)

    def middling_weight(self, shape: tuple[int, int], size: int, variance: float, n: int) -> float:
        return super().middling_weight(shape, sum(shape), variance, n)

    def is_ridge(self, rank: int, shape: tuple[int, int]) -> bool:
        return True

    def coordinates(self, X: Array, rank: int) -> Coordinates:
        return Margins(*X.shape[1:])


FROBENIUS = Penalty()
PENALTIES = {
    penalty.name: penalty
    for penalty in (FROBENIUS, Nuclear(), Standardised(), Lasso(), Smooth(), Symmetric(), Nodes())
}
BY_NAME = PENALTIES | {"smooth_rows": Smooth(axis=0), "smooth_columns": Smooth(axis=1)}
