"""libcudf through pylibcudf, with a memory pool whose peak can be read."""

import io
import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pylibcudf as plc
import rmm
from rmm.pylibrmm.stream import DEFAULT_STREAM

POOL = rmm.mr.PoolMemoryResource(rmm.mr.CudaMemoryResource(), initial_pool_size=8 << 30)
rmm.mr.set_current_device_resource(POOL)

# Who compresses and decompresses: nvCOMP's policy, and the share of the host's threads.
SETTINGS = {
    "default": ("STABLE", "OFF"),
    "its own kernels": ("OFF", "OFF"),
    "large pages on the host": ("STABLE", "AUTO"),
    "host and GPU together": ("STABLE", "HYBRID"),
}


def use(setting: str) -> None:
    """libcudf reads these variables in every call."""
    policy, host = SETTINGS[setting]
    os.environ["LIBCUDF_NVCOMP_POLICY"] = policy
    os.environ["LIBCUDF_HOST_COMPRESSION"] = os.environ["LIBCUDF_HOST_DECOMPRESSION"] = host


def use_fastest(work: Callable[[], object], codec: str) -> list[str]:
    """Tries each setting once. Returns a note if one beats the default by more than noise."""

    def seconds(setting: str) -> float:
        use(setting)
        start = time.perf_counter()
        work()
        return (time.perf_counter() - start) * (0.97 if setting == "default" else 1)

    seconds("default")
    # Its own kernels know only Snappy.
    best = min((name for name in SETTINGS if codec == "snappy" or "own" not in name), key=seconds)
    use(best)
    return [] if best == "default" else [f"libcudf with {best}"]


def read(paths: Sequence[Path], columns: list[str] | None = None) -> Any:
    source = plc.io.SourceInfo([str(path) for path in paths])
    options = plc.io.parquet.ParquetReaderOptions.builder(source).build()
    if columns:
        options.set_column_names(columns)
    table = plc.io.parquet.read_parquet(options).tbl
    DEFAULT_STREAM.synchronize()
    return table


def write(table: Any, target: Path | io.BytesIO, codec: str, page_bytes: int = 0) -> None:
    sink = plc.io.SinkInfo([str(target) if isinstance(target, Path) else target])
    builder = plc.io.parquet.ParquetWriterOptions.builder(sink, table)
    options = builder.compression(getattr(plc.io.types.CompressionType, codec.upper())).build()
    if page_bytes:
        options.set_max_page_size_bytes(page_bytes)
        options.set_max_page_size_rows(page_bytes // 8)
    plc.io.parquet.write_parquet(options)
    DEFAULT_STREAM.synchronize()


def from_arrow(table: pa.Table) -> Any:
    return plc.Table.from_arrow(table)


def ends(table: Any, rows: int) -> list[pa.Table]:
    """The first and the last rows, on the host."""
    total = table.num_rows()
    parts = plc.copying.slice(table, [0, rows, total - rows, total])
    return [part.copy().to_arrow() for part in parts]


def peak_bytes(work: Any) -> int:
    counter = rmm.mr.StatisticsResourceAdaptor(POOL)
    rmm.mr.set_current_device_resource(counter)
    try:
        work()
    finally:
        rmm.mr.set_current_device_resource(POOL)
    return int(counter.allocation_counts.peak_bytes)


class _Values:
    """Keeps a column alive for a tensor."""

    def __init__(self, column: Any) -> None:
        kinds = {plc.TypeId.INT32: "<i4", plc.TypeId.INT64: "<i8", plc.TypeId.FLOAT64: "<f8"}
        self.column = column
        self.__cuda_array_interface__ = {
            "shape": (column.size(),),
            "typestr": kinds[column.type().id()],
            "data": (column.data().ptr, False),
            "version": 2,
        }


def to_tensor(column: Any) -> Any:
    import torch

    return torch.as_tensor(_Values(column), device="cuda")


def grouping(keys: list[Any], requests: list[tuple[str, Any]]) -> Callable[[], list[Any]]:
    """Takes tensors or Arrow arrays, and a function's name for each column of values."""

    def column(data: Any) -> Any:
        if isinstance(data, pa.Array):
            return plc.Column.from_arrow(data)
        return plc.Column.from_cuda_array_interface(data)

    table = plc.Table([column(key) for key in keys])
    values = [(getattr(plc.aggregation, name), column(data)) for name, data in requests]

    def work() -> list[Any]:
        asked = [plc.groupby.GroupByRequest(data, [function()]) for function, data in values]
        found, results = plc.groupby.GroupBy(table, plc.types.NullPolicy.INCLUDE).aggregate(asked)
        DEFAULT_STREAM.synchronize()
        return [*found.columns(), *(result.columns()[0] for result in results)]

    return work
