"""Legal pages that no writer at hand makes, spelled out from the specification."""

import itertools
import random

import parquet_bytes as raw
import pyarrow as pa
import pytest
from compare import pyarrow_write

BIT_PACKED, DELTA_BINARY_PACKED = 4, 5
ENCODING, DEFINITION_ENCODING, REPETITION_ENCODING = 2, 3, 4


def with_page(table, body, encodings):
    """The table's file, with other bytes in its only page."""
    options = {"use_dictionary": False, "compression": "none", "write_page_index": False}
    file = raw.File(pyarrow_write(table, data_page_version="1.0", **options))
    start = file.metadata()[raw.DATA_OFFSET]
    header = raw.decode(file.body, start)[0]
    header.update({raw.PAGE_SIZE: len(body), raw.PAGE_STORED_SIZE: len(body)})
    header[raw.DATA_PAGE].update(encodings)
    file.body[start:] = raw.encode(header) + body
    file.metadata()[raw.STORED_BYTES] = raw.Long(len(file.body) - start)
    return bytes(file)


def packed_from_top(levels, width):
    bits = "".join(f"{level:0{width}b}" for level in levels)
    size = -(-len(bits) // 8)
    return int(bits.ljust(8 * size, "0"), 2).to_bytes(size, "big")


def test_levels_in_the_old_bit_packed_encoding(backend):
    draw = random.Random(0)
    rows = [draw.choice([None, [], [1], [None, 2], [3, 4, None, 5]]) for _ in range(2000)]
    repetitions, definitions, values = [], [], b""
    for row in rows:
        repetitions += [0] + [1] * (len(row or []) - 1)
        definitions += [2 + (item is not None) for item in row] if row else [int(row is not None)]
        values += b"".join(item.to_bytes(4, "little") for item in row or [] if item is not None)
    table = pa.table({"list": pa.array(rows, pa.list_(pa.int32()))})
    body = packed_from_top(repetitions, 1) + packed_from_top(definitions, 2) + values
    data = with_page(
        table, body, {DEFINITION_ENCODING: BIT_PACKED, REPETITION_ENCODING: BIT_PACKED}
    )
    assert backend.read(data)["list"].to_pylist() == rows
    assert backend.read(data, row_ranges=[range(1500, 1600)])["list"].to_pylist() == rows[1500:1600]


def delta_blocks(values, block, miniblocks):
    """Widths of miniblocks without values are garbage, as the format allows."""
    deltas = [after - before for before, after in itertools.pairwise(values)]
    body = b"".join(map(raw.varint, (block, miniblocks, len(values)))) + raw.encode(values[0])
    size = block // miniblocks
    for first in range(0, len(deltas), block):
        least = min(deltas[first : first + block])
        parts = [deltas[start : start + size] for start in range(first, first + block, size)]
        widths = [(max(part) - least).bit_length() if part else 200 for part in parts]
        body += raw.encode(least) + bytes(widths)
        for part, width in zip(parts, widths, strict=True):
            number = sum(delta - least << index * width for index, delta in enumerate(part))
            body += number.to_bytes(size * width // 8, "little") if part else b""
    return body


@pytest.mark.parametrize(("block", "miniblocks"), [(128, 1), (384, 4), (1280, 40), (8192, 2)])
def test_delta_blocks_of_any_legal_shape(backend, block, miniblocks):
    draw = random.Random(block)
    values = [draw.getrandbits(1 + index // 50) for index in range(3000)]
    table = pa.table([values], pa.schema([pa.field("number", pa.int64(), nullable=False)]))
    data = with_page(
        table, delta_blocks(values, block, miniblocks), {ENCODING: DELTA_BINARY_PACKED}
    )
    assert backend.read(data)["number"].to_pylist() == values
