"""The rows on the CPU."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import engines
import lamella
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from measure import Result, Timing, check_equal, timed
from tables import MATRIX, UNTUNED, Data

CODECS = ("snappy", "zstd")


def race(data: Data, run: Callable[[str, float], Timing]) -> tuple[Timing, dict[str, Timing]]:
    peers: dict[str, Timing] = {}
    for name in data.peers:
        if name in engines.READERS:
            best = min((timing.median for timing in peers.values()), default=float("inf"))
            peers[name] = run(name, best)
    return run("lamella", float("inf")), peers


def read_case(data: Data, row: str, name: str, writer: str, codec: str) -> Result:
    path, table = data.file(name, writer, codec), data.table(name)

    def run(engine: str, best: float) -> Timing:
        work = partial(engines.READERS[engine], path, data.threads)
        return timed(work, lambda found: check_equal(pa.table(found), table), data.repeats, best)

    case = f"read {name}, {codec}, from {writer}, {data.threads} threads"
    return Result(row, case, table.nbytes, *race(data, run))


def write_case(data: Data, row: str, name: str, codec: str) -> Result:
    table, path = data.table(name), data.folder / "written.parquet"
    sizes = {}

    def run(engine: str, best: float) -> Timing:
        def check(_: object) -> None:
            sizes[engine] = path.stat().st_size
            if engine == "lamella":
                check_equal(pq.read_table(path), table)
            elif engines.rows_in(path) != table.num_rows:
                raise AssertionError(f"{engine} lost rows")

        work = partial(engines.WRITERS[engine], engines.native(engine, table), path, codec)
        return timed(partial(work, data.threads), check, data.repeats, best, path)

    timings = race(data, run)
    size = sizes["lamella"] / data.file(name, "pyarrow", codec).stat().st_size
    case = f"write {name}, {codec}, {data.threads} threads"
    return Result(row, case, table.nbytes, *timings, [f"{size:.2f} of pyarrow's size"])


def read_row(data: Data) -> Iterator[Result]:
    writers = [writer for writer in data.writers if writer != "libcudf"]
    for codec in CODECS:
        data.prepare(data.names, writers, codec)
        for name in data.names:
            for writer in writers:
                yield read_case(data, "C1", name, writer, codec)


def write_row(data: Data) -> Iterator[Result]:
    for codec in CODECS:
        for name in data.names:
            yield write_case(data, "C2", name, codec)


def wide_file(data: Data, rows: int, groups: int) -> Path:
    path = data.folder / f"wide-{rows}-{groups}.parquet"
    if not path.exists():
        values = np.random.default_rng(0).integers(0, 1 << 20, (1000, rows * groups))
        table = pa.table({f"column_{i}": column for i, column in enumerate(values)})
        pq.write_table(table, path, row_group_size=rows)
    return path


def footer_row(data: Data) -> Iterator[Result]:
    path = wide_file(data, 100, 50)
    expected = pq.read_schema(path)

    def check(schema: pa.Schema) -> None:
        if schema != expected:
            raise AssertionError("the schemas differ")

    def open_with_lamella() -> pa.Schema:
        with lamella.scan(path, threads=data.threads) as rows:
            return pa.schema(rows)

    ours = timed(open_with_lamella, check, data.repeats)
    theirs = timed(lambda: pq.ParquetFile(path).schema_arrow, check, data.repeats)
    yield Result("C3", "open 1,000 columns × 50 row groups", 0, ours, {"pyarrow": theirs})


def both_ways(row: str, names: list[str], data: Data) -> Iterator[Result]:
    data.prepare(names, ["pyarrow"], "snappy")
    for name in names:
        yield read_case(data, row, name, "pyarrow", "snappy")
        yield write_case(data, row, name, "snappy")


ROWS = {
    "C1": read_row,
    "C2": write_row,
    "C3": footer_row,
    "CM": partial(both_ways, "CM", list(MATRIX)),
    "CU": partial(both_ways, "CU", UNTUNED),
}
