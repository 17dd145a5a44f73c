"""Random schemas, values and writer options, all drawn from one seed."""

import decimal
import random

import numpy as np
import pyarrow as pa

# What pyarrow, DuckDB and Polars all have, and give back with the same values.
COMMON_TYPES = [
    pa.bool_(),
    *(pa.int8(), pa.int16(), pa.int32(), pa.int64()),
    *(pa.uint8(), pa.uint16(), pa.uint32(), pa.uint64()),
    *(pa.float32(), pa.float64(), pa.string(), pa.string(), pa.binary(), pa.date32()),
    *(pa.timestamp("us"), pa.timestamp("us", "UTC"), pa.timestamp("ns")),
    *(pa.decimal128(7, 2), pa.decimal128(18, 0), pa.decimal128(23, 5), pa.decimal128(38, 10)),
]
ALL_TYPES = [
    *COMMON_TYPES,
    *(pa.null(), pa.float16(), pa.binary(1), pa.binary(7), pa.uuid(), pa.json_()),
    *(pa.large_string(), pa.large_binary(), pa.string_view(), pa.binary_view()),
    *(pa.date64(), pa.time32("s"), pa.time32("ms"), pa.time64("us"), pa.time64("ns")),
    *(pa.timestamp("s"), pa.timestamp("ms", "Asia/Tokyo"), pa.duration("s"), pa.duration("ns")),
    *(pa.decimal32(9, 3), pa.decimal64(12, 1), pa.decimal256(5, 5), pa.decimal256(76, 20)),
    *(pa.dictionary(pa.int32(), pa.string()), pa.dictionary(pa.uint16(), pa.binary())),
    *(pa.dictionary(pa.int16(), pa.int64()), pa.dictionary(pa.int64(), pa.float64())),
]
KEY_TYPES = [pa.string(), pa.int32(), pa.binary()]
CODECS = ["none", "snappy", "zstd", "lz4", "gzip", "brotli"]
SECONDS_IN_DAY = 86400
TICKS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


class Draw(random.Random):
    def __init__(self, seed, common=False, views_in_structs=False):
        """pyarrow cannot write string views that are members of a struct or a map."""
        super().__init__(seed)
        self.numbers = np.random.default_rng(seed)
        self.common = common
        self.views_in_structs = views_in_structs

    def field(self, name, depth, may_be_fixed=True):
        nullable = self.random() < 0.7
        kind = self.type(depth, may_be_fixed, nullable)
        is_member = name == "value" or name.startswith("f")
        if is_member and kind in (pa.string_view(), pa.binary_view()) and not self.views_in_structs:
            kind = pa.string()
        return pa.field(name, kind, nullable or pa.types.is_null(kind))

    def type(self, depth, may_be_fixed, nullable):
        """pyarrow cannot read a fixed-size list that is null, or lies under a null."""
        shapes = ["struct", "list"] + ([] if self.common else ["large", "map", "view", "fixed"])
        shape = self.choice(shapes) if depth > 0 and self.random() < 0.55 else "leaf"
        may_be_fixed = may_be_fixed and not nullable
        if shape == "leaf":
            return self.choice(COMMON_TYPES if self.common else ALL_TYPES)
        if shape == "struct":
            count = self.randint(1, 3)
            return pa.struct(
                [self.field(f"f{index}", depth - 1, may_be_fixed) for index in range(count)]
            )
        item = self.field("value" if shape == "map" else "element", depth - 1, may_be_fixed)
        if shape == "map":
            return pa.map_(self.choice(KEY_TYPES), item)
        if shape == "fixed" and may_be_fixed:
            return pa.list_(item, self.randint(1, 3))
        if shape == "view":
            return self.choice([pa.list_view, pa.large_list_view])(item)
        return pa.large_list(item) if shape == "large" else pa.list_(item)

    def integers(self, count, low, high):
        """Over the whole range, or rising slowly from a point in it."""
        if self.random() < 0.5 or high - low < 4 * count:
            edges = [low, high, max(low, 0), max(low, -1)]
            return [
                self.choice(edges) if self.random() < 0.05 else self.randint(low, high)
                for _ in range(count)
            ]
        start = self.randint(low, high - 4 * count)
        return [start + 3 * index + self.randint(0, 3) for index in range(count)]

    def texts(self, count):
        longest = self.choice([1, 8, 14, 40, 150])
        prefix = self.choice(["", "", "https://example.org/"])
        letters = self.choice(["ab", "abcdefghijklmnopqrstuvwxyz ", "aé日😀\U0010ffff"])
        return [
            prefix + "".join(self.choices(letters, k=self.randint(0, longest)))
            for _ in range(count)
        ]

    def floats(self, kind, count):
        special = [np.nan, np.inf, -np.inf, 0.0, -0.0]
        values = [
            self.choice(special) if self.random() < 0.1 else self.gauss(0, 100)
            for _ in range(count)
        ]
        return pa.array(np.array(values, kind.to_pandas_dtype()))

    def times(self, kind, count):
        ticks = TICKS[getattr(kind, "unit", "ms")]
        if pa.types.is_date(kind):
            scale = ticks * SECONDS_IN_DAY if pa.types.is_date64(kind) else 1
            values = [days * scale for days in self.integers(count, -100_000, 100_000)]
        elif pa.types.is_time(kind):
            values = self.integers(count, 0, SECONDS_IN_DAY * ticks - 1)
        else:
            values = self.integers(count, -(2**32) * ticks, 2**32 * ticks)
        return pa.array(values, pa.int32() if kind.bit_width == 32 else pa.int64()).view(kind)

    def distinct_values(self, kind, count):
        if pa.types.is_boolean(kind):
            return pa.array([self.random() < 0.5 for _ in range(count)], kind)
        if pa.types.is_integer(kind):
            limits = np.iinfo(kind.to_pandas_dtype())
            return pa.array(self.integers(count, int(limits.min), int(limits.max)), kind)
        if pa.types.is_floating(kind):
            return self.floats(kind, count)
        if pa.types.is_temporal(kind):
            return self.times(kind, count)
        if pa.types.is_decimal(kind):
            most = 10**kind.precision - 1
            digits = self.integers(count, -most, most)
            return pa.array([decimal.Decimal(f"{each}e-{kind.scale}") for each in digits], kind)
        if pa.types.is_fixed_size_binary(kind):
            return pa.array([self.randbytes(kind.byte_width) for _ in range(count)], kind)
        if "string" in str(kind):
            return pa.array(self.texts(count), pa.string())
        return pa.array([self.randbytes(self.randint(0, 20)) for _ in range(count)], pa.binary())

    def picks(self, count, choices):
        if self.random() < 0.3:
            return np.arange(count) // self.choice([1, 5, 70]) % choices
        return self.numbers.integers(0, choices, count)

    def nulls(self, field, count):
        share = self.choice([0, 0.02, 0.3, 0.3, 0.9, 1]) if field.nullable else 0
        run = self.choice([1, 1, 40])
        return np.repeat(self.numbers.random(count // run + 1) < share, run)[:count]

    def leaf(self, kind, count, nulls):
        if pa.types.is_null(kind):
            return pa.nulls(count)
        if isinstance(kind, pa.BaseExtensionType):
            return pa.ExtensionArray.from_storage(kind, self.leaf(kind.storage_type, count, nulls))
        choices = min(self.choice([1, 3, 100, count + 1]), count + 1, 3000)
        picks = pa.array(self.picks(count, choices), mask=nulls)
        if pa.types.is_dictionary(kind):
            values = self.distinct_values(kind.value_type, choices)
            return pa.DictionaryArray.from_arrays(picks.cast(kind.index_type), values)
        return self.distinct_values(kind, choices).take(picks).cast(kind)

    def lists(self, kind, count, nulls):
        sizes = self.numbers.integers(0, self.choice([1, 2, 4, 6]), count) * ~nulls
        offsets = np.concatenate([[0], np.cumsum(sizes)])
        total, mask = int(offsets[-1]), pa.array(nulls)
        if pa.types.is_map(kind):
            keys, items = self.array(kind.key_field, total), self.array(kind.item_field, total)
            return pa.MapArray.from_arrays(offsets, keys, items, type=kind, mask=mask)
        values = self.array(kind.value_field, total)
        if pa.types.is_list_view(kind) or pa.types.is_large_list_view(kind):
            maker = pa.ListViewArray if pa.types.is_list_view(kind) else pa.LargeListViewArray
            return maker.from_arrays(total - offsets[1:], sizes, values, type=kind, mask=mask)
        maker = pa.ListArray if pa.types.is_list(kind) else pa.LargeListArray
        return maker.from_arrays(offsets, values, type=kind, mask=mask)

    def array(self, field, count):
        kind, nulls = field.type, self.nulls(field, count)
        if kind.num_fields == 0:
            return self.leaf(kind, count, nulls)
        if pa.types.is_struct(kind):
            children = [self.array(child, count) for child in kind]
            return pa.StructArray.from_arrays(children, fields=list(kind), mask=pa.array(nulls))
        if pa.types.is_fixed_size_list(kind):
            values = self.array(kind.value_field, count * kind.list_size)
            return pa.FixedSizeListArray.from_arrays(values, type=kind)
        return self.lists(kind, count, nulls)

    def table(self):
        rows = self.choice([0, 1, 7, 33, 257, 600, 600, 1500, 1500])
        schema = pa.schema([self.field(f"c{index}", 3) for index in range(self.randint(2, 6))])
        return pa.Table.from_arrays([self.array(field, rows) for field in schema], schema=schema)

    def rebatched(self, table):
        """The same rows, as slices at odd offsets."""
        cuts = sorted(self.randint(0, len(table)) for _ in range(self.randint(1, 5)))
        bounds = zip([0, *cuts], [*cuts, len(table)], strict=True)
        return pa.concat_tables(table.slice(start, end - start) for start, end in bounds)

    def encoding_for(self, kind):
        """One that suits the type however it is stored, or None."""
        if pa.types.is_boolean(kind):
            return self.choice(["plain", "rle"])
        if pa.types.is_integer(kind) or pa.types.is_temporal(kind):
            return self.choice(["plain", "delta_binary_packed", "byte_stream_split"])
        if pa.types.is_floating(kind) or pa.types.is_decimal(kind):
            return self.choice(["plain", "byte_stream_split"])
        if pa.types.is_fixed_size_binary(kind):
            return self.choice(["plain", "delta_byte_array", "byte_stream_split"])
        if kind in (pa.string(), pa.binary(), pa.large_string(), pa.string_view()):
            return self.choice(["plain", "delta_length_byte_array", "delta_byte_array"])
        return None

    def encodings(self, schema):
        chosen = {
            path: self.encoding_for(kind)
            for field in schema
            for path, kind in leaves(field.name, field.type)
        }
        return {path: name for path, name in chosen.items() if name and self.random() < 0.7}

    def lamella_options(self, schema):
        options = {
            "compression": self.choice(CODECS),
            "row_group_rows": self.choice([None, None, 200, 777]),
            "page_rows": self.choice([None, 31, 100, 512]),
            "page_bytes": self.choice([None, None, 300, 4096]),
            "fragment_rows": self.choice([None, 7, 64, 100]),
            "dictionary_bytes": self.choice([None, None, 64]),
            "page_version": self.choice([1, 2]),
        }
        if not self.common and self.random() < 0.5:
            options["encoding"] = self.encodings(schema)
        return options

    def pyarrow_options(self, schema):
        options = {
            "compression": self.choice(CODECS),
            "row_group_size": self.choice([None, None, 200, 777]),
            "data_page_size": self.choice([None, 100, 2000]),
            "write_batch_size": self.choice([13, 100, 1024]),
            "dictionary_pagesize_limit": self.choice([None, 200]),
            "data_page_version": self.choice(["1.0", "2.0"]),
            "write_page_index": self.random() < 0.5,
            "write_page_checksum": self.random() < 0.5,
            "store_decimal_as_integer": self.random() < 0.5,
            "store_schema": self.random() < 0.8,
        }
        if self.random() < 0.5:
            encodings = {path: name.upper() for path, name in self.encodings(schema).items()}
            options |= {"use_dictionary": False, "column_encoding": encodings}
        return options


def leaves(path, kind):
    """Each leaf's path in Parquet, and its type."""
    if pa.types.is_map(kind):
        yield from leaves(f"{path}.key_value.key", kind.key_type)
        yield from leaves(f"{path}.key_value.value", kind.item_type)
    elif pa.types.is_struct(kind):
        for field in kind:
            yield from leaves(f"{path}.{field.name}", field.type)
    elif kind.num_fields:
        yield from leaves(f"{path}.list.element", kind.value_type)
    else:
        yield path, kind
