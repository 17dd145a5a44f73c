"""Takes a file's Thrift structures apart and together again, to make files that no writer would.

A struct is a dict from field id to value. Integers keep their wire type through their class.
"""

import io
import struct

TRUE, FALSE, BYTE, SHORT, INT, LONG, DOUBLE, BINARY, LIST, STRUCT = 1, 2, 3, 4, 5, 6, 7, 8, 9, 12

# Field ids.
SCHEMA, FILE_ROWS, ROW_GROUPS, KEY_VALUES = 2, 3, 4, 5
CHUNKS, GROUP_ROWS = 1, 3
CHUNK_METADATA, OFFSET_INDEX, COLUMN_INDEX = 3, 4, 6
CODEC, VALUES, STORED_BYTES, DATA_OFFSET, STATISTICS, BLOOM_OFFSET = 4, 5, 7, 9, 12, 14
NULL_COUNT, MAXIMUM, MINIMUM = 3, 5, 6
PAGE_SIZE, PAGE_STORED_SIZE, DATA_PAGE = 2, 3, 5
TYPE, REPETITION, NAME, CHILDREN, CONVERTED_TYPE, LOGICAL_TYPE = 1, 3, 4, 5, 6, 10


class Byte(int):
    wire = BYTE


class Short(int):
    wire = SHORT


class Long(int):
    wire = LONG


_INTEGERS = {SHORT: Short, INT: int, LONG: Long}
_WIRES = {int: INT, float: DOUBLE, bytes: BINARY, list: LIST, dict: STRUCT}


def _read_varint(file):
    number = shift = 0
    while (byte := file.read(1)[0]) >= 0x80:
        number |= (byte & 0x7F) << shift
        shift += 7
    return number | byte << shift


def _read(file, wire):
    if wire in (TRUE, FALSE):
        return file.read(1)[0] == TRUE
    if wire == BYTE:
        return Byte(struct.unpack("b", file.read(1))[0])
    if wire in _INTEGERS:
        number = _read_varint(file)
        return _INTEGERS[wire](number >> 1 ^ -(number & 1))
    if wire == DOUBLE:
        return struct.unpack("<d", file.read(8))[0]
    if wire == BINARY:
        return file.read(_read_varint(file))
    if wire == LIST:
        count, item_wire = divmod(file.read(1)[0], 16)
        return [_read(file, item_wire) for _ in range(_read_varint(file) if count == 15 else count)]
    fields, field = {}, 0
    while header := file.read(1)[0]:
        step, wire = divmod(header, 16)
        field = field + step if step else _read(file, INT)
        fields[field] = wire == TRUE if wire in (TRUE, FALSE) else _read(file, wire)
    return fields


def decode(data, offset):
    """The struct at an offset, and where it ends."""
    file = io.BytesIO(data)
    file.seek(offset)
    return _read(file, STRUCT), file.tell()


def varint(number):
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def _wire(value):
    if isinstance(value, bool):
        return TRUE if value else FALSE
    return _WIRES.get(type(value)) or value.wire


def encode(value):
    wire = _wire(value)
    if wire in (TRUE, FALSE, BYTE):
        return struct.pack("b", value if wire == BYTE else wire)
    if wire in _INTEGERS:
        return varint(value << 1 ^ value >> 63)
    if wire == DOUBLE:
        return struct.pack("<d", value)
    if wire == BINARY:
        return varint(len(value)) + value
    if wire == LIST:
        header = bytes([0xF0 | (_wire(value[0]) if value else STRUCT)]) + varint(len(value))
        return header + b"".join(map(encode, value))
    fields = (
        bytes([_wire(item)]) + encode(field) + (b"" if isinstance(item, bool) else encode(item))
        for field, item in value.items()
    )
    return b"".join(fields) + b"\0"


class File:
    """A file as its body and its decoded footer, either of which a test may change."""

    def __init__(self, data):
        start = len(data) - 8 - int.from_bytes(data[-8:-4], "little")
        self.body = bytearray(data[:start])
        self.footer = decode(data, start)[0]

    def chunk(self, column=0, row_group=0):
        return self.footer[ROW_GROUPS][row_group][CHUNKS][column]

    def metadata(self, column=0, row_group=0):
        return self.chunk(column, row_group)[CHUNK_METADATA]

    def index(self, which, column=0):
        return decode(self.body, self.chunk(column)[which])[0]

    def replace_index(self, which, index):
        encoded = encode(index)
        self.chunk().update({which: Long(len(self.body)), which + 1: len(encoded)})
        self.body += encoded

    def edit_page_header(self, edit):
        """Changes the first data page of a file with one chunk and no page index."""
        metadata = self.metadata()
        start = metadata[DATA_OFFSET]
        header, end = decode(self.body, start)
        edit(header)
        encoded = encode(header)
        self.body[start:end] = encoded
        metadata[STORED_BYTES] = Long(metadata[STORED_BYTES] + len(encoded) - (end - start))

    def __bytes__(self):
        return with_footer(bytes(self.body), encode(self.footer))


def with_footer(body, footer):
    return body + footer + len(footer).to_bytes(4, "little") + b"PAR1"
