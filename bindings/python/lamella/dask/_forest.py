"""Connected components of numbered nodes, a range at a time."""

from typing import NamedTuple

from ._folders import Exchange, select
from ._job import Job
from ._tasks import Arguments, Step

_BYTES_PER_NODE = 16


class Forest(NamedTuple):
    """`parents` has a row for each node but the first of its group."""

    parents: Exchange
    labels: Exchange
    groups: int


def grow(job: Job, links: Exchange, nodes: int, counts_all_nodes: bool) -> Forest:
    """Each range needs the results of those before it, so the tasks run one after another."""
    windows = job.ranges(range(nodes), nodes * _BYTES_PER_NODE)
    parents, carried, questions = (
        job.table(name, "low", "high") for name in ("parents", "carried", "questions")
    )
    for window in reversed(windows):
        call = [select("high", window, links, carried)], Arguments(window.start, len(window))
        job.step(Step.JOIN, [call], parents, carried, questions)
    carried.discard()
    labels, answers = (job.table(name, "row", "group") for name in ("labels", "answers"))
    groups = 0
    for window in windows:
        inputs = [
            select("high", window, parents),
            select("row", window, answers),
            select("low", window, questions),
        ]
        arguments = Arguments(window.start, len(window), groups, counts_all_nodes=counts_all_nodes)
        groups += job.step(Step.NUMBER, [(inputs, arguments)], labels, answers)[0].result.groups
    questions.discard()
    answers.discard()
    return Forest(parents, labels, groups)
