"""The rows on the GPU. The link's floor is measured with CuPy."""

import io
import time
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import engines
import lamella
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from cpu_rows import wide_file
from measure import Result, check_equal, timed
from tables import MATRIX, UNTUNED, Data

CHECKED_PEER_ROWS = 20_000
SMALL_PAGE = 1024


def peer(data: Data) -> Any:
    if "libcudf" not in data.peers:
        return None
    import libcudf_peer

    return libcudf_peer


@cache
def link_rate(to_device: bool) -> float:
    """Bytes a second between pinned memory and the GPU."""
    import cupy

    size = 256 << 20
    host, device = cupy.cuda.alloc_pinned_memory(size), cupy.cuda.alloc(size)
    copy = device.copy_from_host if to_device else device.copy_to_host
    seconds = []
    for _ in range(5):
        start = time.perf_counter()
        copy(host.ptr, size)
        cupy.cuda.runtime.deviceSynchronize()
        seconds.append(time.perf_counter() - start)
    return size / min(seconds)


def floor_note(file_bytes: int, to_device: bool) -> str:
    return f"floor {file_bytes / link_rate(to_device) * 1e3:.1f} ms"


def read_files(
    data: Data, row: str, case: str, paths: list[Path], table: pa.Table, columns: list[str] | None
) -> Result:
    def check_ends(found: Any) -> None:
        rows = min(CHECKED_PEER_ROWS, table.num_rows)
        first, last = peer(data).ends(found, rows)
        # libcudf's tables do not keep the names of a struct's fields.
        kept = [i for i, kind in enumerate(table.schema.types) if not pa.types.is_struct(kind)]
        for part, start in ((first, 0), (last, table.num_rows - rows)):
            check_equal(part.select(kept), table.select(kept).slice(start, rows))
        if found.num_rows() != table.num_rows:
            raise AssertionError("libcudf lost rows")

    work = partial(lamella.read, paths, columns=columns, device="cuda", threads=data.threads)
    ours = timed(work, lambda found: check_equal(pa.table(found), table), data.repeats)
    notes = [] if columns else [floor_note(sum(path.stat().st_size for path in paths), True)]
    peers = {}
    if peer(data):
        theirs = partial(peer(data).read, paths, columns)
        codec = pq.read_metadata(paths[0]).row_group(0).column(0).compression.lower()
        notes += peer(data).use_fastest(theirs, codec)
        peers["libcudf"] = timed(theirs, check_ends, data.repeats)
        peer(data).use("default")
    return Result(row, case, table.nbytes, ours, peers, notes)


def read_case(data: Data, row: str, name: str, writer: str, codec: str) -> Result:
    path = data.file(name, writer, codec)
    return read_files(data, row, f"read {name}, from {writer}", [path], data.table(name), None)


@cache
def output_buffer(size: int) -> io.BytesIO:
    return io.BytesIO(bytes(size))


def write_with_peer(data: Data, source: Path, codec: str, page_bytes: int, result: Result) -> int:
    """Adds libcudf's time to the result, and returns the size of its file."""
    table, file = peer(data).read([source]), output_buffer(int(data.scale * 5e8))

    def work() -> int:
        file.seek(0)
        peer(data).write(table, file, codec, page_bytes)
        return file.tell()

    def check(size: int) -> None:
        if engines.rows_in(pa.py_buffer(file.getbuffer()[:size])) != table.num_rows():
            raise AssertionError("libcudf lost rows")

    result.notes += peer(data).use_fastest(work, codec)
    result.peers["libcudf"] = timed(work, check, data.repeats)
    peer(data).use("default")
    return file.tell()


def write_table(
    data: Data, row: str, case: str, source: Path, table: pa.Table, codec: str, page_bytes: int = 0
) -> Result:
    """Both fill the same memory: libcudf through the BytesIO, and Lamella through its buffer."""
    on_device = lamella.read(source, device="cuda", threads=data.threads)
    buffer = output_buffer(int(data.scale * 5e8)).getbuffer()
    written = []

    def check(stats: lamella.WriteStats) -> None:
        written.append(stats)
        check_equal(pq.read_table(pa.py_buffer(buffer[: stats.bytes])), table)

    options: dict[str, Any] = {"compression": codec, "threads": data.threads}
    if page_bytes:
        options["page_bytes"] = page_bytes
    ours = timed(partial(lamella.write, on_device, buffer, **options), check, data.repeats)
    del on_device
    buffer.release()
    result = Result(row, case, table.nbytes, ours, {}, [floor_note(written[0].bytes, False)])
    if page_bytes:
        fragments = written[0].fragments * table.num_columns
        result.notes.append(f"{ours.median / fragments * 1e9:.0f} ns a fragment")
    if peer(data):
        size = write_with_peer(data, source, codec, page_bytes, result)
        result.notes.append(f"{written[0].bytes / size:.2f} of libcudf's size")
    return result


def write_case(data: Data, row: str, name: str, codec: str) -> Result:
    source = data.file(name, "lamella", "snappy")
    return write_table(data, row, f"write {name}", source, data.table(name), codec)


def read_row(row: str, codec: str, data: Data) -> Iterator[Result]:
    data.prepare(data.names, data.writers, codec)
    for name in data.names:
        for writer in data.writers:
            yield read_case(data, row, name, writer, codec)


def write_row(row: str, codec: str, data: Data) -> Iterator[Result]:
    for name in data.names:
        yield write_case(data, row, name, codec)


def both_ways(row: str, names: list[str], data: Data) -> Iterator[Result]:
    data.prepare(names, ["pyarrow", "lamella"], "snappy")
    for name in names:
        yield read_case(data, row, name, "pyarrow", "snappy")
        yield write_case(data, row, name, "snappy")
        del data.made[name]


def fragments_row(data: Data) -> Iterator[Result]:
    for fragments in (60_000, 250_000, 1_000_000):
        rows = int(fragments * data.scale / 10) * SMALL_PAGE // 8
        table = pa.table({"value": np.random.default_rng(0).integers(0, 1 << 40, rows)})
        source = data.folder / "fragments.parquet"
        engines.write_lamella(table, source, "none", data.threads)
        case = f"write {rows * 8 // SMALL_PAGE:,} pages of 1 KiB"
        yield write_table(data, "G6", case, source, table, "snappy", SMALL_PAGE)


def small_work_row(data: Data) -> Iterator[Result]:
    rows, count = 2200, 1000
    table = data.table("lineitem").slice(0, rows * count)
    paths = [data.folder / f"small-{number:04}.parquet" for number in range(count)]
    for number, path in enumerate(paths):
        pq.write_table(table.slice(number * rows, rows), path)
    yield read_files(data, "G7", "read 1,000 files of 100 KB", paths, table, None)
    path, columns = wide_file(data, 2000, 20), ["column_3", "column_500", "column_998"]
    expected = pq.read_table(path, columns=columns)
    yield read_files(data, "G7", "read 3 columns of 1,000", [path], expected, columns)


def memory_case(data: Data, name: str) -> Result:
    source, target = data.file(name, "pyarrow", "snappy"), data.folder / "written.parquet"
    unlimited: dict[str, Any] = {"device": "cuda", "threads": data.threads}
    limited = unlimited | {"memory": "1GiB"}
    table = data.table(name)

    def convert() -> None:
        rows = lamella.scan(source, **limited)
        lamella.write(rows, target, overwrite=True, no_sync=True, **limited)

    lamella.trim()
    ours = timed(convert, lambda _: check_equal(pq.read_table(target), table), 1)
    notes = [f"peak {lamella.memory_usage(**limited).peak_device_bytes >> 20} MiB"]
    lamella.read(source, **unlimited)
    notes.append(f"whole table {lamella.memory_usage(**unlimited).peak_device_bytes >> 20} MiB")
    if peer(data):
        notes.append(
            f"libcudf {peer(data).peak_bytes(partial(peer(data).read, [source])) >> 20} MiB"
        )
    return Result("G9", f"convert {name} within 1 GiB", table.nbytes, ours, {}, notes)


def memory_row(data: Data) -> Iterator[Result]:
    return (memory_case(data, name) for name in data.names)


ROWS = {
    "G1": partial(read_row, "G1", "snappy"),
    "G2": partial(read_row, "G2", "zstd"),
    "G3": partial(write_row, "G3", "snappy"),
    "G4": partial(write_row, "G4", "zstd"),
    "G5": partial(both_ways, "G5", list(MATRIX)),
    "G6": fragments_row,
    "G7": small_work_row,
    "G9": memory_row,
    "GU": partial(both_ways, "GU", UNTUNED),
}
