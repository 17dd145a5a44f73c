"""Filters return the rows that DuckDB's WHERE does, and skip what cannot match."""

import datetime
import math
import random
import re
import uuid
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from compare import assert_same, pyarrow_write

CONDITIONS = [
    "row < 100",
    "row BETWEEN 250 AND 260 OR row >= 990",
    "NOT (row > 5)",
    "small = -3",
    "small != 0",
    "small < 1000",
    "small > 2.5",
    "small IN (1, 2, NULL)",
    "small NOT IN (1, 2, NULL)",
    "small NOT BETWEEN -2 AND 3",
    "small IS NULL",
    "NOT (small > 0 AND real > 0)",
    "small > 0 OR real > 0",
    "big > 9223372036854775807",
    "real > 1e6",
    "real = 'NaN'",
    "real < 'NaN'",
    "real = 0",
    "price >= 12.5",
    "price = '3.25'",
    "price < -0.005",
    "day >= '2024-01-31'",
    "moment < '2024-01-01 06:00:00'",
    "flag = true",
    "name = 'it''s'",
    "name > 'b'",
    "name LIKE 'a%'",
    "name LIKE '%a_a%'",
    "name NOT LIKE '_'",
    "name IN ('', 'é', 'absent')",
    "length(name) = 1",
    "length(items) > 1",
    "point.x <= 3 AND point.x IS NOT NULL",
    "point IS NULL",
    "row < 0",
    "small IN (1000, 2.5)",
    "small NOT IN (1000, 2.5)",
    "name LIKE NULL",
    "name < point.y",
    "NOT (name >= point.y)",
    "row > point.x",
    "point.x = length(items)",
    "length(name) != length(items)",
    "real = real",
    "price <= price",
]


@pytest.fixture(scope="module")
def table():
    draw, rows = random.Random(1), range(1000)

    def column(make, kind=None):
        return pa.array([None if draw.random() < 0.15 else make(row) for row in rows], kind)

    start = datetime.datetime(2024, 1, 1)
    return pa.table(
        {
            "row": rows,
            "small": column(lambda _: draw.randint(-5, 5), pa.int8()),
            "big": column(lambda row: 2**63 + row - 500, pa.uint64()),
            "real": column(lambda row: draw.choice([math.nan, -0.0, 0.0, 1.5, -row, math.inf])),
            "price": column(lambda row: Decimal(row - 300) / 4, pa.decimal128(22, 2)),
            "day": column(lambda row: start.date() + datetime.timedelta(row // 10)),
            "moment": column(lambda row: start + datetime.timedelta(minutes=row)),
            "flag": column(lambda row: row % 3 == 0),
            "name": column(lambda _: draw.choice(["", "a", "é", "banana", "it's", "abracadabra"])),
            "items": column(lambda row: [row] * (row % 4)),
            "point": column(lambda row: {"x": row % 7 or None, "y": str(row)}),
        }
    )


@pytest.fixture(scope="module", params=["lamella", "pyarrow"])
def data(request, cpu, table):
    if request.param == "pyarrow":
        return pyarrow_write(
            table,
            row_group_size=400,
            data_page_size=200,
            write_batch_size=50,
            write_page_index=True,
        )
    return cpu.write(table, row_group_rows=400, page_rows=64, bloom=["name", "small", "real"])


@pytest.mark.parametrize("condition", CONDITIONS)
def test_a_filter_keeps_the_rows_that_duckdb_keeps(backend, duckdb, table, data, condition):
    duckdb.register("given", table)
    duckdb.execute("CREATE OR REPLACE TABLE copied AS FROM given")
    kept = duckdb.sql(f"SELECT row FROM copied WHERE {condition} ORDER BY row").fetchall()
    rows, columns = pa.array([row for (row,) in kept], pa.int64()), ["items", "name"]
    actual = backend.read(data, columns=columns, filter=condition, row_number="at")
    assert actual["at"].to_pylist() == rows.to_pylist()
    assert_same(actual.select(columns), table.select(columns).take(rows))


def test_values_of_fixed_length_are_compared_as_bytes(backend, cpu):
    ids = [uuid.UUID(int=number * 0xAB << 100 | number) for number in range(9)]
    table = pa.table(
        {
            "n": range(len(ids)),
            "id": pa.array([one.bytes for one in ids], pa.uuid()),
            "code": pa.array([f"a{number}z".encode() for number in range(9)], pa.binary(3)),
            "half": np.array([np.nan, np.inf, -np.inf, *range(6)], "f2"),
        }
    )
    data = cpu.write(table, bloom=["id"])
    for condition, rows in {
        f"id = '{ids[3]}'": [3],
        f"id > '{ids[6].hex.upper()}'": [7, 8],
        f"id IN ('{{{ids[1]}}}', '{ids[2].hex}')": [1, 2],
        "code LIKE '_4%'": [4],
        "code < 'a2'": [0, 1],
        "length(code) = 3 AND n < 2": [0, 1],
        "half > 4": [0, 1, 8],
        "half < 0": [2],
    }.items():
        assert backend.read(data, filter=condition)["n"].to_pylist() == rows, condition
    with pytest.raises(ValueError, match="UUID"):
        backend.read(data, filter=f"id = '{str(ids[3])[:-1]}'")


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("length(row) = 1", "has no length"),
        ("items = 1", "is nested"),
        ("row = name", "differ in type"),
        ("row LIKE 'a'", "needs strings"),
        ("name LIKE 'a!' ESCAPE '!'", "ends with its escape"),
        ("(" * 201 + "row = 1" + ")" * 201, "200"),
    ],
    ids=lambda text: text[:20],
)
def test_a_test_that_cannot_be_made_is_explained(cpu, data, condition, message):
    with pytest.raises(ValueError, match=message):
        cpu.read(data, filter=condition)


def test_like_agrees_with_regular_expressions(backend, cpu):
    draw = random.Random(3)
    texts = ["".join(draw.choices("aabé", k=size % 40)) for size in range(400)]
    data = cpu.write(pa.table({"t": texts}))
    patterns = ["".join(draw.choices("aabé%%_", k=size % 8)) for size in range(60)]
    patterns += [f"%{text[-size:]}%" for size, text in enumerate(texts[21:35], 1)]
    for pattern in patterns:
        expression = re.compile(pattern.replace("%", ".*").replace("_", "."))
        kept = backend.read(data, filter=f"t LIKE '{pattern}'")["t"].to_pylist()
        assert kept == list(filter(expression.fullmatch, texts)), pattern


def fetched(backend, data, **options):
    batches = backend.scan(data, **options)
    return sum(map(len, batches)), batches.stats.bytes_fetched


@pytest.mark.parametrize("kind", ["float16", "float32"])
@pytest.mark.parametrize("literal", ["0.1", "-1234.56", "1e-7", "2049", "65000"])
def test_a_number_means_the_nearest_that_a_narrow_float_holds(backend, kind, literal):
    nearest = np.array(float(literal), kind)
    values = np.nextafter(nearest, np.array([-np.inf, nearest, np.inf], kind))
    data = pyarrow_write(pa.table({"x": values, "row": range(3)}))
    assert backend.read(data, filter=f"x = {literal}")["row"].to_pylist() == [1]


def test_a_narrow_filter_on_a_sorted_column_fetches_few_bytes(backend, cpu):
    rows = 200_000
    table = pa.table({"key": np.arange(rows), "value": np.random.default_rng(0).random(rows)})
    data = cpu.write(table, page_rows=1000)
    count, size = fetched(backend, data, filter="key BETWEEN 70500 AND 72499")
    assert count == rows // 100
    assert size < 0.03 * len(data)


def test_a_bloom_filter_spares_row_groups_that_bounds_cannot(backend, cpu):
    numbers = np.random.default_rng(0)
    table = pa.table({"key": numbers.permutation(20_000), "value": numbers.random(20_000)})
    plain, with_bloom = (
        cpu.write(table, row_group_rows=1000, bloom=bloom) for bloom in (None, "key")
    )
    count, size = fetched(backend, with_bloom, filter="key = 12345")
    assert count == 1
    assert size < fetched(backend, plain, filter="key = 12345")[1] / 2


@pytest.mark.parametrize(
    ("condition", "named"),
    [("absent > 1", "absent"), ("row >", "filter")]
    + [(f"day > '{day}'", day) for day in ("soon", "2023-02-29", "2024-00-10", "2024-13-01")],
)
def test_a_filter_that_makes_no_sense_says_why(lamella, table, condition, named):
    with pytest.raises(ValueError, match=named):
        lamella.read(pyarrow_write(table), filter=condition)
