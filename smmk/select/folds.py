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

from smmk.data.copies import crossed, is_discrete_design, with_copies_together
from smmk.data.labels import keys_of
from smmk.response.base import Response
from smmk.response.sample import Fold, Sample
from smmk.runtime.arrays import Array
from smmk.select.constants import DEFAULT_FOLDS, ENOUGH_HELD_OUT, ENOUGH_OF_A_CLASS

_NEVER_HELD_OUT = -1  # as a fold label, as in PredefinedSplit
_MANY_GROUPS = 2000  # the stratified splitter is slow on more
_RANDOM = LeaveOneOut, RepeatedKFold, RepeatedStratifiedKFold, ShuffleSplit, StratifiedShuffleSplit
_WAY_OUT = "Fix every choice (rank, lam, loss and, for a ladder, H and directions='separate')"


@dataclass(frozen=True)
class GivenSamples:
    """The user's samples, to which given folds refer.

    `kept` has the position of each sample of the fit among them. One of weight zero is not there,
    and a line of a table of counts is there many times.
    """

    y: Array
    groups: Array | None
    kept: Array


def make_folds(
    cv: Any,
    y: Array,
    response: Response,
    groups: Array | None,
    duplicates: Array | None,
    seed: int,
    given: GivenSamples | None = None,
    outer: bool = False,
) -> list[Fold]:
    """Folds from a count, a splitter, fold labels or (train, test) pairs.

    `duplicates` labels the samples that are copies; counted folds keep them together. `outer`
    folds judge a whole fit, rather than tune it.
    """
    categories = response.categories(y)
    if is_counted(cv):
        folds = _counted_folds(int(cv or DEFAULT_FOLDS), y, response, groups, duplicates, seed)
        folds = [fold for fold in folds if len(fold[1])]  # uneven groups can leave one empty
        if cv is None:
            enough = max(
                ENOUGH_HELD_OUT, ENOUGH_OF_A_CLASS * len(y) / np.bincount(categories).min()
            )
            if response.outputs is not None:  # each sample then has a score for every class
                enough /= len(response.outputs)
            folds = folds[: max(2, int(np.ceil(enough / len(folds[0][1]))))]
    else:
        folds = _given_folds(cv, given or GivenSamples(y, groups, np.arange(len(y))))
    # A link is scored on samples that did not shape it, so it needs two parts.
    if len(folds) == 1 and not outer:
        folds = [(folds[0][0], folds[0][1][half::2]) for half in (0, 1)]
    for train, test in folds:
        if not len(train) or not len(test) or _lacks_variety(y, categories, train):
            raise ValueError(
                "A fold is empty, or its training part lacks a class or has only one value. "
                f"Use other folds, or: {_WAY_OUT}."
            )
        if groups is not None and np.isin(groups[test], groups[train]).any():
            raise ValueError("cv splits a group between folds. Use an integer or a group splitter.")
    return folds


def _lacks_variety(y: Array, categories: Array, train: Array) -> bool:
    counts = np.bincount(categories[train], minlength=categories.max() + 1)
    return not counts.all() or np.ptp(y[train]) == 0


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
    for key in (sample.y, *sample.covariates.T[1:], *([] if groups is None else [groups])):
        cells = crossed(cells, key)
    n_equal = cells.max() + 1
    for rows in chain(*folds):
        cells = crossed(cells, np.bincount(rows, minlength=len(cells)))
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


def is_counted(cv: Any) -> bool:
    return cv is None or isinstance(cv, Integral)


def _given_folds(cv: Any, given: GivenSamples) -> list[Fold]:
    n = len(given.y)
    if _is_fold_labels(cv):
        codes, names = pd.factorize(np.asarray(cv, object).ravel())
        held = [k for k, key in enumerate(keys_of(names)[0]) if key != _NEVER_HELD_OUT]
        if len(codes) != n or codes.min() < 0 or len(names) < 2:
            raise ValueError(f"cv must give each of the {n} samples one of at least two folds.")
        splits: Any = [(np.flatnonzero(codes != k), np.flatnonzero(codes == k)) for k in held]
    else:
        if isinstance(cv, PredefinedSplit) and len(cv.test_fold) != n:
            raise ValueError(f"cv has folds for {len(cv.test_fold)} samples, not {n}.")
        splits = check_cv(cv).split(given.y, given.y, given.groups)
    counts = np.bincount(given.kept, minlength=n)
    starts = np.cumsum(counts) - counts

    def in_fit(positions: Any) -> Array:
        positions = np.arange(n)[positions]
        times = counts[positions]
        return np.repeat(starts[positions] - np.cumsum(times) + times, times) + np.arange(
            times.sum()
        )

    try:
        folds = [(in_fit(train), in_fit(test)) for train, test in splits]
    except IndexError:
        raise ValueError(f"cv must hold pairs of positions among the {n} samples.") from None
    folds = [(train, test) for train, test in folds if len(test)]  # or all its weights are zero
    if not folds:
        raise ValueError("cv holds out no samples. A generator of folds can be used only once.")
    return folds


def _is_fold_labels(cv: Any) -> bool:
    if isinstance(cv, str) or not hasattr(cv, "__len__"):
        return False
    first = next(iter(cv), 0)
    return not isinstance(first, (tuple, list)) and np.size(first) == 1


def fold_names(cv: Any, groups: Any, firsts: list) -> pd.Index:
    """The user's name for each fold, or else its number. `firsts` has a sample of each."""
    labels = cv.test_fold if isinstance(cv, PredefinedSplit) else cv
    if isinstance(cv, LeaveOneGroupOut):
        labels = groups
    if not _is_fold_labels(labels):
        return pd.RangeIndex(len(firsts), name="fold")
    return pd.Index(np.asarray(labels, object).ravel()[firsts], name="fold").infer_objects()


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


def _counted_folds(
    count: int,
    y: Array,
    response: Response,
    groups: Array | None,
    duplicates: Array | None,
    seed: int,
) -> list[Fold]:
    strata, categories = response.strata(y, count), response.categories(y)
    if duplicates is not None and is_discrete_design(duplicates, y):
        duplicates = None
    units = duplicates if groups is None else with_copies_together(groups, duplicates, 2 * count)
    if units is None:
        units = np.arange(len(y))
    sizes = [np.count_nonzero(np.bincount(units[categories == k])) for k in np.unique(categories)]
    available, needed = int(min(sizes)), 2 if len(sizes) > 1 else 3
    if available < needed and groups is None and duplicates is not None:
        return _counted_folds(count, y, response, None, None, seed)  # too few to keep apart
    if available < needed:
        noun = "samples" if groups is None else "groups"
        need = f"{needed} {noun} in each class" if len(sizes) > 1 else f"{needed} {noun}"
        raise ValueError(
            f"Cross-validation needs at least {need}, but got {available} "
            f"({len(y)} samples in all). {_WAY_OUT} to fit without it."
        )
    count = min(count, available)
    if groups is not None and groups.max() < _MANY_GROUPS:
        splitter = StratifiedGroupKFold if len(sizes) > 1 else GroupKFold
        return list(splitter(count, shuffle=True, random_state=seed).split(y, categories, units))
    unit_strata = np.zeros(units.max() + 1, int)
    unit_strata[units] = strata
    if np.bincount(unit_strata).min() < count:
        unit_strata[:] = 0
    splits = StratifiedKFold(count, shuffle=True, random_state=seed).split(unit_strata, unit_strata)
    fold = np.empty(len(unit_strata), np.int32)
    for k, (_, test) in enumerate(splits):
        fold[test] = k
    fold = fold[units]
    return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(count)]
