"""What runs on the workers.

A task writes under names that no other attempt has, and returns them. The client moves the files of
one attempt into place, so a task that runs twice, or dies part-way, harms nothing.
"""

import enum
import hashlib
import io
import os
import threading
import uuid
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any, NamedTuple, cast

import distributed

from .. import _contexts, _errors, _groupby, _lamella, _options, _stages, _write
from .._files import File
from .._read import ReadOptions, Scan

# The rest of a worker's limit is for Python, the codecs, and Dask's own margin.
_MEMORY_SHARE = 0.6
_ENDS = 3

# A stage plans with all the memory of its context, so tasks that share one take turns.
_turns: dict[tuple[Any, ...], threading.Lock] = {}

Options = dict[str, Any]


class Step(enum.IntEnum):
    """`lam_partition_step`."""

    HASH = 0
    SIGN = enum.auto()
    PAIR = enum.auto()
    SEND = enum.auto()
    VERIFY = enum.auto()
    JOIN = enum.auto()
    NUMBER = enum.auto()
    GROUPS = enum.auto()
    CLAIM = enum.auto()
    JUDGE = enum.auto()
    WRITE = enum.auto()
    PAIRS = enum.auto()
    SCATTER = enum.auto()
    MATCH = enum.auto()
    GATHER = enum.auto()
    ORDER = enum.auto()


class Arguments(NamedTuple):
    """The rest of a `lam_partition_job`."""

    first: int = 0
    size: int = 0
    first_group: int = 0
    group_count: int = 0
    starts: bytes = b""
    is_against: bool = False
    keeps_all_links: bool = False
    counts_all_nodes: bool = False
    text: str | None = None
    id: str | None = None
    exact: bool = False
    threshold: float = 0
    shingle: int = 0


class Input(NamedTuple):
    files: Sequence[File | str]
    options: Options

    def having(self, **options: Any) -> "Input":
        return Input(self.files, self.options | options)


class Output(NamedTuple):
    """The folder for attempts, and how to write."""

    folder: str
    options: Options


class Written(NamedTuple):
    path: str
    rows: int
    bytes: int


class Limits(NamedTuple):
    """With `spreads`, workers are numbered, and each takes the GPU of its number."""

    device: str
    threads: int | None
    memory: _options.Size | None
    spreads: bool
    bytes_per_worker: int


class Task(NamedTuple):
    """`work` gets paths for the outputs, the worker's options, and `details`."""

    work: Callable[..., Any]
    outputs: Sequence[Output] = ()
    details: tuple[Any, ...] = ()
    needs_cpu: bool = False


class Done(NamedTuple):
    result: Any
    written: list[Written]
    notes: list[str]


def _worker_options(limits: Limits, needs_cpu: bool) -> Options:
    worker = distributed.get_worker()
    device, threads, memory = limits.device, limits.threads, limits.memory
    if device == "auto":
        repays = _lamella.repays_gpu(limits.bytes_per_worker, threads or worker.state.nthreads)
        device = "cuda" if repays else "cpu"
    if device == "cuda" and threads is None:
        # A GPU's worker usually has one thread for tasks, but several must feed the link.
        threads = max(len(os.sched_getaffinity(0)) // max(_contexts.device_count(), 1), 1)
    if device == "cuda" and limits.spreads:
        device = f"cuda:{worker.name}"
    if memory is None and worker.memory_manager.memory_limit:
        memory = int(worker.memory_manager.memory_limit * _MEMORY_SHARE)
    return {
        "device": "cpu" if needs_cpu else device,
        "threads": threads or worker.state.nthreads,
        "memory": memory,
    }


def perform(limits: Limits, task: Task) -> Done:
    options = _worker_options(limits, task.needs_cpu)
    targets = [
        _Target(os.path.join(output.folder, uuid.uuid4().hex), output.options)
        for output in task.outputs
    ]
    with _turns.setdefault(tuple(options.values()), threading.Lock()), _errors.collect() as notes:
        result = task.work(targets, options, *task.details)
    return Done(result, [target.written for target in targets], notes)


class _Target:
    def __init__(self, path: str, options: Options) -> None:
        self.path, self.options = path, options

    def sink(self, run: _stages._Run) -> _stages._Sink:
        self._sink = _stages._Sink(
            run._context, self.path, cast(_write.WriteOptions, {**self.options})
        )
        return run.enter_context(closing(self._sink))

    @property
    def written(self) -> Written:
        rows, *_, size = self._sink.counts
        return Written(self.path, rows, size)


class _Run(_stages._Run):
    """A stage whose ends each have their own options."""

    def __init__(self, options: Options) -> None:
        local = {"scratch": distributed.get_worker().local_directory}
        super().__init__([], cast(_stages.StageOptions, options | local))
        self._shared = options

    def read(self, given: Input | None) -> _stages._Source | None:
        if given is None:
            return None
        source = _stages._Source(list(given.files), cast(ReadOptions, given.options | self._shared))
        return self.enter_context(closing(source))


def _scan(given: Input, options: Options) -> Scan:
    return Scan(cast(Any, given.files), cast(ReadOptions, given.options | options))


def describe(_: object, options: Options, given: Input, bare: Input) -> tuple[bytes, int, int]:
    """A digest of the columns' types, the rows before any filter, and the worker's memory.

    A part may lack a column that the options name. It is then described without them.
    """
    options = options | {"device": "cpu"}
    with _errors.collect():
        try:
            rows, is_bare = _scan(given, options), False
        except _errors.LamellaError:
            raise
        except ValueError:
            rows, is_bare = _scan(bare, options), True
    with rows:
        outline = is_bare, _lamella.outline_schema(rows.__arrow_c_schema__())
        digest = hashlib.sha256(repr(outline).encode()).digest()
        return digest, rows.stats.rows_total, _options.size("memory", options["memory"])


def count(_: object, options: Options, given: Input) -> int:
    with _scan(given.having(columns=[], row_number=None), options) as rows:
        return sum(map(len, rows))


def copy(targets: list[_Target], options: Options, given: Input) -> None:
    with _Run(options) as run, _scan(given, options) as rows:
        sink = targets[0].sink(run)
        sink.open(rows.__arrow_c_schema__(), 0)
        for array in rows._arrays():
            sink.write(array)
        sink.finish()


def step(
    targets: list[_Target],
    options: Options,
    kind: Step,
    inputs: list[Input | None],
    arguments: Arguments,
) -> _stages.Summary:
    with _Run(options) as run:
        sources = [*map(run.read, inputs), *[None] * (_ENDS - len(inputs))]
        sinks = [*(target.sink(run) for target in targets), *[None] * (_ENDS - len(targets))]
        return run.summary(
            _lamella.run_partition_step(*run.arguments, kind, sources, sinks, arguments)
        )


def check_dedup(
    _: object, options: Options, given: Input, against: Input | None, has_sides: bool, *rule: object
) -> None:
    """Runs the stage on no rows, for its errors."""
    with _Run(options) as run:
        sinks = run.sink(io.BytesIO()), run.sink(io.BytesIO() if has_sides else None), None
        sources = run.read(given), run.read(against)
        _lamella.run_dedup(*run.arguments, sources, sinks, *rule)


def components(
    targets: list[_Target], options: Options, given: Input, *query: str | None
) -> _stages.Summary:
    with _Run(options) as run:
        ends = run.read(given), targets[0].sink(run)
        return run.summary(_lamella.run_components(*run.arguments, *ends, *query))


def groupby(
    targets: list[_Target],
    options: Options,
    given: Input,
    query: _groupby.Query,
    kind: int,
    first_row: int,
) -> _stages.Summary:
    with _Run(options) as run:
        ends = run.read(given), tuple(target.sink(run) for target in targets)
        return run.summary(_lamella.run_groupby(*run.arguments, *ends, *query, kind, first_row))
