"""Values as JSON, with their arrays' bytes kept apart."""

import datetime
from collections.abc import Callable
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd

from smmk.saving import schema

# Labels that their text restores exactly. A datetime is a date too, so it comes first.
_AS_TEXT: dict[str, tuple[type, Any]] = {
    "datetime": (datetime.datetime, datetime.datetime.fromisoformat),
    "date": (datetime.date, datetime.date.fromisoformat),
    "time": (datetime.time, datetime.time.fromisoformat),
    "decimal": (Decimal, Decimal),
    "uuid": (UUID, UUID),
}
_SHARED = ("array", "record")
_PANDAS_LABELS = (
    pd.Timestamp,
    datetime.timedelta,
    pd.Period,
    pd.Interval,
    np.datetime64,
    np.timedelta64,
)


def encode(value: Any, data: list[np.ndarray], seen: dict[int, tuple[int, Any]]) -> Any:
    """JSON for `value`. Each container becomes a list that starts with its kind.

    An array or record that recurs, as landmarks do in each class, is written once.
    """
    if id(value) in seen:
        return ["again", seen[id(value)][0]]
    node = _encode_new(value, data, seen)
    if isinstance(node, list) and node[0] in _SHARED:
        seen[id(value)] = len(seen), value  # holding it keeps its id from being used again
    return node


def _encode_new(value: Any, data: list[np.ndarray], seen: dict[int, tuple[int, Any]]) -> Any:
    def each(items: Any) -> list:
        return [encode(item, data, seen) for item in items]

    if isinstance(value, np.generic) and value.dtype.kind in "biufUS":
        value = value.item()
    if value is None or isinstance(value, (bool, int, float, str)):
        return value
    if isinstance(value, np.ndarray):
        if value.dtype.kind in "OT":
            return ["objects", each(value)]
        start = sum(len(part) for part in data)
        data += [
            np.ascontiguousarray(value).reshape(-1).view(np.uint8),
            np.zeros(-value.nbytes % 16, np.uint8),
        ]
        return ["array", value.dtype.str, list(value.shape), start]
    if value is pd.NA or value is pd.NaT:
        return None
    if isinstance(value, bytes):
        return ["bytes", value.hex()]
    if isinstance(value, _PANDAS_LABELS):
        return ["label", encode(pd.Index([value]), data, seen)]
    for kind, (cls, _) in _AS_TEXT.items():
        if isinstance(value, cls):
            return ["text", kind, str(value)]
    if isinstance(value, (list, tuple, range)) and not schema.describe(value):
        return ["tuple" if isinstance(value, tuple) else "list", each(value)]
    if isinstance(value, dict):
        return ["dict", each(value), each(value.values())]
    if isinstance(value, pd.Index):
        kind, *parts = _index_parts(value)
        return ["labels", kind, each(parts), each(value.names)]
    if isinstance(value, pd.api.extensions.ExtensionArray):
        return encode(pd.Index(value), data, seen)
    if isinstance(value, pd.Series):
        return ["series", each([pd.Index(value), value.index])]
    if isinstance(value, pd.DataFrame):
        columns = [column.to_numpy() for _, column in value.items()]
        return ["frame", each([value.index, list(value.columns)]), each(columns)]
    if (record := schema.describe(value)) is not None:
        return ["record", record[0], dict(zip(record[1], each(record[1].values()), strict=True))]
    raise TypeError(
        f"Cannot save {value!r}: a saved file holds data, never code. "
        "Use pickle for a model with its own kernel function or label type."
    )


def _index_parts(index: pd.Index) -> tuple:
    """The kind of index, then the plain parts from which `_INDEXES` builds it again."""
    if isinstance(index, pd.RangeIndex):
        return "range", index.start, index.stop, index.step
    if isinstance(index, pd.MultiIndex):
        return "multi", [index.get_level_values(k) for k in range(index.nlevels)]
    if isinstance(index, pd.CategoricalIndex):
        return "categorical", index.codes, index.categories, index.ordered
    if isinstance(index, pd.IntervalIndex):
        return "interval", index.left, index.right, index.closed
    if isinstance(index, pd.PeriodIndex):
        return "period", index.asi8, index.freqstr
    if isinstance(index, pd.DatetimeIndex) and index.tz is not None:
        return "zoned", index.tz_convert(None), _zone_name(index.tz)
    if isinstance(index.dtype, np.dtype):
        return "plain", index.to_numpy(), None
    return "plain", index.to_numpy(object), str(index.dtype)


def _zone_name(zone: datetime.tzinfo) -> str:
    """A zone without a standard name is saved as UTC, which keeps the instants."""
    if (offset := zone.utcoffset(None)) is not None:
        return str(datetime.timezone(offset))
    return getattr(zone, "key", None) or getattr(zone, "zone", "UTC")


def _plain_index(values: np.ndarray, dtype: str | None) -> pd.Index:
    if dtype and dtype.endswith("[pyarrow]"):  # not every such type can be built from its name
        return pd.Index(values, tupleize_cols=False).infer_objects()
    return pd.Index(values, dtype or values.dtype, tupleize_cols=False)


_INDEXES: dict[str, Any] = {
    "range": pd.RangeIndex,
    "multi": pd.MultiIndex.from_arrays,
    "categorical": lambda *parts: pd.CategoricalIndex(pd.Categorical.from_codes(*parts)),
    "interval": pd.IntervalIndex.from_arrays,
    "period": lambda ordinals, freq: pd.PeriodIndex.from_ordinals(ordinals, freq=freq),
    "zoned": lambda instants, zone: instants.tz_localize("UTC").tz_convert(zone),
    "plain": _plain_index,
}


def is_plain(value: Any) -> bool:
    try:
        encode(value, [], {})
    except TypeError:
        return False
    return True


def decode(node: Any, data: bytearray, build: Callable[[str, dict], Any], seen: list) -> Any:
    value = _decode_node(node, data, build, seen)
    if isinstance(node, list) and node[0] in _SHARED:
        seen.append(value)
    return value


def _decode_node(node: Any, data: bytearray, build: Callable[[str, dict], Any], seen: list) -> Any:
    def each(items: Any) -> list:
        return [decode(item, data, build, seen) for item in items]

    match node:
        case None | bool() | int() | float() | str():
            return node
        case ["array", str(dtype), list(shape), int(start)] if dtype[1:2] in tuple("biufUSMm"):
            return np.ndarray(shape, dtype, data, start)
        case ["again", int(number)]:
            return seen[number]
        case ["objects", items]:
            return np.fromiter(each(items), object)
        case ["bytes", str(digits)]:
            return bytes.fromhex(digits)
        case ["label", index]:
            return decode(index, data, build, seen)[0]
        case ["text", str(kind), str(text)]:
            return _AS_TEXT[kind][1](text)
        case ["labels", str(kind), parts, names]:
            return _INDEXES[kind](*each(parts)).set_names(each(names))
        case ["series", parts]:
            return pd.Series(*each(parts))
        case ["list", items]:
            return each(items)
        case ["tuple", items]:
            return tuple(each(items))
        case ["dict", keys, values]:
            return dict(zip(each(keys), each(values), strict=True))
        case ["index", items, names]:  # format 1
            index = pd.Index(decode(items, data, build, seen))
            return index.set_names(each(names)) if index.nlevels == len(names) else index
        case ["frame", axes, columns]:
            index, names = each(axes)
            return pd.DataFrame(dict(zip(names, each(columns), strict=True)), index=index)
        case ["record", name, dict(items)]:
            return build(name, dict(zip(items, each(items.values()), strict=True)))
    raise ValueError("unknown content")
