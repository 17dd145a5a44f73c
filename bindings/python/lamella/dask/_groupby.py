"""`groupby`."""

from typing import Any, Unpack

from .. import _groupby, _options
from . import _parts, _tasks
from ._folders import select
from ._job import Inputs, Job, JobOptions, Path, Summary, client_is_optional
from ._tasks import Arguments, Input, Step

# Each part writes a file for each partition. One that outgrows a worker's memory uses its disk.
_MOST_PARTITIONS = 256


@client_is_optional
def groupby(
    client: Any,
    inputs: Inputs,
    output: Path,
    *,
    by: _options.Names | None = None,
    agg: _groupby.Aggregates = None,
    **options: Unpack[JobOptions],
) -> Summary:
    """`lamella.groupby` on a cluster. The other arguments are those of `convert`."""
    query = _groupby.make_query(by, agg)
    with Job(client, options) as job:
        result = job.result(output)
        parts = _parts.plan(job, inputs, job.reading, _parts.columns_with(job.reading))
        rows = _parts.number([part.rows for part in parts])
        count = len(job.ranges(range(_MOST_PARTITIONS), job.input_bytes)) if query[0] else 1
        states = [job.table("states", keeps_empty=True) for _ in range(count)]
        details = (
            (part.input, query, _groupby.PARTIAL, own.start)
            for part, own in zip(parts, rows, strict=True)
        )
        rows_in = sum(
            done.result.rows_in for done in job.fill("group", _tasks.groupby, details, states)
        )

        merged = job.table("groups", _groupby.FIRST_ROW, keeps_empty=True)
        merges = ((Input([table.path], {}), query, _groupby.MERGE, 0) for table in states)
        job.fill("merge", _tasks.groupby, merges, [merged])
        for table in states:
            table.discard()

        # Without a key there is one group, even of no rows.
        ranges = rows if query[0] else [range(2**63)]
        calls = (
            ([select(_groupby.FIRST_ROW, own, merged)], Arguments(size=count)) for own in ranges
        )
        job.step(Step.ORDER, calls, result)
        return job.summary(rows_in, result, result.rows)
