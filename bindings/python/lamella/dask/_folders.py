"""The folders that tasks fill: tables that they exchange, and results."""

import os
import shutil
from collections.abc import Sequence
from contextlib import AbstractContextManager

from .. import _lamella
from ._tasks import Input, Options, Output, Written

# A reader takes whole pages, so small ones keep what it reads in vain small.
_PAGE_ROWS = 4096
_NO_LIMIT = 2**62


class Exchange:
    """A table in the scratch folder. Its files are in the order in which they were added."""

    def __init__(self, scratch: str, name: str, words: Sequence[str], keeps_empty: bool) -> None:
        self.name, self.path, self._keeps_empty = name, os.path.join(scratch, name), keeps_empty
        self.files: list[str] = []
        self.rows = self.bytes = 0
        options = {"no_sync": True, "page_rows": _PAGE_ROWS}
        packing = {"encoding": dict.fromkeys(words, "delta_binary_packed")}
        self.output = Output(scratch, options | packing)
        os.mkdir(self.path)

    def add(self, written: Written) -> None:
        if not written.rows and not self._keeps_empty:
            os.remove(written.path)
            return
        self.files.append(os.path.join(self.path, f"{len(self.files):012}.parquet"))
        os.rename(written.path, self.files[-1])
        self.rows += written.rows
        self.bytes += written.bytes

    def discard(self) -> None:
        shutil.rmtree(self.path)


def select(column: str, numbers: range, *tables: Exchange) -> Input | None:
    """The rows whose column lies in the range, or None if the tables have no file."""
    condition = f"{column} >= {numbers.start} AND {column} < {numbers.stop}"
    folders = [table.path for table in tables if table.files]
    return Input(folders, {"filter": condition}) if folders else None


class Result(AbstractContextManager["Result"]):
    """An output folder, which appears whole if the block ends without an exception."""

    def __init__(self, path: str | os.PathLike[str], options: Options) -> None:
        flags = options.get("overwrite", False), options.get("no_sync", False)
        self._folder, hidden, name = _lamella.open_folder(
            os.fsencode(os.path.abspath(path)), *flags
        )
        self._path = os.fsdecode(os.path.join(hidden, name))
        self._parts: list[Written] = []
        # Only a folder's writer names text files after their format and compression.
        if options.get("to") not in (None, "parquet") and not options.get("file_bytes"):
            options = options | {"file_bytes": _NO_LIMIT}
        self.output = Output(os.fsdecode(hidden), options)
        self.rows = 0

    def add(self, written: Written) -> None:
        self._parts.append(written)
        self.rows += written.rows

    def _place(self, written: Written, stem: str) -> None:
        """Numbers have one width, so that name order is row order."""
        if os.path.isfile(written.path):
            os.rename(written.path, os.path.join(self._path, f"{stem}.parquet"))
        for folder, _, names in os.walk(written.path):
            target = self._path + folder.removeprefix(written.path)
            os.makedirs(target, exist_ok=True)
            for name in names:
                os.rename(
                    os.path.join(folder, name),
                    os.path.join(target, stem + name.removeprefix("part")),
                )

    def __exit__(self, failure: object, *_: object) -> None:
        is_whole = False
        try:
            parts = (
                [] if failure else [part for part in self._parts if part.rows] or self._parts[:1]
            )
            width = max(len(str(len(parts))), 5)
            for number, part in enumerate(parts):
                self._place(part, f"part-{number:0{width}}")
            is_whole = not failure
        finally:
            _lamella.close_folder(self._folder, is_whole)
