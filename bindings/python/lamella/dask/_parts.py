"""Cuts the input into even parts that have the columns and types of the whole."""

import itertools
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from .. import _files, _options
from .._files import File
from . import _tasks
from ._job import Inputs, Job, cut
from ._tasks import Input, Options, Task

_TASK_BYTES = 2**30
_USUAL_MEMORY = 8 * 2**30  # to plan with, for a worker without a limit
# What opening a file costs, as bytes to read.
_FILE_BYTES = 2**17
_NAMING_COLUMNS = frozenset(("columns", "filter", "types", "binary", "dictionary"))


class Part(NamedTuple):
    """`rows` are counted before any filter."""

    input: Input
    rows: int


def _list(inputs: Inputs, options: Options) -> list[File]:
    paths: Sequence[Any] = inputs if isinstance(inputs, list | tuple) else [inputs]
    if not paths:
        raise ValueError("there is no input to read")
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        raise TypeError("a cluster reads paths and URLs, which all its workers can open")
    absolute = (path if _files.is_url(path) else os.path.abspath(path) for path in paths)
    format, storage = options.get("format"), options.get("storage_options")
    return [file for path in absolute for file in _files.list_files(path, format, storage)]


def _pack(files: list[File], target: float) -> list[list[File]]:
    """A file joins the pack in which its middle lies. One larger than a pack stays alone."""
    packs: list[list[File]] = []
    position, last = 0, None
    for file in files:
        weight = file.size + _FILE_BYTES
        place = (position + weight / 2) // target if weight <= target else None
        if place is None or place != last:
            packs.append([])
        packs[-1].append(file)
        position, last = position + weight, place
    return packs


def _describe(
    job: Job, packs: list[list[File]], options: Options
) -> tuple[list[list[File]], list[int]]:
    """The packs as they are to be opened, and their rows.

    Where packs differ in their columns, the first of each kind becomes a witness: every pack then
    starts with its files, which have a say in the types but give no rows.
    """
    bare = {name: value for name, value in options.items() if name not in _NAMING_COLUMNS}
    witnesses: set[int] = set()
    while True:
        first = [file._replace(gives_rows=False) for at in sorted(witnesses) for file in packs[at]]
        opened = [first + pack for pack in packs]
        tasks = (
            Task(_tasks.describe, (), (Input(files, options), Input(files, bare)))
            for files in opened
        )
        digests, rows, memories = zip(
            *(done.result for done in job.run("plan", tasks)), strict=True
        )
        job.memory = min(*(memory or _USUAL_MEMORY for memory in memories), job.memory)
        kinds = set({digest: at for at, digest in reversed(list(enumerate(digests)))}.values())
        if len(kinds) == 1 or kinds <= witnesses:
            return opened, list(rows)
        witnesses |= kinds


def is_plain(given: Input) -> bool:
    """Whether it is Parquet that one reader takes, which can thus start at any row."""
    return all(
        isinstance(file, File)
        and file.gives_rows
        and "=" not in file.below
        and not _files.is_text(file, given.options.get("format"))
        for file in given.files
    )


def plan(job: Job, inputs: Inputs, options: Options, columns: Sequence[str] | None) -> list[Part]:
    """`columns` are those that will be read, or None if that is not known."""
    files = _list(inputs, options)
    total = sum(file.size + _FILE_BYTES for file in files)
    job.input_bytes += total
    most = _options.size("task_bytes", job.options.get("task_bytes")) or _TASK_BYTES
    target = total / (-(-total // (most * job.workers)) * job.workers)
    packs, counts = _describe(job, _pack(files, target), options | {"columns": columns})
    parts = []
    for pack, rows in zip(packs, counts, strict=True):
        whole = Input(pack, options)
        pieces = round(sum(file.size for file in pack) / target) if rows and is_plain(whole) else 1
        if pieces <= 1:
            parts.append(Part(whole, rows))
        else:
            parts += [
                Part(whole.having(row_ranges=[each]), len(each))
                for each in cut(range(rows), pieces)
            ]
    return parts


def columns_with(options: Options, *needed: str | None) -> list[str] | None:
    """The user's columns and those that a stage needs, or None for all."""
    given = options.get("columns")
    if given is None:
        return None
    extra = (name for name in needed if name not in (None, options.get("row_number")))
    return list(dict.fromkeys([*([given] if isinstance(given, str) else given), *extra]))


def number(sizes: Sequence[int]) -> list[range]:
    """Consecutive ranges of these sizes, from 0."""
    return [range(*ends) for ends in itertools.pairwise(itertools.accumulate(sizes, initial=0))]
