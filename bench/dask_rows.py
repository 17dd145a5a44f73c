"""The stages in the steps of a cluster, on this machine, beside the same stage in one call."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import lamella
import pyarrow.parquet as pq
import stage_tables
from measure import Result, check_equal, timed
from tables import Data

TASKS = 8


def dask_case(data: Data, client: Any, stage: str, folder: Path, **options: Any) -> Result:
    device = "cuda" if lamella.device_count() else "cpu"
    options |= {"device": device, "threads": data.threads, "no_sync": True, "overwrite": True}
    whole, parts = data.folder / "whole.parquet", data.folder / "parts"
    task_bytes = sum(path.stat().st_size for path in folder.iterdir()) // (TASKS - 1)
    summaries = []

    def in_steps() -> None:
        run = getattr(lamella.dask, stage)
        summaries.append(run(client, folder, parts, task_bytes=task_bytes, **options))

    def check(_: None) -> None:
        names = [name for name in pq.read_schema(whole).names if name != "text"]
        check_equal(pq.read_table(parts, columns=names), pq.read_table(whole, columns=names))

    alone = timed(lambda: getattr(lamella, stage)(folder, whole, **options), id, data.repeats)
    ours = timed(in_steps, check, data.repeats)
    shutil.rmtree(parts)
    whole.unlink()
    last = summaries[-1]
    sizes = (f"{name} {size / last.rows_in:.1f}" for name, size in last.exchanged_bytes.items())
    seconds = (f"{name} {time:.2f}" for name, time in last.seconds.items())
    notes = [f"bytes a row: {', '.join(sizes)}", f"{', '.join(seconds)} s"]
    case = f"{stage}, {folder.name}, {last.tasks} tasks, {device}"
    return Result("DASK", case, 0, ours, {"one call": alone}, notes)


def dask_row(data: Data) -> Iterator[Result]:
    import distributed

    texts, rows, size = stage_tables.corpus(data, data.scale * 4e8)
    edges = int(data.scale * 4_000_000)
    nodes = edges * 94 // 100 // stage_tables.GROUP_SIZE * stage_tables.GROUP_SIZE
    rings = stage_tables.rings(data, nodes, edges)
    where = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "memory_limit": None}
    with distributed.Client(n_workers=1, threads_per_worker=1, **where) as client:
        dedup = dask_case(data, client, "dedup", texts, text="text")
        dedup.arrow_bytes = size
        dedup.notes.append(f"{size / rows:.0f} bytes of text a row")
        yield dedup
        for folder in (rings, stage_tables.shape(data, "random", edges)):
            yield dask_case(data, client, "components", folder, source="id_x", target="id_y")
        yield dask_case(data, client, "groupby", rings, by="id_x", agg="count(*)")


ROWS = {"DASK": dask_row}
