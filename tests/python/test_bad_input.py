"""Bad input gets one clear line and exit status 1, and leaves no output behind."""

import contextlib
import random
import resource

import numpy as np
import parquet_bytes as raw
import pyarrow as pa
import pytest
from backends import COMMAND_ENVIRONMENT, SEEDS
from compare import pyarrow_write
from random_tables import Draw

TABLE = pa.table({"n": [None if number % 9 == 0 else number for number in range(1000)]})
GOOD = pyarrow_write(TABLE, use_dictionary=False, data_page_version="1.0")


@pytest.fixture
def refuse(backend, tmp_path):
    """Converts over an existing file, which must stay as it was, and returns the message."""

    def attempt(data, *arguments, **options):
        source, output = tmp_path / "in.parquet", tmp_path / "out.parquet"
        source.write_bytes(bytes(data))
        output.write_bytes(b"precious")
        message = backend.fail(
            "convert", source, "-o", output, "--overwrite", *arguments, **options
        )
        assert sorted(tmp_path.iterdir()) == [source, output]
        assert output.read_bytes() == b"precious"
        return message

    return attempt


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "not a Parquet file"),
        (b"name,age\nalice,31\nbob,45\n", "not a Parquet file"),
        (GOOD[:-1], "truncated"),
        (GOOD[: len(GOOD) // 2], "truncated"),
        (GOOD[:-8] + b"\xff\xff\xff\xffPAR1", "footer"),
        (GOOD[:-4] + b"PARE", "encrypted"),
        (raw.with_footer(b"PAR1", b"\x29\xfc\xff\xff\xff\xff\x07"), "footer"),
        (raw.with_footer(b"PAR1", b"\xfc" * 100_000), "nests too deeply"),
        (raw.with_footer(b"PAR1", b"\x00"), "without its version"),
        (raw.with_footer(b"PAR1", b"\x15\x02\x05\x02\x02\x00"), "field twice"),
    ],
    ids=[
        "empty",
        "text",
        "cut",
        "half",
        "long footer",
        "encrypted",
        "long list",
        "deep",
        "no fields",
        "field twice",
    ],
)
def test_a_file_without_a_sound_footer(refuse, data, words):
    message = refuse(data)
    assert "in.parquet" in message and words in message


def set_in_page(field, value):
    return lambda file: file.edit_page_header(lambda header: header.update({field: value}))


def set_in_data_page(field, value):
    return lambda file: file.edit_page_header(
        lambda header: header[raw.DATA_PAGE].update({field: value})
    )


def set_in_chunk(field, value):
    return lambda file: file.metadata().update({field: value})


def set_rows(rows):
    return lambda file: file.footer[raw.ROW_GROUPS][0].update({raw.GROUP_ROWS: raw.Long(rows)})


LIES = {
    "more rows": set_rows(1001),
    "fewer rows": set_rows(999),
    "negative rows": set_rows(-1),
    "far more rows": set_rows(2**50),
    "chunk outside the file": set_in_chunk(raw.DATA_OFFSET, raw.Long(2**40)),
    "negative chunk size": set_in_chunk(raw.STORED_BYTES, raw.Long(-5)),
    "unknown codec": set_in_chunk(raw.CODEC, 99),
    "wrong codec": set_in_chunk(raw.CODEC, 6),
    "missing chunk": lambda file: file.footer[raw.ROW_GROUPS][0][raw.CHUNKS].clear(),
    "larger page": set_in_page(raw.PAGE_SIZE, 100_000),
    "smaller page": set_in_page(raw.PAGE_SIZE, 100),
    "page outside the chunk": set_in_page(raw.PAGE_STORED_SIZE, 2**31 - 1),
    "more values": set_in_data_page(1, 2**31 - 1),
    "fewer values": set_in_data_page(1, 10),
    "unknown encoding": set_in_data_page(2, 77),
    "missing dictionary": set_in_data_page(2, 8),
}


@pytest.mark.parametrize("lie", LIES)
def test_a_count_or_a_size_that_lies(refuse, lie):
    file = raw.File(GOOD)
    LIES[lie](file)
    message = refuse(file)
    assert "in.parquet" in message and "row group 0" in message


def test_a_wrong_checksum_names_its_place(refuse, cpu):
    file = raw.File(
        cpu.write(
            TABLE, compression="none", row_group_rows=600, page_rows=100, encoding={"n": "plain"}
        )
    )
    pages = raw.decode(file.body, file.chunk(row_group=1)[raw.OFFSET_INDEX])[0][1]
    file.body[pages[3][1] - 1] ^= 1
    message = refuse(file)
    assert all(
        words in message
        for words in ("row group 1", '"n"', "page 2", "checksum", "--skip-checksums")
    )


@pytest.mark.parametrize("use_dictionary", [False, True])
@pytest.mark.parametrize(
    "values", [[b"\xff"], [b"\xc3", b"\xa9"], [b"\xed\xa0\x80"], [b"\xc0\x80"]], ids=range(4)
)
def test_text_that_is_not_utf8_names_the_option_that_reads_it(
    refuse, backend, values, use_dictionary
):
    values = [b"fine"] * 50 + values
    data = pyarrow_write(
        pa.table({"name": pa.array(values).view(pa.string())}), use_dictionary=use_dictionary
    )
    message = refuse(data)
    assert '"name"' in message and "UTF-8" in message and "--binary" in message
    assert backend.read(data, binary="name")["name"].to_pylist() == values


@pytest.mark.parametrize("place", [*range(508, 530), 4095, 4096, 4997])
def test_a_character_is_checked_wherever_it_lies_in_a_long_text(backend, place):
    def file_with(character):
        text = (b"a" * place + character).ljust(5000, b"b")
        return pyarrow_write(pa.table({"x": pa.array([text]).view(pa.string())}))

    assert backend.read(file_with("𝄞".encode()))["x"][0].as_py()[place] == "𝄞"
    for cut_short in (b"\xc3", b"\xf0\x9d\x84", b"\x84"):
        with pytest.raises(backend.module.InvalidDataError, match="UTF-8"):
            backend.read(file_with(cut_short))


def test_a_dictionary_entry_that_does_not_fit_fails_only_the_rows_that_have_it(backend):
    file = raw.File(pyarrow_write(pa.table({"x": pa.array([1, 300], "int32")}), store_schema=False))
    int8 = 15
    file.footer[raw.SCHEMA][1][raw.CONVERTED_TYPE] = int8
    assert backend.read(bytes(file), row_ranges=[(0, 1)])["x"].to_pylist() == [1]
    with pytest.raises(backend.module.InvalidDataError, match="does not fit"):
        backend.read(bytes(file))


def test_a_full_disk(refuse):
    data = pyarrow_write(pa.table({"x": np.random.default_rng(0).random(20_000)}))
    message = refuse(
        data, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
    )
    assert "out.parquet" in message and "File too large" in message


@pytest.mark.parametrize("arguments", [("cat", "-"), ("convert", "-", "-o", "-"), ("inspect", "-")])
def test_a_full_standard_output(cpu, arguments):
    with open("/dev/full", "wb") as full:
        assert "No space left" in cpu.fail(*arguments, input=GOOD, stdout=full)


def test_no_gpu_is_a_failure_and_no_fallback(cpu, tmp_path):
    hidden = COMMAND_ENVIRONMENT | {"CUDA_VISIBLE_DEVICES": ""}
    message = cpu.fail(
        "convert", "-", "-o", tmp_path / "out", "--device", "cuda", input=GOOD, env=hidden
    )
    assert "GPU" in message
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("--columns", "absent"), '"absent"'),
        (("--encoding", "n=delta_byte_array"), '"n"'),
        (("--bloom", "absent"), '"absent"'),
        (("--row-number", "n"), '"n"'),
        (("--compression", "zstd", "--compression-level", 99), "22"),
        (("--partition-by", "n"), "a folder"),
        (("--from", "csv"), "UTF-8"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_option_that_does_not_suit_the_file(refuse, arguments, words):
    assert words in refuse(GOOD, *arguments)


def test_a_message_cannot_drive_the_terminal(refuse):
    message = refuse(pyarrow_write(pa.table({"\x1b[2J\nname": [1]})), "--columns", "absent")
    assert "\x1b" not in message and "name" in message


@pytest.mark.parametrize("seed", SEEDS[::2])
def test_damage_anywhere_gives_an_error_or_valid_arrays(backend, seed):
    draw = Draw(seed)
    table = draw.table().slice(0, 100)
    options = {
        "write_page_checksum": False,
        "compression": draw.choice(["none", "none", "snappy", "zstd", "lz4"]),
    }
    data = pyarrow_write(
        table, **draw.pyarrow_options(table.schema) | options | {"store_schema": False}
    )
    for attempt in range(50):
        damage, damaged = random.Random(attempt), bytearray(data)
        for _ in range(damage.randint(1, 3)):
            damaged[damage.randrange(len(data))] = damage.choice(
                [0, 1, 0x7F, 0x80, 0xFF, damage.randrange(256)]
            )
        result = None
        with contextlib.suppress(ValueError, backend.module.UnsupportedError, MemoryError):
            result = backend.module.read(bytes(damaged), device=backend.device, memory="256MiB")
        for batch in result.batches() if result else ():
            host = pa.record_batch(batch.to_host())
            assert host.num_rows == len(batch)
            try:
                host.validate(full=True)
            except pa.ArrowInvalid as error:
                # Values outside a type's range are the file's own, and are passed on as they are.
                assert "precision" in str(error) or "acceptable range" in str(error)
