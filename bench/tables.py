"""The benchmark's tables, and their files as each writer makes them by default."""

import subprocess
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import engines
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

ROWS_PER_SCALE = 3_000_000
TEXT_BYTES_PER_SCALE = 200_000_000
DOCUMENT_CHARACTERS = 8000
TEXT_SUFFIXES = (".py", ".rst", ".md", ".txt", ".h")


def lineitem(data: "Data") -> pa.Table:
    folder = data.folder / f"tpch-{data.scale:g}"
    if not (folder / "lineitem.parquet").exists():
        command = ["tpchgen-cli", "parquet", "--tables=lineitem", f"--scale-factor={data.scale}"]
        subprocess.run([*command, f"--output-dir={folder}"], check=True, capture_output=True)
    file = pq.ParquetFile(folder / "lineitem.parquet")
    schema = pa.schema(
        (item.name, pa.string() if item.type == pa.string_view() else item.type)
        for item in file.schema_arrow
    )

    def read_part(group: int) -> pa.Table:
        part = pq.ParquetFile(folder / "lineitem.parquet", metadata=file.metadata)
        return part.read_row_group(group, use_threads=False).cast(schema)

    with ThreadPoolExecutor(data.threads) as pool:
        return pa.concat_tables(pool.map(read_part, range(file.num_row_groups)))


def text(data: "Data") -> pa.Table:
    """Documents cut from text files. Where those run out they come again, numbered apart."""
    wanted = int(data.scale * TEXT_BYTES_PER_SCALE)
    documents: list[str] = []
    size = 0
    for path in sorted(data.text.rglob("*")):
        if size < min(wanted, TEXT_BYTES_PER_SCALE) and path.suffix in TEXT_SUFFIXES:
            whole = path.read_text(errors="replace") if path.is_file() else ""
            starts = range(0, len(whole), DOCUMENT_CHARACTERS)
            documents += (whole[start : start + DOCUMENT_CHARACTERS] for start in starts)
            size += len(whole)
    once = pa.array(documents).take(np.random.default_rng(0).permutation(len(documents)))
    rounds = range(max(1, round(wanted / once.nbytes)))
    parts = [pc.binary_join_element_wise(str(number), once, " ") for number in rounds]
    return pa.table({"text": pa.chunked_array(parts)})


def numbers(rows: int, distinct: int) -> pa.Array:
    return pa.array(np.random.default_rng(distinct).integers(0, distinct, rows))


def strings(rows: int, distinct: int, repeats: int = 1) -> pa.Array:
    return pc.binary_repeat(pc.add(numbers(rows, distinct), 10**6).cast(pa.string()), repeats)


def decimals(rows: int, distinct: int) -> pa.Array:
    return numbers(rows, distinct).cast(pa.decimal128(19, 0)).cast(pa.decimal128(18, 2))


def lists(values: pa.Array, longest: int) -> pa.Array:
    sizes = np.random.default_rng(1).integers(0, longest + 1, 2 * len(values) // longest)
    ends = np.cumsum(sizes)
    return pa.ListArray.from_arrays(np.append(0, ends[ends <= len(values)]).astype("i4"), values)


def with_nulls(values: pa.Array) -> pa.Array:
    keeps = pa.array(np.random.default_rng(2).random(len(values)) > 0.2)
    return pc.if_else(keeps, values, pa.scalar(None, values.type))


MANY = 1 << 40
MATRIX: dict[str, Callable[[int], pa.Array]] = {
    "int32, few": lambda rows: numbers(2 * rows, 100).cast(pa.int32()),
    "int64, many": lambda rows: numbers(2 * rows, MANY),
    "int64, few, nulls": lambda rows: with_nulls(numbers(2 * rows, 1000)),
    "float64, many": lambda rows: pa.array(np.random.default_rng(3).normal(size=2 * rows)),
    "float32, many, nulls": lambda rows: with_nulls(
        pa.array(np.random.default_rng(3).random(2 * rows, dtype=np.float32))
    ),
    "decimal, few": lambda rows: decimals(rows, 1000),
    "decimal, many, nulls": lambda rows: with_nulls(decimals(rows, MANY)),
    "short strings, few": lambda rows: strings(rows, 100),
    "short strings, many, nulls": lambda rows: with_nulls(strings(rows, MANY)),
    "categories": lambda rows: strings(rows, 200).dictionary_encode(),
    "long strings, few, nulls": lambda rows: with_nulls(strings(rows // 8, 1000, 30)),
    "long strings, many": lambda rows: strings(rows // 8, MANY, 16),
    "lists of int64, many": lambda rows: lists(numbers(rows, MANY), 16),
    "lists of strings, few, nulls": lambda rows: lists(with_nulls(strings(rows, 1000)), 6),
    "lists of lists of int32": lambda rows: lists(lists(numbers(rows, 5000).cast("int32"), 8), 8),
    "structs, nulls": lambda rows: pa.StructArray.from_arrays(
        [with_nulls(numbers(rows // 2, MANY)), strings(rows // 2, 100)],
        ["a", "b"],
        mask=pc.equal(numbers(rows // 2, 10), 0),
    ),
}


def events(data: "Data") -> pa.Table:
    """A click log: sorted times, skewed ids, URLs, sparse numbers and tags."""
    rows = data.rows // 2
    random = np.random.default_rng(4)
    users = pa.array(random.zipf(1.2, rows) % 10**7)
    paths = pa.array(random.zipf(1.4, rows) % 10**6).cast(pa.string())
    tags = lists(strings(2 * rows + rows // 8, 50), 4)
    columns = {
        "time": pa.array(np.cumsum(random.integers(0, 2000, rows)), pa.timestamp("us")),
        "user": users,
        "url": pc.binary_join_element_wise("https://example.com/item", paths, "/"),
        "price": with_nulls(pa.array(random.integers(1, 10**4, rows) / 100)),
        "bought": pa.array(random.random(rows) < 0.03),
        "status": pa.array(random.choice([200, 304, 404], rows, p=[0.9, 0.08, 0.02]), pa.int16()),
        "tags": tags.slice(0, rows),
    }
    return pa.table(columns)


def embeddings(data: "Data") -> pa.Table:
    """Vectors of 384 floats, each with an id and a label."""
    rows = data.rows // 64
    values = pa.array(np.random.default_rng(5).standard_normal(rows * 384, dtype=np.float32))
    vectors = pa.ListArray.from_arrays(np.arange(rows + 1, dtype="i4") * 384, values)
    return pa.table({"id": strings(rows, MANY, 3), "label": numbers(rows, 20), "vector": vectors})


def trips(data: "Data") -> pa.Table:
    """Taxi rides: nearly sorted times, small codes, zones that follow Zipf's law, and fares."""
    rows = data.rows // 2
    random = np.random.default_rng(6)
    start = np.arange(rows) // 3 + random.integers(0, 3600, rows)
    miles = random.lognormal(0.7, 0.9, rows).round(2)
    fare = (3 + 3.5 * miles + random.integers(0, 12, rows) * 0.7).round(1)
    tip = (fare * random.choice([0, 0.15, 0.2, 0.25], rows)).round(2)
    columns = {
        "vendor": pa.array(random.integers(1, 3, rows), pa.int32()),
        "start": pa.array(start * 1000, pa.timestamp("ms")),
        "end": pa.array((start + (miles * 240).astype("i8")) * 1000, pa.timestamp("ms")),
        "riders": with_nulls(pa.array(random.geometric(0.7, rows))),
        "stored": pa.array(["N", "Y"]).take((random.random(rows) < 0.01).astype("i1")),
        "origin": pa.array(random.zipf(1.3, rows) % 265, pa.int16()),
        "destination": pa.array(random.zipf(1.2, rows) % 265, pa.int16()),
    }
    return pa.table(columns | {"miles": miles, "fare": fare, "tip": tip, "total": fare + tip})


def reviews(data: "Data") -> pa.Table:
    """Sentences in three scripts, with a key in hexadecimal, a struct, a day and votes."""
    rows = data.rows // 8
    random = np.random.default_rng(7)
    letters = [0x61] * 7 + [0x430] * 2 + [0x3042]
    words = pa.array(
        "".join(map(chr, letters[number % 10] + random.integers(0, 26, 2 + number % 7)))
        for number in range(50_000)
    )
    sentences = lists(words.take(random.zipf(1.15, rows * 21) % len(words)), 40).slice(0, rows)
    rows = len(sentences)
    keys = pa.array(np.frombuffer(random.bytes(12 * rows).hex().encode(), "S24"))
    author = [strings(rows, 200_000), pa.array(random.random(rows) < 0.8)]
    columns = {
        "key": keys.cast(pa.string()),
        "body": pc.binary_join(sentences, " "),
        "stars": pa.array(random.integers(1, 6, rows), pa.int8()),
        "author": pa.StructArray.from_arrays(author, ["name", "verified"]),
        "day": pa.array(random.integers(15_000, 20_000, rows, "i4"), pa.date32()),
        "votes": with_nulls(pa.array(random.geometric(0.2, rows), pa.int32())),
    }
    return pa.table(columns)


def tickets(data: "Data") -> pa.Table:
    """A help desk's log: codes, a category, subjects that often repeat, and who wrote to whom."""
    rows = data.rows // 2
    random = np.random.default_rng(8)
    words = ["order", "late", "refund", "cannot", "log in", "invoice", "wrong", "size", "my", "the"]
    chosen = pa.array(words).take(random.integers(0, len(words), rows * 5))
    subjects = pa.ListArray.from_arrays(np.arange(rows + 1, dtype="i4") * 5, chosen)
    queues = pa.array([f"{place} {kind}" for place in ("EMEA", "APAC", "AMER") for kind in words])
    columns = {
        "code": pc.binary_join_element_wise("T", strings(rows, 10**12), "-"),
        "opened": pa.array(np.cumsum(random.integers(0, 90, rows)) * 1000, pa.timestamp("ms")),
        "queue": pa.DictionaryArray.from_arrays(random.integers(0, 30, rows, "i1"), queues),
        "priority": pa.array(random.binomial(7, 0.3, rows), pa.int32()),
        "subject": pc.binary_join_element_wise(
            pc.binary_join(subjects, " "), strings(rows, 9), " #"
        ),
        "minutes": with_nulls(pa.array(random.gamma(2, 40, rows).astype("i8"))),
        "id_x": numbers(rows, rows),
        "id_y": pa.array(random.zipf(1.1, rows) % 20_000 * 7),
    }
    return pa.table(columns)


def matrix_table(name: str, data: "Data") -> pa.Table:
    return pa.table({"value": MATRIX[name](data.rows)})


UNTUNED = ["events", "embeddings", "trips", "reviews"]
MAKERS: dict[str, Callable[["Data"], pa.Table]] = {
    "lineitem": lineitem,
    "text": text,
    "events": events,
    "embeddings": embeddings,
    "trips": trips,
    "reviews": reviews,
    "tickets": tickets,
    **{name: partial(matrix_table, name) for name in MATRIX},
}


@dataclass
class Data:
    folder: Path
    scale: float
    threads: int
    repeats: int
    names: list[str]
    writers: list[str]
    peers: list[str]
    text: Path
    made: dict[str, pa.Table] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        pa.set_cpu_count(self.threads)

    @property
    def rows(self) -> int:
        return int(self.scale * ROWS_PER_SCALE)

    def table(self, name: str) -> pa.Table:
        if name not in self.made:
            self.made[name] = MAKERS[name](self)
        return self.made[name]

    def file(self, name: str, writer: str, codec: str) -> Path:
        path = self.folder / f"{name.replace(' ', '')}-{self.scale:g}-{writer}-{codec}.parquet"
        if not path.exists():
            unfinished = path.with_suffix(".part")
            engines.WRITERS[writer](self.table(name), unfinished, codec, self.threads)
            unfinished.rename(path)
        return path

    def prepare(self, names: Iterable[str], writers: Iterable[str], codec: str) -> None:
        """Makes tables and files side by side, since some writers use one core."""
        names = list(names)
        with ThreadPoolExecutor(self.threads) as pool:
            list(pool.map(self.table, names))
            cases = [(name, writer) for writer in writers for name in names]
            list(pool.map(lambda case: self.file(case[0], case[1], codec), cases))
