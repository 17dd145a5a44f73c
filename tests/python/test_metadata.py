"""A conversion loses nothing, and keeps nothing that is no longer true."""

import json
from types import SimpleNamespace

import parquet_bytes as raw
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from compare import assert_same, pyarrow_read, pyarrow_write

SPARK = b"org.apache.spark.sql.parquet.row.metadata"


def converted(cpu, data, **options):
    return cpu.write(cpu.scan(data, **options))


def through_capsule(schema):
    return pa.schema(SimpleNamespace(__arrow_c_schema__=schema.__arrow_c_schema__))


def with_id(name, kind, number, nullable=True):
    return pa.field(name, kind, nullable, {"PARQUET:field_id": str(number)})


def test_ids_metadata_and_arrow_types_survive(cpu):
    schema = pa.schema(
        [
            with_id("id", pa.int64(), 7, nullable=False),
            with_id("list", pa.large_list(with_id("element", pa.duration("ms"), 0)), 2**31 - 1),
            with_id(
                "struct",
                pa.struct([with_id("x", pa.timestamp("us", "Asia/Kathmandu"), 3, False)]),
                4,
            ),
            pa.field("tensor", pa.fixed_shape_tensor(pa.float32(), [1, 2])),
            pa.field("sorted", pa.map_(pa.string(), pa.decimal32(3, 1), keys_sorted=True)),
            pa.field(
                "levels",
                pa.dictionary(pa.int8(), pa.string(), ordered=True),
                metadata={"unit": "é"},
            ),
            pa.field(
                "custom",
                pa.int16(),
                metadata={"ARROW:extension:name": "a.b", "ARROW:extension:metadata": "1"},
            ),
        ],
        metadata={"owner": "someone", "bytes": b"\x00\xff", "empty": ""},
    )
    data = pyarrow_write(pa.Table.from_batches([], schema))
    expected = pyarrow_read(data).schema
    # Arrow's C interface does not carry the name that pyarrow gives a map's entries.
    assert cpu.read(data).schema.equals(through_capsule(expected), check_metadata=True)
    assert pyarrow_read(converted(cpu, data)).schema.equals(expected, check_metadata=True)


def test_an_ordered_dictionary_keeps_its_order(backend):
    levels = pa.DictionaryArray.from_arrays(
        pa.array([2, 0, 2, 1], pa.int8()), ["low", "mid", "high"], ordered=True
    )
    data = converted(backend, pyarrow_write(pa.table({"level": levels})))
    assert pyarrow_read(data)["level"].chunk(0).equals(levels)


BINARY = pa.array([b"\x01\x00\x00"])
VARIANT = pa.StructArray.from_arrays(
    [BINARY, BINARY, pa.array([1])], ["metadata", "value", "typed_value"]
)


@pytest.mark.parametrize(
    ("values", "annotation"),
    [
        (BINARY, {raw.CONVERTED_TYPE: 4, raw.LOGICAL_TYPE: {4: {}}}),
        (BINARY, {raw.CONVERTED_TYPE: 20, raw.LOGICAL_TYPE: {13: {}}}),
        (pa.array([bytes(range(12))], pa.binary(12)), {raw.CONVERTED_TYPE: 21}),
        (pa.array([5]), {raw.CONVERTED_TYPE: 8, raw.LOGICAL_TYPE: {7: {1: True, 2: {2: {}}}}}),
        (pa.array([5]), {raw.LOGICAL_TYPE: {7: {1: False, 2: {3: {}}}}}),
        (BINARY, {raw.LOGICAL_TYPE: {17: {}}}),
        (BINARY, {raw.LOGICAL_TYPE: {17: {1: b'{"a";crs=1}'}}}),
        (BINARY, {raw.LOGICAL_TYPE: {18: {1: b"srid:4326", 2: 4}}}),
        (VARIANT, {raw.LOGICAL_TYPE: {16: {1: raw.Byte(1)}}}),
    ],
    ids=[
        "enum",
        "bson",
        "interval",
        "utc time",
        "local time",
        "geometry",
        "crs",
        "geography",
        "variant",
    ],
)
def test_an_annotation_that_arrow_lacks_survives_also_through_pyarrow(cpu, values, annotation):
    file = raw.File(pyarrow_write(pa.table({"a": values}), store_schema=False))
    file.footer[raw.SCHEMA][1].update(annotation)
    for data in (converted(cpu, bytes(file)), cpu.write(cpu.read(bytes(file)))):
        assert raw.File(data).footer[raw.SCHEMA][1:] == file.footer[raw.SCHEMA][1:]
        assert_same(pyarrow_read(data), pyarrow_read(bytes(file)))


def test_the_annotation_of_a_file_survives(cpu):
    file = raw.File(pyarrow_write(pa.table({"a": [{"inline": b"x"}]}), store_schema=False))
    file.footer[raw.SCHEMA][1][raw.LOGICAL_TYPE] = {19: {}}
    assert raw.File(converted(cpu, bytes(file))).footer[raw.SCHEMA][1] == file.footer[raw.SCHEMA][1]


def test_a_reference_into_its_own_file_is_read_but_not_moved_to_another(cpu):
    table = pa.table({"a": [{"offset": 4, "size": 1}]})
    file = raw.File(pyarrow_write(table, store_schema=False))
    file.footer[raw.SCHEMA][1][raw.LOGICAL_TYPE] = {19: {}}
    assert cpu.read(bytes(file)).to_pylist() == table.to_pylist()
    assert "would be lost" in cpu.fail("convert", "-", "-o", "-", input=bytes(file))
    assert cpu.read(converted(cpu, bytes(file), columns="a.size"))["a"][0].as_py() == {"size": 1}


@pytest.mark.parametrize("values", [[1], [[1]], [{"member": 1}]])
def test_a_name_with_a_zero_byte_is_refused_rather_than_cut(cpu, values):
    data = pyarrow_write(pa.table({"a\0b": values, "other": [2]}))
    with pytest.raises(cpu.module.UnsupportedError, match="zero byte in its name"):
        cpu.read(data)
    assert cpu.read(data, columns="other").to_pydict() == {"other": [2]}


def test_part_of_a_variant_is_a_plain_struct(cpu):
    file = raw.File(pyarrow_write(pa.table({"a": VARIANT}), store_schema=False))
    file.footer[raw.SCHEMA][1][raw.LOGICAL_TYPE] = {16: {}}
    part = raw.File(converted(cpu, bytes(file), columns="a.typed_value"))
    assert raw.LOGICAL_TYPE not in part.footer[raw.SCHEMA][1]


def test_pandas_metadata_follows_names_that_json_escapes(cpu):
    pandas = pytest.importorskip("pandas")
    names = ['"quoted"\t\\', "\U0001f600"]
    frame = pandas.DataFrame({name: pandas.array([1, None], "Int16") for name in [*names, "gone"]})
    found = cpu.read(pyarrow_write(pa.Table.from_pandas(frame)), columns=names)
    assert [column["field_name"] for column in found.schema.pandas_metadata["columns"]] == names


def test_pandas_gets_the_right_frame_after_a_selection(cpu):
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame(
        {"é": pandas.array([1, None, 3], "Int16"), "key": list("xyz"), "b": 0.5}
    )
    indexed = pyarrow_write(pa.Table.from_pandas(frame.set_index("key")))
    for columns, expected in {
        ("é", "key"): frame.set_index("key")[["é"]],
        ("é",): frame[["é"]],
    }.items():
        actual = pyarrow_read(converted(cpu, indexed, columns=columns))
        pandas.testing.assert_frame_equal(actual.to_pandas(), expected)
        assert {column["field_name"] for column in actual.schema.pandas_metadata["columns"]} == set(
            columns
        )

    ranged = pyarrow_write(pa.Table.from_pandas(frame.set_index(pandas.RangeIndex(10, 13))))
    assert list(cpu.read(ranged, columns="b").to_pandas().index) == [10, 11, 12]
    for table in (
        cpu.read(ranged, row_ranges=[(1, 3)]),
        cpu.read(ranged, filter="b > 0"),
        cpu.read([ranged] * 2),
    ):
        assert table.schema.pandas_metadata["index_columns"] == []


def note_after(cpu, key, note, **options):
    table = pa.table({"a": [b"1"], "b": [b"2"], "box": [{"xmin": 1.0, "ymin": 2.0}]})
    text = note if isinstance(note, str) else json.dumps(note)
    data = converted(cpu, pyarrow_write(table.replace_schema_metadata({key: text})), **options)
    text = pq.read_metadata(pa.BufferReader(data)).metadata.get(key)
    return text and json.loads(text)


def test_geoparquet_describes_only_what_is_left(cpu):
    plain = {"encoding": "WKB", "geometry_types": ["Point"], "bbox": [0, 0, 1, 1]}
    covered = plain | {"covering": {"bbox": {"xmin": ["box", "xmin"]}}}
    note = {"version": "1.1.0", "primary_column": "a", "columns": {"a": covered, "b": plain}}
    assert note_after(cpu, b"geo", note) == note
    assert note_after(cpu, b"geo", note, columns=["box", "a"])["columns"] == {"a": covered}
    assert note_after(cpu, b"geo", note, columns=["a", "box.ymin"])["columns"] == {"a": plain}
    assert note_after(cpu, b"geo", note, columns="b") == note | {
        "primary_column": "b",
        "columns": {"b": plain},
    }
    assert note_after(cpu, b"geo", note, columns="box") is None
    some_rows = note_after(cpu, b"geo", note, row_ranges=[(0, 1)])
    assert some_rows["columns"]["b"] == {"encoding": "WKB", "geometry_types": []}


def test_sparks_schema_follows_the_columns_or_goes(cpu):
    a, b, box = (
        {"name": name, "type": "binary", "metadata": {"x": "},"}} for name in ("a", "b", "box")
    )
    note = {"type": "struct", "fields": [a, b, box]}
    assert note_after(cpu, SPARK, note, row_ranges=[(0, 1)]) == note
    assert note_after(cpu, SPARK, note, columns=["box", "a"]) == {
        "type": "struct",
        "fields": [box, a],
    }
    assert note_after(cpu, SPARK, note, columns=["a", "box.xmin"]) is None
    assert note_after(cpu, SPARK, note, row_number="row") is None


@pytest.mark.parametrize("key", [b"pandas", b"geo", SPARK])
@pytest.mark.parametrize(
    "text",
    ["", "{", '{"columns": [{"name": "\\u12', '{"columns"', "[" * 100_000, "7"],
    ids=range(6),
)
def test_a_note_that_is_not_json_goes_when_it_would_need_correcting(cpu, key, text):
    assert note_after(cpu, key, text, columns="a") is None
