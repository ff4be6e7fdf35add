"""A fitted model as plain data: its members, their weights, and the ladder on top."""

from dataclasses import dataclass

import numpy as np

from smmk.arrays import Array
from smmk.designs.spaces import Setting
from smmk.ladder import Ladder
from smmk.losses import Warp
from smmk.scorers import LinearScorer, Scorer


@dataclass(frozen=True)
class Member:
    """K functions fitted with one setting, and how each fit ended."""

    setting: Setting
    path: tuple[float, ...]  # the penalties that it was warm-started along, ending with its own
    scorer: Scorer
    free: Array  # (1 + covariates, K), the intercept first
    objective: Array
    gap: Array
    converged: Array
    history: list[Array]
    solver: str
    warp: Warp | None = None  # the link that the adaptive loss was fitted against

    @property
    def lam(self) -> float:
        return self.path[-1]

    def scores(self, inputs: Array, covariates: Array) -> Array:
        scores = self.scorer(inputs)
        scores += self.scorer.offset + self.free[0]
        if len(self.free) > 1:
            scores += covariates[:, 1:] @ self.free[1:]
        return scores


@dataclass(frozen=True)
class Model:
    """Channels are the weighted sum of the members' scores. With no ladder, the one channel
    is the decision function."""

    members: list[Member]
    weights: Array
    ladder: Ladder | None

    @property
    def linear(self) -> bool:
        return all(isinstance(member.scorer, LinearScorer) for member in self.members)

    def total(self, parts: list[Array]) -> Array:
        """The weighted sum of one array for each member."""
        if len(parts) == 1 and self.weights[0] == 1:
            return parts[0]
        return np.tensordot(self.weights, np.stack(parts), 1)

    def channels(self, inputs: Array, covariates: Array) -> Array:
        return self.total([member.scores(inputs, covariates) for member in self.members])

    def respond(self, channels: Array) -> Array:
        return channels[:, 0] if self.ladder is None else self.ladder.predict(channels)

    def predict(self, inputs: Array, covariates: Array) -> Array:
        return self.respond(self.channels(inputs, covariates))

    def by_level(self, parts: list[Array]) -> Array:
        """Turn each member's (K, ...) coefficients into the model's (levels, ...)."""
        total = self.total(parts)
        if self.ladder is None or self.ladder.mixing is None:
            return total
        return np.tensordot(self.ladder.mixing.T, total, 1)

    def intercepts(self) -> Array:
        own = self.by_level([member.scorer.offset + member.free[0] for member in self.members])
        return own if self.ladder is None else own + self.ladder.offsets
