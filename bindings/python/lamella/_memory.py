"""Arrow data in memory as a stage's input, and a table as its output."""

import io
from collections.abc import Mapping
from typing import Any

from . import _lamella, _options
from ._arrays import Chunks, arrow_chunks, is_arrow, tensor_chunks
from ._data import Schema, Table, device_name
from ._read import ReadOptions
from ._stages import StageOptions, _Run
from ._write import write

_NOT_FOR_READING = frozenset(
    ("device", "threads", "memory", "overwrite", "keep_formulas", "storage_options")
)


class ArrowSource:
    """For one pass. The batches are where the stage runs."""

    def __init__(self, schema: object, arrays: Any, rows: int) -> None:
        self._schema, self._arrays, self._rows = schema, iter(arrays), rows

    def open(self, columns: list[str] | None, memory_budget: int) -> tuple[object, int]:
        return self._schema, self._rows

    def next(self) -> object | None:
        return next(self._arrays, None)

    def end(self) -> None:
        pass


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


def _tensor_table(tensors: Mapping[str, Any]) -> Chunks:
    if not tensors or not all(hasattr(tensor, "__dlpack__") for tensor in tensors.values()):
        raise TypeError("a mapping must hold tensors; make other data an Arrow table")
    schemas, chunks, gpus = zip(*map(tensor_chunks, tensors.values()), strict=True)
    arrays = tuple(array for (array,) in chunks)
    if len(set(gpus)) > 1 or len({_lamella.batch_facts(array)[0] for array in arrays}) > 1:
        raise ValueError("the tensors must have one length, and be on one device")
    schema = _lamella.make_schema("+s", _options.names(tensors), schemas)
    return Chunks(schema, [_lamella.join_arrays(arrays)], gpus[0])


def start_run(inputs: Any, options: StageOptions) -> tuple[_Run, object]:
    """A run and its source, for files, for Arrow data, or for tensors by name.

    Data is used where it is. It goes through Parquet in memory to another device, or a filter.
    """
    if isinstance(inputs, Mapping):
        data = _tensor_table(inputs)
        rows = _lamella.batch_facts(data.arrays[0])[0]
    elif is_arrow(inputs):
        data, rows = arrow_chunks(inputs), getattr(inputs, "num_rows", 0)
        rows = rows if isinstance(rows, int) else 0  # a data frame's column of that name
    else:
        run = _Run(inputs, options)
        return run, run.input
    device = options.get("device", "auto")
    gpu = data.gpu if device == "auto" else _lamella.parse_device(device)
    options = options | {"device": device_name(gpu)}
    reading = ReadOptions.__optional_keys__ - _NOT_FOR_READING
    is_read = any(value is not None and value is not False for value in map(options.get, reading))
    if gpu == data.gpu and not is_read:
        return _Run([], options), ArrowSource(data.schema, data.arrays, rows)
    run = _Run(as_parquet(data), options)
    return run, run.input


def as_parquet(data: Chunks) -> memoryview:
    file = io.BytesIO()
    write(data, file, compression="none")
    return file.getbuffer()
