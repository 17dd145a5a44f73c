"""Cases where the back ends take different roads and must still agree."""

import random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from backends import SEEDS
from compare import assert_same, pyarrow_read, pyarrow_write
from random_tables import Draw

some_seeds = pytest.mark.parametrize("seed", SEEDS[::2])


def read_or_refuse(backend, data, **options):
    try:
        return pa.table(
            backend.module.read(data, device=backend.device, memory="256MiB", **options)
        )
    except (ValueError, MemoryError, backend.module.UnsupportedError):
        return None


@some_seeds
def test_damaged_pages_give_the_same_values_wherever_both_read_them(kernels, cpu, seed):
    draw = Draw(seed + 6_000_000)
    table = draw.table()
    options = draw.lamella_options(table.schema) | {"compression": draw.choice(["none", "snappy"])}
    data = cpu.write(table, **options)
    pages_end = len(data) - 8 - int.from_bytes(data[-8:-4], "little")
    ranges = draw.choice([None, [range(len(table) // 3, len(table) // 2)]])
    assert read_or_refuse(kernels, data, row_ranges=ranges) is not None
    for _ in range(15):
        damaged = bytearray(data)
        damaged[draw.randrange(pages_end)] = draw.choice([0, 1, 3, 0x7F, 0xFF, draw.randrange(256)])
        ours, theirs = (
            read_or_refuse(side, bytes(damaged), skip_checksums=True, row_ranges=ranges)
            for side in (kernels, cpu)
        )
        if ours is not None and theirs is not None:
            assert_same(ours, theirs)


@some_seeds
def test_a_filter_takes_whole_rows_of_any_type(backend, seed):
    draw = Draw(seed + 7_000_000)
    table = draw.table()
    keeps = [draw.random() < 0.8 and index % 200 < 40 for index in range(len(table))]
    data = pyarrow_write(
        table.append_column("keeps", pa.array(keeps, pa.bool_())),
        **draw.pyarrow_options(table.schema) | {"use_dictionary": True, "column_encoding": None},
    )
    whole = pyarrow_read(data)
    rows = [whole.slice(index, 1) for index in np.flatnonzero(keeps)]
    assert_same(backend.read(data, filter="keeps"), pa.concat_tables([whole.slice(0, 0), *rows]))


def plain_values(shape):
    draw = random.Random(shape)
    if shape == "sizes inside":
        words = [b"\x04\0\0\0", b"\0\0\0\0", b"\x08\0\0\0", b"x"]
        return [b"".join(draw.choices(words, k=draw.randrange(6))) for _ in range(12_000)]
    if shape == "a few long":
        sizes = [100_000 if draw.random() < 0.001 else draw.randrange(30) for _ in range(12_000)]
        return [b"t" * size for size in sizes]
    if shape == "all long":
        return [draw.randbytes(draw.randrange(30_000, 40_000)) for _ in range(300)]
    return [b""] * 12_000


@pytest.mark.parametrize("shape", ["sizes inside", "a few long", "all long", "empty"])
def test_plain_byte_arrays_are_found_whatever_they_hold(backend, shape):
    table = pa.table({"bytes": pa.array(plain_values(shape), pa.binary())})
    data = pyarrow_write(table, use_dictionary=False, compression="none", data_page_size=1 << 30)
    assert_same(backend.read(data), table)


@pytest.mark.parametrize("kind", [pa.int64(), pa.float64(), pa.string()])
@pytest.mark.parametrize("distinct", [4000, 4001])
def test_a_dictionary_is_kept_up_to_its_limit_exactly(backend, kind, distinct):
    values = pa.array(np.tile(np.arange(distinct) * 1009 + 10**7, 6)).cast(kind)
    limit = 4000 * (12 if kind == pa.string() else 8)
    data = backend.write(pa.table({"value": values}), dictionary_bytes=limit)
    chunk = pq.read_metadata(pa.BufferReader(data)).row_group(0).column(0)
    assert chunk.has_dictionary_page == (distinct == 4000)
    assert pyarrow_read(data)["value"].combine_chunks() == values


@pytest.mark.parametrize("shape", ["text", "lists"])
def test_row_groups_end_at_the_same_row_however_rows_arrive(backend, cpu, shape):
    draw = Draw(len(shape))
    texts = [None if draw.random() < 0.1 else "x" * draw.randrange(200) for _ in range(6000)]
    values = texts if shape == "text" else [texts[row : row + row % 5] for row in range(6000)]
    table = pa.table({"value": values, "row": range(6000)})
    options = {"compression": "none", "row_group_bytes": 150_000}
    data = backend.write(draw.rebatched(table), **options)
    assert data == cpu.write(table, **options)
    assert pq.read_metadata(pa.BufferReader(data)).num_row_groups >= 4


def hide(array, shown):
    """Makes slots null, and leaves what they held in the buffers."""
    buffers = [shown.buffers()[1], *array.buffers()[1 : array.type.num_buffers]]
    children = [array.values] if pa.types.is_list(array.type) else None
    return pa.Array.from_buffers(array.type, len(array), buffers, children=children)


@pytest.mark.parametrize("shape", ["text", "lists", "lists of lists", "categories"])
def test_what_lies_under_a_null_does_not_reach_the_file(backend, cpu, shape):
    draw = np.random.default_rng(1)
    shown = pa.array(draw.random(6000) < 0.8)
    array = pa.array("x" * size for size in draw.integers(0, 60, 6000))
    if shape == "categories":
        indices = np.where(shown, draw.integers(0, 100, 6000), -7).astype("i1")
        array = pa.DictionaryArray.from_arrays(hide(pa.array(indices), shown), array[:100])
    else:
        array = hide(array, shown)
    for _ in range(shape.count("lists")):
        offsets = np.sort(draw.integers(0, 6001, 6001)).astype("i4")
        array = hide(pa.ListArray.from_arrays(offsets, array), shown)
    clean = array.take(np.arange(6000))
    options = {"compression": "none", "row_group_bytes": 20_000}
    data = backend.write(pa.table({"value": array}), **options)
    assert data == cpu.write(pa.table({"value": clean}), **options)
    assert pyarrow_read(data)["value"].to_pylist() == array.to_pylist()
    assert pq.read_metadata(pa.BufferReader(data)).num_row_groups >= 4


@pytest.mark.parametrize("index", [-1, 100])
def test_an_index_outside_an_arrow_dictionary_is_refused(backend, index):
    indices = pa.array([1] * 500 + [index], pa.int8())
    words = pa.array(map(str, range(200 if index < 0 else 100)))
    table = pa.table({"word": pa.DictionaryArray.from_arrays(indices, words, safe=False)})
    with pytest.raises(ValueError, match="outside the dictionary"):
        backend.write(table)


def test_a_conversion_of_many_row_groups_stays_within_its_memory(backend, tmp_path):
    rows, limit = (100_000, 16 << 20) if backend.is_slow else (4_000_000, 32 << 20)
    numbers = pa.array(np.random.default_rng(0).integers(0, 1 << 60, rows))
    lists = pa.ListArray.from_arrays(np.arange(rows + 1, dtype="i4") // 2 * 2, numbers)
    table = pa.table({"number": numbers, "text": numbers.cast(pa.string()), "list": lists})
    source, output = tmp_path / "in.parquet", tmp_path / "out.parquet"
    pq.write_table(table, source, row_group_size=rows, dictionary_pagesize_limit=1 << 16)
    stats = backend.stats("convert", source, "-o", output, "--memory", limit, "--no-sync")
    assert max(stats["peak_host_bytes"], stats["peak_device_bytes"]) <= limit
    assert pq.read_table(output).equals(table)
