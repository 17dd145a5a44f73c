"""`IdMap`, `to_block`, `sample` and `blocks`."""

import operator
import os
import threading
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Unpack

from . import _contexts, _lamella, _options
from ._arrays import Array, Chunks, Whole, column_chunks
from ._data import device_name
from ._memory import as_parquet, start_run
from ._read import read
from ._stages import StageOptions, Summary
from ._write import WriteOptions, _writer_options

_Ids = tuple[object, tuple[object, ...]]


def _as_file(column: Chunks) -> memoryview:
    schema = _lamella.make_schema("+s", (b"ids",), (column.schema,))
    batches = (_lamella.join_arrays((chunk,)) for chunk in column.arrays)
    return as_parquet(Chunks(schema, batches, column.gpu))


def _ids_on(gpu: int | None, column: Chunks) -> _Ids:
    """Ids that are elsewhere go through Parquet in memory."""
    if column.gpu != gpu:
        moved = read(_as_file(column), device=device_name(gpu))[0]
        return moved.__arrow_c_schema__(), tuple(moved._arrays())
    return column.schema, tuple(column.arrays)


class IdMap:
    """Numbers integers or strings from 0, in order of first appearance.

    ids: an Arrow array, a tensor or a list, in host or GPU memory, without nulls.
    num_seeds: so many ids at the start must be distinct, and so get the numbers 0 to num_seeds - 1.
    device: "cuda" works on a GPU and leaves results there. "auto" works where the ids are, and
        gives results in host memory.

    `inverse` has the number of each of `ids`, and `unique_ids` the id of each number.
    """

    def __init__(
        self,
        ids: Any = (),
        num_seeds: int = 0,
        *,
        device: str = "auto",
        threads: int | None = None,
        memory: _options.Size | None = None,
    ) -> None:
        column = column_chunks(ids)
        self._to_host = device == "auto"
        self._gpu = column.gpu if self._to_host else _lamella.parse_device(device)
        self._index = _lamella.create_index(_contexts.context(self._gpu, threads, memory))
        self._lock = threading.Lock()
        self.num_seeds = operator.index(num_seeds)
        self.inverse = self._number(column, True, self.num_seeds)

    def _number(self, column: Chunks, adds: bool, seeds: int = 0) -> Array:
        ids = _ids_on(self._gpu, column)
        with self._lock:
            if adds:
                self._unique: Array | None = None
            numbers, self._count = _lamella.number_ids(self._index, ids, adds, seeds)
        return Array(Whole(numbers, "l", self._to_host))

    @property
    def unique_ids(self) -> Array:
        """The distinct ids: the seeds, and then the others as they first appear."""
        with self._lock:
            if self._unique is None:
                self._unique = Array(Whole(*_lamella.index_ids(self._index), self._to_host))
            return self._unique

    def lookup(self, ids: Any) -> Array:
        """The numbers of some ids, as int64, with -1 for one that is absent or null."""
        return self._number(column_chunks(ids), False)

    def add(self, ids: Any) -> Array:
        """Numbers the ids that are new, and gives the numbers of all."""
        return self._number(column_chunks(ids), True)

    def __len__(self) -> int:
        return self._count

    def __repr__(self) -> str:
        return f"<lamella.IdMap: {self._count} ids, on {device_name(self._gpu)}>"


class Relabelled(NamedTuple):
    """Edge E goes from `src_nodes[src[E]]` to `dst_nodes[dst[E]]`."""

    src: Array
    dst: Array
    src_nodes: Array
    dst_nodes: Array


def to_block(
    src: Any,
    dst: Any,
    seeds: Any,
    *,
    device: str = "auto",
    threads: int | None = None,
    memory: _options.Size | None = None,
) -> Relabelled:
    """Relabels sampled edges from `src` to `dst`, as DGL does.

    The destination nodes are the seeds, which are distinct and include every one of `dst`. The
    source nodes are the seeds and then the others of `src`, as they first appear. The arguments
    are as for `IdMap`.
    """
    columns = [column_chunks(ids) for ids in (src, dst, seeds)]
    to_host = device == "auto"
    gpu = columns[0].gpu if to_host else _lamella.parse_device(device)
    context = _contexts.context(gpu, threads, memory)
    *ends, nodes, seed_count = _lamella.to_block(context, *(_ids_on(gpu, each) for each in columns))
    sources, targets = (Array(Whole(end, "l", to_host)) for end in ends)
    all_nodes = Array(Whole(*nodes, to_host))
    return Relabelled(sources, targets, all_nodes, all_nodes[:seed_count])


def _is_file(data: object) -> bool:
    kinds = (str, bytes, bytearray, memoryview, os.PathLike)
    return isinstance(data, kinds) or hasattr(data, "read")


def _seed_input(seeds: Any) -> Any:
    """What `read` takes."""
    if _is_file(seeds) or (isinstance(seeds, list | tuple) and seeds and _is_file(seeds[0])):
        return seeds
    column = column_chunks(seeds)
    return as_parquet(column) if _lamella.schema_fields(column.schema) else _as_file(column)


def sample(
    inputs: Any,
    output: str | os.PathLike[str],
    *,
    source: str,
    target: str,
    seeds: Any,
    fanout: Sequence[int] | str,
    batch_size: int = 512,
    seed: int = 0,
    batches_per_file: int | None = None,
    edge_ids: bool = False,
    **options: Unpack[StageOptions],
) -> Summary:
    """Samples the neighbourhoods of seeds in a list of edges, into a folder that `blocks` reads.

    inputs: what `groupby` takes. `source` and `target` are columns of integers.
    seeds: node ids, as for `IdMap`, or a file or table whose first column has them.
    fanout: for each hop, the most incoming edges that a node draws; -1 takes all.
    seed: fixes the random numbers, on every device.
    edge_ids: also writes each edge's row.

    The summary's `rows_out` counts the sampled edges, and `groups` the mini-batches. The other
    arguments are those of `dedup`.
    """
    hops = tuple(map(int, fanout.split(",")) if isinstance(fanout, str) else fanout)
    if not 0 <= operator.index(seed) < 2**64:
        raise ValueError(f"seed must be from 0 to 2**64 - 1, not {seed}")
    sizes = batch_size, int(seed), _options.count("batches_per_file", batches_per_file)
    run, edges = start_run(inputs, options)
    with run:
        starts = run.source(_seed_input(seeds), frozenset(("no_header", "storage_options")))
        writing: Any = run._chosen(WriteOptions.__optional_keys__)
        ends = edges, starts, os.fsencode(output), _writer_options(writing)
        return run.summary(
            _lamella.run_sample(*run.arguments, *ends, source, target, hops, *sizes, edge_ids)
        )


class Block:
    """One hop: destination D has the sources `indices[offsets[D]:offsets[D + 1]]`.

    The destinations are the first `num_dst` of the `num_src` sources. `weight`, `edge_id` and
    `edge_type` run beside `indices`, or are None. It unpacks as its first four attributes.
    """

    __slots__ = ("edge_id", "edge_type", "indices", "num_dst", "num_src", "offsets", "weight")

    def __init__(self, columns: list[Any], hop: tuple[int, int, int, int, int]) -> None:
        self.num_src, self.num_dst, first_offset, first, count = hop
        _, offsets, indices, weight, edge_id, edge_type = columns
        self.offsets = Array(offsets, first_offset, self.num_dst + 1)
        self.indices = Array(indices, first, count)
        self.weight: Array | None = weight and Array(weight, first, count)
        self.edge_id: Array | None = edge_id and Array(edge_id, first, count)
        self.edge_type: Array | None = edge_type and Array(edge_type, first, count)

    def __iter__(self) -> Iterator[Any]:
        return iter((self.num_src, self.num_dst, self.offsets, self.indices))

    def __repr__(self) -> str:
        nodes = f"{self.num_src} sources, {self.num_dst} destinations"
        return f"<lamella.Block: {nodes}, {len(self.indices)} edges>"


def _mini_batches(reader: object) -> Iterator[tuple[Array, Array, list[Block]]]:
    columns: list[Any] = []
    while batch := _lamella.next_blocks(reader):
        fresh, first, inputs, outputs, hops = batch
        if fresh:
            columns = [capsule and Whole(capsule, form) for capsule, form in fresh]
        nodes = columns[0]
        hop_blocks = [Block(columns, hop) for hop in hops]
        yield Array(nodes, first, inputs), Array(nodes, first, outputs), hop_blocks


def blocks(
    folder: str | os.PathLike[str],
    *,
    device: str = "auto",
    threads: int | None = None,
    memory: _options.Size | None = None,
) -> Iterator[tuple[Array, Array, list[Block]]]:
    """Yields `input_nodes, output_nodes, blocks` for each mini-batch, the outermost hop first.

    `folder` has files named batch=FIRST-LAST.parquet, from `sample` or cuGraph's bulk sampler. The
    arrays are views of a file's columns, which `torch.from_dlpack` takes without a copy. Later
    files load meanwhile. The other arguments are those of `read`.
    """
    context = _contexts.context(_lamella.parse_device(device), threads, memory)
    return _mini_batches(_lamella.open_blocks(context, os.fsencode(folder)))
