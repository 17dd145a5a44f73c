"""`groupby`, against DuckDB and against exact arithmetic in Python."""

import io
import itertools
import math
import statistics
from decimal import Context, Decimal
from importlib import import_module

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from backends import COMMAND_ENVIRONMENT, SEEDS
from compare import pyarrow_write

EXACT = Context(prec=100)
COUNTS = ("count({})", "count(distinct {})")
BOUNDS = (*COUNTS, "min({})", "max({})")
NUMBERS = (*BOUNDS, "sum({})", "mean({})", "variance({})", "stddev({})", "var_pop({})")


def little_memory(backend):
    """No block of GPU memory is small, so the kernels need more."""
    return "8MiB" if backend.name == "cpu" else "12MiB"


def parquet(table):
    return pyarrow_write(
        table,
        row_group_size=len(table) // 5 + 1,
        data_page_size=2**13,
        write_batch_size=128,
        dictionary_pagesize_limit=2**13,
    )


def groupby(backend, data, by, agg, **options):
    table = pa.table(backend.module.groupby(data, by=by, agg=agg, device=backend.device, **options))
    table.validate(full=True)
    return table


def spilled(backend, table, by, agg):
    output, memory = io.BytesIO(), little_memory(backend)
    summary = backend.module.groupby(
        parquet(table), output, by=by, agg=agg, device=backend.device, memory=memory
    )
    result = pq.read_table(output)
    assert summary.scratch_bytes > 0
    assert (summary.rows_in, summary.rows_out) == (len(table), len(result))
    return result


def by_duckdb(duckdb, table, by, agg):
    duckdb.register("t", table.append_column("position", pa.array(range(len(table)), pa.int64())))
    grouping = f"GROUP BY {', '.join(by)}" if by else ""
    query = f"SELECT {', '.join([*by, *agg])} FROM t {grouping} ORDER BY min(position)"
    return pa.table(duckdb.sql(query))


def assert_same(actual, expected):
    assert actual.shape == expected.shape
    for name, ours, theirs in zip(actual.column_names, actual, expected, strict=True):
        theirs = theirs.cast(ours.type)
        assert ours.is_null().equals(theirs.is_null()), name
        if pa.types.is_floating(ours.type):
            values = (column.to_numpy().astype(float) for column in (ours, theirs))
            np.testing.assert_allclose(*values, rtol=1e-9, atol=1e-7, err_msg=name)
        else:
            assert ours.equals(theirs), name


def decimals(numbers, kind):
    return pa.array([Decimal(int(n)).scaleb(-kind.scale, EXACT) for n in numbers], kind)


def texts(numbers):
    """From empty to 40 bytes, with many that differ only in their last byte or their length."""
    return pa.array(["" if n == 0 else "é\0x"[n % 3] * (n % 19) + str(n // 57) for n in numbers])


def special_floats(numbers):
    return np.where(
        numbers % 7 < 5,
        np.take([0.0, -0.0, np.nan, -np.nan, np.inf], numbers % 7, mode="clip"),
        numbers / 4,
    )


def of(kind, base=np.int64, factor=1):
    return lambda n: pa.array((n * factor).astype(base)).cast(kind)


# How small numbers become values of each type, and the aggregates that DuckDB has for it.
TYPES = [
    (lambda n: pa.array(n % 2 == 0), BOUNDS),
    (of(pa.int8(), np.int8, 37), NUMBERS),
    (of(pa.uint16(), np.uint16, 1001), NUMBERS),
    (of(pa.int32(), np.int32, -7919), NUMBERS),
    (of(pa.int64()), NUMBERS),
    (of(pa.int64(), factor=-(2**33)), NUMBERS),
    (of(pa.uint64(), np.uint64, 2**31), NUMBERS),
    (lambda n: pa.array(n / 8 - 3, pa.float32()), NUMBERS),
    (lambda n: pa.array(n * 0.37 - 50), NUMBERS),
    (lambda n: pa.array(special_floats(n)), BOUNDS),
    (lambda n: pa.array(special_floats(n), pa.float32()), BOUNDS),
    (lambda n: decimals(n * 13 - 700, pa.decimal128(9, 2)), NUMBERS),
    (
        lambda n: decimals([int(i) * 7**25 * (-1) ** int(i) for i in n], pa.decimal128(38, 20)),
        NUMBERS,
    ),
    (of(pa.date32(), np.int32), BOUNDS),
    (of(pa.timestamp("us", "UTC"), factor=-(10**9)), BOUNDS),
    (texts, BOUNDS),
    (lambda n: texts(n).cast(pa.large_binary()), BOUNDS),
    (lambda n: texts(n).dictionary_encode(), BOUNDS),
    (lambda n: pa.array([str(i % 1000).zfill(3).encode() for i in n], pa.binary(3)), BOUNDS),
    (lambda n: pa.array([str(i).zfill(20).encode() for i in n], pa.binary(20)), BOUNDS),
]


def random_case(seed, rows=None):
    random = np.random.default_rng(seed)
    rows = rows or int(random.choice([1, 30, 1025, 5000]))
    columns, agg = {}, ["count(*)"] * int(random.integers(2))

    def add(name):
        make, functions = TYPES[random.integers(len(TYPES))]
        numbers = random.integers(0, random.choice([2, 9, 300, 10**4]), rows)
        values = make(np.sort(numbers) if random.random() < 0.2 else numbers)
        nulls = random.random(rows) < random.choice([0, 0, 0.1, 0.9])
        nulls[: rows // 2] &= random.random() < 0.5
        columns[name] = values.take(pa.array(np.arange(rows), mask=nulls))
        return functions

    by = [f"k{index}" for index in range(random.integers(5))]
    for name in by:
        add(name)
    for name in ("a", "b", "c"):
        agg += [str(each).format(name) for each in random.choice(add(name), 3, replace=False)]
    return pa.table(columns), by, agg


@pytest.mark.parametrize("seed", SEEDS)
def test_random_tables_equal_duckdb(backend, duckdb, seed):
    table, by, agg = random_case(seed)
    expected = by_duckdb(duckdb, table, by, agg)
    result = groupby(backend, parquet(table), by, agg)
    assert result.column_names == by + agg
    assert_same(result, expected)
    batches = pa.Table.from_batches(table.to_batches(700))
    assert_same(groupby(backend, batches, by, agg, threads=3), expected)


@pytest.mark.parametrize("seed", SEEDS[::8])
def test_groups_that_outgrow_the_memory_equal_duckdb(backend, duckdb, seed):
    table, by, agg = random_case(seed, 40_000)
    table = table.append_column("id", pa.array(np.arange(len(table)) * 7919 % 30_011))
    expected = by_duckdb(duckdb, table, [*by, "id"], agg)
    assert_same(spilled(backend, table, [*by, "id"], agg), expected)


@pytest.mark.parametrize("by", [[], ["k"]])
def test_one_group_may_have_more_distinct_values_than_fit(backend, duckdb, by):
    numbers = np.random.default_rng(0).integers(0, 90_000, 120_000)
    table = pa.table({"k": numbers % 50 == 0, "v": numbers, "w": texts(numbers // 2)})
    agg = ["count(distinct v)", "count(distinct w)", "sum(v)", "max(w)"]
    assert_same(spilled(backend, table, by, agg), by_duckdb(duckdb, table, by, agg))


def test_partitions_that_are_too_large_are_partitioned_again(cpu):
    keys = np.random.default_rng(0).permutation(400_000)
    result = spilled(cpu, pa.table({"k": np.tile(keys, 2)}), ["k"], "count(*)")
    assert result.equals(pa.table({"k": keys, "count(*)": np.full(len(keys), 2)}))


@pytest.mark.parametrize("seed", SEEDS[::4])
def test_partial_states_merge_to_the_whole(backend, duckdb, seed):
    steps = import_module(f"{backend.module.__name__}._groupby")
    table, by, agg = random_case(seed)
    query, merge = (by, agg, {"device": backend.device}), (steps.MERGE, 0)
    parts = []
    for first, end in itertools.pairwise([0, 0, len(table) // 3, len(table)]):
        parts.append([io.BytesIO() for _ in range(3)])
        steps._group((steps.PARTIAL, first), parquet(table[first:end]), parts[-1], *query)
    merged = []
    for partition in zip(*reversed(parts), strict=True):
        steps._group(
            merge, [file.getvalue() for file in partition], [output := io.BytesIO()], *query
        )
        merged.append(pq.read_table(output))
    result = pa.concat_tables(merged).sort_by(steps.FIRST_ROW)
    assert_same(result, by_duckdb(duckdb, table, by, [*agg, "min(position)"]))
    with pytest.raises(ValueError, match="not partial states of these"):
        steps._group(merge, parts[0][0].getvalue(), [io.BytesIO()], ["x"], None, query[2])


def shapes(random, rows):
    yield from (random.integers(0, groups, rows) for groups in (2, 70, 3000, 9000, 2**62))
    yield random.zipf(1.3, rows)
    yield np.arange(rows) // 9
    yield np.concatenate([np.arange(rows // 2), np.full(rows // 2, -1)])
    yield np.concatenate([np.zeros(rows * 3 // 4, int), random.integers(0, 2**62, rows // 4)])


@pytest.mark.parametrize("shape", range(9))
def test_keys_of_any_number_and_skew(backend, duckdb, shape):
    rows = {"cpu": 600_000, "emulator": 16_000, "gpu": 6_000_000}[backend.name]
    random = np.random.default_rng(shape)
    keys = next(itertools.islice(shapes(random, rows), shape, None))
    values = random.integers(-(2**63), 2**63, rows)
    table = pa.table({"k": keys, "v": values, "w": values >> 40, "x": random.random(rows)})
    agg = ["count(*)", "sum(w)", "mean(v)", "min(v)", "sum(x)", "max(x)", "stddev(x)"]
    result = groupby(backend, table, ["k"], agg, threads=4)
    assert_same(result, by_duckdb(duckdb, table, ["k"], agg))


@pytest.mark.parametrize(("groups", "repeats"), [(10_000, 5000), (4_000_000, 5)])
def test_groups_that_a_gpu_takes_in_passes(backend, groups, repeats):
    if backend.name != "gpu":
        pytest.skip("passes need tens of millions of rows")
    keys = np.random.default_rng(0).permutation(groups)
    columns = {"k": keys, "v": keys - 7, "x": keys / 4}
    table = {name: np.tile(values, repeats) for name, values in columns.items()}
    result = groupby(backend, table, "k", "count(*), sum(v), sum(x), min(v)")
    expected = keys, repeats, repeats * (keys - 7), repeats * keys / 4, keys - 7
    assert all((ours.to_numpy() == e).all() for ours, e in zip(result, expected, strict=True))


def test_the_order_of_a_gpus_threads_changes_nothing(kernels, duckdb, tmp_path):
    table, _, agg = random_case(3, 6000)
    table = table.append_column("id", pa.array(np.arange(len(table)) ** 2 % 4999))
    (source := tmp_path / "in.parquet").write_bytes(parquet(table))
    disorder = {"LAMELLA_EMULATOR_SHUFFLE": "1", "LAMELLA_EMULATOR_GRID_X": "3"}
    query = ["--by", "id", "--agg", ", ".join(agg), "-o", output := tmp_path / "out.parquet"]
    kernels.run("groupby", source, *query, env=COMMAND_ENVIRONMENT | disorder)
    assert_same(pq.read_table(output), by_duckdb(duckdb, table, ["id"], agg))


@pytest.mark.parametrize("width", [1, 2, 3, 4, 6])
def test_new_keys_may_come_late_among_known_ones(cpu, duckdb, width):
    random, rows = np.random.default_rng(width), 1_200_000
    numbers = random.integers(0, 300, rows)
    late = np.append(random.integers(rows // 2, rows, 500), range(rows - 40_000, rows))
    numbers[late] = random.integers(0, 2**40, len(late))
    columns = {f"k{at}": numbers * (at + 1) for at in range(width % 3)}
    if width > 2:
        columns["text"] = pa.array(numbers * numbers * (numbers > 299) + numbers).cast(pa.string())
        columns |= {f"n{at}": pa.array(-numbers, mask=numbers == 7) for at in range(width // 3)}
    table, agg = pa.table(columns | {"v": random.random(rows)}), ["count(*)", "stddev(v)"]
    expected = by_duckdb(duckdb, table, list(columns), agg)
    assert_same(groupby(cpu, table, list(columns), agg, memory="256MiB"), expected)


def test_the_first_null_may_come_after_the_groups_are_known(backend, duckdb):
    numbers = np.arange(60_000 if backend.is_slow else 600_000) % 5003
    late = np.arange(len(numbers)) >= len(numbers) - 3000
    columns = {"k": pa.array(numbers, mask=late & (numbers % 2 == 0))}
    columns["v"] = pa.array(numbers * 3, mask=late & (numbers % 3 == 0))
    table, agg = pa.table(columns), ["max(v)", "count(v)", "sum(v)"]
    found = groupby(backend, parquet(table), ["k"], agg, memory="16MiB")
    assert_same(found, by_duckdb(duckdb, table, ["k"], agg))


def test_nans_are_one_key_and_so_are_zeros_and_nulls(backend):
    other_nan = np.array([0xFFF0_0000_0000_0001], np.uint64).view(float)[0]
    table = pa.table({"k": [-0.0, math.nan, None, 0.0, other_nan, None, 1.0]})
    result = groupby(backend, table, "k", 'count(*) as n, count(distinct k) AS "a ""b"""')
    assert str(result.to_pydict()) == str(
        {"k": [0.0, math.nan, None, 1.0], "n": [2, 2, 2, 1], 'a "b"': [1, 1, 0, 1]}
    )


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        (pa.int64(), [2**63 - 1] * 3000 + [-(2**63)] * 3000),
        (pa.int64(), [-(2**63), -(2**63), 2**63 - 1, 1]),
        (pa.uint64(), [2**63, 2**63 - 1]),
        (pa.uint8(), [255] * 1000),
        (pa.decimal128(38, 0), [10**38 - 1] * 999 + [1 - 10**38] * 1000),
        (pa.decimal256(76, 0), [10**76 - 1] * 50 + [1 - 10**76] * 50 + [-(2**127), -1]),
        (pa.decimal256(76, 0), [2**128 - 1, 2**191, 2**63, -(2**64)]),
    ],
)
def test_sums_are_exact_whatever_overflows_on_the_way(backend, kind, values):
    column = decimals(values, kind) if pa.types.is_decimal(kind) else pa.array(values, kind)
    result = groupby(backend, pa.table({"v": column}), [], "sum(v), mean(v), min(v), max(v)")
    total, mean, *bounds = (column[0].as_py() for column in result)
    assert (total, *bounds) == (sum(values), min(values), max(values))
    assert mean == pytest.approx(sum(values) / len(values), rel=1e-14)
    assert result.schema.types[0] == (pa.uint64() if kind == pa.uint8() else kind)


@pytest.mark.parametrize(
    "values",
    [
        pa.array([2**63 - 1, 1]),
        pa.array([-(2**63), -1]),
        pa.array([2**62] * 8),
        pa.array([2**64 - 1, 1], pa.uint64()),
        decimals([10**38 - 1, 1], pa.decimal128(38, 3)),
        decimals([1 - 10**76, -1], pa.decimal256(76, 0)),
    ],
)
def test_a_total_that_does_not_fit_is_an_error_that_names_the_column(backend, values, tmp_path):
    output = tmp_path / "out.parquet"
    with pytest.raises(backend.module.InvalidDataError, match='"price" in one group does not fit'):
        backend.module.groupby(
            pa.table({"price": values}), output, agg="sum(price)", device=backend.device
        )
    assert not output.exists()


def test_variance_survives_a_large_mean(backend):
    values = 1e12 + np.random.default_rng(0).random(3000)
    result = groupby(backend, pa.table({"v": values}), [], "variance(v), stddev_pop(v)")
    expected = [statistics.variance(values), statistics.pstdev(values)]
    assert [column[0].as_py() for column in result] == pytest.approx(expected, rel=1e-12)


def test_no_rows_give_no_groups_or_one_without_keys(backend):
    table = pa.table({"k": pa.array([], pa.string()), "v": pa.array([], pa.int32())})
    agg = "count(*), count(v), count(distinct v), sum(v), max(k), mean(v)"
    assert groupby(backend, parquet(table), "k", agg).shape == (0, 7)
    (row,) = groupby(backend, parquet(table), [], agg).to_pylist()
    assert list(row.values()) == [0, 0, 0, None, None, None]


def test_less_common_types_keep_theirs(backend):
    order = pa.array([1, 0, None, 1])
    columns = {
        "half": pa.array(np.array([1.5, -2], np.float16)),
        "none": pa.nulls(2),
        "span": pa.array([5, -7], pa.duration("ms")),
        "uuid": pa.array([b"b" * 16, b"a" * 16], pa.uuid()),
        "wide": decimals([10**50, -3], pa.decimal256(60, 2)),
    }
    for name, values in columns.items():
        table = pa.table({"k": values.take(order), "one": [1] * 4})
        keys = groupby(backend, parquet(table), "k", None)["k"].combine_chunks()
        assert keys.equals(values.take(order[: 1 if name == "none" else 3])), name
        bounds = groupby(backend, parquet(table), "one", "max(k), min(k)")
        assert pa.concat_arrays([c.combine_chunks() for c in bounds.columns[1:]]).equals(values)


def test_keys_may_be_views_and_fields_of_structs(backend):
    inner = pa.array(["a", "b" * 20, None, "a", "b" * 20], pa.string_view())
    outer = pa.StructArray.from_arrays([inner], ["k"], mask=pa.array([False] * 4 + [True]))
    table = pa.table({"s": outer, "flag": [True, False, None, True, True]})
    assert groupby(backend, table, "s.k", "sum(flag)").to_pydict() == {
        "s.k": ["a", "b" * 20, None],
        "sum(flag)": [2, 0, 1],
    }


def test_a_table_in_the_memory_of_the_device_is_grouped_there(backend):
    table = pa.table({"k": np.arange(9000) % 3, "v": np.arange(9000)})
    held = backend.module.read(parquet(table), device=backend.device)
    result = backend.module.groupby(held, by="k", agg="sum(v)", device=backend.device)
    assert result.device == held.device
    assert pa.table(result)["sum(v)"].to_pylist() == [sum(range(k, 9000, 3)) for k in range(3)]
    filtered = backend.module.groupby(held, agg="count(*)", filter="v < 10")
    assert (filtered.device, pa.table(filtered)[0].to_pylist()) == ("cpu", [10])


def test_no_row_ranges_leave_no_rows_of_a_table_in_memory(cpu):
    assert groupby(cpu, pa.table({"k": [1]}), [], "count(*)", row_ranges=[])[0].to_pylist() == [0]


def test_only_the_columns_in_use_are_read(backend):
    table = pa.table({"k": [1, 1, 2], "other": ["needle"] * 3})
    data = pyarrow_write(table, compression="none", write_page_checksum=True)
    damaged = data.replace(b"needle", b"noodle", 1)
    assert pc.sum(groupby(backend, damaged, "k", "count(*)")[1]).as_py() == 3
    assert groupby(backend, damaged, [], "count(*)")[0].to_pylist() == [3]
    with pytest.raises(backend.module.InvalidDataError):
        groupby(backend, damaged, "other", None)


def test_the_command_groups_text_and_prints_it(backend, tmp_path):
    (source := tmp_path / "in.csv").write_text("shop,unit price\nb,2\na,5\nb,\nb,4\n")
    arguments = ["--by", "shop", "--agg", "COUNT(*), avg(unit price) as p", "--agg", "count( 1 )"]
    printed = backend.run("groupby", source, *arguments, "--to", "csv", "-o", "-")
    assert printed == "shop,COUNT(*),p,count( 1 )\nb,3,3.0,3\na,1,5.0,1\n"
    stats = backend.stats("groupby", source, "--by", "shop", "-o", tmp_path / "out.parquet")
    assert (stats["rows_in"], stats["rows"]) == (4, 2)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([], 2, "needs keys (--by) or aggregates (--agg)"),
        (["--agg", "summ(v)"], 2, 'no aggregate "summ" (did you mean sum?)'),
        (["--agg", "sum(v"], 2, "expected ) at the end"),
        (["--agg", "sum(v),"], 2, "expected a function"),
        (["--agg", "sum(v) total"], 2, 'expected a comma, or AS and a name at "total"'),
        (["--agg", 'sum("v)'], 2, "a closing quote"),
        (["--agg", "sum(*)"], 2, "only count takes *"),
        (["--agg", "sum(distinct v)"], 2, "only count takes distinct"),
        (["--by", "v", "--agg", "sum(v) as v"], 2, 'two columns of the result are named "v"'),
        (["--agg", "mean(s)"], 1, 'mean(s) needs numbers, but column "s" is string'),
        (["--by", "l"], 1, 'column "l" does not hold one string or number'),
        (["--by", "missing"], 1, "missing"),
    ],
)
def test_a_wrong_query_is_explained(cpu, tmp_path, arguments, status, message):
    pq.write_table(pa.table({"v": [1], "s": ["a"], "l": [[1]]}), source := tmp_path / "in.parquet")
    output = tmp_path / "out.parquet"
    assert message in cpu.fail("groupby", source, *arguments, "-o", output, status=status)
    assert not output.exists()
