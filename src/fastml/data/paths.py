"""Which files a path, a folder, a pattern or a list means, and in what order."""

import glob
import os
import re
from collections.abc import Sequence
from itertools import takewhile
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.dataset as ds
from pyarrow import fs

from ..errors import InputError

_DIGITS = re.compile(r"([0-9]+)")
_NO_KEY = "__HIVE_DEFAULT_PARTITION__"  # the folder of the rows whose key is missing


def natural(path: str) -> list[Any]:
    """A sort key under which part.2 comes before part.10."""
    return [int(piece) if i % 2 else piece for i, piece in enumerate(_DIGITS.split(path))]


def in_reading_order(paths: Sequence[str]) -> list[int]:
    """The places of listed paths. They keep their order, unless they differ in just one number."""
    keys = [natural(path) for path in paths]
    if len({tuple(key[::2]) for key in keys}) == 1:
        varying = [len(set(piece)) > 1 for piece in zip(*keys, strict=True)]
        if sum(varying) == 1:
            return sorted(range(len(keys)), key=keys.__getitem__)
    return list(range(len(keys)))


def _expand(given: str) -> tuple[Any, list[str]]:
    path = os.path.expanduser(given)
    if "://" in path:
        filesystem, path = fs.FileSystem.from_uri(path)
        matches = [path]
    else:
        filesystem = fs.LocalFileSystem()
        matches = [path] if os.path.exists(path) else glob.glob(path, recursive=True)
        matches = [os.path.abspath(match).replace(os.sep, "/") for match in matches]
    if not matches:
        reason = "no file matches it" if glob.has_magic(path) else "it does not exist"
        raise InputError(f"Cannot read {given!r}: {reason}.")
    # With a schema given, Arrow lists the files and opens none. It skips _SUCCESS and the like.
    listed = (ds.dataset(each, pa.schema([]), "parquet", filesystem).files for each in matches)
    files = sorted({file for each in listed for file in each}, key=lambda f: (natural(f), f))
    if not files:
        raise InputError(f"The folder {given!r} holds no Parquet files.")
    return filesystem, files


def find_files(given: Any) -> tuple[Any, list[str], str]:
    """The file system, the files in reading order, and the folder that partitions lie under."""
    entries = given if isinstance(given, list | tuple) else [given]
    if not all(isinstance(entry, str | os.PathLike) for entry in entries):
        raise InputError("The list of data mixes paths with frames. Pass one kind.")
    names = [os.fspath(entry) for entry in entries]
    systems, lists = zip(*(_expand(names[i]) for i in in_reading_order(names)), strict=True)
    if any(not system.equals(systems[0]) for system in systems):
        raise InputError("The paths lie on different file systems. Pass files from one.")
    files = [file for each in lists for file in each]
    if len(set(files)) < len(files):
        twice = next(file for i, file in enumerate(files) if file in files[:i])
        raise InputError(f"The paths give {twice!r} twice, so its rows would count twice.")
    folders = zip(*(file.split("/")[:-1] for file in files), strict=False)
    root = "/".join(same[0] for same in takewhile(lambda each: len(set(each)) == 1, folders))
    if len(names) == 1 and os.path.isdir(names[0]):
        root = os.path.abspath(names[0]).replace(os.sep, "/")
    return systems[0], files, root


def partition_keys(files: Sequence[str], root: str) -> dict[str, list[str | None]]:
    """Each file's value of every key in folders that are named ``key=value``."""
    found = [dict(re.findall(r"/([^/=]+)=([^/]*)(?=/)", file.removeprefix(root))) for file in files]
    return {
        unquote(key): [
            None if own.get(key, _NO_KEY) == _NO_KEY else unquote(own[key]) for own in found
        ]
        for key in dict.fromkeys(key for own in found for key in own)
    }
