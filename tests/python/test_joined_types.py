"""Files whose columns differ in type are read as one table, with every value unchanged."""

from datetime import UTC, datetime, time, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

MOMENT = datetime(1969, 7, 20, 20, 17, 40)
CASES = [
    (("int8", -128), ("uint8", 255), "int16"),
    (("uint16", 65535), ("uint64", 2**64 - 1), "uint64"),
    (("int64", -(2**63)), ("uint64", 2**64 - 1), pa.decimal128(20, 0)),
    (("int32", -(2**31)), (pa.decimal128(5, 3), Decimal("-99.999")), pa.decimal128(13, 3)),
    (("uint32", 2**32 - 1), (pa.decimal32(2, 1), Decimal("-0.1")), pa.decimal128(11, 1)),
    (
        (pa.decimal128(38, 0), Decimal(1 - 10**38)),
        (pa.decimal64(18, 18), Decimal("0.999999999999999999")),
        pa.decimal256(56, 18),
    ),
    (("int64", -(2**53)), ("float32", 0.5), "float64"),
    (("float16", -1.5), ("float64", 0.1), "float64"),
    (("timestamp[ms]", MOMENT), ("timestamp[us]", MOMENT.replace(microsecond=1)), "timestamp[us]"),
    (
        (pa.timestamp("ms", "Asia/Tokyo"), MOMENT.replace(tzinfo=UTC)),
        (pa.timestamp("us", "+01:00"), MOMENT.replace(tzinfo=UTC)),
        pa.timestamp("us", "UTC"),
    ),
    (("time32[ms]", time(23, 59, 59, 999000)), ("time64[us]", time(0, 0, 0, 1)), "time64[us]"),
    (("duration[s]", timedelta(-3)), ("duration[us]", timedelta(0, 0, 1)), "duration[us]"),
    (("string", "é"), ("large_string", ""), "large_string"),
    (("string_view", "a text of over 12 bytes"), ("string", "b"), "string"),
    ((pa.dictionary("int8", "string"), "a"), ("string", "b"), "string"),
    (("null", None), (pa.list_(pa.int8()), [1, None]), pa.list_(pa.int8())),
    ((pa.list_(pa.int8(), 2), [1, -2]), (pa.list_(pa.int8(), 1), [3]), pa.list_(pa.int8())),
    (
        (pa.list_(pa.int8(), 2), [-1, None]),
        (pa.list_(pa.int32(), 2), [3, 2**20]),
        pa.list_(pa.int32(), 2),
    ),
    (
        (pa.map_(pa.string(), pa.int8()), [("a", -1)]),
        (pa.map_(pa.string(), pa.int64()), [("b", 2**40)]),
        pa.map_(pa.string(), pa.int64()),
    ),
]


def write_files(cpu, folder, columns):
    for number, (kind, value) in enumerate(columns):
        cpu.write_to(pa.table({"a": pa.array([value, None], kind)}), folder / f"{number}.parquet")


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(("one", "other", "joined"), CASES, ids=lambda case: str(case)[:24])
def test_a_joined_type_holds_the_values_of_both(cpu, tmp_path, one, other, joined, step):
    columns = [one, other][::step]
    write_files(cpu, tmp_path, columns)
    column = cpu.read(tmp_path)["a"]
    assert column.type == pa.field("a", joined).type
    assert column.to_pylist() == [columns[0][1], None, columns[1][1], None]


@pytest.mark.parametrize(
    "columns",
    [
        [("int64", 1), ("string", "one")],
        [("int64", 2**53 + 1), ("float64", 0.5)],
        [("timestamp[ms]", datetime(9999, 1, 1)), ("timestamp[ns]", 0)],
        [("timestamp[ms]", 0), (pa.timestamp("ms", "UTC"), 0)],
        [(pa.decimal256(76, 0), 1), (pa.decimal128(1, 1), 0)],
    ],
)
def test_types_that_cannot_be_joined_are_refused(cpu, tmp_path, columns):
    write_files(cpu, tmp_path, columns)
    message = cpu.fail("cat", tmp_path)
    assert '"a"' in message and ".parquet" in message


def test_a_column_that_is_alike_everywhere_keeps_its_dictionary(cpu, tmp_path):
    for number, kind in enumerate(["int8", "int16"]):
        columns = {"n": pa.array([number], kind), "word": pa.array([kind]).dictionary_encode()}
        pq.write_table(pa.table(columns), tmp_path / f"{number}.parquet")
    words = cpu.read(tmp_path)["word"]
    assert pa.types.is_dictionary(words.type) and words.to_pylist() == ["int8", "int16"]


def test_a_folder_gives_its_value_to_the_files_that_lack_the_column(cpu, tmp_path):
    for year, columns in [(2023, {"n": [1]}), (2024, {"n": [2], "year": pa.array([7], "int8")})]:
        (tmp_path / f"year={year}").mkdir()
        pq.write_table(pa.table(columns), tmp_path / f"year={year}/part-0.parquet")
    assert cpu.read(tmp_path).to_pydict() == {"n": [1, 2], "year": [2023, 7]}
    assert cpu.read(tmp_path, filter="year = 7")["n"].to_pylist() == [2]
