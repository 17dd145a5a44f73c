"""Arrow data in memory as a stage's input, and a table as its output."""

import io
from contextlib import closing
from typing import Any

from . import _lamella
from ._data import CPU, CUDA, Schema, Table, device_name
from ._read import ReadOptions
from ._stages import StageOptions, _Run
from ._write import _batches, write

_ARROW_METHODS = tuple(
    f"__arrow_c_{kind}__" for kind in ("device_stream", "device_array", "stream", "array")
)
_NOT_FOR_READING = frozenset(("device", "threads", "memory"))


def is_arrow(data: object) -> bool:
    return any(hasattr(data, name) for name in _ARROW_METHODS)


class ArrowSource:
    """For one pass. The batches are where the stage runs."""

    def __init__(self, schema: object, arrays: Any, rows: int) -> None:
        self._schema, self._arrays, self._rows = schema, iter(arrays), rows

    def open(self, columns: list[str] | None) -> tuple[object, int]:
        return self._schema, self._rows

    def next(self) -> object | None:
        return next(self._arrays, None)


class Collected(Table):
    def __init__(self, parts: tuple[object, int, int], schema: Schema, gpu: int | None) -> None:
        super(Table, self).__init__(schema, gpu)
        self._table, self.num_rows, self._batch_count = parts


class TableSink:
    def __init__(self, run: _Run, stays: bool) -> None:
        """Unless it `stays` on a GPU, the table is in host memory."""
        self._context, self._gpu = run._context, run._gpu if stays else None
        self._arrays: list[object] = []

    def open(self, schema: object, group_bytes: int) -> None:
        self._schema = Schema(schema)

    def write(self, batch: object) -> None:
        self._arrays.append(_lamella.batch_to_host(batch) if self._gpu is None else batch)

    def finish(self) -> None:
        on_device = self._gpu is not None
        source = ArrowSource(None, self._arrays, 0)
        parts = _lamella.collect_table(self._context, self._schema.capsule, source, on_device)
        self.table: Table = Collected(parts, self._schema, self._gpu)


def start_run(inputs: Any, options: StageOptions) -> tuple[_Run, object]:
    """A run and its source, for files or for Arrow data.

    Data is used where it is. It goes through Parquet in memory to reach a GPU, or a filter.
    """
    if not is_arrow(inputs):
        run = _Run(inputs, options)
        return run, run.input
    device = options.get("device", "auto")
    is_read = any(options.get(name) for name in ReadOptions.__optional_keys__ - _NOT_FOR_READING)
    gpu = _lamella.parse_device(device)
    schema, arrays, home = _batches(inputs, "cpu" if device == "cpu" else "auto")
    options = options | {"device": device_name(home if gpu is None else gpu)}
    if not is_read and gpu in (None, home):
        rows = getattr(inputs, "num_rows", 0)
        return _Run([], options), ArrowSource(schema, arrays, rows)
    with closing(io.BytesIO()) as file:
        write(_Once(schema, arrays, home), file, compression="none", device=device_name(home))
        run = _Run(file.getvalue(), options)
    return run, run.input


class _Once:
    def __init__(self, schema: object, arrays: Any, gpu: int | None) -> None:
        self._schema, self._arrays, self._gpu = schema, arrays, gpu

    def __arrow_c_device_stream__(self) -> object:
        device_type = CPU if self._gpu is None else CUDA
        return _lamella.export_stream(lambda: self._schema, self._arrays, device_type)
