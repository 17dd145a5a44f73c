"""A job on the client: its cluster, its folders, and the phases in which its tasks run."""

import itertools
import operator
import os
import shutil
import tempfile
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import cached_property, partial, wraps
from typing import Any, Concatenate, NamedTuple, ParamSpec, Protocol, overload

import distributed

from .. import _contexts, _errors, _files, _lamella, _options, _write
from .._read import ReadOptions
from .._stages import StageOptions
from . import _tasks
from ._folders import Exchange, Result
from ._tasks import Arguments, Done, Input, Limits, Options, Step, Task

Path = str | os.PathLike[str]
Inputs = Path | Sequence[Path]

# To plan with. It keeps a range of nodes under 2^32.
_MOST_MEMORY = 128 * 2**30
_STATE_SHARE = 4
_LIMITS = ("device", "threads", "memory")
_ON_HOST = (Step.JOIN, Step.NUMBER, Step.JUDGE)


class JobOptions(StageOptions, total=False):
    """The keyword arguments that every job takes."""

    task_bytes: _options.Size | None


class Summary(NamedTuple):
    """`groups` is as on one machine. `exchanged_bytes` is by table, and `seconds` by phase."""

    rows_in: int
    rows_out: int
    groups: int
    large_buckets: int
    tasks: int
    exchanged_bytes: dict[str, int]
    seconds: dict[str, float]


_P = ParamSpec("_P")


class _Entry(Protocol[_P]):
    @overload
    def __call__(self, *arguments: _P.args, **options: _P.kwargs) -> Summary: ...
    @overload
    def __call__(self, client: Any, *arguments: _P.args, **options: _P.kwargs) -> Summary: ...


def client_is_optional(function: Callable[Concatenate[Any, _P], Summary]) -> _Entry[_P]:
    """Leaving the first argument out means None."""

    @wraps(function)
    def entry(*arguments: Any, **options: Any) -> Summary:
        has_client = bool(arguments) and isinstance(arguments[0], distributed.Client | None)
        first = () if has_client else (options.pop("client", None),)
        return function(*first, *arguments, **options)

    return entry


def _local_cluster(device: str) -> distributed.LocalCluster:
    """A worker for each GPU, or one for all cores. They are threads: Lamella needs no GIL.

    Whoever connects to a cluster can run code in it, so it gets TLS with a key of its own.
    """
    workers = max(_contexts.device_count(), 1) if device in ("auto", "cuda") else 1
    return distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=max(len(os.sched_getaffinity(0)) // workers, 1),
        processes=False,
        memory_limit=None,
        protocol="tls://",
        security=True,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
    )


def cut(numbers: range, count: int) -> list[range]:
    """Even ranges, none empty."""
    size = numbers.stop - numbers.start
    ends = sorted({numbers.start + size * index // count for index in range(count + 1)})
    return [range(*pair) for pair in itertools.pairwise(ends)]


class Job(ExitStack):
    """Results appear, and all else is removed, when its block ends."""

    def __init__(self, client: Any, options: JobOptions) -> None:
        super().__init__()
        for name in options.keys() - (JobOptions.__optional_keys__ - {"row_ranges", "rejects"}):
            raise TypeError(f"unexpected keyword argument {name!r}")
        if client is not None and not isinstance(client, distributed.Client):
            raise TypeError("the first argument is a distributed.Client, or None")
        given: Options = {
            name: list(value) if isinstance(value, Iterator) else value
            for name, value in options.items()
        }
        self.options = given
        self.reading = self._chosen(ReadOptions.__optional_keys__ - {*_LIMITS})
        self.writing = self._chosen(_write.WriteOptions.__optional_keys__)
        _write._writer_options(self.writing)  # type: ignore[arg-type]
        self._device = given.get("device", "auto")
        _lamella.parse_device(self._device)
        self._client: Any = client
        self._is_local = client is None
        self._started = time.perf_counter()
        self._scratch: str | None = None
        self._tables: list[Exchange] = []
        self._seconds: dict[str, float] = {}
        self._notes: set[str] = set()
        self._tasks = self.input_bytes = self.large_buckets = 0
        self.memory = _MOST_MEMORY

    def _chosen(self, names: frozenset[str]) -> Options:
        return {name: self.options[name] for name in names & self.options.keys()}

    def result(self, path: Path, is_main: bool = True) -> Result:
        """Results come first: the scratch folder lies beside the first, unless one was given."""
        if _files.is_url(path):
            raise ValueError(
                "the output of a cluster is a folder that its workers share, not a URL"
            )
        side = self._chosen(frozenset(("compression", "overwrite", "no_sync")))
        result = self.enter_context(Result(path, self.writing if is_main else side))
        if self._scratch is None:
            parent = os.path.abspath(self.options.get("scratch") or result.output.folder)
            self._scratch = tempfile.mkdtemp(prefix="lamella-", dir=parent)
            self.callback(shutil.rmtree, self._scratch, ignore_errors=True)
        return result

    @cached_property
    def workers(self) -> int:
        """Their number. It starts the local cluster, if there is to be one."""
        if self._client is None:
            cluster = self.enter_context(_local_cluster(self._device))
            self._client = self.enter_context(distributed.Client(cluster, set_as_default=False))
        self._client.wait_for_workers(1)
        self.callback(self._trim)
        return max(len(self._client.nthreads()), 1)

    def _trim(self) -> None:
        with suppress(OSError):
            self._client.run(_contexts.trim, on_error="ignore")

    def table(self, name: str, *words: str, keeps_empty: bool = False) -> Exchange:
        """`words` are its columns of int64."""
        assert self._scratch is not None
        self._tables.append(
            Exchange(self._scratch, f"{name}-{len(self._tables)}", words, keeps_empty)
        )
        return self._tables[-1]

    def ranges(self, numbers: range, state_bytes: int) -> list[range]:
        """As many as share that much state among all workers, within their memory."""
        rounds = -(-state_bytes * _STATE_SHARE // (self.memory * self.workers))
        return cut(numbers, max(rounds, 1) * self.workers)

    def run(self, phase: str, tasks: Iterable[Task]) -> list[Done]:
        started, progress = time.perf_counter(), self.options.get("progress")
        share = self.input_bytes // self.workers
        threads, memory = self.options.get("threads"), self.options.get("memory")
        limits = Limits(self._device, threads, memory, self._is_local, share)
        calls = [partial(_tasks.perform, limits, task) for task in tasks]
        name = f"lamella-{phase}-{uuid.uuid4().hex}"
        futures = self._client.map(operator.call, calls, key=name, pure=False) if calls else []
        done: dict[Any, Done] = {}
        try:
            for future in distributed.as_completed(futures, loop=self._client.loop):
                done[future.key] = future.result()
                if progress:
                    progress(phase, len(done), len(futures))
        except BaseException:
            self._client.cancel(futures)
            raise
        self._tasks += len(futures)
        self._seconds[phase] = self._seconds.get(phase, 0) + time.perf_counter() - started
        results = [done[future.key] for future in futures]
        for note in dict.fromkeys(note for each in results for note in each.notes):
            if note not in self._notes:
                self._notes.add(note)
                _errors.warn(note)
        return results

    def fill(
        self,
        phase: str,
        work: Any,
        details: Iterable[tuple[Any, ...]],
        folders: Sequence[Exchange | Result],
        needs_cpu: bool = False,
    ) -> list[Done]:
        """Runs a task for each of the details, and adds their outputs to the folders in order."""
        outputs = [folder.output for folder in folders]
        results = self.run(phase, (Task(work, outputs, each, needs_cpu) for each in details))
        for done in results:
            for folder, written in zip(folders, done.written, strict=True):
                folder.add(written)
        return results

    def step(
        self,
        kind: Step,
        calls: Iterable[tuple[list[Input | None], Arguments]],
        *folders: Exchange | Result,
    ) -> list[Done]:
        """Runs one of the C library's steps, once for each of its inputs and arguments."""
        details = ((kind, *call) for call in calls)
        results = self.fill(kind.name.lower(), _tasks.step, details, folders, kind in _ON_HOST)
        self.large_buckets += sum(done.result.large_buckets for done in results)
        return results

    def summary(self, rows_in: int, result: Result, groups: int) -> Summary:
        exchanged: Counter[str] = Counter()
        for table in self._tables:
            exchanged[table.name.rpartition("-")[0]] += table.bytes
        seconds = self._seconds | {"total": time.perf_counter() - self._started}
        return Summary(
            rows_in, result.rows, groups, self.large_buckets, self._tasks, dict(exchanged), seconds
        )
