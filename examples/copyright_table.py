"""Writes the copyright files of this machine's installed packages as Parquet, with pyarrow."""

import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

patterns = ("doc/*/copyright", "common-licenses/*", "licenses/*/*")
paths = sorted(
    path for each in patterns for path in Path("/usr/share").glob(each) if path.is_file()
)
table = pa.table(
    {
        "path": pa.array(map(str, paths), pa.string()),
        "text": pa.array((path.read_text("utf-8", "replace") for path in paths), pa.string()),
    }
)
pq.write_table(table, sys.argv[1])
