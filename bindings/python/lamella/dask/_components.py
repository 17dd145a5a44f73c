"""`components`."""

from typing import Any, Unpack

from . import _forest, _parts, _tasks
from ._folders import select
from ._job import Inputs, Job, JobOptions, Path, Summary, client_is_optional
from ._tasks import Arguments, Input, Step

_KEYS = range(2**24)
# In an id map and the sorters, beside the id as it is stored.
_BYTES_PER_ID = 96


@client_is_optional
def components(
    client: Any,
    inputs: Inputs,
    output: Path,
    *,
    source: str,
    target: str,
    link_if: str | None = None,
    **options: Unpack[JobOptions],
) -> Summary:
    """`lamella.components` on a cluster. The other arguments are those of `convert`."""
    with Job(client, options) as job:
        result = job.result(output)
        columns = (
            None if link_if else _parts.columns_with(job.reading | {"columns": []}, source, target)
        )
        parts = _parts.plan(job, inputs, job.reading, columns)
        local = job.table("local", "group", keeps_empty=True)
        details = ((part.input, source, target, link_if) for part in parts)
        found = [done.result for done in job.fill("link", _tasks.components, details, [local])]
        tables = [Input([path], {}) for path in local.files]
        rows = _parts.number([each.rows_out for each in found])
        nodes = _parts.number([each.groups for each in found])
        places = [
            Arguments(own.start, len(own), groups.start, len(groups))
            for own, groups in zip(rows, nodes, strict=True)
        ]

        ids = job.table("ids", "key", "row", "node")
        job.step(
            Step.SCATTER,
            (([table], place) for table, place in zip(tables, places, strict=True)),
            ids,
        )
        links, repeats = job.table("links", "low", "high"), job.table("repeats", "high")
        ranges = job.ranges(_KEYS, 2 * ids.bytes + ids.rows * _BYTES_PER_ID)
        job.step(
            Step.MATCH,
            (([select("key", keys, ids)], Arguments()) for keys in ranges),
            links,
            repeats,
        )
        ids.discard()

        forest = _forest.grow(job, links, nodes[-1].stop, counts_all_nodes=True)
        calls = (
            ([table, select("high", own, repeats), select("row", groups, forest.labels)], place)
            for table, own, groups, place in zip(tables, rows, nodes, places, strict=True)
        )
        job.step(Step.GATHER, calls, result)
        return job.summary(sum(each.rows_in for each in found), result, forest.groups)
