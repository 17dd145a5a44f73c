"""Each feature from file to file, on a tiny and a large table, through every front end that has it.

The command line is timed as a whole process. C, Python and the peers are calls in a warm one.
`lamella` and `c_jobs` must be on the PATH.
"""

import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
import lamella
import polars as pl
import pyarrow.parquet as pq
import stage_peers
from front_end_rows import SMALL_ROWS, timing_of
from measure import Result, Timing, timed
from tables import Data

Peer = Callable[[Path, Path, int], object]
ALL_ROWS = "count(*), sum(hash(code, subject)), sum(id_x), count(minutes), max(opened::TIMESTAMP)"
READING = ("columns", "filter")


@dataclass
class Feature:
    name: str
    command: str
    options: dict[str, Any]
    polars: Callable[[pl.LazyFrame], pl.LazyFrame] | None
    sql: str | None  # for DuckDB, on the view `t`
    digest: str = ALL_ROWS
    source: str = "parquet"
    target: str = "parquet"  # empty for a folder
    other_peers: dict[str, Peer] = field(default_factory=dict)

    def flags(self) -> list[str]:
        return [
            f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
            for name, values in self.options.items()
            for value in (values if isinstance(values, list) else [values])
        ]


def converting(name: str, options: dict[str, Any] | None = None, **formats: Any) -> Feature:
    return Feature(name, "convert", options or {}, lambda rows: rows, "FROM t", **formats)


def filtering(name: str, condition: str) -> Feature:
    columns = ["code", "minutes"]
    return Feature(
        name,
        "convert",
        {"columns": columns, "filter": condition},
        lambda rows: rows.filter(pl.sql_expr(condition)).select(columns),
        f"SELECT {', '.join(columns)} FROM t WHERE {condition}",
        "count(*), sum(hash(code)), sum(minutes)",
    )


FEATURES = [
    converting("convert to zstd", {"compression": "zstd"}),
    filtering("filter by numbers", "priority = 1 AND minutes > 60"),
    filtering("filter by LIKE", "subject LIKE '%refund%'"),
    converting("partition", {"partition_by": "priority"}, target=""),
    converting("to CSV", target="csv"),
    converting("from CSV", source="csv"),
    converting("to JSON Lines", target="jsonl"),
    converting("from JSON Lines", source="jsonl"),
    Feature(
        "group-by",
        "groupby",
        {"by": ["queue", "id_y"], "agg": "count(*) as n, max(minutes) as most"},
        lambda rows: rows.group_by("queue", "id_y").agg(n=pl.len(), most=pl.max("minutes")),
        "SELECT queue, id_y, count(*) AS n, max(minutes) AS most FROM t GROUP BY ALL",
        "count(*), sum(n * id_y), sum(most)",
    ),
    Feature(
        "exact dedup",
        "dedup",
        {"text": "subject", "exact": True},
        lambda rows: rows.unique("subject", keep="any"),
        "SELECT DISTINCT ON (subject) * FROM t",
        "count(*), sum(hash(subject))",
    ),
    Feature(
        "components",
        "components",
        {"source": "id_x", "target": "id_y"},
        None,
        None,
        'count(*), sum(id), max("group")',
        other_peers={"DuckDB and SciPy": stage_peers.components_with_duckdb},
    ),
]


def with_python(feature: Feature, source: Path, target: Path, threads: int) -> object:
    common: dict[str, Any] = {"device": "cpu", "threads": threads}
    if feature.command != "convert":
        stage = getattr(lamella, feature.command)
        return stage(source, target, no_sync=True, **feature.options, **common)
    reading = {name: value for name, value in feature.options.items() if name in READING}
    writing = {name: value for name, value in feature.options.items() if name not in READING}
    with lamella.scan(source, **reading, **common) as rows:
        return lamella.write(rows, target, no_sync=True, **writing, **common)


def with_command_line(feature: Feature, source: Path, target: Path, threads: int) -> object:
    common = ["--no-sync", "--device=cpu", f"--threads={threads}"]
    command = ["lamella", feature.command, str(source), "-o", str(target), *common]
    return subprocess.run([*command, *feature.flags()], check=True, capture_output=True)


def with_polars(feature: Feature, source: Path, target: Path, threads: int) -> None:
    scans: dict[str, Callable[[Path], pl.LazyFrame]] = {
        "parquet": pl.scan_parquet,
        "csv": partial(pl.scan_csv, try_parse_dates=True),
        "jsonl": pl.scan_ndjson,
    }
    assert feature.polars
    rows = feature.polars(scans[feature.source](source))
    if feature.target in ("csv", "jsonl"):
        (rows.sink_csv if feature.target == "csv" else rows.sink_ndjson)(target)
        return
    key = feature.options.get("partition_by")
    codec = feature.options.get("compression", "snappy")
    rows.sink_parquet(pl.PartitionBy(target, key=key) if key else target, compression=codec)


def with_duckdb(
    database: duckdb.DuckDBPyConnection, feature: Feature, source: Path, target: Path, threads: int
) -> None:
    settings = [f"FORMAT {feature.target.removesuffix('l') or 'parquet'}"]
    settings += (
        f"{name} {feature.options[name]}"
        for name in ("compression", "partition_by")
        if name in feature.options
    )
    query = f"WITH t AS (FROM query_table($source)) {feature.sql}"
    database.execute(
        f"COPY ({query}) TO $target ({', '.join(settings)})",
        {"source": str(source), "target": str(target)},
    )


def input_file(data: Data, rows: int, extension: str) -> Path:
    path = data.folder / f"tickets-{rows}.{extension}"
    if not path.exists() and extension == "parquet":
        pq.write_table(data.table("tickets").slice(0, rows), path)
    elif not path.exists():
        lamella.write(data.table("tickets").slice(0, rows), path, no_sync=True)
    return path


def feature_case(data: Data, feature: Feature, rows: int) -> Result:
    source = input_file(data, rows, feature.source)
    target = (data.folder / "feature").with_suffix(feature.target and f".{feature.target}")
    database, digests = duckdb.connect(config={"threads": data.threads}), set()

    def check(_: object) -> None:
        files = target if feature.target else target / "**/*.parquet"
        query = f"SELECT {feature.digest} FROM query_table(?)"
        digests.add(database.execute(query, [str(files)]).fetchone())
        if len(digests) > 1:
            raise AssertionError(f"{feature.name}: the results differ: {digests}")

    def measure(work: Peer, best: float = float("inf")) -> Timing:
        return timed(partial(work, source, target, data.threads), check, data.repeats, best, target)

    ours, notes = measure(partial(with_python, feature)), []
    if feature.source == feature.target == "parquet":
        common = [source, "cpu", data.threads, data.repeats + 1, target, feature.command]
        seconds = subprocess.check_output(["c_jobs", *map(str, common), *feature.flags()]).split()
        check(None)
        notes.append(f"C {timing_of(list(map(float, seconds[1:])))}")
    notes.append(f"command line {measure(partial(with_command_line, feature))}")
    peers = dict(feature.other_peers)
    if feature.polars:
        peers |= {
            "polars": partial(with_polars, feature),
            "duckdb": partial(with_duckdb, database, feature),
        }
    timings = {name: measure(work, ours.median) for name, work in peers.items()}
    return Result("FEATURES", f"{feature.name}, {rows:,} rows", 0, ours, timings, notes)


def feature_row(data: Data) -> Iterator[Result]:
    for feature in FEATURES:
        for rows in (SMALL_ROWS, data.rows // 2):
            yield feature_case(data, feature, rows)


ROWS = {"FEATURES": feature_row}
