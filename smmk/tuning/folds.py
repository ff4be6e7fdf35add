"""Cross-validation folds that keep related samples together."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import (
    GroupKFold,
    LeaveOneGroupOut,
    PredefinedSplit,
    StratifiedGroupKFold,
    StratifiedKFold,
    check_cv,
)

from smmk.arrays import Array

Fold = tuple[Array, Array]

DEFAULT_FOLDS = 5
_ENOUGH_HELD_OUT = 40_000
_ENOUGH_OF_A_CLASS = 2_000
_WAY_OUT = "Fix every choice (rank, lam, loss and, for a ladder, H and directions='separate')"


@dataclass(frozen=True)
class GivenSamples:
    """The user's samples, to which given folds refer. The fit has only those that are `kept`."""

    y: Array
    groups: Array | None
    kept: Array


def make_folds(
    cv: Any,
    response: Array,
    binary: bool,
    groups: Array | None,
    twins: Array | None,
    seed: int,
    given: GivenSamples | None = None,
) -> list[Fold]:
    """Folds from a count, a splitter, fold labels or (train, test) pairs.

    `twins` labels the samples that are copies of one another; counted folds keep them together.
    """
    if cv is None or isinstance(cv, Integral):
        folds = _counted_folds(int(cv or DEFAULT_FOLDS), response, binary, groups, twins, seed)
        folds = [fold for fold in folds if len(fold[1])]  # uneven groups can leave one empty
        if cv is None:  # with this much data, further folds would not change the choice
            share = min(response.mean(), 1 - response.mean()) if binary else 1.0
            enough = max(_ENOUGH_HELD_OUT, _ENOUGH_OF_A_CLASS / share)
            folds = folds[: max(2, int(np.ceil(enough / len(folds[0][1]))))]
    else:
        folds = _given_folds(
            cv, given or GivenSamples(response, groups, np.ones(len(response), bool))
        )
    if len(folds) == 1:  # a link is scored on samples that did not shape it, so it needs two parts
        folds = [(folds[0][0], folds[0][1][half::2]) for half in (0, 1)]
    for train, test in folds:
        if not len(train) or not len(test) or np.ptp(response[train]) == 0:
            raise ValueError(
                "A fold is empty, or leaves only one class or value to train on. "
                f"Use other folds, or: {_WAY_OUT}."
            )
        if groups is not None and np.isin(groups[test], groups[train]).any():
            raise ValueError("cv splits a group between folds. Use an integer or a group splitter.")
    return folds


def _given_folds(cv: Any, given: GivenSamples) -> list[Fold]:
    n = len(given.y)
    if _is_fold_labels(cv):
        labels = pd.factorize(np.asarray(cv).ravel())[0]
        if len(labels) != n or labels.min() < 0 or labels.max() < 1:
            raise ValueError(f"cv must give each of the {n} samples one of at least two folds.")
        splits = LeaveOneGroupOut().split(given.y, groups=labels)
    else:
        if isinstance(cv, PredefinedSplit) and len(cv.test_fold) != n:
            raise ValueError(f"cv has folds for {len(cv.test_fold)} samples, not {n}.")
        splits = check_cv(cv).split(given.y, given.y, given.groups)
    positions = np.where(given.kept, np.cumsum(given.kept) - 1, -1)
    try:
        folds = [(positions[train], positions[test]) for train, test in splits]
    except IndexError:
        raise ValueError(f"cv must hold pairs of positions among the {n} samples.") from None
    folds = [(train[train >= 0], test[test >= 0]) for train, test in folds]
    folds = [(train, test) for train, test in folds if len(test)]  # or all its weights are zero
    if not folds:
        raise ValueError("cv holds out no samples. A generator of folds can be used only once.")
    return folds


def _is_fold_labels(cv: Any) -> bool:
    return hasattr(cv, "__len__") and not isinstance(cv, str) and np.isscalar(next(iter(cv), 0))


def names_samples(cv: Any) -> bool:
    """Whether `cv` is tied to one set of samples, rather than a way to split any."""
    return isinstance(cv, PredefinedSplit) or not (np.isscalar(cv) or hasattr(cv, "split"))


def _counted_folds(
    count: int, response: Array, binary: bool, groups: Array | None, twins: Array | None, seed: int
) -> list[Fold]:
    strata: Array
    if binary:
        strata = response.astype(np.int8)
    else:
        strata = response.argsort(kind="stable").argsort() * max(1, len(response) // (2 * count))
        strata //= len(response)
    units = twins if groups is None else groups
    if units is None:
        units = np.arange(len(response))
    sizes = [np.count_nonzero(np.bincount(units[strata == k])) for k in range(2)] if binary else []
    if groups is None and twins is not None and min(sizes or [twins.max() + 1]) < 2 * count:
        # So few distinct matrices are a discrete design rather than accidental copies.
        return _counted_folds(count, response, binary, None, None, seed)
    available = int(min(sizes) if binary else units.max() + 1)
    if available < (2 if binary else 3):
        noun = "samples" if groups is None else "groups"
        need = f"2 {noun} in each class" if binary else f"3 {noun}"
        raise ValueError(
            f"Cross-validation needs at least {need}, but got {available} "
            f"({len(response)} samples in all). {_WAY_OUT} to fit without it."
        )
    count = min(count, available)
    if groups is not None and groups.max() < 2000:  # the stratified splitter is slow on more
        splitter = StratifiedGroupKFold if binary else GroupKFold
        return list(splitter(count, shuffle=True, random_state=seed).split(strata, strata, groups))
    unit_strata = np.zeros(units.max() + 1, int)
    unit_strata[units] = strata
    if np.bincount(unit_strata).min() < count and not binary:
        unit_strata[:] = 0
    splits = StratifiedKFold(count, shuffle=True, random_state=seed).split(unit_strata, unit_strata)
    fold = np.empty(len(unit_strata), np.int32)
    for k, (_, test) in enumerate(splits):
        fold[test] = k
    fold = fold[units]
    return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(count)]
