"""Arguments, inputs, outputs, signals and reports of the `lamella` command."""

import contextlib
import json
import os
import pty
import resource
import signal
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import parquet_bytes as raw
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from backends import COMMAND_ENVIRONMENT
from compare import assert_same, pyarrow_read, pyarrow_write

TABLE = pa.table({"n": range(1000), "text": [f"row {number % 10}" for number in range(1000)]})


@pytest.fixture
def source(tmp_path):
    pq.write_table(TABLE, tmp_path / "in.parquet", row_group_size=600)
    return tmp_path / "in.parquet"


@pytest.mark.parametrize(
    "arguments",
    [
        ("frobnicate",),
        ("cat",),
        ("convert", "in"),
        ("inspect", "a", "b"),
        ("cat", "in", "--unknown"),
        ("cat", "in", "--compression", "zstd"),
        ("cat", "in", "--limit"),
        ("cat", "in", "--limit", "-1"),
        ("cat", "in", "--threads", "2x"),
        ("cat", "in", "--memory", "12 parsecs"),
        ("cat", "in", "--device", "cuda:x"),
        ("cat", "in", "--filter", "a >"),
        ("cat", "in", "--stats=yes"),
        ("convert", "in", "-o", "out", "--compression", "rar"),
        ("convert", "in", "-o", "out", "--encoding", "plain"),
        ("convert", "in", "-o", "out", "--page-version", "3"),
    ],
    ids=" ".join,
)
def test_wrong_usage_has_status_2_and_points_to_the_help(cpu, arguments):
    assert "--help" in cpu.fail(*arguments, status=2)


def test_help_and_version(cpu, lamella):
    assert "--row-group-rows N" in cpu.run("convert", "--help")
    assert "--row-group-rows" not in cpu.run("cat", "--help")
    assert "inspect" in cpu.run("--help")
    assert cpu.run("--version") == f"lamella {lamella.__version__}\n"


def test_devices_lists_the_one_in_use(backend):
    assert any(line.startswith(backend.device) for line in backend.run("devices").splitlines())


def test_writing_options_reach_the_file(backend, source, tmp_path):
    output = tmp_path / "out.parquet"
    options = """--compression=zstd --compression-level 3 --row-group-rows 400 --page-rows 100
        --page-bytes 1MiB --fragment-rows 50 --page-version 2 --encoding n=delta_binary_packed
        --bloom text --memory 0.5GB"""
    stats = backend.stats("convert", source, "-o", output, *options.split())
    assert_same(pyarrow_read(output), TABLE)
    groups = json.loads(backend.run("inspect", output, "--json", "--pages"))["row_groups"]
    assert [group["rows"] for group in groups] == [400, 400, 200]
    numbers, texts = groups[0]["columns"]
    assert [(page["type"], page["encoding"], page["values"]) for page in numbers["pages"]] == [
        ("DATA_PAGE_V2", "DELTA_BINARY_PACKED", 100)
    ] * 4
    assert (numbers["codec"], numbers["bloom_filter"], texts["bloom_filter"]) == (
        "ZSTD",
        False,
        True,
    )
    assert (stats["device"], stats["rows"], stats["fragments"], stats["pages"]) == (
        backend.device,
        1000,
        20,
        23,
    )
    assert stats["peak_host_bytes"] > 0 and (stats["peak_device_bytes"] > 0) == (
        backend.device == "cuda"
    )
    assert stats["seconds"].keys() == {"open", "read", "write", "total"}


def test_a_small_job_stays_on_the_cpu(kernels, source, tmp_path):
    assert (
        kernels.stats("convert", source, "-o", tmp_path / "out", "--device", "auto")["device"]
        == "cpu"
    )


def test_an_existing_file_is_replaced_only_on_request(cpu, source, tmp_path):
    output = tmp_path / "out.parquet"
    output.write_bytes(b"precious")
    assert "--overwrite" in cpu.fail("convert", source, "-o", output)
    assert output.read_bytes() == b"precious"
    cpu.run("convert", source, "-o", output, "--overwrite")
    assert_same(pyarrow_read(output), TABLE)


def access_list(user):
    """Linux's form of: the owner and `user` may read and write, and no one else anything."""
    owner, named, group, mask, others = 1, 2, 4, 16, 32
    entries = [(owner, 6, -1), (named, 6, user), (group, 0, -1), (mask, 6, -1), (others, 0, -1)]
    return struct.pack("<i", 2) + b"".join(struct.pack("<hhi", *entry) for entry in entries)


def test_a_replaced_file_is_open_to_the_same_people(cpu, source, tmp_path):
    name = "system.posix_acl_access"
    listed, plain = tmp_path / "listed.parquet", tmp_path / "plain.parquet"
    listed.touch()
    plain.touch()
    plain.chmod(0o640)
    try:
        os.setxattr(listed, name, access_list(4001))
        os.setxattr(tmp_path, "system.posix_acl_default", access_list(4002))
    except OSError:
        pytest.skip("the file system has no access lists")
    for output in (listed, plain):
        cpu.run("convert", source, "-o", output, "--overwrite")
    assert os.getxattr(listed, name) == access_list(4001)
    assert name not in os.listxattr(plain)
    assert plain.stat().st_mode & 0o777 == 0o640


def test_a_replaced_folder_is_open_to_the_same_people(cpu, source, tmp_path):
    folder = tmp_path / "parts"
    folder.mkdir()
    names = ["system.posix_acl_access", "system.posix_acl_default"]
    try:
        for name in names:
            os.setxattr(folder, name, access_list(4001))
    except OSError:
        pytest.skip("the file system has no access lists")
    folder.chmod(0o760)
    before = [os.getxattr(folder, name) for name in names]
    cpu.run("convert", source, "-o", folder, "--file-bytes=1MB", "--overwrite")
    assert [os.getxattr(folder, name) for name in names] == before


def test_a_file_can_be_converted_onto_itself(cpu, source):
    cpu.run("convert", source, source, "-o", source, "--overwrite", "--row-group-rows", 100)
    assert_same(pyarrow_read(source), pa.concat_tables([TABLE, TABLE]))


def test_a_dash_is_a_pipe_or_a_redirected_file(cpu, source, tmp_path):
    piped = cpu.attempt("convert", "-", "-o", "-", "--scratch", tmp_path, input=source.read_bytes())
    assert_same(pyarrow_read(piped.stdout), TABLE)
    assert list(tmp_path.iterdir()) == [source]
    with source.open("rb") as file:
        assert (
            cpu.run("cat", "-", "--limit", 1, "--format", "csv", stdin=file) == "n,text\n0,row 0\n"
        )


def test_a_folder_is_its_parquet_files_in_name_order(cpu, tmp_path):
    (tmp_path / "c").mkdir()
    (tmp_path / "c/loop").symlink_to(tmp_path)
    for name in [
        "b.parquet",
        "c/x.parquet",
        "a.parquet",
        "d_0",
        "_hidden.parquet",
        ".hidden.parquet",
    ]:
        pq.write_table(pa.table({"name": [name]}), tmp_path / name)
    for name in ["README", "notes.txt", "_SUCCESS"]:
        (tmp_path / name).write_text("not data")
    rows = cpu.run("cat", tmp_path, tmp_path / "a.parquet", "--format", "csv").split()
    assert rows == ["name", "a.parquet", "b.parquet", "c/x.parquet", "d_0", "a.parquet"]


def test_a_folder_without_data_is_refused(cpu, tmp_path):
    assert "no Parquet, CSV or JSON file" in cpu.fail("cat", tmp_path)


def test_more_files_than_the_soft_limit_on_descriptors(cpu, tmp_path):
    for number in range(200):
        pq.write_table(pa.table({"n": [number]}), tmp_path / f"{number:03}.parquet")
    limits = (64, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    output = cpu.run(
        "cat",
        tmp_path,
        "--format",
        "csv",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, limits),
    )
    assert output.split()[1:] == [str(number) for number in range(200)]


def test_reading_options_combine(backend, source):
    options = ["--columns", "text", "--filter", "n >= 598", "--row-number", "at", "--limit", 3]
    assert (
        backend.run("cat", source, "--format", "csv", *options)
        == "text,at\nrow 8,598\nrow 9,599\nrow 0,600\n"
    )


def test_a_comma_in_a_name_can_be_escaped(cpu):
    data = pyarrow_write(pa.table({"a,b": [1], "a": [2], "b": [3]}))
    assert (
        cpu.run("cat", "-", "--format", "jsonl", "--columns", r"b,a\,b", input=data)
        == '{"b":3,"a,b":1}\n'
    )


@contextlib.contextmanager
def endless_conversion(cpu, tmp_path):
    """A conversion far longer than a test, once its progress bar shows that it is under way."""
    source = tmp_path / "in.parquet"
    pq.write_table(pa.table({"n": np.arange(2**20) % 1000}), source)
    command = cpu.command("convert", *[source.name] * 900, "-o", "out.csv", "--threads", 1)
    terminal, its_end = pty.openpty()
    with subprocess.Popen(
        command,
        cwd=tmp_path,
        stderr=its_end,
        env=COMMAND_ENVIRONMENT,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        os.close(its_end)
        try:
            assert os.read(terminal, 100).startswith(b"\r[")
            yield process
        finally:
            process.kill()
            os.close(terminal)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_conversion_and_leaves_nothing(cpu, number, tmp_path):
    with endless_conversion(cpu, tmp_path) as process:
        process.send_signal(number)
        assert process.wait() == -number
    assert [path.name for path in tmp_path.iterdir()] == ["in.parquet"]


def test_inspect_agrees_with_pyarrow(cpu, source):
    report, metadata = json.loads(cpu.run("inspect", source, "--json")), pq.read_metadata(source)
    assert (report["rows"], report["created_by"]) == (metadata.num_rows, metadata.created_by)
    assert [(field["name"], field["type"]) for field in report["schema"]] == [
        ("n", "int64"),
        ("text", "string"),
    ]
    assert len(report["row_groups"]) == metadata.num_row_groups
    for index, group in enumerate(report["row_groups"]):
        for position, chunk in enumerate(group["columns"]):
            expected = metadata.row_group(index).column(position)
            assert (chunk["min"], chunk["max"]) == (
                expected.statistics.min,
                expected.statistics.max,
            )
            assert chunk["compressed_bytes"] == expected.total_compressed_size
            assert set(chunk["encodings"]) == set(expected.encodings)
    lines = [line.split() for line in cpu.run("inspect", source, "--pages").splitlines()]
    assert ["Rows", "1000"] in lines and [
        "└",
        "text",
        "string",
        "optional",
        "BYTE_ARRAY",
        "STRING",
    ] in lines
    assert sum("DICTIONARY_PAGE" in line for line in lines) == 4


def as_dumped(value):
    if isinstance(value, dict):
        return {int(str(key).split(":")[0]): as_dumped(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(as_dumped, value))
    return (
        value.encode().decode("unicode_escape").encode("latin-1")
        if isinstance(value, str)
        else value
    )


def test_a_raw_dump_has_every_field_even_unknown_ones(cpu, source):
    file = raw.File(source.read_bytes())
    file.footer[300] = {1: [1.5, -2.0], 2: raw.Byte(-3), 3: [True, False], 4: b"\\\xff\x1b", 5: []}
    dump = json.loads(cpu.run("inspect", "-", "--raw", "--pages", input=bytes(file)))
    assert as_dumped(dump["footer"]) == file.footer
    assert dump["footer"]["3:num_rows"] == 1000
    assert len(dump["pages"]) == 8
    for page in dump["pages"]:
        assert as_dumped(page["header"]) == raw.decode(file.body, page["offset"])[0]


def test_the_layer_check_finds_includes_that_point_the_wrong_way(tmp_path):
    script = Path(__file__).parents[2] / "tools/check_includes.py"
    if not script.exists():
        pytest.skip("the tests were copied without tools/")
    sources = {
        "lib/core/a.h": '#include "format/b.h"',
        "lib/format/b.h": '#include "core/a.h"\n#include <cuda_runtime.h>',
        "kernels/c.cu": '#include "format/b.h"\n#include <cuda_runtime.h>',
    }
    for name, text in sources.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(text)
    result = subprocess.run([sys.executable, script, tmp_path], capture_output=True, text=True)
    assert result.returncode == 1
    assert [line.split(": ")[0] for line in result.stderr.splitlines()] == [
        "lib/core/a.h:1",
        "lib/format/b.h:2",
    ]
