"""A small file that claims huge sizes is refused before it has cost 100 MB."""

import os
import subprocess
import sys

import parquet_bytes as raw
import pyarrow as pa
import pytest
from backends import COMMAND_ENVIRONMENT
from compare import pyarrow_write

MOST = 2**31 - 1
TABLE = pa.table({"n": range(100)})

# A child starts with its parent's peak, so the parent must be a small one.
MEASURE = """
import resource, subprocess, sys
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
sys.exit(status)
"""


def changed(codec="none", page=None, entries=None, rows=None, encoding=None, table=TABLE):
    file = raw.File(
        pyarrow_write(table, compression=codec, use_dictionary=False, data_page_version="1.0")
    )
    file.edit_page_header(lambda header: header.update(page or {}))
    if entries:
        claims = {1: entries} | ({2: encoding} if encoding else {})
        file.edit_page_header(lambda header: header[raw.DATA_PAGE].update(claims))
        file.metadata()[raw.VALUES] = raw.Long(entries)
    if rows:
        file.footer[raw.FILE_ROWS] = raw.Long(rows)
        file.footer[raw.ROW_GROUPS][0][raw.GROUP_ROWS] = raw.Long(rows)
    return bytes(file)


CLAIMS = {
    **{
        f"a {codec} page of 2 GB": lambda codec=codec: changed(codec, {raw.PAGE_SIZE: MOST})
        for codec in ("snappy", "lz4", "zstd", "gzip", "brotli")
    },
    "2 billion rows": lambda: changed(entries=MOST, rows=MOST),
    "2 billion deltas": lambda: changed(entries=MOST, rows=MOST, encoding=5),
    "2 billion elements": lambda: changed(entries=MOST, table=pa.table({"n": [[1, 2]]})),
    "10 ** 15 rows": lambda: changed(rows=10**15),
    "a million schema elements": lambda: raw.with_footer(
        b"PAR1", b"\x15\x02\x19\xfc" + raw.varint(10**6) + bytes(10**6 + 1)
    ),
}


@pytest.mark.parametrize("command", ["cat", "verify"])
@pytest.mark.parametrize("claim", CLAIMS)
def test_a_huge_claim_is_refused_cheaply(cpu, tmp_path, claim, command):
    (tmp_path / "in.parquet").write_bytes(CLAIMS[claim]())
    result = subprocess.run(
        [sys.executable, "-S", "-c", MEASURE, *cpu.command(command, tmp_path / "in.parquet")],
        env=COMMAND_ENVIRONMENT,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1 and "in.parquet" in result.stderr
    assert "--memory" not in result.stderr
    is_sanitized = os.environ.get("LD_PRELOAD")
    assert is_sanitized or int(result.stdout) < 100e6
