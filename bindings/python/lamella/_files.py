"""The files that a path or an fsspec URL stands for, and writing to a URL."""

import errno
import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple, TypeGuard

from . import _lamella

if TYPE_CHECKING:
    from ._lamella import Input

StorageOptions = Mapping[str, Any]

_URL = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*::)*[A-Za-z][A-Za-z0-9+.-]*://")
_SECRETS = re.compile(r"(?<=://)[^/]*@")
_PARQUET = re.compile(r"\.(parquet|parq|pq)$", re.IGNORECASE)
_TEXT = re.compile(r"\.(csv|tsv|jsonl|ndjson|json)(\.gz|\.zst)?$", re.IGNORECASE)


class File(NamedTuple):
    """One file. `below` is the end of its path that lies under the folder which was given."""

    path: str
    size: int
    below: str = ""
    system: Any = None  # an fsspec file system, or None for the local one
    gives_rows: bool = True  # otherwise it only has a say in the columns and their types


def is_url(source: object) -> TypeGuard[str]:
    return isinstance(source, str) and _URL.match(source) is not None


def is_text(file: File, format: str | None) -> bool:
    return format != "parquet" if format else _TEXT.search(_name(file.path)) is not None


def _name(path: str) -> str:
    """What messages show and formats follow: a URL without its password and its query."""
    return (
        _SECRETS.sub("", path.partition("?")[0]) if path.startswith(("http:", "https:")) else path
    )


def _resolve(url: str, options: StorageOptions | None) -> tuple[Any, str]:
    """The file system is None for the local one."""
    import fsspec
    from fsspec.implementations.local import LocalFileSystem

    system, path = fsspec.core.url_to_fs(url, **(options or {}))
    return None if isinstance(system, LocalFileSystem) else system, path


def _is_shown(below: str) -> bool:
    *folders, name = below.split("/")
    hidden = (part[:1] == "." or (part[:1] == "_" and "=" not in part) for part in folders)
    return not any(hidden) and not name.startswith((".", "_"))


def _list_remote(system: Any, path: str, format: str | None) -> list[File]:
    facts = system.info(path)
    if facts["type"] != "directory":
        return [File(path, -1 if facts["size"] is None else facts["size"], "", system)]
    root = path.rstrip("/")
    found = system.find(path, detail=True)
    files = [
        File(name, found[name]["size"], name.removeprefix(root), system)
        for name in sorted(found, key=lambda name: name.split("/"))
        if _is_shown(name.removeprefix(root))
    ]
    parquet = [
        file
        for file in files
        if _PARQUET.search(file.path)
        or ("." not in os.path.basename(file.path) and system.cat_file(file.path, 0, 3) == b"PAR")
    ]
    text = [file for file in files if _TEXT.search(file.path)]
    chosen = parquet if format == "parquet" else text or files if format else parquet or text
    if not chosen:
        raise FileNotFoundError(errno.ENOENT, "the folder has no Parquet, CSV or JSON file", path)
    return chosen


def list_files(
    source: str | os.PathLike[str], format: str | None, options: StorageOptions | None
) -> list[File]:
    """A file, or those in and below a folder, in name order."""
    system, path = _resolve(source, options) if is_url(source) else (None, os.fspath(source))
    if system is not None:
        return _list_remote(system, path, format)
    names = map(os.fsdecode, _lamella.list_inputs(os.fsencode(path), format))
    return [
        File(name, 0 if name == "-" else os.path.getsize(name), name[len(path) :]) for name in names
    ]


class _Ranges:
    """Reads ranges of a remote file, from several threads at once."""

    def __init__(self, file: File) -> None:
        self._file = file
        self._whole: bytes | None = file.system.cat_file(file.path) if file.size < 0 else None
        self.size = file.size if self._whole is None else len(self._whole)

    def __call__(self, offset: int, size: int) -> bytes:
        if self._whole is None:
            data: bytes = self._file.system.cat_file(self._file.path, offset, offset + size)
            if len(data) <= size:
                return data
            self._whole = data  # from a server that ignores ranges
        return self._whole[offset : offset + size]


def describe(file: File) -> "Input":
    """The file as the extension takes it."""
    ranges = None if file.system is None else _Ranges(file)
    name, size = os.fsencode(_name(file.path)), ranges.size if ranges else file.size
    return name, size, ranges, os.fsencode(file.below), file.gives_rows


@contextmanager
def local_target(target: Any, options: Mapping[str, Any]) -> Iterator[Any]:
    """For a URL, a local path that is uploaded if all goes well. Other targets stay as they are."""
    system, path = (
        _resolve(target, options.get("storage_options")) if is_url(target) else (None, target)
    )
    if system is None:
        yield path
        return
    if system.exists(path):
        if options.get("partition_by") or options.get("file_bytes") or system.isdir(path):
            raise FileExistsError(errno.EEXIST, "a remote folder is never replaced", _name(path))
        if not options.get("overwrite"):
            raise FileExistsError(errno.EEXIST, "it exists; overwrite= replaces it", _name(path))
    with tempfile.TemporaryDirectory(dir=options.get("scratch")) as scratch:
        local = os.path.join(scratch, os.path.basename(_name(path).rstrip("/")) or "output")
        yield local
        if not os.path.isdir(local):
            system.put_file(local, path)
        for folder, _, names in os.walk(local):
            remote = path.rstrip("/") + folder.removeprefix(local)
            system.makedirs(remote, exist_ok=True)
            for name in names:
                system.put_file(os.path.join(folder, name), f"{remote}/{name}")
