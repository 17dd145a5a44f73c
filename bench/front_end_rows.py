"""The same work through the C API and the command line. Both programs must be on the PATH."""

import statistics
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import lamella
import pyarrow as pa
import pyarrow.parquet as pq
from measure import Result, Timing, check_equal, timed
from tables import UNTUNED, Data

SMALL_ROWS = 1000


def devices() -> list[str]:
    return ["cpu", "cuda"] if lamella.device_count() else ["cpu"]


def c_row(data: Data) -> Iterator[Result]:
    for name in UNTUNED:
        path, table = data.file(name, "pyarrow", "snappy"), data.table(name)
        for device in devices():
            command = ["c_api", str(path), device, str(data.threads), str(data.repeats + 1)]
            lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout
            rows, *columns = zip(
                *(map(float, line.split()) for line in lines.splitlines()[1:]), strict=True
            )
            if set(rows) != {table.num_rows}:
                raise AssertionError("rows were lost")
            for work, seconds in zip(("read", "write to memory"), columns, strict=True):
                timing = Timing(statistics.median(seconds), min(seconds), max(seconds))
                yield Result("API", f"{name}: {work}, {device}", table.nbytes, timing, {})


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


ROWS = {"API": c_row, "CLI": command_line_row}
