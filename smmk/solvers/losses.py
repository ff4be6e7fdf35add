"""The table of losses. All that a solver, an engine or the search knows of one stands here."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy.special import expit, logit

from smmk.runtime.arrays import Array
from smmk.solvers.derivatives import (
    Derivatives,
    logistic_derivatives,
    squared_derivatives,
    squared_hinge_derivatives,
)

FLIP_RATE = 0.15  # the share of wrong labels that the robust loss expects
_LEAST_SHARE = 1e-9  # stands for a class that a fold lacks


@dataclass(frozen=True, eq=False)
class Loss:
    """A loss L(t) of the margin t.

    A loss that is not convex is minimised by reweighting its `majorant`: `weight(t0)` times that,
    plus a constant, touches L at t0 and lies above it elsewhere.
    """

    name: str
    value: Callable[[Array], Array] = field(repr=False)
    derivatives: Derivatives | None = field(default=None, repr=False)
    majorant: Loss | None = field(default=None, repr=False)
    weight: Callable[[Array], Array] | None = field(default=None, repr=False)
    # The best constant score for a mean. A loss without one learns only a single level set.
    null_score: Callable[[Array], Array] | None = field(default=None, repr=False)
    has_support_vectors: bool = False
    learns_link: bool = False  # whether its scores pass through a link that is fitted with them

    def __str__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Callable[[str], Loss], tuple[str]]:
        return loss_named, (self.name,)

    @property
    def convex(self) -> Loss:
        """The loss of the convex problems that a fit solves."""
        return self.majorant or self

    @property
    def is_smooth(self) -> bool:
        """Whether those problems take Newton steps. The others are solved in the dual."""
        return self.convex.derivatives is not None

    @property
    def is_likelihood(self) -> bool:
        """Whether it is the logistic likelihood, under some link."""
        return self.convex is LOGISTIC and self.weight is None


def _log_odds(means: Array) -> Array:
    """Of two classes, or for several the scores of a softmax."""
    means = np.clip(means, _LEAST_SHARE, 1 - _LEAST_SHARE)
    return logit(means) if len(means) == 1 else np.log(means)


def _chance_of_label(margins: Array) -> Array:
    return FLIP_RATE + (1 - 2 * FLIP_RATE) * expit(margins)


LOGISTIC = Loss(
    "logistic", lambda t: np.logaddexp(0, -t), logistic_derivatives, null_score=_log_odds
)
HINGE = Loss("hinge", lambda t: np.maximum(1 - t, 0), has_support_vectors=True)
SQUARED_HINGE = Loss(
    "squared_hinge",
    lambda t: np.maximum(1 - t, 0) ** 2,
    squared_hinge_derivatives,
    has_support_vectors=True,
)
SQUARED = Loss(
    "squared", lambda t: (1 - t) ** 2, squared_derivatives, null_score=lambda means: 2 * means - 1
)
PSI = Loss("psi", lambda t: 2 * np.clip(1 - t, 0, 1), None, HINGE, lambda t: 2.0 * (t >= 0))
ADAPTIVE = Loss("adaptive", LOGISTIC.value, None, LOGISTIC, null_score=_log_odds, learns_link=True)
ROBUST = Loss(
    "robust_logistic",
    lambda t: -np.log(_chance_of_label(t) / (1 - FLIP_RATE)),
    majorant=LOGISTIC,
    weight=lambda t: 1 - FLIP_RATE / _chance_of_label(t),
)

LOSSES = {
    loss.name: loss for loss in (LOGISTIC, HINGE, SQUARED_HINGE, SQUARED, PSI, ADAPTIVE, ROBUST)
}


def loss_named(name: str) -> Loss:
    return LOSSES[name]
