"""Reading and writing with each engine, with its defaults apart from the codec and threads."""

import io
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import lamella
import pyarrow as pa
import pyarrow.parquet as pq


def read_lamella(path: Path, threads: int) -> Any:
    return lamella.read(path, device="cpu", threads=threads)


def read_pyarrow(path: Path, threads: int) -> Any:
    return pq.read_table(path)


def read_polars(path: Path, threads: int) -> Any:
    import polars

    return polars.read_parquet(path)


@cache
def duckdb_connection(threads: int) -> Any:
    """Like the other engines, it keeps its threads between calls, and none of a file's bytes."""
    import duckdb

    return duckdb.connect(config={"threads": threads, "enable_external_file_cache": False})


def read_duckdb(path: Path, threads: int) -> Any:
    return duckdb_connection(threads).read_parquet(str(path)).to_arrow_table()


def read_carquet(path: Path, threads: int) -> Any:
    import carquet

    return carquet.read_table(path)


def write_carquet(table: Any, path: Path, codec: str, threads: int) -> None:
    import carquet

    carquet.write_table(table, path, compression=codec)


def write_lamella(table: Any, path: Path, codec: str, threads: int) -> None:
    lamella.write(table, path, compression=codec, threads=threads, overwrite=True, no_sync=True)


def write_pyarrow(table: Any, path: Path, codec: str, threads: int) -> None:
    pq.write_table(table, path, compression=codec)


def write_polars(table: Any, path: Path, codec: str, threads: int) -> None:
    native("polars", table).write_parquet(path, compression=codec)


def write_duckdb(table: Any, path: Path, codec: Any, threads: int) -> None:
    """Files are made side by side, and a connection takes one call at a time."""
    with duckdb_connection(threads).cursor() as cursor:
        cursor.from_arrow(table).write_parquet(str(path), compression=codec)


def write_libcudf(table: Any, path: Path, codec: str, threads: int) -> None:
    import libcudf_peer

    libcudf_peer.write(libcudf_peer.from_arrow(table), path, codec)


def native(engine: str, table: Any) -> Any:
    """The table in the engine's own form, so that converting it is not timed."""
    if engine != "polars" or not isinstance(table, pa.Table):
        return table
    import polars

    return polars.from_arrow(table, rechunk=False)


def rows_in(file: Path | io.BytesIO | pa.Buffer) -> int:
    return int(
        pq.read_metadata(pa.BufferReader(file) if isinstance(file, pa.Buffer) else file).num_rows
    )


READERS: dict[str, Callable[[Path, int], Any]] = {
    "lamella": read_lamella,
    "polars": read_polars,
    "duckdb": read_duckdb,
    "pyarrow": read_pyarrow,
    "carquet": read_carquet,
}
WRITERS: dict[str, Callable[[Any, Path, str, int], None]] = {
    "lamella": write_lamella,
    "polars": write_polars,
    "duckdb": write_duckdb,
    "pyarrow": write_pyarrow,
    "carquet": write_carquet,
    "libcudf": write_libcudf,
}
