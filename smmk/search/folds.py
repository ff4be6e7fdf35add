"""Cross-validation folds that keep related samples together."""

from dataclasses import dataclass, replace
from itertools import chain
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import (
    GroupKFold,
    GroupShuffleSplit,
    KFold,
    LeaveOneGroupOut,
    LeaveOneOut,
    PredefinedSplit,
    RepeatedKFold,
    RepeatedStratifiedKFold,
    ShuffleSplit,
    StratifiedGroupKFold,
    StratifiedKFold,
    StratifiedShuffleSplit,
    check_cv,
)

from smmk.calibration.held_out import Fold
from smmk.inputs.sample import Sample
from smmk.runtime.arrays import Array

DEFAULT_FOLDS = 5
# With this many held out, and this many of the rarest class, further folds change no choice.
_ENOUGH_HELD_OUT, _ENOUGH_OF_A_CLASS = 40_000, 2_000
_OFTEN = 10  # times that a matrix recurs; more than repeated ratings of one subject would give
_MANY_GROUPS = 2000  # the stratified splitter is slow on more
_RANDOM = LeaveOneOut, RepeatedKFold, RepeatedStratifiedKFold, ShuffleSplit, StratifiedShuffleSplit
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
    classify: bool,
    groups: Array | None,
    duplicates: Array | None,
    seed: int,
    given: GivenSamples | None = None,
) -> list[Fold]:
    """Folds from a count, a splitter, fold labels or (train, test) pairs.

    `duplicates` labels the samples that are copies; counted folds keep them together.
    """
    if is_counted(cv):
        folds = _counted_folds(
            int(cv or DEFAULT_FOLDS), response, classify, groups, duplicates, seed
        )
        folds = [fold for fold in folds if len(fold[1])]  # uneven groups can leave one empty
        if cv is None:
            share = np.bincount(response.astype(int)).min() / len(response) if classify else 1.0
            enough = max(_ENOUGH_HELD_OUT, _ENOUGH_OF_A_CLASS / float(share))
            if classify and response.max() > 1:  # each sample then has a score for every class
                enough /= response.max() + 1
            folds = folds[: max(2, int(np.ceil(enough / len(folds[0][1]))))]
    else:
        folds = _given_folds(
            cv, given or GivenSamples(response, groups, np.ones(len(response), bool))
        )
    if len(folds) == 1:  # a link is scored on samples that did not shape it, so it needs two parts
        folds = [(folds[0][0], folds[0][1][half::2]) for half in (0, 1)]
    for train, test in folds:
        if not len(train) or not len(test) or _lacks_variety(response, train, classify):
            raise ValueError(
                "A fold is empty, or its training part lacks a class or has only one value. "
                f"Use other folds, or: {_WAY_OUT}."
            )
        if groups is not None and np.isin(groups[test], groups[train]).any():
            raise ValueError("cv splits a group between folds. Use an integer or a group splitter.")
    return folds


def _lacks_variety(response: Array, train: Array, classify: bool) -> bool:
    if not classify:
        return bool(np.ptp(response[train]) == 0)
    return not np.bincount(response[train].astype(int), minlength=int(response.max()) + 1).all()


def merge_duplicates(
    sample: Sample, folds: list[Fold], groups: Array | None, duplicates: Array | None, cv: Any
) -> tuple[Sample, list[Fold], Array | None]:
    """Rows that agree in everything, their folds too, become one with their total weight.

    Repeated rows and integer weights then give one search. Counted folds part equal rows only if
    they are a discrete design rather than copies, and those stay as they are.
    """
    if duplicates is None:
        return sample, folds, groups
    cells = duplicates
    for key in (sample.response, *sample.covariates.T[1:], *([] if groups is None else [groups])):
        cells = _crossed(cells, key)
    n_equal = cells.max() + 1
    for rows in chain(*folds):
        cells = _crossed(cells, np.bincount(rows, minlength=len(cells)))
    first = np.unique(cells, return_index=True)[1]
    if len(first) == len(cells) or (is_counted(cv) and len(first) > n_equal):
        return sample, folds, groups
    merged = [(np.unique(cells[train]), np.unique(cells[test])) for train, test in folds]
    sample = replace(
        sample.take(first),
        sample_weight=np.bincount(cells, sample.sample_weight),
        weights=np.bincount(cells, sample.weights),
    )
    return sample, merged, None if groups is None else groups[first]


def _crossed(labels: Array, values: Array) -> Array:
    """A label for each pair, in the order of first appearance."""
    return pd.factorize(labels * len(labels) + pd.factorize(values)[0])[0]


def is_counted(cv: Any) -> bool:
    return cv is None or isinstance(cv, Integral)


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
    if isinstance(cv, str) or not hasattr(cv, "__len__"):
        return False
    first = next(iter(cv), 0)
    return not isinstance(first, (tuple, list)) and np.size(first) == 1


def own_folds(cv: Any, saved: list[Fold] | None) -> Any:
    """`cv`, if it may keep related samples together, as random folds would not; or else None.

    A saved model has lost its splitter, but kept the folds that it made.
    """
    if cv is None:
        return saved
    random = isinstance(cv, _RANDOM) and not isinstance(cv, GroupShuffleSplit)
    shuffled = isinstance(cv, (KFold, StratifiedKFold)) and cv.shuffle
    return None if is_counted(cv) or random or shuffled else cv


def names_samples(cv: Any) -> bool:
    """Whether `cv` is tied to one set of samples, rather than a way to split any."""
    return isinstance(cv, PredefinedSplit) or not (np.isscalar(cv) or hasattr(cv, "split"))


def is_discrete_design(duplicates: Array, response: Array, sizes: list, count: int) -> bool:
    """Whether equal matrices are trials of a design, rather than copies that would leak.

    They are if too few to split, or if each recurs often and with other responses.
    """
    distinct = duplicates.max() + 1
    if min(sizes or [distinct]) < 2 * count:
        return True
    varies = _crossed(duplicates, response).max() + 1 > distinct
    return bool(varies and distinct * _OFTEN <= len(response))


def _counted_folds(
    count: int,
    response: Array,
    classify: bool,
    groups: Array | None,
    duplicates: Array | None,
    seed: int,
) -> list[Fold]:
    strata: Array
    if classify:
        strata = response.astype(np.int32)
    else:
        strata = response.argsort(kind="stable").argsort() * max(1, len(response) // (2 * count))
        strata //= len(response)
    units = duplicates if groups is None else groups
    if units is None:
        units = np.arange(len(response))
    sizes = (
        [np.count_nonzero(np.bincount(units[strata == k])) for k in np.unique(strata)]
        if classify
        else []
    )
    if (
        groups is None
        and duplicates is not None
        and is_discrete_design(duplicates, response, sizes, count)
    ):
        return _counted_folds(count, response, classify, None, None, seed)
    available = int(min(sizes) if classify else units.max() + 1)
    if available < (2 if classify else 3):
        noun = "samples" if groups is None else "groups"
        need = f"2 {noun} in each class" if classify else f"3 {noun}"
        raise ValueError(
            f"Cross-validation needs at least {need}, but got {available} "
            f"({len(response)} samples in all). {_WAY_OUT} to fit without it."
        )
    count = min(count, available)
    if groups is not None and groups.max() < _MANY_GROUPS:
        splitter = StratifiedGroupKFold if classify else GroupKFold
        return list(splitter(count, shuffle=True, random_state=seed).split(strata, strata, groups))
    unit_strata = np.zeros(units.max() + 1, int)
    unit_strata[units] = strata
    if np.bincount(unit_strata).min() < count and not classify:
        unit_strata[:] = 0
    splits = StratifiedKFold(count, shuffle=True, random_state=seed).split(unit_strata, unit_strata)
    fold = np.empty(len(unit_strata), np.int32)
    for k, (_, test) in enumerate(splits):
        fold[test] = k
    fold = fold[units]
    return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(count)]
