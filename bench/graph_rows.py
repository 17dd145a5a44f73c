"""The rows of graph mini-batches: S4 for the id map, and S5 for `blocks`."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import lamella
from group_rows import ODD
from measure import Result, timed
from tables import Data

FANOUT, BATCH_SIZE = (10, 10, 10), 512
COLUMNS = ["label_hop_offsets", "renumber_map_offsets", "major_offsets", "minors", "map"]

# Input nodes, output nodes, and each block's sources, destinations, offsets and indices.
Batch = tuple[Any, Any, list[tuple[int, int, Any, Any]]]


def finished(result: Any, device: str) -> Any:
    import torch

    if device != "cpu":
        torch.cuda.synchronize()
    return result


def id_map_case(data: Data, count: int, distinct: int, factor: int, device: str) -> Result:
    import torch

    torch.manual_seed(0)
    ids = torch.randperm(count, device=device) % distinct * factor

    def ours() -> tuple[Any, Any]:
        found = lamella.IdMap(ids, device=device)
        return torch.from_dlpack(found.unique_ids), torch.from_dlpack(found.inverse)

    def check(result: tuple[Any, Any]) -> None:
        unique, inverse = result
        if len(unique) != distinct or not torch.equal(unique[inverse], ids):
            raise AssertionError("the ids do not come back")

    def theirs() -> Any:
        return finished(torch.unique(ids, return_inverse=True), device)

    case = f"{count:,} ids, {distinct:,} distinct, {'small' if factor == 1 else 'of 64 bits'}"
    timing = timed(ours, check, data.repeats)
    return Result("S4", case, 0, timing, {"torch.unique": timed(theirs, check, data.repeats)})


def id_map_cases(data: Data, device: str = "cuda") -> Iterator[Result]:
    for count in (int(data.scale * size) for size in (1e5, 1e6, 1e7)):
        for distinct, factor in [(100, ODD), (count // 10, ODD), (count // 10, 1), (count, ODD)]:
            yield id_map_case(data, count, distinct, factor, device)


def with_lamella(folder: Path, device: str) -> Iterator[Batch]:
    from torch import from_dlpack

    for inputs, outputs, blocks in lamella.blocks(folder, device=device):
        hops = [(s, d, from_dlpack(offsets), from_dlpack(i)) for s, d, offsets, i in blocks]
        yield from_dlpack(inputs), from_dlpack(outputs), hops


def with_pytorch(folder: Path, read: Callable[[Path], list[Any]]) -> Iterator[Batch]:
    """`read` gives the columns as tensors, without their padding."""
    import torch

    for path in sorted(folder.iterdir(), key=lambda path: int(path.stem.split("-")[1])):
        hop_offsets, map_offsets, majors, minors, nodes = read(path)
        hop_offsets = hop_offsets - hop_offsets[0]
        tables = [hop_offsets, majors[hop_offsets] - majors[0], map_offsets - map_offsets[0]]
        host, size = torch.cat(tables).tolist(), len(hop_offsets)
        hops, edges, maps = host[:size], host[size : 2 * size], host[2 * size :]
        hop_count = (size - 1) // (len(maps) - 1)
        for batch in range(len(maps) - 1):
            inputs, blocks = nodes[maps[batch] : maps[batch + 1]], []
            sources = len(inputs)
            for hop in reversed(range(batch * hop_count, (batch + 1) * hop_count)):
                offsets = majors[hops[hop] : hops[hop + 1] + 1]
                indices = minors[edges[hop] : edges[hop + 1]]
                blocks.append((sources, len(offsets) - 1, offsets - offsets[0], indices))
                sources = len(offsets) - 1
            yield inputs, inputs[:sources], blocks


def read_with_libcudf(path: Path) -> list[Any]:
    import libcudf_peer

    columns = libcudf_peer.read([path], COLUMNS).columns()
    return [libcudf_peer.to_tensor(each)[: each.size() - each.null_count()] for each in columns]


def check_batches(ours: Iterable[Batch], theirs: Iterable[Batch]) -> None:
    import torch

    def flat(batch: Batch) -> list[Any]:
        return [*batch[:2], *(part for block in batch[2] for part in block)]

    for one, other in zip(ours, theirs, strict=True):
        for a, b in zip(flat(one), flat(other), strict=True):
            if not (a == b if isinstance(a, int) else torch.equal(a.long(), b.long())):
                raise AssertionError("the mini-batches differ")


def blocks_cases(data: Data, device: str = "cuda") -> Iterator[Result]:
    """The graph is about as large as ogbn-products, and some nodes are far more often sources."""
    import torch

    torch.manual_seed(0)
    nodes, count = int(data.scale * 240_000), int(data.scale * 12_000_000)
    edges = {
        "source": (torch.rand(count, device=device) ** 2 * (nodes - 1)).long(),
        "target": torch.randint(nodes, (count,), device=device),
    }
    seeds = torch.randperm(nodes, device=device)[: nodes // 12]
    data.folder.mkdir(parents=True, exist_ok=True)
    for name, each in (("default", None), ("4", 4)):
        folder = data.folder / f"samples-{name}"
        summary = lamella.sample(
            edges,
            folder,
            source="source",
            target="target",
            seeds=seeds,
            fanout=FANOUT,
            batch_size=BATCH_SIZE,
            batches_per_file=each,
            device=device,
            overwrite=True,
            no_sync=True,
        )
        yield blocks_case(data, folder, summary, device)


def blocks_case(data: Data, folder: Path, summary: lamella.Summary, device: str) -> Result:
    def drain(batches: Callable[[], Iterator[Batch]]) -> int:
        return int(finished(sum(1 for _ in batches()), device))

    def check(count: int) -> None:
        if count != summary.groups:
            raise AssertionError("mini-batches are missing")

    ours, peers = partial(with_lamella, folder, device), {}
    sizes = [path.stat().st_size for path in folder.iterdir()]
    phases = ", ".join(f"{name} {time:.2f}" for name, time in summary.seconds.items())
    notes = [f"{sum(sizes) / 1e9:.2f} GB of files", f"sampling took {phases} s"]
    timing = timed(partial(drain, ours), check, data.repeats)
    if "libcudf" in data.peers:
        import libcudf_peer

        theirs = partial(with_pytorch, folder, read_with_libcudf)
        check_batches(ours(), theirs())
        notes += libcudf_peer.use_fastest(
            partial(read_with_libcudf, min(folder.iterdir())), "snappy"
        )
        peers["libcudf and PyTorch"] = timed(partial(drain, theirs), check, data.repeats)
    case = f"{summary.groups} mini-batches, {summary.rows_out:,} edges, {len(sizes)} files"
    return Result("S5", case, 0, timing, peers, notes)


ROWS: dict[str, Callable[[Data], Iterator[Result]]] = {"S4": id_map_cases, "S5": blocks_cases}
