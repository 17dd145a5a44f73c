"""Files from other writers get their right answers, when read and when converted."""

import os
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from compare import assert_same, assert_same_values, pyarrow_read

CORPUS = Path(os.environ["LAMELLA_CORPUS"]) if os.environ.get("LAMELLA_CORPUS") else None
pytestmark = pytest.mark.skipif(CORPUS is None, reason="LAMELLA_CORPUS is not set")

CORRUPT = ["datapage_v1-corrupt-checksum", "rle-dict-uncompressed-corrupt-checksum"]
FAR_DATES = ["int96_from_spark", "int96_far_dates"]
SPECIAL = [*CORRUPT, *FAR_DATES, "incorrect_map_schema", "large_string_map.brotli"]
FILES = sorted(CORPUS.glob("*/*.parquet")) if CORPUS else []
ORDINARY = [
    pytest.param(path, id=f"{path.parent.name}/{path.stem}")
    for path in FILES
    if path.stem not in SPECIAL
]


def corpus_file(name):
    return next(CORPUS.glob(f"*/{name}.parquet*"))


def annotations(path):
    """pyarrow describes signed integers in two ways, and cannot know Lamella's name for a list."""
    described = [
        (str(column.logical_type), column.max_definition_level)
        for column in pq.ParquetFile(path).schema
    ]
    plain = ("Int(bitWidth=32, isSigned=true)", "Int(bitWidth=64, isSigned=true)", "Undefined")
    return [
        ("None" if kind in plain else kind.split(", is_from")[0], level)
        for kind, level in described
    ]


@pytest.mark.parametrize("path", ORDINARY or [None])
def test_a_file_reads_as_in_pyarrow(backend, path):
    assert_same(backend.read(path), pyarrow_read(path))


@pytest.mark.parametrize("path", ORDINARY or [None])
def test_a_converted_file_reads_back_the_same_in_pyarrow(backend, cpu, path, tmp_path):
    output = tmp_path / "out.parquet"
    backend.run("convert", path, "-o", output, "--no-sync")
    expected, actual = pyarrow_read(path), pyarrow_read(output, page_checksum_verification=True)
    assert_same(actual, expected)
    assert (expected.schema.metadata or {}).items() <= (actual.schema.metadata or {}).items()
    if "INT96" not in [column.physical_type for column in pq.ParquetFile(path).schema]:
        assert annotations(output) == annotations(path)
    assert ": ok" in cpu.run("verify", output)


@pytest.mark.parametrize(
    "name",
    [
        "delta_binary_packed",
        "delta_byte_array",
        "delta_encoding_required_column",
        "delta_encoding_optional_column",
    ],
)
def test_a_file_holds_the_values_of_its_csv(backend, name):
    actual = backend.read(CORPUS / f"apache/{name}.parquet")
    expected = pyarrow.csv.read_csv(
        CORPUS / f"apache/{name}_expect.csv",
        pyarrow.csv.ReadOptions(column_names=actual.column_names, skip_rows=1),
        convert_options=pyarrow.csv.ConvertOptions(
            column_types=actual.schema, strings_can_be_null=True
        ),
    )
    assert_same_values(actual, expected)


@pytest.mark.parametrize("path", ORDINARY or [None])
def test_other_writers_statistics_never_cost_a_row(cpu, path):
    table = pyarrow_read(path)
    for name, column in list(zip(table.column_names, table.columns, strict=True))[:20]:
        kind, values = column.type, column.drop_null()
        is_plain = pa.types.is_integer(kind) or pa.types.is_decimal(kind) or kind == pa.string()
        if not is_plain or len(values) == 0 or table.column_names.count(name) > 1:
            continue
        quoted = '"' + name.replace('"', '""') + '"'
        assert len(cpu.read(path, columns=[], filter=f"{quoted} IS NULL")) == column.null_count
        for value in (*pc.min_max(values).values(), values[len(values) // 2]):
            text = f"{value.as_py():f}" if pa.types.is_decimal(kind) else str(value.as_py())
            if "\0" not in text:
                condition = "{} = '{}'".format(quoted, text.replace("'", "''"))
                expected = pc.sum(pc.equal(values, value)).as_py()
                assert len(cpu.read(path, columns=[], filter=condition)) == expected, name


# Each of these says something about itself that is not so.
FALSE_CLAIMS = {
    "datapage_v1-snappy-compressed-checksum": "marked all null",
    "datapage_v1-uncompressed-checksum": "marked all null",
    "duckdb_types": "marked exact",
    "repeated_no_annotation": "footer says 0 rows",
}


@pytest.mark.parametrize("path", ORDINARY or [None])
def test_verify_faults_only_the_files_with_false_claims(cpu, path):
    if path.stem in FALSE_CLAIMS:
        assert FALSE_CLAIMS[path.stem] in cpu.fail("verify", path)
    else:
        assert ": ok" in cpu.run("verify", path)


@pytest.mark.parametrize("name", CORRUPT)
def test_a_wrong_checksum_names_the_page_and_can_be_skipped(backend, name):
    path = corpus_file(name)
    message = backend.fail("cat", path)
    assert "page " in message and "checksum" in message and "--skip-checksums" in message
    assert_same(backend.read(path, skip_checksums=True), pyarrow_read(path))


@pytest.mark.parametrize("name", ["uniform_encryption", "encrypt_columns_plaintext_footer"])
def test_an_encrypted_file_says_so(backend, name):
    assert "is encrypted" in backend.fail("cat", corpus_file(name))


def test_plain_columns_beside_encrypted_ones_can_be_read(backend):
    path, columns = corpus_file("encrypt_columns_plaintext_footer"), ["boolean_field", "ba_field"]
    assert_same(backend.read(path, columns=columns), pq.ParquetFile(path).read(columns))


@pytest.mark.parametrize(
    ("name", "column"), [("int96_from_spark", "a"), ("int96_far_dates", "far")]
)
def test_an_int96_that_does_not_fit_names_its_column_and_the_option(backend, name, column):
    message = backend.fail("cat", corpus_file(name))
    assert f'"{column}"' in message and "--int96-unit" in message


def test_far_int96_dates_read_as_microseconds(backend):
    path = corpus_file("int96_far_dates")
    assert_same(
        backend.read(path, int96_unit="us"), pyarrow_read(path, coerce_int96_timestamp_unit="us")
    )
    spark = backend.read(corpus_file("int96_from_spark"), int96_unit="us")
    assert spark[0].cast(pa.int64()).to_pylist() == [
        1704141296123456,
        1704070800000000,
        253402225200000000,
        1735599600000000,
        None,
        9089380393200000000,
    ]


def test_a_map_with_an_optional_key_reads_as_in_duckdb(backend, duckdb):
    path = corpus_file("incorrect_map_schema")
    expected = pa.table(duckdb.read_parquet(str(path)))
    assert_same_values(backend.read(path), expected)
    assert_same_values(pyarrow_read(backend.write(backend.scan(path))), expected)


def test_row_groups_outvote_the_footers_row_count(backend):
    assert len(backend.read(corpus_file("repeated_no_annotation"))) == 6


@pytest.mark.large
def test_a_map_with_keys_of_a_gibibyte(backend):
    table = backend.read(corpus_file("large_string_map.brotli"))
    assert [len(chunk) for chunk in table[0].chunks] == [1, 1]
    for chunk in table[0].chunks:
        assert pc.binary_length(chunk.keys).to_pylist() == [2**30]
