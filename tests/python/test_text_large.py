"""Text of many chunks: rows of any length wherever it is cut, and types that show only late."""

import csv
import gzip
import io
import json
import random
from datetime import date

import pyarrow.parquet as pq
import pytest

PADDING = "p" * 400
EARLY_ROWS = 25_000  # about 10 MB, which is more than the types are guessed from


@pytest.fixture
def convert(cpu, tmp_path):
    """To a file, which may be started again, and to a pipe, which may not. Both must agree."""

    def convert(files, *options):
        paths = [tmp_path / name for name in files]
        for path, data in zip(paths, files.values(), strict=True):
            path.write_bytes(data.encode() if isinstance(data, str) else data)
        target = tmp_path / "out.parquet"
        written = cpu.attempt("convert", *paths, "-o", target, "--no-sync", *options)
        piped = cpu.attempt("convert", *paths, "-o", "-", *options)
        convert.notes = written.stderr.decode()
        assert (written.returncode, written.stderr) == (piped.returncode, piped.stderr)
        if written.returncode != 0:
            assert not target.exists()
            return None
        assert target.read_bytes() == piped.stdout
        return pq.read_table(target)

    return convert


@pytest.mark.parametrize(
    ("early", "late", "expected"),
    [
        ("7", "8", (7, 8)),
        ("7", "seven", ("7", "seven")),
        ("7", "7.5", (7.0, 7.5)),
        ("7", "007", ("7", "007")),
        ("7", '"8"', ("7", "8")),
        ("7", str(2**63), (7, 2**63)),
        ("-7", str(2**63), ("-7", str(2**63))),
        ("", "7", (None, 7)),
        ("true", "2", ("true", "2")),
        ("1.234", "5,5", (1234.0, 5.5)),
        ("2024-01-31", "2024-02-30", ("2024-01-31", "2024-02-30")),
        ("03/04/2024", "13/04/2024", (date(2024, 4, 3), date(2024, 4, 13))),
        ("03/04/2024", "04/04/2024", ("03/04/2024", "04/04/2024")),
    ],
)
def test_the_last_line_of_csv_helps_decide_a_type(convert, early, late, expected):
    data = "a;b\n" + f"{early};{PADDING}\n" * EARLY_ROWS + f"{late};x\n"
    values = convert({"in.csv": data})["a"].to_pylist()
    assert len(values) == EARLY_ROWS + 1
    assert (values[0], values[-1]) == expected
    assert type(values[0]) is type(expected[0])


@pytest.mark.parametrize(
    ("early", "late", "expected"),
    [
        (1, "1", ("1", '"1"')),
        ("x", 1, ('"x"', "1")),
        (None, [1], (None, [1])),
        ([], [[1]], ([], [[1]])),
        ([1], {"k": 1}, ("[1]", '{"k":1}')),
        ({"k": 1}, 2, ('{"k":1}', "2")),
        ({"k": 1}, {"j": 2}, ({"k": 1, "j": None}, {"k": None, "j": 2})),
    ],
)
def test_the_last_line_of_json_helps_decide_a_type(convert, early, late, expected):
    data = (json.dumps({"a": early, "b": PADDING}) + "\n") * EARLY_ROWS + json.dumps({"a": late})
    values = convert({"in.jsonl": data})["a"].to_pylist()
    assert (values[0], values[-1]) == expected


@pytest.mark.parametrize("options", [[], ["--types", "c:int8"], ["--filter", "c = 3 or a = 1"]])
def test_a_later_file_can_add_a_column(convert, options):
    files = {"1.csv": "a,b\n" + f"1,{PADDING}\n" * EARLY_ROWS, "2.csv": "c,a\n3,2\n"}
    table = convert(files, *options)
    assert table.num_rows == EARLY_ROWS + 1
    assert table.slice(EARLY_ROWS).to_pylist() == [{"a": 2, "b": None, "c": 3}]


@pytest.mark.parametrize("late", ["8", "eight"])
def test_each_note_is_printed_once(convert, late):
    data = "A title\n\na,b,c\n1,2\n" + f"7,{PADDING},03/04/2024\n" * EARLY_ROWS + f"{late},x,\n"
    assert convert({"in.csv": data}).num_rows == EARLY_ROWS + 2
    assert [convert.notes.count(part) for part in ("too few", "--date-order", "\n")] == [1, 1, 3]


@pytest.mark.parametrize("late", [b"1,2,3", b"1,\xff", b'1,"open'])
def test_a_late_bad_row_is_named_by_its_line(convert, late):
    data = b"a,b\n" + f'1,"""\n{PADDING}"\n'.encode() * EARLY_ROWS + late
    assert convert({"in.csv": data}) is None
    assert f"line {2 * EARLY_ROWS + 2}:" in convert.notes


@pytest.mark.parametrize("options", [["--threads=1"], ["--threads=7"], ["--memory=256MiB"]])
@pytest.mark.parametrize("form", ["csv", "jsonl", "csv.gz"])
def test_rows_of_any_length_survive_the_cuts(convert, form, options):
    draw = random.Random(1)
    sizes = [int(3e6 ** draw.random() ** 4) for _ in range(1500)]
    rows = [{"n": n, "text": 'é",\n' * (size // 5) + "."} for n, size in enumerate(sizes)]
    files = {}
    for number, part in enumerate((rows[:700], rows[700:701], rows[701:])):
        text = io.StringIO()
        if form == "jsonl":
            text.writelines(json.dumps(row) + "\n" for row in part)
        else:
            csv.writer(text).writerows([("n", "text"), *(row.values() for row in part)])
        data = text.getvalue().encode("utf-8-sig")
        files[f"{number}.{form}"] = gzip.compress(data, 1) if form.endswith("gz") else data
    assert convert(files, *options).to_pylist() == rows


def test_a_wide_table_takes_larger_chunks_and_little_memory(cpu, tmp_path):
    columns, rows = 20_000, 300
    lines = [",".join(f"c{column}" for column in range(columns))]
    lines += [",".join([str(row)] * columns) for row in range(rows)]
    (source := tmp_path / "wide.csv").write_text("\n".join(lines))
    target = tmp_path / "wide.parquet"
    result = cpu.attempt("convert", source, "-o", target, "--no-sync", "--stats", "--threads=2")
    assert json.loads(result.stderr.splitlines()[-1])["peak_host_bytes"] < 400 << 20
    ends = pq.read_table(target, columns=["c0", f"c{columns - 1}"])
    assert [column.to_pylist() for column in ends.columns] == [list(range(rows))] * 2


@pytest.mark.parametrize("first", ["", "x"])
def test_a_blank_or_short_first_row_claims_no_memory_for_the_rest(convert, first):
    names = [f"c{column}" for column in range(2000)]
    data = ",".join(names) + "\n" + f"{first}\n" * 40 + (",".join(["x"] * 2000) + "\n") * 100
    table = convert({"in.csv": data}, "--memory=128MiB")
    assert table["c1999"].to_pylist() == [None] * 40 * len(first) + ["x"] * 100


def test_sparse_rows_fit_little_memory(convert):
    data = "".join(f'{{"k{row % 900}":{row}}}\n' for row in range(27_000))
    table = convert({"in.jsonl": data}, "--memory=128MiB")
    assert table["k7"].to_pylist() == [row if row % 900 == 7 else None for row in range(27_000)]


def test_long_rows_of_fields_with_line_breaks_survive_the_cuts(convert):
    row = ",".join(['"a\r\n""b"'] * 1000)
    table = convert({"in.csv": f"{row}\r\n" * 40}, "--no-header", "--memory=16MiB")
    assert {value for column in table.columns for value in column.to_pylist()} == {'a\r\n"b'}
    assert table.shape == (40, 1000)
