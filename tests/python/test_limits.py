"""Counts and sizes past the limits that 16 and 32 bits, a GPU's grid or a memory budget set."""

import numpy as np
import parquet_bytes as raw
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from backends import BACKEND_NAMES, COMMAND_ENVIRONMENT, SEEDS, Backend
from compare import assert_same, pyarrow_read, pyarrow_write
from random_tables import Draw

GRID_Y_LIMIT = 65_535
MEBIBYTE = 2**20


def counting(rows):
    """Every row differs, so that a fragment that is skipped or done twice shows."""
    numbers = np.arange(rows, dtype=np.int32)
    return pa.table({"n": pa.array(numbers * 7, mask=numbers % 11 == 0)})


@pytest.mark.parametrize(
    ("fragments", "fragment_rows"),
    [
        (GRID_Y_LIMIT + 2, 1),
        (GRID_Y_LIMIT + 2, 40),
        pytest.param(2 * GRID_Y_LIMIT + 1, 1, marks=pytest.mark.large),
        pytest.param(1_000_000, 1, marks=pytest.mark.large),
    ],
)
def test_more_fragments_than_a_grid_has_rows(backend, cpu, fragments, fragment_rows, tmp_path):
    """A thread measures a short fragment, and a warp a long one of strings."""
    table = counting(fragments * fragment_rows)
    table = table.append_column("text", pc.cast(pc.divide(table["n"], 5000), pa.string()))
    source, output = tmp_path / "in.parquet", tmp_path / "out.parquet"
    pq.write_table(table, source)
    options = {
        "fragment_rows": fragment_rows,
        "row_group_rows": len(table),
        "page_bytes": 20_000,
        "compression": "none",
    }
    arguments = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    stats = backend.stats("convert", source, "-o", output, *arguments)
    assert (stats["fragments"], stats["row_groups"]) == (fragments, 1)
    assert stats["device"] == backend.device
    assert_same(pyarrow_read(output), table)
    assert output.read_bytes() == cpu.write(table, **options)
    assert ": ok" in cpu.run("verify", output)


@pytest.mark.skipif("emulator" not in BACKEND_NAMES, reason="only the emulator's grid can shrink")
@pytest.mark.parametrize("seed", SEEDS[::2])
def test_kernels_loop_over_a_tiny_grid_in_any_order(cpu, seed):
    draw = Draw(seed)
    table = draw.table()
    data = pyarrow_write(table, **draw.pyarrow_options(table.schema))
    grid = {"GRID_X": "2", "GRID_Y": str(draw.randint(1, 2)), "SHUFFLE": str(seed + 1)}
    environment = COMMAND_ENVIRONMENT | {f"LAMELLA_EMULATOR_{name}": grid[name] for name in grid}
    arguments = [
        "convert",
        "-",
        "-o",
        "-",
        "--compression",
        "none",
        "--fragment-rows",
        1,
        "--page-rows",
        20,
    ]
    result = Backend.open("emulator").attempt(*arguments, input=data, env=environment)
    assert result.returncode == 0, result.stderr.decode()
    assert result.stdout == cpu.attempt(*arguments, input=data).stdout
    assert_same(pyarrow_read(result.stdout), pyarrow_read(data))


def test_more_columns_than_a_grid_has_rows(backend):
    count = 70_000
    numbers = pa.array(np.arange(2 * count, dtype=np.int32))
    table = pa.table(
        [numbers.slice(2 * index, 2) for index in range(count)],
        [f"c{index}" for index in range(count)],
    )
    data = backend.write(table, compression="none")
    assert pyarrow_read(data).equals(table)
    assert backend.read(data, columns=table.column_names[::-1]).equals(
        table.select(range(count)[::-1])
    )


def test_more_pages_in_a_chunk_than_16_bits_count(backend):
    table = counting(33_000)
    output = bytearray(8 * MEBIBYTE)
    stats = backend.write_to(
        table, output, page_rows=1, compression="none", encoding={"n": "plain"}
    )
    assert (stats.pages, stats.row_groups) == (len(table), 1)
    data = bytes(output[: stats.bytes])
    assert_same(pyarrow_read(data), table)
    assert_same(backend.read(data), table)
    assert_same(backend.read(data, row_ranges=[(32_760, 32_790)]), table.slice(32_760, 30))


def test_more_row_groups_than_16_bits_count(backend):
    table = counting(33_000)
    data = backend.write(table, row_group_rows=1, compression="none")
    assert pq.ParquetFile(pa.BufferReader(data)).num_row_groups == len(table)
    assert pyarrow_read(data).equals(table)
    assert backend.read(data).equals(table)


@pytest.mark.parametrize("size", [70_000, 5 * MEBIBYTE])
def test_a_page_header_over_64_kb(backend, size, tmp_path):
    table = pa.table({"text": ["a", "b", None, "c"]})
    file = raw.File(pyarrow_write(table, data_page_version="1.0"))
    file.edit_page_header(
        lambda header: header[raw.DATA_PAGE].update({5: {raw.MAXIMUM: b"z" * size}})
    )
    path = tmp_path / "in.parquet"
    path.write_bytes(bytes(file))
    assert_same(backend.read(path), table)


def test_empty_row_groups_among_others(backend, tmp_path):
    table, path = counting(10), tmp_path / "in.parquet"
    with pq.ParquetWriter(path, table.schema) as writer:
        for part in (table[:0], table[:4], table[:0], table[4:], table[:0]):
            writer.write_table(part)
    assert pq.ParquetFile(path).num_row_groups == 5
    assert_same(backend.read(path), table)


def repeated_texts(rows, size):
    """Little in a file, and much once decoded."""
    texts = pa.array([chr(ord("a") + index) * size for index in range(7)])
    return pa.table(
        {"text": pa.DictionaryArray.from_arrays(np.arange(rows, dtype=np.int32) % 7, texts)}
    )


def assert_repeated_texts(batches, rows, size):
    done = 0
    for batch in batches:
        texts = batch["text"]
        assert pc.all(pc.equal(pc.binary_length(texts), size)).as_py()
        lasts = [ord(last) - ord("a") for last in pc.utf8_slice_codeunits(texts, -1).to_pylist()]
        assert lasts == [row % 7 for row in range(done, done + len(batch))]
        done += len(batch)
    assert done == rows


def test_a_row_group_ten_times_the_memory_limit(backend, tmp_path):
    limit, size, path = 16 * MEBIBYTE, 4096, tmp_path / "in.parquet"
    rows = 10 * limit // size
    pq.write_table(repeated_texts(rows, size), path, store_schema=False, row_group_size=rows)
    backend.module.trim()
    batches = backend.scan(path, memory=limit)
    assert_repeated_texts(pa.RecordBatchReader.from_stream(batches), rows, size)
    usage = backend.module.memory_usage(device=backend.device, memory=limit)
    assert 0 < max(usage.peak_host_bytes, usage.peak_device_bytes) <= limit


def test_threads_do_not_each_fetch_the_same_huge_page(cpu):
    table = pa.table({"x": np.random.default_rng(0).random(5_000_000)})
    options = {"data_page_size": 16 * MEBIBYTE, "max_rows_per_page": len(table)}
    data = pyarrow_write(table, row_group_size=len(table), use_dictionary=False, **options)
    batches = cpu.scan(data, threads=16)
    assert_same(pa.table(batches), table)
    assert batches.stats.bytes_fetched < 1.01 * len(data)


def test_reading_ahead_leaves_room_beside_large_dictionaries(cpu):
    texts = pa.array(np.arange(1_000_000) % 20_000).cast("string").dictionary_encode()
    data = pyarrow_write(pa.table({"text": texts}), row_group_size=20_000, data_page_size=8192)
    options = {"device": "cpu", "threads": 16, "memory": 16 * MEBIBYTE}
    assert sum(len(batch) for batch in cpu.module.scan(data, **options)) == len(texts)
    assert cpu.module.memory_usage(**options).peak_host_bytes < options["memory"] / 2


def test_a_row_that_cannot_fit_names_the_option(backend, tmp_path):
    pq.write_table(repeated_texts(1, 8 * MEBIBYTE), tmp_path / "in.parquet", store_schema=False)
    assert "--memory" in backend.fail("cat", tmp_path / "in.parquet", "--memory", "4MiB")


@pytest.mark.large
def test_a_string_column_over_2_gibibytes(backend, tmp_path):
    rows, size = 36_000, 2**16
    source, output = tmp_path / "in.parquet", tmp_path / "out.parquet"
    pq.write_table(repeated_texts(rows, size), source, store_schema=False)
    table = backend.read(source)
    assert table["text"].type == pa.string()
    assert_repeated_texts(table.to_batches(1000), rows, size)
    backend.write_to(table, output, row_group_bytes="4GiB", encoding={"text": "plain"})
    assert pq.ParquetFile(output).num_row_groups == 1
    assert_repeated_texts(pq.ParquetFile(output).iter_batches(1000), rows, size)


@pytest.mark.large
def test_a_file_of_more_rows_than_32_bits_count(backend, tmp_path):
    size, count, path = 2**20, 2**11 + 1, tmp_path / "out.parquet"
    batch = pa.record_batch({"flag": np.arange(size) == size - 1})
    stats = backend.write_to(pa.Table.from_batches([batch] * count), path)
    assert stats.rows == pq.ParquetFile(path).metadata.num_rows == size * count
    assert sum(len(batch) for batch in backend.scan(path)) == size * count
    last = backend.read(path, row_ranges=[(size * count - 2, size * count)], row_number="row")
    assert last.to_pydict() == {"flag": [False, True], "row": [size * count - 2, size * count - 1]}
