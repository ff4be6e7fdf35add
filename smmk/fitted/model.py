"""One output's fitted model as plain data: base models, their weights, and the ladder on top."""

from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any

import numpy as np

from smmk.fit.base_model import BaseModel
from smmk.fit.functions import Function, LinearFunction
from smmk.fitted.score import Score
from smmk.kernels.function import evaluate
from smmk.link.ladder import Ladder, against_the_rest
from smmk.runtime.arrays import Array


@dataclass(frozen=True)
class Model(Score):
    """Its scores are the weighted sum of the base models'. With no ladder, the one score is the
    decision function."""

    base_models: list[BaseModel]
    weights: Array
    shares: Array  # of the base models in the average
    effects: Array | None  # (1 + covariates,) calibrated free coefficients of the first score
    ladder: Ladder | None
    joint: bool = False  # whether the score is one class's in a softmax

    @property
    def linear(self) -> bool:
        return all(isinstance(base.function, LinearFunction) for base in self.base_models)

    @property
    def has_kernel(self) -> bool:
        return any(base.setting.kernel for base in self.base_models)

    @property
    def score_for_each_level(self) -> bool:
        return self.ladder is not None and self.ladder.mixing is None

    @property
    def is_one_score(self) -> bool:
        return self.ladder is None or not (self.score_for_each_level or self.ladder.is_tilted)

    @property
    def levels(self) -> Array | None:
        return None if self.ladder is None else self.ladder.levels

    @property
    def objective(self) -> Array | float:
        values = self.base_models[0].objective
        return values if self.score_for_each_level else float(values[0])

    @property
    def histories(self) -> list[Array]:
        return [history for base in self.base_models for history in base.history]

    @property
    def main_score(self) -> int:
        """The score that stands for the model: the shared score, or the middle level."""
        return len(self.base_models[0].objective) // 2 if self.score_for_each_level else 0

    def total(self, parts: list[Array]) -> Array:
        """The weighted sum of one array for each base model."""
        return _weighted_sum(self.weights, parts)

    def free(self) -> Array:
        """(1 + covariates, scores): the intercepts, then the covariates' effects."""
        free = self.total([base.free for base in self.base_models]).copy()
        if self.effects is not None:
            free[:, 0] = self.effects
        free[0] += self.total([base.function.offset for base in self.base_models])
        return free

    def functions(self) -> tuple[list[Function], Array]:
        """And their weights. Linear ones are added up first, so one pass over X serves them."""
        functions = [base.function for base in self.base_models]
        linear = [function for function in functions if isinstance(function, LinearFunction)]
        if len(linear) < len(functions):
            return functions, self.weights
        return [replace(linear[0], coef=self.total([part.coef for part in linear]))], np.ones(1)

    def scores(self, inputs: Array, covariates: Array, holes: Array | None = None) -> Array:
        return raw_scores([self], inputs, covariates, holes)[0]

    def with_free(self, scores: Array, covariates: Array) -> Array:
        free = self.free()
        scores += free[0]
        if len(free) > 1:
            scores += covariates[:, 1:] @ free[1:]
        return scores

    def without(self, constant: Array, values: Array) -> Model:
        """With no weight on the `constant` entries, whose `values` go into the offset."""

        def of_base(base: BaseModel) -> BaseModel:
            own = base.function
            if not isinstance(own, LinearFunction) or not constant.any():
                return base
            offset = own.offset + own.coef[:, constant] @ values[constant]
            kept, dropped = np.where(constant, 0, own.coef), np.where(constant, own.coef, 0)
            return replace(base, function=LinearFunction(kept, offset, dropped))

        return replace(self, base_models=list(map(of_base, self.base_models)))

    def by_level(self, values: Array) -> Array:
        """From (scores, ...) coefficients to (levels, ...)."""
        if self.ladder is None or self.ladder.mixing is None:
            return values
        return np.tensordot(self.ladder.mixing.T, values, 1)

    def _coefficients(self) -> Array:
        """(scores, d1, d2), for a model without kernels."""
        if self.has_kernel:
            raise AttributeError(
                "A kernel model has no coef_. See row_loadings_, column_loadings_, "
                "row_importances_ and column_importances_."
            )
        functions: list[Any] = [base.function for base in self.base_models]
        return self.total([function.coef for function in functions])

    def coefficients(self) -> Array:
        return self.main_coefficients() if self.is_one_score else self.level_coefficients()

    def main_coefficients(self) -> Array:
        return self._coefficients()[self.main_score]

    def level_coefficients(self) -> Array:
        return self.by_level(self._coefficients())

    def covariate_coefficients(self) -> Array:
        """(covariates,), or (levels, covariates) if they differ between the levels."""
        effects = self.free()[1:].T
        return effects[0] if self.is_one_score else self.by_level(effects)

    def side_factor(self, axis: int) -> Array:
        by_type: dict[type[Function], list] = {}
        for weight, base in zip(self.weights, self.base_models, strict=True):
            by_type.setdefault(type(base.function), []).append((weight, base.function))
        blocks = [
            block
            for kind, terms in by_type.items()
            for block in kind.side_factor(terms, self.main_score, axis)
        ]
        return np.hstack(blocks) if blocks else np.zeros((0, 0))

    def intercepts(self) -> Array:
        own = self.by_level(self.free()[0])
        return own if self.ladder is None else own + self.ladder.offsets


def raw_scores(
    models: list[Model], inputs: Array, covariates: Array, holes: Array | None = None
) -> list[Array]:
    functions, weights = zip(*(model.functions() for model in models), strict=True)
    values = iter(evaluate(list(chain(*functions)), inputs, holes))
    return [
        model.with_free(_weighted_sum(own, list(islice(values, len(own)))), covariates)
        for model, own in zip(models, weights, strict=True)
    ]


def _weighted_sum(weights: Array, parts: list[Array]) -> Array:
    if len(parts) == 1 and weights[0] == 1:
        return parts[0]
    return np.tensordot(weights, np.stack(parts), 1)


def scores_of(models: list[Model], inputs: Array, covariates: Array) -> list[Array]:
    """What each output's ladder takes."""
    return for_ladders(models, raw_scores(models, inputs, covariates))


def for_ladders(models: list[Model], scores: list[Array]) -> list[Array]:
    return against_the_rest(scores) if models[0].joint else scores
