"""Folders as tables: partitions, joined schemas, and writing many files."""

import os

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

KEYS = ["a/b", "../up", "", None, "__HIVE_DEFAULT_PARTITION__", "é %41=\n", "007"]
TABLE = pa.table(
    {"n": range(70), "items": [[n] for n in range(70)], "key": KEYS * 10, "year": [2023, 2024] * 35}
)


@pytest.mark.parametrize("to", ["parquet", "jsonl"])
def test_partition_values_come_back_and_stay_inside(backend, tmp_path, to):
    backend.write_to(TABLE, tmp_path / "out", partition_by=["key", "year"], to=to)
    assert os.listdir(tmp_path) == ["out"]
    assert backend.read(tmp_path / "out").sort_by("n").to_pylist() == TABLE.to_pylist()


@pytest.mark.parametrize(
    "keys", [["true", "TRUE"], ["0", "-0"], ["2024-01-31", "2024-01-31T00:00:00"], ["1.1", "1.10"]]
)
def test_two_folders_never_become_one_value(cpu, tmp_path, keys):
    table = pa.table({"n": [0, 1], "key": keys, "year": [2024, 2024]})
    cpu.write_to(table, tmp_path / "out", partition_by=["key", "year"])
    assert cpu.read(tmp_path / "out").sort_by("n").to_pylist() == table.to_pylist()


def test_pyarrow_reads_our_partitions(cpu, tmp_path):
    cpu.write_to(TABLE, tmp_path / "out", partition_by="year")
    theirs = ds.dataset(tmp_path / "out", partitioning="hive").to_table()
    assert theirs.sort_by("n").to_pylist() == TABLE.to_pylist()


def test_a_filter_prunes_folders_and_mixes_with_columns(backend, tmp_path):
    pq.write_to_dataset(TABLE, tmp_path, partition_cols=["year"])
    either = backend.read(tmp_path, columns=["n"], filter="year = 2024 OR n = 0")
    assert either["n"].to_pylist() == [0, *range(1, 70, 2)]
    next((tmp_path / "year=2023").iterdir()).write_bytes(b"damaged")
    options = {"columns": ["year", "n"], "row_number": "at"}
    table = backend.read(tmp_path, filter="year > 2023 AND n > 67", **options)
    assert table.to_pylist() == [{"year": 2024, "n": 69, "at": 34}]
    assert "year=2023" in backend.fail("cat", tmp_path)


def test_columns_are_joined_by_name(backend, tmp_path):
    pq.write_table(pa.table({"a": pa.array([-1], "int8"), "s": [{"x": 1}]}), tmp_path / "1.parquet")
    second = {"s": [{"y": "z"}], "b": ["new"], "a": pa.array([2**32 - 1], "uint32")}
    pq.write_table(pa.table(second), tmp_path / "2.parquet")
    (tmp_path / "3.csv").write_text("b,a\ntext,5\n")
    inputs = sorted(tmp_path.iterdir())
    assert backend.read(inputs).to_pylist() == [
        {"a": -1, "s": {"x": 1, "y": None}, "b": None},
        {"a": 2**32 - 1, "s": {"x": None, "y": "z"}, "b": "new"},
        {"a": 5, "s": None, "b": "text"},
    ]
    assert backend.read(inputs, columns=["a"], filter="b IS NULL").to_pylist() == [{"a": -1}]
    assert backend.read(inputs, columns=["a"], binary="b", dictionary="b").num_rows == 3
    assert backend.read(inputs, row_ranges=[(2, 9)])["a"].to_pylist() == [5]


def test_a_table_without_rows_leaves_its_schema_in_the_folder(cpu, tmp_path):
    cpu.write_to(TABLE.slice(0, 0), tmp_path / "out", partition_by="year")
    found = cpu.read(tmp_path / "out")
    assert len(found) == 0 and found.column_names == TABLE.column_names


@pytest.mark.parametrize(
    ("columns", "by", "message"),
    [
        (["n", "items"], ["items"], "not a plain column"),
        (["n", "key"], ["key", "key"], "twice"),
        (["key"], ["key"], "no column for the files"),
    ],
)
def test_what_cannot_partition_is_explained(cpu, tmp_path, columns, by, message):
    with pytest.raises(ValueError, match=message):
        cpu.write_to(TABLE.select(columns), tmp_path / "out", partition_by=by)
    assert os.listdir(tmp_path) == []


def test_file_bytes_keeps_the_order_and_nears_the_size(cpu, tmp_path):
    table = pa.table({"n": range(400000), "x": np.random.default_rng(0).random(400000)})
    cpu.write_to(table, tmp_path / "out", file_bytes="1MB")
    sizes = [path.stat().st_size for path in sorted((tmp_path / "out").iterdir())]
    assert len(sizes) > 3 and all(0.8e6 < size < 1.2e6 for size in sizes[:-1])
    assert cpu.read(tmp_path / "out").equals(table)


@pytest.mark.parametrize("options", [[], ["--memory=64MiB"], ["--threads=1"], ["--to=jsonl"]])
def test_file_bytes_cuts_the_batches_of_a_reader(backend, tmp_path, options):
    numbers = np.random.default_rng(0).integers(10**9, 10**10, 60_000)
    table = pa.table({"n": numbers, "text": pa.array(numbers).cast("string")})
    pq.write_table(table, tmp_path / "in.parquet", row_group_size=25_000)
    arguments = ("-o", tmp_path / "out", "--file-bytes=200KB", "--compression=none", *options)
    backend.run("convert", tmp_path / "in.parquet", *arguments)
    sizes = [path.stat().st_size for path in sorted((tmp_path / "out").iterdir())]
    assert len(sizes) > 5 and all(160e3 < size < 240e3 for size in sizes[:-1])
    assert backend.read(tmp_path / "out").equals(table)


@pytest.mark.parametrize("by", [["small"], ["category"], ["gaps"], ["wide"], ["small", "category"]])
def test_scattered_rows_reach_their_partitions(cpu, tmp_path, by):
    random = np.random.default_rng(0)
    numbers, nulls = random.integers(-3, 4, 5003), random.random(5003) < 0.2
    words = pa.array(["a", "", "a longer text", "d"])
    columns = {
        "n": range(len(numbers)),
        "small": pa.array(numbers, pa.int8()),
        "category": pa.DictionaryArray.from_arrays(random.integers(0, 4, 5003, "i1"), words),
        "gaps": pa.array(numbers, mask=nulls),
        "wide": pa.array(numbers << 40),
        "narrow": pa.array(numbers, pa.int32()),
        "real": pa.array(numbers / 4, mask=nulls[::-1].copy()),
    }
    table = pa.table(columns).slice(3)
    cpu.write_to(table, tmp_path / "out", partition_by=by)
    assert cpu.read(tmp_path / "out").sort_by("n").to_pylist() == table.to_pylist()


def test_many_partitions_fit_in_little_memory(cpu, tmp_path):
    table = pa.table({"n": range(300000), "key": np.arange(300000) % 100})
    cpu.write_to(table, tmp_path / "out", partition_by="key", memory="32MiB")
    assert cpu.read(tmp_path / "out").sort_by("n").equals(table)


def test_too_many_partitions_for_the_memory_are_refused(cpu, tmp_path):
    table = pa.table({"n": range(100000), "key": np.arange(100000) % 500})
    with pytest.raises(MemoryError, match="partitions"):
        cpu.write_to(table, tmp_path / "out", partition_by="key", memory="8MiB")
    assert os.listdir(tmp_path) == []


def test_overwrite_replaces_only_a_data_set(cpu, tmp_path):
    out = tmp_path / "out"
    cpu.write_to(TABLE, out, partition_by="year")
    with pytest.raises(FileExistsError):
        cpu.write_to(TABLE, out, partition_by="year")
    cpu.write_to(TABLE.slice(0, 1), out, partition_by="year", overwrite=True)
    assert os.listdir(out) == ["year=2023"]
    (out / "mine.parquet").write_text("keep")
    with pytest.raises(OSError, match=r"mine\.parquet"):
        cpu.write_to(TABLE, out, partition_by="year", overwrite=True)
    assert (out / "mine.parquet").read_text() == "keep"


def test_a_failed_folder_leaves_nothing(cpu, tmp_path):
    with pytest.raises(OSError, match="too long"):
        table = pa.table({"n": [1, 2], "key": ["a", "b" * 300]})
        cpu.write_to(table, tmp_path / "out", partition_by="key")
    assert os.listdir(tmp_path) == []
