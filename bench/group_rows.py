"""The rows of group-by: S3 on columns in GPU memory, and C7 from files to a file."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import lamella
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from measure import Result, timed
from tables import Data

ODD = -0x61C8864680B583EB  # spreads small numbers over 64 bits
PLAIN = ("count(*)", "sum(v)")
MIXED = ("mean(x)", "max(v)", "sum(x)")
FILES = 16
UNSYNCED: dict[str, Any] = {"overwrite": True, "no_sync": True}


class Shape(NamedTuple):
    """Rows and groups are at scale 10. The kind says how a row's group is drawn."""

    groups: float
    kind: str = "uniform"
    keys: str = "1 int64"
    agg: tuple[str, ...] = PLAIN
    rows: float = 1e8


SHAPES = [
    Shape(2, agg=("count(*)",), rows=5.4e6),
    *(Shape(groups) for groups in (2, 100, 1e4, 1e6, 1e7)),
    Shape(1e8, "distinct"),
    *(Shape(groups, keys="1 small int32") for groups in (1e3, 1e7)),
    *(Shape(groups, agg=MIXED) for groups in (2, 1e3, 1e6)),
    *(Shape(groups, "Zipf") for groups in (1e4, 1e8)),
    Shape(1e7, "90% one key", agg=MIXED),
    Shape(1e6, "sorted"),
    *(Shape(groups, keys="2 int64") for groups in (100, 1e6)),
    Shape(100, keys="4 int32"),
    Shape(8.8e6, keys="4 int32", rows=6.3e7),
    Shape(8.8e6, "Zipf", "4 int64", rows=6.3e7),
    *(Shape(groups, keys="1 string", rows=3e7) for groups in (100, 1e6)),
]


def draw_groups(shape: Shape, rows: int, groups: int, device: str) -> Any:
    import torch

    if shape.kind == "distinct":
        return torch.randperm(rows, device=device)
    if shape.kind == "Zipf":
        return (groups ** torch.rand(rows, dtype=torch.float64, device=device)).long()
    if shape.kind == "sorted":
        return torch.arange(rows, device=device) * groups // rows
    numbers = torch.randint(groups, (rows,), device=device)
    return (
        numbers if shape.kind == "uniform" else numbers * (torch.rand_like(numbers.float()) < 0.1)
    )


def key_columns(shape: Shape, numbers: Any, groups: int) -> dict[str, Any]:
    count = int(shape.keys[0])
    if count == 1:
        return {"k0": numbers * ODD if shape.keys == "1 int64" else numbers.int()}
    base = math.ceil(groups ** (1 / count))
    digits = (numbers // base**place % base for place in range(count))
    is_narrow = shape.keys.endswith("32")
    return {f"k{at}": key.int() if is_narrow else key * ODD for at, key in enumerate(digits)}


def names(numbers: np.ndarray, prefix: str = "id") -> pa.Array:
    digits = pc.utf8_lpad(pa.array(numbers).cast(pa.string()), 8, "0")
    return pc.binary_join_element_wise(prefix, digits, "")


def digest(columns: list[Any], key_count: int) -> list[float]:
    """The same for the same groups in any order. Strings are left out of the keys."""
    import torch

    weights = torch.ones_like(columns[-1], dtype=torch.int64)
    for key in columns[:key_count]:
        weights = (weights + key) * ODD >> 20
    sums = (
        (column * (weights % 7 + 1) if column.is_floating_point() else column * weights).sum()
        for column in columns[key_count:]
    )
    return [len(weights), *(total.item() for total in sums)]


def check_digests(ours: list[float], theirs: list[float]) -> None:
    for one, other in zip(ours, theirs, strict=True):
        if one != other and not (isinstance(one, float) and math.isclose(one, other)):
            raise AssertionError(f"the results differ: {ours} and {theirs}")


def gpu_case(data: Data, shape: Shape, device: str) -> Result:
    import torch

    torch.manual_seed(0)
    rows = int(shape.rows * data.scale / 10)
    groups = int(shape.groups * (data.scale / 10 if shape.groups > 1e4 else 1))
    keys = key_columns(shape, draw_groups(shape, rows, groups, device), groups)
    values = {"v": torch.randint(-1000, 10**6, (rows,), device=device)}
    values["x"] = torch.rand(rows, dtype=torch.float64, device=device)
    table: Any = keys | values
    texts = int(shape.keys == "1 string")
    if texts:
        keys = {"k0": names(np.arange(groups)).take(keys["k0"].cpu().numpy())}
        file = data.folder / "strings.parquet"
        lamella.write(pa.table(keys | {"v": values["v"].cpu().numpy()}), file, **UNSYNCED)
        table = lamella.read(file, device=device)
    found: list[float] = []

    def note(result: lamella.Table) -> None:
        columns = [torch.from_dlpack(result[name]) for name in result.column_names[texts:]]
        found.extend(digest(columns, len(keys) - texts))

    work = partial(lamella.groupby, table, by=list(keys), agg=shape.agg, device=device)
    ours, peers = timed(work, note, data.repeats), {}
    if "libcudf" in data.peers:
        import libcudf_peer

        def check(columns: list[Any]) -> None:
            tensors = [libcudf_peer.to_tensor(column) for column in columns[texts:]]
            check_digests(found, digest(tensors, len(keys) - texts))

        requests = [(each.split("(")[0], values.get(each[-2], values["v"])) for each in shape.agg]
        theirs = libcudf_peer.grouping(list(keys.values()), requests)
        peers["libcudf"] = timed(theirs, check, data.repeats)
    case = f"{rows:,} rows, {found[0]:,} groups, {shape.kind}, {shape.keys}: {', '.join(shape.agg)}"
    return Result("S3", case, 0, ours, peers)


QUERIES = [
    ("few", PLAIN),
    ("word", MIXED),
    ("word,few", (*PLAIN, "stddev(x)")),
    ("thousands", PLAIN),
    ("million", PLAIN),
    ("name", MIXED),
    ("url", PLAIN),
    ("skewed", PLAIN),
    ("few,word,thousands", PLAIN),
    ("id", PLAIN),
    ("few", ("count(distinct million)", "min(name)")),
]


def write_part(folder: Path, rows: int, part: int) -> None:
    random = np.random.default_rng(part)
    draw = partial(random.integers, 0, size=rows)
    columns = {
        "few": draw(4).astype(np.int32),
        "thousands": draw(10**4) * ODD,
        "million": draw(10**6) * ODD,
        "skewed": (1e7 ** random.random(rows)).astype(np.int64),
        "id": (np.arange(rows) + part * rows) * ODD,
        "word": names(np.arange(100), "").take(draw(100)),
        "name": names(draw(10**6)),
        "url": names(np.arange(10**5), "https://example.org/items/").take(draw(10**5)),
        "v": draw(10**6) - 1000,
        "x": random.random(rows),
    }
    pq.write_table(pa.table(columns), folder / f"part-{part:02}.parquet")


def file_cases(data: Data) -> Iterator[Result]:
    import duckdb

    rows = int(data.scale * 5e6) // FILES
    folder = data.folder / f"groups-{rows * FILES}"
    if not (folder / f"part-{FILES - 1}.parquet").exists():
        folder.mkdir(parents=True, exist_ok=True)
        with ThreadPoolExecutor(data.threads) as pool:
            list(pool.map(partial(write_part, folder, rows), range(FILES)))
    database = duckdb.connect(config={"threads": data.threads, "preserve_insertion_order": False})
    database.read_parquet(str(folder / "*.parquet")).create_view("input")
    output = data.folder / "groups.parquet"

    def summed(by: str) -> list[float]:
        result = database.read_parquet(str(output))
        columns = list(zip(result.columns, result.types, strict=True))[by.count(",") + 1 :]
        sums = (
            f'sum("{name}" * (hash({by}) % 7))'
            if kind == "DOUBLE"
            else f'sum(hash({by}, "{name}"))'
            for name, kind in columns
        )
        return list(result.aggregate(", ".join(["count(*)", *sums])).fetchall()[0])

    def case(by: str, agg: tuple[str, ...]) -> Result:
        found: list[float] = []
        query = {"by": by.split(","), "agg": agg, "device": "cpu", "threads": data.threads}
        work = partial(lamella.groupby, folder, output, **query, **UNSYNCED)
        ours = timed(work, lambda _: found.extend(summed(by)), data.repeats, output=output)
        casts = (each.replace("sum(v)", "sum(v)::BIGINT") for each in agg)
        chosen = ", ".join(f"{each} AS a{at}" for at, each in enumerate(casts))
        copy = f"COPY (SELECT {by}, {chosen} FROM input GROUP BY {by}) TO ?"
        theirs = timed(
            partial(database.execute, copy, [str(output)]),
            lambda _: check_digests(found, summed(by)),
            data.repeats,
            ours.median,
            output,
        )
        name = f"{rows * FILES:,} rows, {found[0]:,} groups by {by}: {', '.join(agg)}"
        return Result("C7", name, 0, ours, {"duckdb": theirs}, [f"{data.threads} threads"])

    return (case(*query) for query in QUERIES)


def gpu_cases(data: Data, device: str = "cuda") -> Iterator[Result]:
    data.folder.mkdir(parents=True, exist_ok=True)
    return (gpu_case(data, shape, device) for shape in SHAPES)


ROWS: dict[str, Callable[[Data], Iterator[Result]]] = {"S3": gpu_cases, "C7": file_cases}
