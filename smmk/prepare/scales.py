"""Monotone maps that put skewed or heavy-tailed variables on a better scale."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from scipy.special import ndtr, ndtri

from smmk.data.structure import probe_of
from smmk.prepare.steps import Step
from smmk.prepare.variables import Variables
from smmk.runtime.arrays import TINY, Array

AS_GIVEN = "as given"

_PROBE_VALUES, _LEAST_PROBE = 2e6, 100  # values and samples that show a variable's distribution
_NORMAL_KURTOSIS = 3
_PLOTTED = 1000  # values of a quantile plot
_SHARES = ndtr(np.linspace(-3.5, 3.5, 57))  # of the quantiles between which a map is linear
# A variable is far from normal if a straight line misses this share of the variance of its normal
# quantile plot, beyond what so many values miss by chance. A uniform one misses 0.05.
_FAR_FROM_NORMAL, _BY_CHANCE = 0.06, 4.0
# The quantile of the sizes below which a logarithm turns linear, to pass zero. Values of both signs
# need a wider straight part, or they would split into two heaps.
_SMALL, _SMALL_IF_SIGNED = 0.05, 0.5


@dataclass(frozen=True)
class Scale(Step):
    """One kind of map, with constants of its own for each variable that it changes."""

    variables: Variables
    mapped: Array  # the numbers of those variables
    constants: Array  # with a line for each of them

    name: ClassVar[str]

    @classmethod
    def of(cls, X: Array, variables: Variables, mapped: Array) -> Self:
        values = _values(X, variables, mapped)
        return cls(variables, mapped, np.array([cls._constants(own) for own in values]))

    def relearn(self, X: Array) -> Self:
        """A variable that the fold hardly sees keeps its constants."""
        pairs = zip(_values(X, self.variables, self.mapped), self.constants, strict=True)
        found = [self._constants(own) if len(own) and np.ptp(own) else old for own, old in pairs]
        return replace(self, constants=np.array(found))

    def changes(self, X: Array) -> bool:
        return True

    def apply(self, X: Array) -> Array:
        return self._by_variable(X, self._map)

    def invert(self, X: Array) -> Array:
        return self._by_variable(X, self._inverse)

    def _by_variable(self, X: Array, function: Callable[[Array, Array], Array]) -> Array:
        rescaled = X.astype(np.result_type(X.dtype, np.float32))
        places = self.variables.places(X.shape[1:])
        for number, constants in zip(self.mapped, self.constants, strict=True):
            rescaled[:, *places[number]] = function(X[:, *places[number]], constants)
        return rescaled

    def described(self, shape: tuple[int, int]) -> str:
        if self.variables.kind == "network":
            return self.name
        count = len(self.variables.places(shape))
        return f"{self.name} of {len(self.mapped):,} of {count:,} {self.variables.kind}"

    def units(self, shape: tuple[int, int]) -> Array:
        """(d1, d2): each entry's scale, in words."""
        words = np.full(len(self.variables.places(shape)), AS_GIVEN, object)
        words[self.mapped] = [self._words(constants) for constants in self.constants]
        return words[self.variables.numbers(shape)]

    @staticmethod
    def _constants(ordered: Array) -> Array:
        raise NotImplementedError

    def _map(self, values: Array, constants: Array) -> Array:
        raise NotImplementedError

    def _inverse(self, values: Array, constants: Array) -> Array:
        raise NotImplementedError

    def _words(self, constants: Array) -> str:
        return self.name


class Logarithms(Scale):
    """log(x) of positive values, which goes on linearly below the least one. With zeros or negative
    values, it is sign(x) log(1 + |x| / c), where c is a small size of x: for counts, usually 1."""

    name = "logarithms"

    @staticmethod
    def _constants(ordered: Array) -> Array:
        share = _SMALL_IF_SIGNED if ordered[0] < 0 else _SMALL
        small = np.quantile(np.abs(ordered[ordered != 0]), share, method="lower")
        return np.array([ordered[0], small])

    def _map(self, values: Array, constants: Array) -> Array:
        least, small = constants
        if least > 0:
            return np.log(np.maximum(values, least)) + (values / least - 1).clip(-1, 0)
        return np.sign(values) * np.log1p(np.abs(values) / small)

    def _inverse(self, values: Array, constants: Array) -> Array:
        least, small = constants
        return np.exp(values) if least > 0 else np.sign(values) * small * np.expm1(np.abs(values))

    def _words(self, constants: Array) -> str:
        least, small = constants
        if least > 0:
            return "log(x)"
        return f"log(1 + x / {small:.3g})" if least == 0 else f"sign(x) log(1 + |x| / {small:.3g})"


class NormalScores(Scale):
    """The standard normal value that has the same rank, where ties count half."""

    name = "normal scores"

    @staticmethod
    def _constants(ordered: Array) -> Array:
        knots, ranks = quantile_table(ordered)
        return np.stack([knots, ndtri(ranks)])

    def _map(self, values: Array, constants: Array) -> Array:
        return np.interp(values, *constants)

    def _inverse(self, values: Array, constants: Array) -> Array:
        return np.interp(values, *constants[::-1])


def quantile_table(ordered: Array) -> Array:
    """(2, knots): some of the sorted values, and their ranks between 0 and 1."""
    knots = ordered[(_SHARES * len(ordered)).astype(int)]
    ranks = np.searchsorted(ordered, knots) + np.searchsorted(ordered, knots, "right")
    return np.stack([knots, ranks / (2 * len(ordered))])


def _values(X: Array, variables: Variables, numbers: Array | None = None) -> list[Array]:
    """The sorted values of each variable."""
    probe = probe_of(X, max(int(_PROBE_VALUES / X[0].size), _LEAST_PROBE))
    places = variables.places(X.shape[1:])
    places = places if numbers is None else [places[k] for k in numbers]
    values = (probe[:, *place].ravel().astype(float) for place in places)
    return [np.sort(own[own == own]) for own in values]


def misfits(X: Array, variables: Variables) -> Array:
    """For each variable, the share of its normal quantile plot that a straight line misses.

    It is zero for those that no map would improve: indicators, and those that are nearly normal.
    """
    values = _values(X, variables)
    found = np.array([_misfit(ordered) for ordered in values])
    # Short tails do no harm, and no map changes anything but the units of two values.
    far = [values[k] for k in np.flatnonzero(found)]
    is_long = [_kurtosis(own) > _NORMAL_KURTOSIS for own in far]
    return found * (2 * sum(is_long) > len(far) and any(len(np.unique(own)) > 2 for own in far))


def _kurtosis(values: Array) -> float:
    squares = ((values - values.mean()) / np.ptp(values)) ** 2
    return float(squares @ squares * len(values) / squares.sum() ** 2)


def _misfit(ordered: Array) -> float:
    if not len(ordered) or ordered[0] == ordered[-1]:
        return 0.0
    if ordered[0] == 0 and ordered[np.searchsorted(ordered, 0, "right")] == ordered[-1] == 1:
        return 0.0
    step = -(-len(ordered) // _PLOTTED)
    some = ordered[step // 2 :: step] - ordered[len(ordered) // 2]
    some = some / (np.abs(some).max() + TINY)
    normal = ndtri((np.arange(len(some)) + 0.5) / len(some))
    misfit = 1 - (some @ normal) ** 2 / (len(some) * some.var() * (normal @ normal) + TINY)
    return misfit if misfit > _FAR_FROM_NORMAL + _BY_CHANCE / len(ordered) else 0.0
