"""How schemas map between Parquet and Arrow, and which columns a name selects."""

import base64
import random

import parquet_bytes as raw
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from compare import assert_same, assert_same_values, pyarrow_read, pyarrow_write

REQUIRED, OPTIONAL, REPEATED = range(3)
INT32, INT64, BYTE_ARRAY, FIXED = 1, 2, 6, 7
UTF8, MAP, MAP_KEY_VALUE, LIST = range(4)


def leaf(name, repetition=REQUIRED, physical=INT32, extra=None):
    return [
        {raw.TYPE: physical, raw.REPETITION: repetition, raw.NAME: name.encode(), **(extra or {})}
    ]


def group(name, repetition, *children, converted=None):
    element = {raw.REPETITION: repetition, raw.NAME: name.encode(), raw.CHILDREN: len(children)}
    if converted is not None:
        element[raw.CONVERTED_TYPE] = converted
    return [element, *(each for child in children for each in child)]


def empty_file(*columns):
    footer = {
        1: 1,
        raw.SCHEMA: group("root", REQUIRED, *columns),
        raw.FILE_ROWS: raw.Long(0),
        raw.ROW_GROUPS: [],
    }
    return raw.with_footer(b"PAR1", raw.encode(footer))


def listed(repeated):
    return group("a", OPTIONAL, repeated, converted=LIST)


LAYOUTS = {
    "two levels": listed(leaf("item", REPEATED)),
    "item with two fields": listed(group("item", REPEATED, leaf("x"), leaf("y", OPTIONAL))),
    "item named array": listed(group("array", REPEATED, leaf("x"))),
    "item named as a tuple": listed(group("a_tuple", REPEATED, leaf("x"))),
    "other names": listed(group("bag", REPEATED, leaf("x", OPTIONAL))),
    "two-level list of lists": listed(
        group("array", REPEATED, leaf("array", REPEATED), converted=LIST)
    ),
    "item with a repeated field": listed(group("item", REPEATED, leaf("x", REPEATED))),
    "bare repeated leaf": leaf("a", REPEATED),
    "bare repeated group": group("a", REPEATED, leaf("x"), leaf("y", REPEATED)),
    "old map annotation": group(
        "a", OPTIONAL, group("map", REPEATED, leaf("k"), leaf("v")), converted=MAP_KEY_VALUE
    ),
    "map without values": group("a", OPTIONAL, group("map", REPEATED, leaf("k")), converted=MAP),
    "unknown logical type": leaf("a", extra={raw.LOGICAL_TYPE: {2555: {}}}),
    "string on a number": leaf("a", extra={raw.LOGICAL_TYPE: {1: {}}}),
    "too many digits for INT32": leaf("a", extra={raw.LOGICAL_TYPE: {5: {1: 2, 2: 10}}}),
    "too many digits for its bytes": leaf(
        "a", physical=FIXED, extra={2: 2, raw.LOGICAL_TYPE: {5: {1: 2, 2: 5}}}
    ),
    "unknown field": leaf("a", extra={77: [{1: b"new", 2: 1.5}]}),
    "converted decimal": leaf("a", physical=BYTE_ARRAY, extra={raw.CONVERTED_TYPE: 5, 7: 2, 8: 50}),
    **{
        f"converted type {converted}": leaf(
            "a", physical=physical, extra={raw.CONVERTED_TYPE: converted}
        )
        for physical, numbers in {
            BYTE_ARRAY: (0, 4, 19, 20),
            INT32: (6, 7, 11, 12, 13, 15, 16, 17),
            INT64: (8, 9, 10, 14, 18),
        }.items()
        for converted in numbers
    },
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_an_old_or_unusual_layout_maps_as_in_pyarrow(cpu, name):
    data = empty_file(LAYOUTS[name])
    assert cpu.read(data).schema == pyarrow_read(data).schema


def test_a_group_without_columns_is_left_out(cpu):
    assert cpu.read(empty_file(group("empty", OPTIONAL), leaf("a"))).column_names == ["a"]


def test_a_column_that_cannot_be_read_can_be_left_out(cpu):
    data = empty_file(
        leaf("wide", physical=BYTE_ARRAY, extra={raw.CONVERTED_TYPE: 5, 7: 0, 8: 99}), leaf("a")
    )
    with pytest.raises(cpu.module.UnsupportedError, match=r'"wide".*columns='):
        cpu.read(data)
    assert cpu.read(data, columns="a").column_names == ["a"]


def test_a_schema_that_nests_too_deeply_is_refused(cpu):
    column = leaf("a")
    for _ in range(5000):
        column = [{raw.REPETITION: REQUIRED, raw.NAME: b"a", raw.CHILDREN: 1}, *column]
    with pytest.raises(cpu.module.UnsupportedError, match="deep"):
        cpu.read(empty_file(column))


def test_a_damaged_arrow_schema_never_changes_the_values(cpu):
    table = pa.table({"text": pa.array(["a", None], pa.large_string()), "n": [[1], [2, 3]]})
    file, draw = raw.File(pyarrow_write(table)), random.Random(0)
    (pair,) = file.footer[raw.KEY_VALUES]
    message = base64.b64decode(pair[2])
    for size in range(0, len(message), 8):
        pair[2] = base64.b64encode(message[:size])
        assert cpu.read(bytes(file)).schema.types[0] == pa.string()
    for _ in range(500):
        damaged = bytearray(message)
        damaged[draw.randrange(len(damaged))] = draw.choice([0, 1, 4, 127, 255])
        pair[2] = base64.b64encode(damaged)
        assert_same_values(cpu.read(bytes(file)), table)


def test_an_arrow_schema_of_another_table_is_ignored(cpu):
    table = pa.table({"a": [1], "b": ["x"]})
    file = raw.File(pyarrow_write(table))
    for other in (
        pa.table({"a": pa.array([1], pa.duration("s"))}),
        pa.table({"a": ["x"], "b": [[1]]}),
    ):
        file.footer[raw.KEY_VALUES] = raw.File(pyarrow_write(other)).footer[raw.KEY_VALUES]
        assert_same(cpu.read(bytes(file)), table)


NESTED = pa.table(
    {
        "a": [{"b": 1, "c": {"d": "x", "e": 2.0}}, None],
        "a.b": [10, 20],
        "items": [[{"x": 1, "y": 2}, None], []],
        "pairs": pa.array(
            [[("k", {"x": 1, "y": 2})], None],
            pa.map_(pa.string(), pa.struct({"x": pa.int8(), "y": pa.int8()})),
        ),
    }
)


@pytest.mark.parametrize(
    ("columns", "first_row"),
    [
        (["a.b"], {"a.b": 10}),
        (["a.c.d"], {"a": {"c": {"d": "x"}}}),
        (["a.b", "a.c.e", "a.b"], {"a.b": 10, "a": {"c": {"e": 2.0}}}),
        (["a.c.e", "a"], {"a": {"b": 1, "c": {"d": "x", "e": 2.0}}}),
        (["items.y"], {"items": [{"y": 2}, None]}),
        (["items.list.element.y"], {"items": [{"y": 2}, None]}),
        (["pairs.value.x"], {"pairs": [("k", {"x": 1})]}),
        (["pairs.key_value.key"], {"pairs": [{"key": "k"}]}),
    ],
)
def test_a_path_selects_part_of_a_column(backend, columns, first_row):
    table = backend.read(pyarrow_write(NESTED), columns=columns)
    assert (table.column_names, len(table)) == (list(first_row), 2)
    assert table.to_pylist()[0] == first_row


def test_no_columns_still_count_the_rows(backend):
    assert backend.read(pyarrow_write(NESTED), columns=[]).shape == (2, 0)


def test_a_shared_name_selects_each_column_that_has_it(cpu):
    table = pa.table([[1], [2], [3]], names=["x", "y", "x"])
    assert_same(cpu.read(pyarrow_write(table), columns=["x"]), table.select([0, 2]))


def test_an_unknown_name_lists_the_columns(cpu):
    with pytest.raises(ValueError, match=r'"a\.z".* a, a\.b, items, pairs'):
        cpu.read(pyarrow_write(NESTED), columns=["a.z"])


def test_strings_come_as_dictionaries_or_bytes_on_request(backend):
    table = pa.table({"a": ["x", None, "y", "x"] * 50, "b": [["é"], None, [], ["z"]] * 50})
    actual = backend.read(pyarrow_write(table, row_group_size=70), dictionary="a", binary="b")
    assert actual.schema.types == [pa.dictionary(pa.int32(), pa.string()), pa.list_(pa.binary())]
    assert_same_values(actual, table)


def test_files_with_different_columns_name_the_one_that_differs(cpu):
    first, second = (pyarrow_write(pa.table({"a": [1], "b": [value]})) for value in (1, "x"))
    with pytest.raises(ValueError, match=r'"b" is string.*int64'):
        cpu.read([first, second])
    assert cpu.read([first, second], columns="a").to_pydict() == {"a": [1, 1]}


@pytest.mark.parametrize(
    ("digits", "physical", "length"),
    [
        (9, "INT32", 0),
        (10, "INT64", 0),
        (18, "INT64", 0),
        (19, "FIXED_LEN_BYTE_ARRAY", 9),
        (38, "FIXED_LEN_BYTE_ARRAY", 16),
        (76, "FIXED_LEN_BYTE_ARRAY", 32),
    ],
)
def test_a_decimal_takes_the_smallest_physical_type(cpu, digits, physical, length):
    data = cpu.write(pa.table({"a": pa.array([1 - 10**digits], pa.decimal256(digits, 0))}))
    column = pq.ParquetFile(pa.BufferReader(data)).schema[0]
    assert (column.physical_type, column.length) == (physical, length)
    assert pyarrow_read(data)["a"][0].as_py() == 1 - 10**digits


def nested_lists(depth):
    return pa.int8() if depth == 0 else pa.list_(nested_lists(depth - 1))


@pytest.mark.parametrize(
    ("kind", "reason"),
    [
        (pa.sparse_union([pa.field("x", pa.int8())]), "union"),
        (pa.run_end_encoded(pa.int32(), pa.int8()), "run-end"),
        (pa.struct([]), "without fields"),
        (pa.list_(pa.dictionary(pa.int8(), pa.list_(pa.int8()))), "nested values"),
        (pa.month_day_nano_interval(), "interval"),
        (pa.decimal128(5, -2), "scale"),
        (nested_lists(64), "deep"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_type_that_parquet_cannot_hold_is_refused_by_name(cpu, kind, reason, tmp_path):
    batches = pa.RecordBatchReader.from_batches(pa.schema([("odd", kind)]), [])
    with pytest.raises(cpu.module.UnsupportedError, match=f'"odd".*{reason}'):
        cpu.write_to(batches, tmp_path / "out.parquet")
    assert not list(tmp_path.iterdir())


def test_what_a_null_hides_is_not_written(backend):
    mask = pa.array([False, True, False])
    lists = pa.ListArray.from_arrays([0, 1, 4, 5], [1, 2, 3, 4, 5], mask=mask)
    fixed = pa.FixedSizeListArray.from_arrays(pa.array(list("abcdef")), 2, mask=mask)
    table = pa.table({"lists": lists, "fixed": fixed})
    assert_same(backend.read(backend.write(table)), table)
    assert pyarrow_read(backend.write(table.select([0]))).to_pydict() == {"lists": [[1], None, [5]]}


def test_a_null_in_a_required_column_is_an_error(backend):
    table = pa.table([pa.array([1, None])], schema=pa.schema([pa.field("a", pa.int64(), False)]))
    with pytest.raises(ValueError, match=r'"a".*null'):
        backend.write(table)
