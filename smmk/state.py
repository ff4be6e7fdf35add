"""Everything that a fit learns, as one plain record. Summaries, plots and files read it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from smmk.arrays import Array
from smmk.inputs.covariates import CovariateCode
from smmk.inputs.entries import Labels
from smmk.inputs.matrices import Layout
from smmk.model import Model
from smmk.scorers import EntryScorer, KernelScorer, LinearScorer
from smmk.tuning.tuner import Tuned


@dataclass(frozen=True)
class State:
    fits: list[Tuned]  # one, or one for each of three or more classes
    layout: Layout
    n_samples: int
    symmetric: bool
    covariates: CovariateCode
    classes: Array | None = None
    class_counts: Array | None = None
    low: float = 0.0  # a ladder's 0 and 1 stand for low and low + span
    span: float = 1.0
    grouped: bool = False
    constant: Array = field(default_factory=lambda: np.zeros(1, bool))  # entries that never vary
    labels: Labels = (None, None)  # of a probability matrix
    parameters: dict[str, Any] = field(default_factory=dict)  # of the estimator, when it was fitted
    inference: dict[str, Any] = field(default_factory=dict)

    @property
    def models(self) -> list[Model]:
        return [fit.model for fit in self.fits]

    def respond(self, inputs: Array, covariates: Array) -> Array:
        """(n, fits): probabilities, expected responses or, without a ladder, decision values."""
        return self.combine([model.predict(inputs, covariates) for model in self.models])

    def combine(self, responses: list[Array]) -> Array:
        values = np.column_stack(responses)
        if len(self.fits) > 1 and self.models[0].ladder is not None:
            return values / values.sum(axis=1, keepdims=True)
        return values if self.classes is not None else self.low + self.span * values


def _coefficients(scorer: Any) -> Array:
    if isinstance(scorer, LinearScorer):
        return scorer.coef
    left, right = scorer.factors()
    return left @ right.swapaxes(1, 2)


def level_coefficients(model: Model) -> Array:
    """(levels, d1, d2), for a model without kernels."""
    return model.by_level([_coefficients(member.scorer) for member in model.members])


def main_channel(model: Model) -> int:
    """The channel that stands for the model: the shared score, or the middle level."""
    separate = model.ladder is not None and model.ladder.mixing is None
    return len(model.members[0].objective) // 2 if separate else 0


def main_coefficients(model: Model) -> Array:
    """(d1, d2), for a linear model."""
    k = main_channel(model)
    return model.total([_coefficients(member.scorer)[k] for member in model.members])


def side_factor(model: Model, axis: int) -> Array:
    """F such that F Fᵀ holds the inner products of the rows' (or columns') contributions.

    For a linear model that is B Bᵀ. Members with different kernels count as orthogonal.
    """
    k, side = main_channel(model), ("rows", "columns")[axis]
    scorers = list(zip(model.weights, (member.scorer for member in model.members), strict=True))
    parts = [w * s.factor[k] for w, scorer in scorers if isinstance(scorer, KernelScorer)
             for s in scorer.sides if s.side == side]  # fmt: skip
    if linear := [w * s.coef[k] for w, s in scorers if isinstance(s, LinearScorer)]:
        parts.append(np.sum(linear, axis=0).swapaxes(0, axis))
    if entries := [(w, s.factors()) for w, s in scorers if isinstance(s, EntryScorer)]:
        own = np.hstack([w * factors[axis][k] for w, factors in entries])
        other = np.hstack([factors[1 - axis][k] for _, factors in entries])
        parts.append(own @ np.linalg.qr(other).R.T)
    return np.hstack(parts) if parts else np.zeros((0, 0))


def loadings(model: Model, axis: int) -> tuple[Array, Array]:
    """Orthonormal loadings on the rows (or columns), and their strengths in falling order."""
    factor = side_factor(model, axis)
    if not factor.size:
        return factor, np.zeros(0)
    vectors, values, _ = np.linalg.svd(factor, full_matrices=False)
    kept = max(1, int(np.count_nonzero(values > 1e-7 * values[0])))
    vectors = vectors[:, :kept]
    return vectors * np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(kept)]), values[
        :kept
    ]


def importance(model: Model, axis: int, length: int) -> Array:
    """Each row's (or column's) share of the squared norm; zeros if the model has no such side."""
    squares = (side_factor(model, axis) ** 2).sum(axis=1)
    return squares / squares.sum() if squares.any() else np.zeros(length)
