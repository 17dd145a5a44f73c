"""Compares tables by position, with floats by their bits, however they are chunked or sliced."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

_BITS = {16: pa.uint16(), 32: pa.uint32(), 64: pa.uint64()}


def pyarrow_read(source, **options):
    source = pa.BufferReader(source) if isinstance(source, bytes) else source
    return pq.ParquetFile(source, **options).read()


def pyarrow_write(table, **options):
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, **options)
    return sink.getvalue().to_pybytes()


def _leaf_values(array):
    """In one form for all the Arrow types that Parquet stores alike."""
    kind = array.type
    if pa.types.is_floating(kind):
        return array.view(_BITS[kind.bit_width])
    if kind in (pa.string(), pa.large_string(), pa.string_view()):
        return array.cast(pa.large_string()).cast(pa.large_binary())
    if kind in (pa.binary(), pa.binary_view()):
        return array.cast(pa.large_binary())
    if pa.types.is_decimal(kind):
        return array.cast(pa.decimal256(kind.precision, kind.scale), safe=False)
    if pa.types.is_date64(kind):
        return array.cast(pa.date32())
    if pa.types.is_timestamp(kind) and kind.unit == "s":
        array = array.cast(pa.timestamp("ms", kind.tz))
    if kind == pa.time32("s"):
        return array.cast(pa.time32("ms"))
    return (
        array.view(pa.int64())
        if pa.types.is_timestamp(kind) or pa.types.is_duration(kind)
        else array
    )


def _item_ranges(array):
    if pa.types.is_fixed_size_list(array.type):
        size = array.type.list_size
        return (np.arange(len(array)) + array.offset) * size, np.full(len(array), size)
    offsets = array.offsets.to_numpy().astype(np.int64)
    if hasattr(array, "sizes"):
        return offsets, array.sizes.to_numpy().astype(np.int64)
    return offsets[:-1], np.diff(offsets)


def _parts(array, rows, path):
    """Flat arrays that together say what the chosen rows hold, and nothing that nulls hide."""
    if isinstance(array, pa.ExtensionArray):
        yield from _parts(array.storage, rows, path)
    elif pa.types.is_dictionary(array.type):
        yield path, _leaf_values(array.dictionary).take(array.indices.take(rows))
    elif array.type.num_fields == 0:
        yield path, _leaf_values(array).take(rows)
    else:
        valid = array.is_valid().to_numpy(zero_copy_only=False)[rows]
        yield f"{path} validity", pa.array(valid)
        rows = rows[valid]
        if pa.types.is_struct(array.type):
            for index in range(array.type.num_fields):
                yield from _parts(array.field(index), rows, f"{path}.{index}")
            return
        starts, sizes = (numbers[rows] for numbers in _item_ranges(array))
        yield f"{path} lengths", pa.array(sizes)
        items = np.repeat(starts - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum())
        yield from _parts(array.values, items, f"{path}[]")


def _column_parts(column, name):
    parts = {}
    for chunk in column.chunks:
        for path, part in _parts(chunk, np.arange(len(chunk)), name) if len(chunk) else ():
            parts.setdefault(path, []).append(part)
    return {path: pa.chunked_array(chunks) for path, chunks in parts.items()}


def _difference(actual, expected):
    for index, (found, wanted) in enumerate(zip(actual, expected, strict=False)):
        if not found.equals(wanted):
            return f"at {index}: {str(found)[:200]} instead of {str(wanted)[:200]}"
    return f"{len(actual)} values instead of {len(expected)}"


def assert_same_values(actual, expected):
    assert actual.shape == expected.shape
    for name, found, wanted in zip(
        expected.column_names, actual.columns, expected.columns, strict=True
    ):
        found_parts, wanted_parts = _column_parts(found, name), _column_parts(wanted, name)
        assert found_parts.keys() == wanted_parts.keys()
        for path, part in wanted_parts.items():
            if not found_parts[path].equals(part):
                raise AssertionError(f"{path} differs {_difference(found_parts[path], part)}")


def assert_same(actual, expected):
    assert actual.schema.equals(expected.schema), f"{actual.schema}\ninstead of\n{expected.schema}"
    assert_same_values(actual, expected)
