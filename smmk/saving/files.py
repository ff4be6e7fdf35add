"""The saved file: a zip of JSON and plain arrays."""

import errno
import json
import os
import shutil
import zipfile
from functools import partial
from pathlib import Path
from typing import IO, Any
from uuid import uuid4

import numpy as np

from smmk.runtime.limits import MAX_FILE_BYTES, check_bytes
from smmk.saving import format_1, format_2, schema
from smmk.saving.schema import FORMAT_VERSION
from smmk.saving.values import decode, encode


def write(stream: IO[bytes], content: Any) -> None:
    data: list[np.ndarray] = []
    header = {"format": "smmk", "version": FORMAT_VERSION, "content": encode(content, data, {})}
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
    if target.exists() and not (os.access(target, os.W_OK) and target.stat().st_mode & 0o222):
        raise PermissionError(errno.EACCES, "This file is read-only", str(path))
    try:
        mode = 0o600 if target.exists() else 0o666
        with open(draft, "xb", opener=partial(os.open, mode=mode)) as stream:
            if target.exists():  # before any content, so that a private model is never exposed
                _copy_permissions(target, draft)
            write(stream, content)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _copy_permissions(old: Path, new: Path) -> None:
    """Someone who is not in the old file's group cannot keep it. Their own group gains nothing."""
    if (group := old.stat().st_gid) != new.stat().st_gid:
        try:
            shutil.chown(new, group=group)
        except PermissionError:
            mode = old.stat().st_mode
            new.chmod(mode & 0o707 | mode & (mode << 3) & 0o070)
            return
    shutil.copystat(old, new)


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
            content, data = header["content"], bytearray(archive.read("arrays.bin"))
            if header["version"] == 1:
                return format_1.complete(decode(content, data, format_1.build, []))
            if header["version"] == 2:
                return decode(content, data, format_2.build, [])
            if header["version"] <= FORMAT_VERSION:
                return decode(content, data, schema.build, [])
    except Exception as error:  # damage can surface as nearly any kind
        raise ValueError(
            f"This is not a saved smmk model, or it is damaged or truncated ({error})."
        ) from error
    raise ValueError(
        f"This model was saved in format {header['version']} by a newer smmk; this one reads up "
        f"to format {FORMAT_VERSION}. Upgrade smmk."
    )
