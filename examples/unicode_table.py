"""Writes Python's copy of the Unicode character database as Parquet, with pyarrow."""

import sys
import unicodedata

import pyarrow as pa
import pyarrow.parquet as pq

characters = [chr(code) for code in range(sys.maxunicode + 1) if unicodedata.name(chr(code), None)]
table = pa.table(
    {
        "code": pa.array(map(ord, characters), pa.int32()),
        "character": characters,
        "name": [unicodedata.name(each) for each in characters],
        "category": [unicodedata.category(each) for each in characters],
        "numeric": [unicodedata.numeric(each, None) for each in characters],
        "decomposed": [list(map(ord, unicodedata.normalize("NFKD", each))) for each in characters],
    }
)
pq.write_table(table, sys.argv[1])
