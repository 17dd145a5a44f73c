"""`write`."""

import errno
import io
import itertools
import os
from collections.abc import Iterator, Mapping
from functools import partial
from typing import IO, TYPE_CHECKING, Any, NamedTuple, TypedDict, Unpack

from . import _contexts, _files, _lamella, _options
from ._data import Columns, device_name
from ._dlpack import CUDA, CUDA_MANAGED
from ._errors import warn

if TYPE_CHECKING:
    from ._lamella import Target

Output = str | os.PathLike[str] | IO[bytes] | bytearray | memoryview


class WriteOptions(TypedDict, total=False):
    """The keyword arguments that shape a file."""

    compression: str
    compression_level: int | None
    row_group_rows: int | None
    row_group_bytes: _options.Size | None
    page_rows: int | None
    page_bytes: _options.Size | None
    fragment_rows: int | None
    dictionary_bytes: _options.Size | None
    page_version: int | None
    encoding: Mapping[str, str] | None
    bloom: _options.Names | None
    overwrite: bool
    no_sync: bool
    to: str | None
    partition_by: _options.Names | None
    file_bytes: _options.Size | None
    keep_formulas: bool
    storage_options: _files.StorageOptions | None


class WriteStats(NamedTuple):
    """`fragments` counts the column that had most; `bytes` is the file's size."""

    rows: int
    row_groups: int
    fragments: int
    pages: int
    bytes: int
    device: str


class _Batches(NamedTuple):
    schema: object
    arrays: Iterator[object]
    gpu: int | None


def _from_stream(stream: object) -> tuple[object, Iterator[object]]:
    return _lamella.stream_schema(stream), iter(partial(_lamella.stream_next, stream), None)


def _foreign_batches(data: Any) -> tuple[object, Iterator[object]]:
    if hasattr(data, "__arrow_c_device_stream__"):
        return _from_stream(data.__arrow_c_device_stream__())
    if hasattr(data, "__arrow_c_device_array__"):
        schema, array = data.__arrow_c_device_array__()
        return schema, iter([array])
    if hasattr(data, "__arrow_c_stream__"):
        return _from_stream(data.__arrow_c_stream__())
    if hasattr(data, "__arrow_c_array__"):
        schema, array = data.__arrow_c_array__()
        return schema, iter([_lamella.import_array(array)])
    raise TypeError(f"cannot write {type(data).__name__}: it is no Arrow table, batch or stream")


def _when_ready(array: object) -> object:
    """A producer's sync event need not cover the stream that its user chose."""
    _, device_type, device_id = _lamella.batch_facts(array)
    if device_type in (CUDA, CUDA_MANAGED):
        _lamella.wait_for_device(_contexts.context(max(device_id, 0), None, None))
    return array


def _batches(data: Any, device: str) -> _Batches:
    """Also chooses the GPU: the one that was asked for or, left to choose, the data's own."""
    gpu = _lamella.parse_device(device)
    if isinstance(data, Columns):
        gpu = data._gpu if device == "auto" else gpu
        arrays = data._arrays()
        if data._gpu is not None and data._gpu != gpu:
            arrays = map(_lamella.batch_to_host, arrays)
        return _Batches(data.__arrow_c_schema__(), arrays, gpu)
    schema, arrays = _foreign_batches(data)
    arrays = map(_when_ready, arrays)
    first = next(arrays, None) if device == "auto" else None
    if first is not None:
        _, device_type, device_id = _lamella.batch_facts(first)
        gpu = max(device_id, 0) if device_type in (CUDA, CUDA_MANAGED) else None
        arrays = itertools.chain([first], arrays)
    return _Batches(schema, arrays, gpu)


def _write_all(file: IO[bytes], data: bytes) -> None:
    """A raw file may take only part of what it is given; other objects may return nothing."""
    while data:
        count = file.write(data)
        if count is None and not isinstance(file, io.RawIOBase):
            return
        if not count:
            raise BlockingIOError(errno.EAGAIN, "the file object took no bytes")
        data = data[count:]


def _target(target: Any) -> "Target":
    if isinstance(target, str | os.PathLike):
        return os.fsencode(target)
    try:
        view = memoryview(target)
    except TypeError:
        if hasattr(target, "write"):
            return partial(_write_all, target)
    else:
        if not view.readonly:
            return view
    kind = type(target).__name__
    raise TypeError(f"cannot write to {kind}: give a path, a file object or a writable buffer")


def _writer_options(options: WriteOptions) -> tuple[Any, ...]:
    for name in options.keys() - WriteOptions.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {name!r}")
    return (
        options.get("compression", "snappy"),
        options.get("compression_level") or 0,
        _options.count("page_version", options.get("page_version")),
        _options.count("row_group_rows", options.get("row_group_rows")),
        _options.size("row_group_bytes", options.get("row_group_bytes")),
        _options.count("page_rows", options.get("page_rows")),
        _options.size("page_bytes", options.get("page_bytes")),
        _options.count("fragment_rows", options.get("fragment_rows")),
        _options.size("dictionary_bytes", options.get("dictionary_bytes")),
        _options.names(itertools.chain.from_iterable((options.get("encoding") or {}).items())),
        _options.names(options.get("bloom")),
        options.get("overwrite", False),
        options.get("no_sync", False),
        options.get("to"),
        _options.names(options.get("partition_by")),
        _options.size("file_bytes", options.get("file_bytes")),
        options.get("keep_formulas", False),
    )


def _finish(writer: object, watches: bool) -> tuple[int, int, int, int, int]:
    counts, formulas = _lamella.writer_finish(writer, watches)
    if formulas:
        warn(f"a ' now starts {formulas} values that a spreadsheet would run (--keep-formulas)")
    return counts


def write(
    data: Any,
    target: Output,
    *,
    column_names: _options.Names | None = None,
    device: str = "auto",
    threads: int | None = None,
    memory: _options.Size | None = None,
    **options: Unpack[WriteOptions],
) -> WriteStats:
    """Writes a data frame or an Arrow table, batch or stream as Parquet, CSV or JSON.

    `target` is a path, an fsspec URL, a binary file object, or a writable buffer that is large
    enough. A path gets the whole file or nothing. The options are those of `lamella convert`;
    `encoding` maps columns to the names of encodings. With `device="auto"`, data is encoded where
    it is, in host or GPU memory. `column_names` replaces the names, which a pylibcudf table lacks.
    """
    checked = _writer_options(options)
    with _files.local_target(target, options) as local:
        sink = _target(local)
        schema, arrays, gpu = _batches(data, device)
        names = _options.names(column_names)
        schema = (
            _lamella.copy_schema(schema)
            if names is None
            else _lamella.rename_columns(schema, names)
        )
        context = _contexts.context(gpu, threads, memory)
        writer = _lamella.open_writer(context, schema, sink, checked)
        watches = _contexts.watches_interrupts()
        try:
            for array in arrays:
                _lamella.writer_write(writer, array, watches)
            return WriteStats(*_finish(writer, watches), device_name(gpu))
        finally:
            _lamella.close_writer(writer)
