"""How `cat` and `convert` spell values as a table, CSV and JSON."""

import contextlib
import csv
import datetime
import io
import json
import math
import os
import pty
import uuid
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from backends import COMMAND_ENVIRONMENT, SEEDS
from compare import pyarrow_read, pyarrow_write
from random_tables import Draw


def printed(cpu, table, style, *arguments):
    return cpu.run("cat", "-", "--format", style, *arguments, input=pyarrow_write(table))


def printed_values(cpu, array):
    lines = printed(cpu, pa.table({"v": array}), "jsonl").splitlines()
    return [line.removeprefix('{"v":').removesuffix("}") for line in lines]


@pytest.mark.parametrize(
    ("kind", "spellings"),
    [
        (pa.int64(), {-(2**63): "-9223372036854775808", 0: "0", None: "null"}),
        (pa.uint64(), {2**64 - 1: "18446744073709551615"}),
        (
            pa.float64(),
            {
                0.1: "0.1",
                -0.0: "-0.0",
                3.0: "3.0",
                1e300: "1e+300",
                math.nan: '"NaN"',
                -math.inf: '"-Infinity"',
            },
        ),
        (pa.decimal128(5, 3), {Decimal("-0.005"): "-0.005", Decimal(12): "12.000"}),
        (pa.decimal256(76, 0), {1 - 10**76: "-" + "9" * 76}),
        (
            pa.date32(),
            {-719528: '"0000-01-01"', -719529: '"-0001-12-31"', 2932897: '"+10000-01-01"'},
        ),
        (pa.timestamp("ns"), {-1: '"1969-12-31T23:59:59.999999999"'}),
        (pa.timestamp("ms", "Asia/Tokyo"), {86_400_000: '"1970-01-02T00:00:00Z"'}),
        (pa.time64("us"), {3_723_000_004: '"01:02:03.000004"'}),
        (pa.duration("ms"), {-1500: '"-PT1.500S"'}),
        (pa.binary(), {b'a"\\\x00\xff': r'"a\"\\x5C\\x00\\xFF"'}),
        (pa.string(), {'é"\n\x1b\x9b\u202e': r'"é\"\n\u001b\u009b\u202e"'}),
        (
            pa.uuid(),
            {uuid.UUID(int=0xAB << 120 | 1).bytes: '"ab000000-0000-0000-0000-000000000001"'},
        ),
        (pa.map_(pa.string(), pa.bool_()), {(("k", True), ("l", None)): '{"k":true,"l":null}'}),
        (pa.map_(pa.int8(), pa.int8()), {((1, 2),): '[{"key":1,"value":2}]'}),
    ],
    ids=lambda value: str(value) if isinstance(value, pa.DataType) else "",
)
def test_a_value_has_one_spelling(cpu, kind, spellings):
    assert printed_values(cpu, pa.array(list(spellings), kind)) == list(spellings.values())


def test_dates_agree_with_python(cpu):
    days = [*range(1, 3_652_059, 997), *range(730_100, 730_600), *range(693_590, 693_700)]
    dates = [datetime.date.fromordinal(day) for day in days]
    assert printed_values(cpu, pa.array(dates)) == [f'"{date.isoformat()}"' for date in dates]


@pytest.mark.parametrize("kind", [np.float16, np.float32, np.float64])
def test_floats_read_back_exactly(cpu, kind):
    values = np.frombuffer(np.random.default_rng(0).bytes(40_000), kind)
    values = values[np.isfinite(values)]
    assert (
        np.array(printed_values(cpu, pa.array(values)), np.float64).astype(kind).tobytes()
        == values.tobytes()
    )


def assert_spelled(text, scalar):
    """Checks the shape, and the values whose JSON form is their own."""
    scalar = scalar.value if isinstance(scalar, pa.DictionaryScalar) and scalar.is_valid else scalar
    if not scalar.is_valid:
        assert text is None
    elif pa.types.is_struct(scalar.type):
        assert list(text) == list(scalar)
        for name in scalar:
            assert_spelled(text[name], scalar[name])
    elif scalar.type.num_fields:
        if pa.types.is_map(scalar.type) and scalar.type.key_type == pa.string():
            assert list(text) == list(dict.fromkeys(scalar.values.field(0).to_pylist()))
            return
        for item_text, item in zip(text, scalar.values, strict=True):
            assert_spelled(item_text, item)
    elif pa.types.is_temporal(scalar.type) or not isinstance(scalar.as_py(), int | str | Decimal):
        assert isinstance(text, str | Decimal)
    else:
        assert text == scalar.as_py()


@pytest.mark.parametrize("seed", SEEDS[::2])
def test_every_layout_prints_as_json(cpu, seed):
    table = Draw(seed).table().slice(0, 60)
    rows = json.loads(printed(cpu, table, "json"), parse_float=Decimal)
    table = pyarrow_read(pyarrow_write(table))
    assert len(rows) == len(table)
    for name in table.column_names:
        for row, scalar in zip(rows, table[name], strict=True):
            assert_spelled(row[name], scalar)


@pytest.mark.parametrize(("name", "delimiter"), [("out.csv", ","), ("out.tsv", "\t")])
def test_csv_reads_back_in_python(cpu, name, delimiter, tmp_path):
    texts = ['say "hi"', "a,b", "a\tb", "two\nlines", "cr\r", " é ", "", "-5", "+44 20", "@name"]
    table = pa.table({"a,\t": texts, "list": [[1, None]] * len(texts)})
    cpu.run("convert", "-", "-o", tmp_path / name, input=pyarrow_write(table))
    with (tmp_path / name).open(newline="") as file:
        assert list(csv.reader(file, delimiter=delimiter)) == [
            table.column_names,
            *([text, "[1,null]"] for text in texts),
        ]


def test_csv_tells_an_empty_string_from_a_null(cpu):
    assert printed(cpu, pa.table({"a": ["", None], "b": [None, -1]}), "csv") == 'a,b\n"",\n,-1\n'


def test_csv_keeps_a_spreadsheet_from_running_text_and_says_so(cpu):
    texts = ["=1+1", "+SUM(A1)", "-2+cmd|x", "@SUM(A1,A2)", "\t=1"]
    table = pa.table({"=name": texts})
    result = cpu.attempt("cat", "-", "--format", "csv", input=pyarrow_write(table))
    assert list(csv.reader(io.StringIO(result.stdout.decode()))) == [
        ["'" + text] for text in ["=name", *texts]
    ]
    assert b"6 values" in result.stderr and b"--keep-formulas" in result.stderr
    exact = printed(cpu, table, "csv", "--keep-formulas")
    assert list(csv.reader(io.StringIO(exact))) == [[text] for text in ["=name", *texts]]


def test_a_table_lines_up_and_escapes_control_characters(cpu):
    table = pa.table({"name\x07": ["日本", "a\x1b[2J\n", None], "n": [1, -200, None]})
    assert printed(cpu, table, "table").splitlines() == [
        r"name\x07       n",
        r"----------  ----",
        r"日本           1",
        r"a\x1B[2J\n  -200",
        r"null        null",
    ]


@pytest.mark.parametrize(
    ("style", "expected"), [("table", "a\n-\n"), ("csv", "a\n"), ("jsonl", ""), ("json", "[\n]\n")]
)
def test_no_rows_still_make_a_whole_document(cpu, style, expected):
    assert printed(cpu, pa.table({"a": ["x"]}), style, "--limit", 0) == expected


@pytest.mark.parametrize(
    "arguments", [("cat",), ("cat", "--format", "csv"), ("inspect",), ("inspect", "--json")]
)
def test_no_control_character_of_a_file_reaches_a_terminal(cpu, arguments):
    table = pa.table({"\x1b]0;x": ["\x1b[2J\x9b" + "é" * 80]}, metadata={"\x1b": "\x1b"})
    terminal, its_end = pty.openpty()
    options = {"stdout": its_end, "env": COMMAND_ENVIRONMENT | {"NO_COLOR": "1"}}
    status = cpu.attempt(*arguments, "-", input=pyarrow_write(table), **options).returncode
    os.close(its_end)
    shown = b""
    with contextlib.suppress(OSError), open(terminal, "rb", buffering=0) as screen:
        while more := screen.read(4096):
            shown += more
    assert status == 0 and "]0;x" in shown.decode()
    assert "\x1b" not in shown.decode() and "\x9b" not in shown.decode()


@pytest.mark.parametrize(
    "array",
    [
        pa.array([Decimal(1200)], pa.decimal128(5, -2)),
        pa.array([(1, 2, 3)], pa.month_day_nano_interval()),
        pa.RunEndEncodedArray.from_arrays([2], [1]),
        pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [pa.array([1])]),
        pa.DictionaryArray.from_arrays([0], [[1, 2]]),
    ],
    ids=lambda array: str(array.type),
)
def test_a_type_without_a_spelling_is_refused(lamella, tmp_path, array):
    with pytest.raises(lamella.UnsupportedError, match=r'column "v" is .* cast it'):
        lamella.write(pa.table({"v": array}), tmp_path / "out.csv")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["out.json", "out.json.gz"])
def test_rows_that_grow_late_are_printed_within_the_memory(lamella, tmp_path, name):
    texts = ["x"] * 100 + ["y" * 100_000] * 200
    lamella.write(pa.table({"t": texts}), tmp_path / name, memory="4MiB", threads=3)
    assert [row["t"] for row in json.load(pa.input_stream(tmp_path / name))] == texts


def test_printed_text_counts_against_the_memory(lamella, tmp_path):
    with pytest.raises(MemoryError, match="memory"):
        lamella.write(pa.table({"t": ["x" * (5 << 20)]}), tmp_path / "out.csv", memory="4MiB")
