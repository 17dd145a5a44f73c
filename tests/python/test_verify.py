"""`lamella verify` passes sound files, and finds each kind of false claim."""

import struct

import parquet_bytes as raw
import pyarrow as pa
import pytest
from backends import SEEDS
from compare import pyarrow_write
from random_tables import Draw

TABLE = pa.table({"n": [None if number % 10 == 5 else number for number in range(300)]})
NULL_PAGES, MINIMA, MAXIMA, BOUNDARY_ORDER, NULL_COUNTS = 1, 2, 3, 4, 5


def bound(number):
    return struct.pack("<q", number)


def in_statistics(field, value):
    return lambda file: file.metadata()[raw.STATISTICS].update({field: value})


def in_index(which, edit):
    def apply(file):
        index = file.index(which)
        edit(index)
        file.replace_index(which, index)

    return apply


def in_column_index(field, page, value):
    return in_index(raw.COLUMN_INDEX, lambda index: index[field].__setitem__(page, value))


def clear_bloom_filter(file):
    header, start = raw.decode(file.body, file.metadata()[raw.BLOOM_OFFSET])
    file.body[start : start + header[1]] = bytes(header[1])


FALSE_CLAIMS = {
    "above the maximum": in_statistics(raw.MAXIMUM, bound(298)),
    "below the minimum": in_statistics(raw.MINIMUM, bound(1)),
    "marked exact": in_statistics(raw.MAXIMUM, bound(300)),
    "no value of the column": in_statistics(raw.MAXIMUM, b"abc"),
    "null count is 29": in_statistics(raw.NULL_COUNT, raw.Long(29)),
    "page 1: column index: a value lies above": in_column_index(MAXIMA, 1, bound(198)),
    "page 2: column index: a value lies below": in_column_index(MINIMA, 2, bound(201)),
    "null count is 0": in_column_index(NULL_COUNTS, 0, raw.Long(0)),
    "marked all null": in_column_index(NULL_PAGES, 1, True),
    "bounds are sorted": in_index(
        raw.COLUMN_INDEX, lambda index: index.update({BOUNDARY_ORDER: 2})
    ),
    "differ in length": in_index(raw.COLUMN_INDEX, lambda index: index[MAXIMA].pop()),
    "offset index": in_index(
        raw.OFFSET_INDEX, lambda index: index[1][1].update({3: raw.Long(101)})
    ),
    "Bloom filter lacks": clear_bloom_filter,
    "footer says 7 rows": lambda file: file.footer.update({raw.FILE_ROWS: raw.Long(7)}),
    "does not start with PAR1": lambda file: file.body.__setitem__(0, 0),
    "checksum": lambda file: file.body.__setitem__(100, file.body[100] ^ 1),
}


@pytest.fixture
def sound(cpu):
    return cpu.write(TABLE, page_rows=100, bloom="n", encoding={"n": "plain"}, compression="none")


def test_a_sound_file_reports_what_was_checked(backend, sound):
    assert backend.run("verify", "-", input=sound) == (
        "standard input: ok (rows 300, row groups 1, pages 3, checksums 3, statistics 1, "
        "page indexes 1, Bloom filters 1)\n"
    )


@pytest.mark.parametrize("words", FALSE_CLAIMS)
def test_a_false_claim_is_found(cpu, sound, words):
    file = raw.File(sound)
    FALSE_CLAIMS[words](file)
    assert words in cpu.fail("verify", "-", input=bytes(file))


def test_false_statistics_in_a_page_header_are_found(cpu):
    file = raw.File(pyarrow_write(TABLE, data_page_version="1.0"))
    file.edit_page_header(lambda header: header[raw.DATA_PAGE].update({5: {raw.MAXIMUM: bound(5)}}))
    assert "page 0: statistics: a value lies above" in cpu.fail("verify", "-", input=bytes(file))


def test_text_that_is_not_utf8_is_found(cpu):
    data = pyarrow_write(pa.table({"name": pa.array([b"\xff"]).view(pa.string())}))
    assert "UTF-8" in cpu.fail("verify", "-", input=data)
    assert ": ok" in cpu.run("verify", "-", "--binary", "name", input=data)


@pytest.mark.parametrize("seed", SEEDS)
def test_what_pyarrow_writes_is_sound(cpu, seed):
    draw = Draw(seed)
    table = draw.table()
    data = pyarrow_write(table, **draw.pyarrow_options(table.schema))
    assert f"ok (rows {len(table)}," in cpu.run("verify", "-", input=data)
