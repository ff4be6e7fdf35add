"""The steps that prepare X, and how a search learns them in its folds."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from smmk.response.sample import Fold
from smmk.runtime.arrays import Array
from smmk.runtime.parallel import in_threads

_CROSS_FITS = 5  # more folds are taken in as many batches


class Step:
    """A map from (n, d1, d2) matrices to others, which treats each matrix on its own."""

    def relearn(self, X: Array) -> Self:
        """The step as a fold would learn it, from these training matrices."""
        return self

    def ignoring(self, entries: Array) -> Self:
        """For new data, in which these entries must not count: they never varied in training."""
        return self

    def changes(self, X: Array) -> bool:
        """Whether `apply` would give anything other than X."""
        raise NotImplementedError

    def apply(self, X: Array) -> Array:
        """A changed copy of X."""
        raise NotImplementedError


def prepared(steps: Sequence[Step], X: Array) -> Array:
    """X after each of the steps. If none changes it, no copy is made."""
    for step in steps:
        X = step.apply(X) if step.changes(X) else X
    return X


def cross_applied(step: Step, X: Array, folds: list[Fold]) -> Array:
    """X, with each held-out sample treated as a new one would be: by its fold's own step.

    Samples that are never held out get `step` itself.
    """
    out, left = np.empty(X.shape, np.result_type(X.dtype, np.float32)), np.ones(len(X), bool)
    batches = []
    for first in range(min(len(folds), _CROSS_FITS)):
        trains, tests = zip(*folds[first::_CROSS_FITS], strict=True)
        train = np.flatnonzero(np.bincount(np.concatenate(trains)) >= len(trains))
        test = np.unique(np.concatenate(tests))
        if len(train) > 1 and left[test].any():
            batches.append((train, test[left[test]]))
            left[test] = False

    def apply(batch: tuple[Array, Array]) -> None:
        train, test = batch
        out[test] = step.relearn(X[train]).apply(X[test])

    in_threads(apply, batches, worth_it=True)
    if left.any():
        out[left] = step.apply(X[left])
    return out
