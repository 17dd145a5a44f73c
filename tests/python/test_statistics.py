"""Other engines skip data by Lamella's statistics and Bloom filters, and lose no row by it."""

import math
import uuid
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from compare import assert_same_values

NAN = math.nan
LONG = "x" * 63

# Written three rows to a row group, so that each group straddles a boundary of its order.
COLUMNS = {
    "int8": pa.array([-128, 0, 127, -1, -2, -3, None, None, None, 5, None, 5], pa.int8()),
    "uint8": pa.array([0, 127, 128, 255, 254, 1], pa.uint8()),
    "uint32": pa.array([1, 2**31, 2**31 - 1, 2**32 - 1, 0, 5], pa.uint32()),
    "uint64": pa.array([1, 2**63, 2**63 - 1, 2**64 - 1, 2**64 - 2, 5], pa.uint64()),
    "float32": pa.array([NAN, 1.5, -2.5, NAN, NAN, NAN, -math.inf, 3.0, math.inf], pa.float32()),
    "float64": pa.array([0.0, 0.0, 1.0, -0.0, -1.0, -0.0, 4.0, NAN, None, -7.0, -8.0, -9.0]),
    **{
        f"decimal{digits}": pa.array(
            [
                Decimal(text)
                for text in [
                    "-1.00",
                    "2.55",
                    "-2.56",
                    "1.27",
                    "1.28",
                    "0",
                    "-999",
                    "-0.01",
                    "-1.29",
                ]
            ],
            pa.decimal128(digits, 2),
        )
        for digits in (9, 18, 20, 38)
    },
    "text": pa.array(["z", "é", "a", "", "\x7f", "😀", LONG + "éb", LONG + "éa", LONG + "é"]),
    "long_text": pa.array(
        ["\U0010ffff" * 40, "a" * 100, "b", *[LONG + "\x7f" + end for end in "abc"]]
    ),
    "binary": pa.array(
        [b"\x00", b"\x80", b"\x7f", b"\xff" * 100, b"\xff" * 99, b"\x01" + b"\xff" * 80]
    ),
    "bool": pa.array([True, True, True, False, False, None, True, False, None]),
}


def written(backend, tmp_path, values, **options):
    table, path = pa.table({"v": values, "row": range(len(values))}), tmp_path / "out.parquet"
    backend.write_to(table, path, **{"row_group_rows": 3} | options)
    return table, path


def chunk_statistics(path):
    metadata = pq.read_metadata(path)
    return [
        metadata.row_group(index).column(0).statistics for index in range(metadata.num_row_groups)
    ]


@pytest.mark.parametrize("name", COLUMNS)
def test_bounds_hold_every_value_and_are_tight_unless_cut(backend, name, tmp_path):
    table, path = written(backend, tmp_path, COLUMNS[name])
    for index, statistics in enumerate(chunk_statistics(path)):
        group = table["v"].slice(3 * index, 3)
        values = [value for value in group.to_pylist() if value is not None and value == value]
        assert statistics.null_count == group.null_count
        is_cut = any(isinstance(value, str | bytes) and len(value) > 16 for value in values)
        if not is_cut and len(values) == len(group) - group.null_count:
            assert statistics.has_min_max == bool(values)
        if statistics.has_min_max and is_cut:
            assert statistics.min <= min(values) and max(values) <= statistics.max
        elif statistics.has_min_max:
            assert (statistics.min, statistics.max) == (min(values), max(values))


@pytest.mark.parametrize("name", COLUMNS)
def test_pyarrow_loses_no_row_by_pruning(backend, name, tmp_path):
    table, path = written(backend, tmp_path, COLUMNS[name])
    for value in table["v"].drop_null():
        for condition in (pc.field("v") == value, pc.field("v") <= value, pc.field("v") > value):
            assert_same_values(pq.read_table(path, filters=condition), table.filter(condition))


@pytest.mark.parametrize("name", COLUMNS)
def test_duckdb_loses_no_row_by_pruning(backend, duckdb, name, tmp_path):
    table, path = written(backend, tmp_path, COLUMNS[name])
    duckdb.register("given", table)
    duckdb.execute("CREATE OR REPLACE TABLE copied AS FROM given")
    duckdb.read_parquet(str(path)).create_view("stored", replace=True)
    for value in table["v"].drop_null().to_pylist():
        for operator in ("=", "<=", ">"):
            query = f"SELECT row FROM {{}} WHERE v {operator} ? ORDER BY row"
            expected = duckdb.execute(query.format("copied"), [value]).fetchall()
            assert duckdb.execute(query.format("stored"), [value]).fetchall() == expected, (
                operator,
                value,
            )


def test_a_zero_bound_covers_both_zeros(backend, tmp_path):
    _, path = written(backend, tmp_path, [0.0, 0.0, 0.0, -0.0, -0.0, -0.0])
    signs = [
        (math.copysign(1, each.min), math.copysign(1, each.max)) for each in chunk_statistics(path)
    ]
    assert signs == [(-1, 1), (-1, 1)]


BLOOM_VALUES = {
    "int64": lambda number: number * 1000003,
    "double": lambda number: number / 4,
    "string": lambda number: f"value number {number} " * (number % 5 + 1),
}


@pytest.mark.parametrize("encoding", ["plain", "dictionary"])
@pytest.mark.parametrize("kind", BLOOM_VALUES)
def test_duckdb_finds_every_value_in_a_bloom_filter_and_few_others(
    backend, duckdb, kind, encoding, tmp_path
):
    make = BLOOM_VALUES[kind]
    values = [make(2 * (index % 500)) for index in range(1500)] + [None]
    _, path = written(
        backend, tmp_path, values, row_group_rows=None, bloom="v", encoding={"v": encoding}
    )

    def is_excluded(number):
        query = "SELECT bloom_filter_excludes FROM parquet_bloom_probe(?, 'v', ?)"
        return duckdb.execute(query, [str(path), make(number)]).fetchall()[0][0]

    assert not any(is_excluded(number) for number in range(0, 1000, 14))
    assert sum(is_excluded(number) for number in range(1, 100, 2)) >= 45


def test_verify_finds_every_value_in_bloom_filters_of_converted_types(backend, cpu, tmp_path):
    columns = {
        "small": pa.array(range(-50, 50), pa.int8()),
        "seconds": pa.array(range(100), pa.timestamp("s")),
        "decimal": pa.array([Decimal(number - 50) for number in range(100)], pa.decimal128(25, 3)),
        "uuid": pa.array([uuid.UUID(int=number).bytes for number in range(100)], pa.uuid()),
        "nested": pa.array([[str(number), None] for number in range(100)]),
    }
    backend.write_to(pa.table(columns), tmp_path / "out.parquet", bloom=list(columns))
    assert "Bloom filters 5" in cpu.run("verify", tmp_path / "out.parquet")
