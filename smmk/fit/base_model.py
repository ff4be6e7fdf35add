"""What one setting learnt for one output."""

from dataclasses import dataclass

from smmk.fit.functions import Function
from smmk.fit.setting import Setting
from smmk.runtime.arrays import Array

Path = tuple[float, ...]  # penalty weights, from large to small


@dataclass(frozen=True)
class BaseModel:
    """K functions, such as the levels of a ladder, and how each fit ended."""

    setting: Setting
    directions: str  # the value of that parameter, or "single" for a classifier without a ladder
    engine: str  # the name of the one that fitted it
    path: Path  # the penalties that it was warm-started along, ending with its own
    function: Function
    free: Array  # (1 + covariates, K), the intercept first
    objective: Array
    gap: Array
    converged: Array
    history: list[Array]
    solver: str

    @property
    def lam(self) -> float:
        return self.path[-1]

    def scores(self, inputs: Array, covariates: Array) -> Array:
        return self.function(inputs) + self.function.offset + covariates @ self.free

    def shift(self, by: Array | float) -> None:
        """Add to the scores. With covariates the intercept takes it, and X's part stays centred."""
        constants = self.free[0] if len(self.free) > 1 else self.function.offset
        constants += by
