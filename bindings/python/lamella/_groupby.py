"""`groupby`."""

from collections.abc import Sequence
from typing import Any, Unpack, overload

from . import _lamella, _options
from ._data import Table
from ._memory import TableSink, start_run
from ._stages import StageOptions, Summary
from ._write import Output

Aggregates = str | Sequence[str] | None
FIRST_ROW = "__first_row"
WHOLE, PARTIAL, MERGE = range(3)
Query = tuple[tuple[bytes, ...] | None, str | None]


def make_query(by: _options.Names | None, agg: Aggregates) -> Query:
    return _options.names(by), agg if agg is None or isinstance(agg, str) else ", ".join(agg)


def _group(
    step: tuple[int, int],
    inputs: Any,
    outputs: Sequence[Output] | None,
    by: _options.Names | None,
    agg: Aggregates,
    options: StageOptions,
) -> Any:
    """The table if there are no `outputs`, and otherwise the summary."""
    query = make_query(by, agg)
    run, source = start_run(inputs, options)
    with run:
        table = TableSink(run, options.get("device", "auto") != "auto")
        sinks = (table,) if outputs is None else tuple(map(run.sink, outputs))
        result = _lamella.run_groupby(*run.arguments, source, sinks, *query, *step)
        return table.table if outputs is None else run.summary(result)


@overload
def groupby(
    inputs: Any,
    output: None = None,
    *,
    by: _options.Names | None = None,
    agg: Aggregates = None,
    **options: Unpack[StageOptions],
) -> Table: ...
@overload
def groupby(
    inputs: Any,
    output: Output,
    *,
    by: _options.Names | None = None,
    agg: Aggregates = None,
    **options: Unpack[StageOptions],
) -> Summary: ...
def groupby(
    inputs: Any,
    output: Output | None = None,
    *,
    by: _options.Names | None = None,
    agg: Aggregates = None,
    **options: Unpack[StageOptions],
) -> Table | Summary:
    """The keys and the aggregates of each group of rows, in order of first appearance.

    inputs: what `read` takes, an Arrow table or stream, or tensors by name, in host or GPU memory.
    by: the key columns. Without any, all rows are one group.
    agg: as in SQL, such as "count(*), sum(v) as total", or a list of those. The functions are
        count, count(distinct), sum, min, max, mean, variance, stddev, var_pop and stddev_pop.

    Without `output` the result is returned as a table. The other arguments are those of `dedup`.
    """
    outputs = None if output is None else [output]
    result: Table | Summary = _group((WHOLE, 0), inputs, outputs, by, agg, options)
    return result
