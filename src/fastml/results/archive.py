"""The container of a saved fit: a zip file of one JSON document and NumPy arrays.

docs/saving.md specifies the format. Nothing here can run code: arrays of objects are never read.
"""

import io
import json
import math
import os
import uuid
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

from .._types import Array
from ..errors import InputError, a_kind

FORMAT = "fastml fit"
VERSION = 1  # raised whenever an earlier release would misread a new file
_DOCUMENT = "fit.json"
_ZIP_SIGNATURE = b"PK\x03\x04"


def as_path(path: object) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"The path must be text or a pathlib.Path, not {a_kind(path)}.")
    return Path(path).expanduser()


def write_archive(path: Path, document: Mapping[str, Any], arrays: Sequence[Array]) -> None:
    """Write beside the target and then rename, so that it is the old file or the whole new one."""
    text = json.dumps({"format": FORMAT, "version": VERSION, **document}, allow_nan=False)
    target = path.resolve()  # through a link, so that the link stays one
    partial = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with open(partial, "xb") as file:
            # A bare ZipInfo has a fixed date, so that one fit always gives the same bytes.
            with zipfile.ZipFile(file, "w") as archive:
                archive.writestr(zipfile.ZipInfo(_DOCUMENT), text)
                for number, array in enumerate(arrays):
                    content = io.BytesIO()
                    npy.write_array(content, array, version=(1, 0), allow_pickle=False)
                    archive.writestr(zipfile.ZipInfo(_array_name(number)), content.getbuffer())
            file.flush()
            os.fsync(file.fileno())
        if target.is_file():
            partial.chmod(target.stat().st_mode)
        os.replace(partial, target)
    except OSError as error:
        raise type(error)(error.errno, error.strerror, str(path)) from None
    finally:
        partial.unlink(missing_ok=True)


def read_archive(path: Path) -> tuple[dict[str, Any], list[Array]]:
    with open(path, "rb") as file:
        start = file.read(len(_ZIP_SIGNATURE))
        if not _ZIP_SIGNATURE.startswith(start):
            raise _foreign(path)
        try:
            with zipfile.ZipFile(file) as archive:
                if _DOCUMENT not in archive.namelist():
                    raise _foreign(path)
                document = json.loads(_member(archive, _DOCUMENT))
                _check_version(path, document)
                count = len(archive.namelist()) - 1
                return document, [_array(_member(archive, _array_name(n))) for n in range(count)]
        except InputError:
            raise
        except Exception as error:  # zipfile alone has a dozen kinds for bytes that make no sense
            raise damaged(path) from error


def damaged(path: Path) -> InputError:
    return InputError(f"{str(path)!r} is truncated or damaged. Copy or save the fit again.")


def _foreign(path: Path) -> InputError:
    return InputError(f"{str(path)!r} is not a file that fit.save wrote.")


def _check_version(path: Path, document: Any) -> None:
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise _foreign(path)
    if document["version"] > VERSION:
        raise InputError(
            f"{str(path)!r} was saved in format {document['version']} by a newer release of "
            f"fastml ({document.get('release')}). This one reads up to {VERSION}. Upgrade it."
        )


def _array_name(number: int) -> str:
    return f"arrays/{number}.npy"


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    """Members are not compressed, so a small file cannot unpack into a huge one."""
    if archive.getinfo(name).compress_type != zipfile.ZIP_STORED:
        raise ValueError(f"{name} is compressed")
    return archive.read(name)


def _array(content: bytes) -> Array:
    stream = io.BytesIO(content)
    npy.read_magic(stream)
    shape, _, dtype = npy.read_array_header_1_0(stream)
    if math.prod(shape) * dtype.itemsize != len(content) - stream.tell():
        raise ValueError("an array's size does not match its shape")
    array = np.load(io.BytesIO(content), allow_pickle=False)
    return array.astype(array.dtype.newbyteorder("="), copy=False)
