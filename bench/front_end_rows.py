"""The same work through C, Python and the command line, with `c_api` and `lamella` on the PATH."""

import itertools
import os
import signal
import statistics
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import lamella
import pyarrow as pa
import pyarrow.parquet as pq
from measure import Result, Timing, check_equal, timed
from tables import UNTUNED, Data

SMALL_ROWS = 1000
TURNS = 3

# Rows, and the seconds to read and to write them.
Run = tuple[int, float, float]


def devices() -> list[str]:
    return ["cpu", "cuda"] if lamella.device_count() else ["cpu"]


def timing_of(seconds: Sequence[float]) -> Timing:
    return Timing(statistics.median(seconds), min(seconds), max(seconds))


def runs_in_c(data: Data, path: Path, device: str) -> list[Run]:
    command = ["c_api", str(path), device, str(data.threads), str(data.repeats + 1)]
    lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    return [
        (int(rows), float(read), float(write)) for rows, read, write in map(str.split, lines[1:])
    ]


def runs_in_python(data: Data, path: Path, device: str) -> list[Run]:
    """The steps of c_api.c."""
    runs, buffer = [], bytearray(2 * path.stat().st_size + 2**20)
    for _ in range(data.repeats + 1):
        start = time.perf_counter()
        table = lamella.read(path, device=device, threads=data.threads)
        middle = time.perf_counter()
        rows = lamella.write(table, buffer, threads=data.threads).rows
        runs.append((rows, middle - start, time.perf_counter() - middle))
        del table
    lamella.trim()
    return runs[1:]


def timings_of(runs: list[Run], expected_rows: int) -> dict[str, Timing]:
    rows, reads, writes = zip(*runs, strict=True)
    if set(rows) != {expected_rows}:
        raise AssertionError("rows were lost")
    return {"read": timing_of(reads), "write to memory": timing_of(writes)}


def c_row(data: Data) -> Iterator[Result]:
    for name in UNTUNED:
        path, table = data.file(name, "pyarrow", "snappy"), data.table(name)
        for device in devices():
            for work, timing in timings_of(runs_in_c(data, path, device), table.num_rows).items():
                yield Result("API", f"{name}: {work}, {device}", table.nbytes, timing, {})


def python_row(data: Data) -> Iterator[Result]:
    """Python beside C, on the best device. They take turns, as processes differ a little."""
    device = devices()[-1]
    for name in data.names:
        path, in_c, in_python = data.file(name, "pyarrow", "snappy"), [], []
        for _ in range(TURNS):
            in_c += runs_in_c(data, path, device)
            in_python += runs_in_python(data, path, device)
        rows = pq.read_metadata(path).num_rows
        for work, timing in timings_of(in_python, rows).items():
            peer = timings_of(in_c, rows)[work]
            note = f"Python costs {timing.median / peer.median - 1:+.1%}"
            yield Result("PY", f"{name}: {work}, {device}", 0, timing, {"C": peer}, [note])


def seconds_to_stop(work: Callable[[], object], delay: float) -> float:
    """From Ctrl-C, which calls lam_context_cancel, until the call has cleaned up and returned."""
    sent = []

    def interrupt() -> None:
        sent.append(time.perf_counter())
        os.kill(os.getpid(), signal.SIGINT)

    try:
        threading.Timer(delay, interrupt).start()
        while True:
            work()
    except KeyboardInterrupt:
        return time.perf_counter() - sent[0]


def cancel_row(data: Data) -> Iterator[Result]:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for name, device in itertools.product(data.names, devices()):
        path = data.file(name, "pyarrow", "snappy")
        read = partial(lamella.read, path, device=device, threads=data.threads)
        buffer = bytearray(2 * path.stat().st_size + 2**20)
        write = partial(lamella.write, read(), buffer, threads=data.threads, compression="zstd")
        for case, work in (("read", read), ("write with zstd", write)):
            start = time.perf_counter()
            work()
            whole = time.perf_counter() - start
            waits = timing_of([seconds_to_stop(work, whole * step / 10) for step in range(1, 9)])
            note = f"at most {waits.most * 1e3:.0f} ms; the whole call takes {whole * 1e3:.0f}"
            yield Result("CANCEL", f"{name}: {case}, {device}", 0, waits, {}, [note])
        del write, work
        lamella.trim()


def convert_with_polars(source: Path, target: Path) -> None:
    import polars

    polars.scan_parquet(source).sink_parquet(target, compression="snappy")


def convert_case(data: Data, name: str, source: Path, table: pa.Table) -> Result:
    """Lamella's time is that of a whole process, and Polars' that of a call in a warm one."""
    target = data.folder / "written.parquet"

    def measure(work: partial[object]) -> Timing:
        return timed(
            work, lambda _: check_equal(pq.read_table(target), table), data.repeats, output=target
        )

    def convert(device: str) -> Timing:
        command = ["lamella", "convert", source, "-o", target, "--no-sync", "--device", device]
        return measure(partial(subprocess.run, [*command, f"--threads={data.threads}"], check=True))

    peers = {}
    if "polars" in data.peers:
        peers["polars"] = measure(partial(convert_with_polars, source, target))
    notes = [f"{device} {convert(device)}" for device in devices()[1:]]
    return Result("CLI", f"convert {name}", table.nbytes, convert("auto"), peers, notes)


def command_line_row(data: Data) -> Iterator[Result]:
    small, path = data.table(UNTUNED[0]).slice(0, SMALL_ROWS), data.folder / "small.parquet"
    pq.write_table(small, path)
    yield convert_case(data, f"{SMALL_ROWS:,} rows of {UNTUNED[0]}", path, small)
    for name in UNTUNED + data.names:
        yield convert_case(data, name, data.file(name, "pyarrow", "snappy"), data.table(name))


ROWS = {"API": c_row, "PY": python_row, "CANCEL": cancel_row, "CLI": command_line_row}
