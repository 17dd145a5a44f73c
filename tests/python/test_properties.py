"""Random tables cross between Lamella and other libraries, in both directions."""

import pyarrow as pa
import pytest
from backends import SEEDS
from compare import assert_same, assert_same_values, pyarrow_read, pyarrow_write
from random_tables import Draw

every_seed = pytest.mark.parametrize("seed", SEEDS)
some_seeds = pytest.mark.parametrize("seed", SEEDS[::3])


def stored_schema(schema):
    """What pyarrow reads back from a file of its own with this schema."""
    return pyarrow_read(pyarrow_write(pa.Table.from_batches([], schema))).schema


@every_seed
def test_lamella_reads_what_pyarrow_writes(backend, seed):
    draw = Draw(seed)
    table = draw.table()
    data = pyarrow_write(table, **draw.pyarrow_options(table.schema))
    actual = backend.read(data, batch_rows=draw.choice([None, None, 50, 333]))
    assert_same(actual, pyarrow_read(data))


@every_seed
def test_pyarrow_reads_what_lamella_writes(backend, cpu, seed, tmp_path):
    draw = Draw(seed + 1_000_000, views_in_structs=True)
    table, path = draw.table(), tmp_path / "out.parquet"
    backend.write_to(draw.rebatched(table), path, **draw.lamella_options(table.schema))
    actual = pyarrow_read(path, page_checksum_verification=True)
    assert actual.schema == stored_schema(table.schema)
    assert_same_values(actual, table)
    assert f"ok (rows {len(table)}," in cpu.run("verify", path)


@every_seed
def test_the_bytes_depend_only_on_values_and_options(cpu, kernels, seed):
    draw = Draw(seed + 2_000_000, views_in_structs=True)
    table = draw.table()
    options = draw.lamella_options(table.schema) | {"compression": "none"}
    expected = cpu.write(table, threads=1, **options)
    assert cpu.write(draw.rebatched(table), threads=3, **options) == expected
    assert kernels.write(draw.rebatched(table), threads=draw.choice([1, 3]), **options) == expected


@some_seeds
def test_batches_in_device_memory_are_written_as_they_were_read(backend, seed):
    draw = Draw(seed + 3_000_000)
    table = draw.table()
    batches = backend.scan(
        pyarrow_write(table, row_group_size=400), batch_rows=draw.choice([None, 77])
    )
    assert_same_values(
        pyarrow_read(backend.write(batches, **draw.lamella_options(table.schema))), table
    )


@some_seeds
def test_row_ranges_return_those_rows_with_their_numbers(backend, cpu, seed):
    draw = Draw(seed + 4_000_000)
    table = draw.table()
    if draw.random() < 0.5:
        data = cpu.write(table, **draw.lamella_options(table.schema))
    else:
        data = pyarrow_write(table, **draw.pyarrow_options(table.schema))
    cuts = sorted(draw.randint(0, len(table)) for _ in range(6))
    ranges = [range(start, end) for start, end in zip(cuts[::2], cuts[1::2], strict=True)]
    actual, whole = backend.read(data, row_ranges=ranges, row_number="row"), pyarrow_read(data)
    assert actual["row"].to_pylist() == [row for rows in ranges for row in rows]
    expected = pa.concat_tables(whole.slice(rows.start, len(rows)) for rows in ranges)
    assert_same(actual.drop_columns("row"), expected)


@some_seeds
def test_duckdb_and_lamella_read_each_other(backend, duckdb, seed, tmp_path):
    draw = Draw(seed + 5_000_000, common=True)
    table, ours, theirs = draw.table(), tmp_path / "ours.parquet", tmp_path / "theirs.parquet"
    backend.write_to(table, ours, **draw.lamella_options(table.schema))
    assert_same_values(pa.table(duckdb.read_parquet(str(ours))), table)
    codec, version = draw.choice(["snappy", "zstd", "gzip", "lz4_raw"]), draw.choice(["V1", "V2"])
    duckdb.register("drawn", table)
    duckdb.execute(
        f"COPY drawn TO ? (COMPRESSION {codec}, PARQUET_VERSION {version})", [str(theirs)]
    )
    assert_same_values(backend.read(theirs), table)


@some_seeds
def test_polars_and_lamella_read_each_other(backend, polars, seed, tmp_path):
    draw = Draw(seed + 6_000_000, common=True)
    table, ours, theirs = draw.table(), tmp_path / "ours.parquet", tmp_path / "theirs.parquet"
    frame = polars.from_arrow(table)
    backend.write_to(frame, ours, **draw.lamella_options(table.schema))
    assert_same_values(polars.read_parquet(ours).to_arrow(), table)
    codec = draw.choice(["snappy", "zstd", "lz4", "uncompressed"])
    frame.write_parquet(theirs, compression=codec, data_page_size=draw.choice([None, 500]))
    assert_same_values(backend.read(theirs), table)
