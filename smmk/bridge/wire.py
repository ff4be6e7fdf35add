"""Plain data on its way to and from R.

A node is a list [kind, payload, dim, names] whose leaves are strings and raw bytes, which every
version of both hosts converts faithfully. R/R/wire.R is the other end.
"""

from typing import Any

import numpy as np
import pandas as pd


def _strings(raw: Any) -> list[str]:
    return bytes(raw).decode().split("\0")[:-1]


def _raw(strings: Any) -> bytearray:
    return bytearray("".join(str(s).replace("\0", "") + "\0" for s in strings).encode())


def _numbers(pieces: Any, shape: Any) -> Any:
    """The pieces of a d1 x d2 x n array hold whole matrices. They are laid out row by row, since a
    fit would otherwise copy them many times."""
    stacked = len(shape) == 3 and shape.all()
    each = (shape[1], shape[0]) if stacked else ()
    parts = [np.frombuffer(piece, float).reshape(-1, *each) for piece in pieces]
    values, first = np.empty((sum(map(len, parts)), *each[::-1])), 0
    target = values.swapaxes(1, 2) if stacked else values
    # R's NA is a signalling NaN, on which NumPy warns. Multiplying by one makes it quiet.
    with np.errstate(invalid="ignore"):
        for part in parts:
            np.multiply(part, 1.0, out=target[first : first + len(part)])
            first += len(part)
    return target.T


def decode(node: Any) -> Any:
    """A lone value without dimensions becomes a Python scalar; every kind of NA is missing."""
    kind, payload, dim, names = node
    if kind in ("null", "raw"):
        return bytes(payload) if kind == "raw" else None
    if kind in ("dates", "durations"):
        days = np.round(np.atleast_1d(decode(payload)) * 86_400e6).astype("timedelta64[us]")
        return days + np.datetime64(0, "us") if kind == "dates" else days
    if kind in ("list", "frame", "factor"):
        items = [decode(item) for item in payload]
        if kind == "factor":
            codes = np.nan_to_num(np.atleast_1d(items[0])).astype(int) - 1
            return pd.Categorical.from_codes(codes, np.atleast_1d(items[1]), items[2])
        if kind == "frame":
            columns = [c if isinstance(c, pd.Categorical) else np.atleast_1d(c) for c in items]
            return pd.DataFrame(dict(zip(_strings(names), columns, strict=True)))
        return dict(zip(_strings(names), items, strict=True)) if len(names) else items
    shape = np.frombuffer(dim, np.int32)
    if kind == "character":
        values = np.array(_strings(payload[0]), object)
        values[np.frombuffer(payload[1], bool)] = None
    else:
        values = _numbers(payload, shape)
        if kind == "logical" and not np.isnan(values).any():
            values = values.astype(bool)
    if len(shape):
        return values.reshape(shape, order="F")
    return values.item() if values.size == 1 else values


def encode(value: Any) -> list:
    none = bytearray()
    if value is None or isinstance(value, bytes):
        return ["null" if value is None else "raw", bytearray(value or b""), none, none]
    if isinstance(value, (pd.DataFrame, dict)):
        kind = "list" if isinstance(value, dict) else "frame"
        return [kind, [encode(item) for _, item in value.items()], none, _raw(value.keys())]
    if isinstance(value, list) and not (value and all(isinstance(item, str) for item in value)):
        return ["list", [encode(item) for item in value], none, none]
    array = np.asarray(value)
    dim = bytearray(np.array(array.shape, np.int32)) if array.ndim > 1 else none
    flat = array.ravel(order="F")
    if array.dtype.kind in "biuf":
        kind = "logical" if array.dtype == bool else "double"
        return [kind, bytearray(flat.astype(float, copy=False)), dim, none]
    return ["character", [_raw(flat), bytearray(pd.isna(flat))], dim, none]
