"""`convert`."""

from typing import Any, Unpack

from . import _parts, _tasks
from ._job import Inputs, Job, JobOptions, Path, Summary, client_is_optional


@client_is_optional
def convert(client: Any, inputs: Inputs, output: Path, **options: Unpack[JobOptions]) -> Summary:
    """Reads files of any format as one table, and writes it as a folder.

    client: a `distributed.Client`, or None or nothing for a cluster on the loopback address.
    inputs: paths and URLs of files and folders.
    scratch: a folder that all workers share, for what they exchange; by default beside the output.
    task_bytes: the most stored bytes of input for one task; by default 1 GiB.
    device, threads, memory: for each worker. They follow its GPU, threads and memory limit.
    progress: called on the client with a phase, its finished tasks, and their total.

    The other arguments are those of `lamella.read` and `lamella.write`, without `row_ranges` and
    `rejects`.
    """
    with Job(client, options) as job:
        result = job.result(output)
        parts = _parts.plan(job, inputs, job.reading, _parts.columns_with(job.reading))
        job.fill("convert", _tasks.copy, ((part.input,) for part in parts), [result])
        return job.summary(result.rows, result, 0)
