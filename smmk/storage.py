"""The saved format: a zip of JSON and plain arrays, described in docs/limits.md.

Reading builds only the records in `_RECORDS`, so a file can run no code.
"""

import datetime
import json
import os
import shutil
import zipfile
from dataclasses import fields
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import IO, Any
from uuid import UUID, uuid4

import numpy as np
import pandas as pd

from smmk import scorers
from smmk.designs.spaces import Setting
from smmk.inference.results import Bootstrap, CrossValidation, PermutationTest
from smmk.inputs.covariates import CovariateCode
from smmk.inputs.matrices import Layout
from smmk.kernels import MatrixKernel, VectorKernel
from smmk.ladder import Ladder
from smmk.limits import MAX_FILE_BYTES, check_bytes
from smmk.losses import Warp
from smmk.model import Member, Model
from smmk.state import State
from smmk.tuning.tuner import Tuned, Validation

FORMAT_VERSION = 2

_RECORDS: dict[str, Any] = {
    record.__name__: record
    for record in (
        *(State, Layout, CovariateCode, Tuned, Validation, Model, Member, Ladder, Setting, Warp),
        *(scorers.LinearScorer, scorers.KernelScorer, scorers.EntryScorer),
        *(scorers.LandmarkSide, scorers.SampleSide, MatrixKernel, VectorKernel),
        *(Bootstrap, PermutationTest, CrossValidation),
    )
}


# Labels that their text restores exactly. A datetime is a date too, so it comes first.
_AS_TEXT: dict[str, tuple[type, Any]] = {
    "datetime": (datetime.datetime, datetime.datetime.fromisoformat),
    "date": (datetime.date, datetime.date.fromisoformat),
    "time": (datetime.time, datetime.time.fromisoformat),
    "decimal": (Decimal, Decimal),
    "uuid": (UUID, UUID),
}
_PANDAS_LABELS = (
    pd.Timestamp,
    datetime.timedelta,
    pd.Period,
    pd.Interval,
    np.datetime64,
    np.timedelta64,
)


def _encode(value: Any, data: list[np.ndarray]) -> Any:
    """JSON for `value`. Each container becomes a list that starts with its kind."""

    def each(items: Any) -> list:
        return [_encode(item, data) for item in items]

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
        return ["label", _encode(pd.Index([value]), data)]
    for kind, (cls, _) in _AS_TEXT.items():
        if isinstance(value, cls):
            return ["text", kind, str(value)]
    if isinstance(value, (list, tuple, range)):
        return ["tuple" if isinstance(value, tuple) else "list", each(value)]
    if isinstance(value, dict):
        return ["dict", each(value), each(value.values())]
    if isinstance(value, pd.Index):
        kind, *parts = _index_parts(value)
        return ["labels", kind, each(parts), each(value.names)]
    if isinstance(value, pd.Series):
        return ["series", each([pd.Index(value), value.index])]
    if isinstance(value, pd.DataFrame):
        columns = [column.to_numpy() for _, column in value.items()]
        return ["frame", each([value.index, list(value.columns)]), each(columns)]
    if _RECORDS.get(type(value).__name__) is type(value):
        items = {field.name: _encode(getattr(value, field.name), data) for field in fields(value)}
        return ["record", type(value).__name__, items]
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


_INDEXES: dict[str, Any] = {
    "range": pd.RangeIndex,
    "multi": pd.MultiIndex.from_arrays,
    "categorical": lambda *parts: pd.CategoricalIndex(pd.Categorical.from_codes(*parts)),
    "interval": pd.IntervalIndex.from_arrays,
    "period": lambda ordinals, freq: pd.PeriodIndex.from_ordinals(ordinals, freq=freq),
    "zoned": lambda instants, zone: instants.tz_localize("UTC").tz_convert(zone),
    "plain": lambda values, dtype: pd.Index(values, dtype or values.dtype, tupleize_cols=False),
}


def is_plain(value: Any) -> bool:
    try:
        _encode(value, [])
    except TypeError:
        return False
    return True


def _decode(node: Any, data: bytearray) -> Any:
    def each(items: list) -> list:
        return [_decode(item, data) for item in items]

    match node:
        case None | bool() | int() | float() | str():
            return node
        case ["array", str(dtype), list(shape), int(start)] if dtype[1:2] in tuple("biufUSMm"):
            return np.ndarray(shape, dtype, data, start)
        case ["objects", items]:
            return np.fromiter(each(items), object)
        case ["bytes", str(digits)]:
            return bytes.fromhex(digits)
        case ["label", index]:
            return _decode(index, data)[0]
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
        case ["index", items, names]:
            index = pd.Index(_decode(items, data))
            return index.set_names(each(names)) if index.nlevels == len(names) else index
        case ["frame", axes, columns]:
            index, names = each(axes)
            return pd.DataFrame(dict(zip(names, each(columns), strict=True)), index=index)
        case ["record", name, dict(items)]:
            return _RECORDS[name](**{key: _decode(item, data) for key, item in items.items()})
    raise ValueError("unknown content")


def write(stream: IO[bytes], content: Any) -> None:
    data: list[np.ndarray] = []
    header = {"format": "smmk", "version": FORMAT_VERSION, "content": _encode(content, data)}
    check_bytes(
        sum(map(len, data)), MAX_FILE_BYTES, "The saved model", "Use landmarks, or a lower H."
    )
    with zipfile.ZipFile(stream, "w") as archive:  # ZipInfo's fixed date makes files reproducible
        archive.writestr(zipfile.ZipInfo("model.json"), json.dumps(header))
        with archive.open(zipfile.ZipInfo("arrays.bin"), "w", force_zip64=True) as arrays:
            for part in data:
                arrays.write(part.data)


def write_file(path: str | os.PathLike[str], content: Any) -> None:
    """Write beside `path`, then rename, so that a failure leaves any old file whole."""
    target = Path(path).resolve()
    draft = target.with_name(f".{uuid4().hex}.tmp")
    try:
        mode = 0o600 if target.exists() else 0o666
        with open(draft, "xb", opener=partial(os.open, mode=mode)) as stream:
            if target.exists():  # before any content, so that a private model is never exposed
                if (group := target.stat().st_gid) != draft.stat().st_gid:
                    shutil.chown(draft, group=group)
                shutil.copystat(target, draft)
            write(stream, content)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def read(stream: IO[bytes]) -> Any:
    check_bytes(
        stream.seek(0, os.SEEK_END), MAX_FILE_BYTES, "Loading this file", "smmk did not write it."
    )
    try:
        with zipfile.ZipFile(stream) as archive:
            if any(entry.compress_type != zipfile.ZIP_STORED for entry in archive.infolist()):
                raise ValueError("compressed content")  # which could expand without bound
            header = json.loads(archive.read("model.json"))
            if header["format"] != "smmk":
                raise ValueError("another format")
            if header["version"] <= FORMAT_VERSION:
                return _decode(header["content"], bytearray(archive.read("arrays.bin")))
    except Exception as error:  # damage can surface as nearly any kind
        raise ValueError(
            f"This is not a saved smmk model, or it is damaged or truncated ({error})."
        ) from error
    raise ValueError(
        f"This model was saved in format {header['version']} by a newer smmk; this one reads up "
        f"to format {FORMAT_VERSION}. Upgrade smmk."
    )
