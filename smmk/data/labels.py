"""The one rule for labels: two things are paired by label if both have labels, else by position.

docs/inputs.md states it for users. The numbers 0, 1, 2, ... in order are labels like any others,
but pandas also gives them to data that have none, so they go by position against unrelated labels.
"""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from smmk.runtime.arrays import Array

Names = list[str] | None

# A number as Python or R prints it. "007" and "1.10" are names, unlike "7" and "1.1".
_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.0|\.\d*[1-9])?(e[+-]\d\d)?")
_ROUNDING = 1e-6  # of the largest label; single precision loses less than this
_OF_A_STEP = 0.01  # of the distance between two neighbouring labels, which rounding stays below
_STRANGERS_SHOWN = 5


def names_of(labels: pd.Index | None) -> Names:
    return None if labels is None else [str(label) for label in labels]


def _key(label: Any) -> str | int | float:
    text = str(label)
    if not (match := _NUMBER.fullmatch(text)):
        return text.removesuffix(" 00:00:00")  # a date is the same day as its midnight
    if not match[2] and not match[3]:
        return int(text)
    number = float(text)
    return int(number) if number.is_integer() else number


def keys_of(*sides: Any, distinct: Any = None) -> list[pd.Index]:
    """Each side's labels, in a form in which the same label is equal on every side.

    1, 1.0 and "1" are one label, as a trip through a file may make them. So are numbers that
    differ only by rounding, unless one side has both; or, if it is given, `distinct` does.
    """
    if all(getattr(side, "dtype", None) == np.int64 for side in sides):
        return [pd.Index(side) for side in sides]
    keys = [[_key(label) for label in side] for side in sides]
    if any(isinstance(key, float) for side in keys for key in side):
        same = _rounded_alike(keys, keys if distinct is None else keys_of(distinct))
        keys = [[same.get(key, key) for key in side] for side in keys]
    return [pd.Index(side, object) for side in keys]


def _rounded_alike(sides: list[list], distinct: Sequence) -> dict:
    """A map from each number to the one that stands for it and for its other roundings."""
    numbers = sorted({key for side in sides for key in side if not isinstance(key, str)})
    steps = [
        np.diff(np.unique([float(key) for key in side if not isinstance(key, str)]))
        for side in distinct
    ]
    least_step = np.concatenate(steps).min(initial=np.inf)
    reach = min(_ROUNDING * max(-numbers[0], numbers[-1]), _OF_A_STEP * least_step)
    same, first = {}, numbers[0]
    for number in numbers:
        both_whole = isinstance(number, int) and isinstance(first, int)
        first = number if number - first > reach or both_whole else first
        same[number] = first
    return same


def is_numbering(labels: Any) -> bool:
    """Whether the labels are 0, 1, 2, ... in order, as numbers or as their text."""
    if isinstance(labels, pd.RangeIndex):
        return labels.equals(pd.RangeIndex(len(labels)))
    return all(_key(label) == k for k, label in enumerate(labels))


def are_whole_numbers(labels: Any) -> bool:
    return all(isinstance(_key(label), int) for label in labels)


def has_numbers(labels: Any) -> bool:
    """Whether any label is a number, or the text of one."""
    return any(not isinstance(_key(label), str) for label in labels)


def same_labels(first: Any, second: Any) -> bool:
    """Whether they are the same labels in the same order."""
    if isinstance(first, pd.Index) and isinstance(second, pd.Index) and first.equals(second):
        return True
    return len(first) == len(second) and pd.Index.equals(*keys_of(first, second))


def find(keys: Any, labels: Any, what: str) -> Array:
    """The position of each key among the labels, or -1. `what` names the labels in messages."""
    if same_labels(keys, labels):
        return np.arange(len(labels))
    wanted, known = keys_of(keys, labels)
    if not known.is_unique:
        repeated = pd.Index(labels)[known.duplicated()].tolist()[0]
        raise ValueError(
            f"{what} has the label {repeated!r} more than once, so it cannot be matched."
        )
    return known.get_indexer(wanted)


def places_in(labels: Any, fitted: Any, what: str) -> Array | None:
    """Where each of some rows (or columns) belongs among those of a fit; None to go by position.

    The fit may have more. A label that it lacks is refused.
    """
    if labels is None:
        return None
    if fitted is None:
        _refuse_shuffled_numbering(labels, what)
        return None
    places = find(labels, fitted, "The fit")
    if (places >= 0).all():
        return places
    numbered = is_numbering(labels) or is_numbering(fitted)
    if numbered and not (are_whole_numbers(labels) and are_whole_numbers(fitted)):
        return None
    strangers = [str(label) for label in pd.Index(labels)[places < 0][:_STRANGERS_SHOWN]]
    raise ValueError(
        f"The {what} do not match by name: the fit had no {', '.join(map(repr, strangers))}. "
        "To match by position, pass arrays."
    )


def order_of_features(labels: Any, fitted: Any, what: str) -> Array | slice:
    """The order that gives a table's columns those of a fit, which had as many.

    Features are not visits or times, so any other labels may stand for 0, 1, 2, ...
    """
    if labels is not None and fitted is not None and (is_numbering(labels) or is_numbering(fitted)):
        given, wanted = keys_of(labels, fitted)
        labels = labels if set(given) == set(wanted) else None
    places = places_in(labels, fitted, f"{what} and those of the fit")
    if places is not None and len(np.unique(places)) < len(places):
        raise ValueError(
            f"The {what} cannot be matched to those of the fit, as some labels repeat."
        )
    return slice(None) if places is None or (np.diff(places) > 0).all() else places.argsort()


def _refuse_shuffled_numbering(labels: Any, what: str) -> None:
    if not is_numbering(labels) and set(keys_of(labels)[0]) == set(range(len(labels))):
        raise ValueError(
            f"The {what} cannot be matched: one has the labels 0 to {len(labels) - 1} out of "
            "order, and the other has none. Label both, or neither."
        )


def lines_for(
    wanted: pd.Index, labels: pd.Index, name: str, noun: str, ordered: bool = True
) -> Array | None:
    """Which line of the argument `name` describes each wanted item; None to go by position.

    It may describe more items. Only items that came `ordered` can go by position; those of a long
    table do not. `noun` says what an item is, such as a sample or a row.
    """
    lines = find(wanted, labels, name)
    one_each = len(labels) == len(wanted)
    if (lines >= 0).all():
        if ordered and one_each and is_numbering(labels) and not is_numbering(wanted):
            raise unclear_order(name, f"the {noun}s")  # reset_index may have left its numbers
        return lines
    if ordered and (is_numbering(labels) or (one_each and is_numbering(wanted))):
        return None
    raise ValueError(
        f"{name} has nothing for the {noun} {wanted[lines < 0].tolist()[0]!r}. Index it by the "
        f"{noun}s' labels" + (" or, to match by position, pass an array." if ordered else ".")
    )


def unclear_order(name: str, other: str) -> ValueError:
    return ValueError(
        f"{name} and {other} have the same index in different orders, so it is unclear how "
        "they pair up. Put them in one order with .loc, or pass arrays to pair them by position."
    )


def positions_of(keys: Any, labels: pd.Index | None, size: int, what: str) -> Array:
    """Where each key stands. Integers are positions only if none of the labels is a number."""
    keys = _key_array(keys, labels)
    if are_positions(keys, labels):
        positions = keys.astype(np.int64)
    elif labels is None:
        raise ValueError(f"Give each {what} as an integer position, not {keys.dtype}.")
    else:
        codes, distinct = pd.factorize(keys.ravel(), use_na_sentinel=False)
        positions = find(pd.Index(distinct), labels, "The fit")[codes].reshape(keys.shape)
    unknown = keys[(positions < 0) | (positions >= size)]
    if unknown.size:
        raise ValueError(f"There is no {what} {unknown.tolist()[0]!r} among the {size} of the fit.")
    return positions


def are_positions(keys: Any, labels: pd.Index | None) -> bool:
    integers = pd.api.types.infer_dtype(np.ravel(_key_array(keys, labels))) in ("integer", "empty")
    return integers and (labels is None or not has_numbers(labels))


def _key_array(keys: Any, labels: pd.Index | None) -> Array:
    """NumPy would turn mixed keys into text, and the tuples of a MultiIndex into a second axis."""
    if hasattr(keys, "dtype"):
        return np.asarray(keys)
    if isinstance(labels, pd.MultiIndex):
        if isinstance(keys, tuple):
            return np.fromiter([keys], object).reshape(())
        if isinstance(keys, list) and all(isinstance(key, tuple) for key in keys):
            return np.fromiter(keys, object)
    return np.array(keys, object)


def union_of(sides: Sequence[pd.Index]) -> tuple[pd.Index, list[Array]]:
    """Every label of any side, and where each side's labels stand among them.

    They are in the order of the first side that has them all, or else in their natural order.
    """
    if len(sides) == 1:
        return sides[0], [np.arange(len(sides[0]))]
    keys = keys_of(*sides)
    joined, joined_keys = sides[0].append(list(sides[1:])), keys[0].append(keys[1:])
    first = ~joined_keys.duplicated()
    labels, known = joined[first], joined_keys[first]
    whole = [k for k, own in enumerate(keys) if len(own) == len(known) and own.is_unique]
    if whole:
        labels, known = sides[whole[0]], keys[whole[0]]
    else:
        order = natural_order(labels)
        labels, known = labels[order], known[order]
    return labels, [known.get_indexer(own) for own in keys]


def natural_order(labels: pd.Index) -> Array:
    """Numbers, times and categories in their own order, and "week 2" before "week 10"."""
    if pd.api.types.infer_dtype(labels) not in ("string", "mixed", "mixed-integer"):
        return labels.argsort()

    def key(position: int) -> list:
        parts = re.split(r"((?:^-)?\d+(?:\.\d+)?)", str(labels[position]))
        return [float(part) if k % 2 else part for k, part in enumerate(parts)]

    return np.array(sorted(range(len(labels)), key=key), int)


def order_as_rows(rows: Any, columns: Any) -> Array | None:
    """If the columns are the rows in another order, the column that goes with each row."""
    if rows is None or columns is None or len(rows) != len(columns):
        return None
    of_rows, of_columns = keys_of(rows, columns)
    if of_rows.equals(of_columns) or not (of_rows.is_unique and of_columns.is_unique):
        return None
    order = of_columns.get_indexer(of_rows)
    return order if (order >= 0).all() else None
