"""The stages' inputs, as many files. Each is made so that its right answer is known."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import lamella
import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc
from tables import Data

Words = npt.NDArray[np.uint64]

FILES = 64
PHRASES = 1 << 20
PHRASE_WORDS = 10
MEAN_DOCUMENT_PHRASES = 64
DUPLICATE_PERCENT = 30
GROUP_SIZE = 8


def scramble(numbers: Words) -> Words:
    """One to one."""
    numbers = numbers * np.uint64(0x9E3779B97F4A7C15)
    numbers ^= numbers >> np.uint64(32)
    numbers *= np.uint64(0xD1B54A32D192ED03)
    return numbers ^ numbers >> np.uint64(32)


def write_files(data: Data, name: str, rows: int, make: Callable[[Words], pa.Table]) -> Path:
    folder = data.folder / f"{name}-{rows}"
    unfinished = folder.with_suffix(".part")

    def write(file: int) -> None:
        numbers = np.arange(rows * file // FILES, rows * (file + 1) // FILES, dtype=np.uint64)
        path = unfinished / f"{file:02}.parquet"
        lamella.write(make(numbers), path, overwrite=True, no_sync=True, threads=1)

    if not folder.exists():
        unfinished.mkdir(exist_ok=True)
        with ThreadPoolExecutor(data.threads) as pool:
            list(pool.map(write, range(FILES)))
        unfinished.rename(folder)
    return folder


def joined(strings: pa.Array, starts: npt.NDArray[np.int64]) -> pa.Array:
    _, offsets, characters = strings.buffers()
    chosen = pa.py_buffer(np.frombuffer(offsets, np.int32)[starts])
    return pa.StringArray.from_buffers(len(starts) - 1, chosen, characters)


@cache
def phrases() -> pa.Array:
    """Of words that follow Zipf's law, so that the text compresses about as prose does."""
    draw = np.random.default_rng(0)
    letters = list("etaoinshrdlcumwfgypbvkjxqz")
    sizes = 2 + np.log2(np.arange(1, 30_001)).astype(int) // 2
    words = pa.array("".join(draw.choice(letters, size)) + " " for size in sizes)
    ranks = (len(words) ** draw.random(PHRASES * PHRASE_WORDS)).astype(int) - 1
    return joined(words.take(ranks), np.arange(PHRASES + 1) * PHRASE_WORDS)


def is_duplicate(rows: Words) -> npt.NDArray[np.bool_]:
    return (scramble(rows) % np.uint64(100) < DUPLICATE_PERCENT) & (rows > 0)


def documents(rows: Words) -> pa.Table:
    """A near-duplicate is any earlier original with one phrase in 32 replaced."""
    origins = rows.copy()
    while (again := is_duplicate(origins)).any():
        origins[again] = scramble(~origins[again]) % origins[again]
    spread = (scramble(origins) >> np.uint64(40)) / 2**24
    counts = (MEAN_DOCUMENT_PHRASES * (0.5 - 0.5 * np.log1p(-spread))).astype(np.int64)
    starts = np.append(0, np.cumsum(counts))
    places = (np.arange(starts[-1]) - np.repeat(starts[:-1], counts)).astype(np.uint64)
    authors = np.where(places % 32 == 31, np.repeat(rows, counts), np.repeat(origins, counts))
    chosen = scramble(authors << np.uint64(16) | places) % np.uint64(PHRASES)
    return pa.table({"row": rows, "text": joined(phrases().take(chosen), starts)})


def corpus(data: Data, text_bytes: float) -> tuple[Path, int, int]:
    """The folder, its rows, and about its bytes of text."""
    row_bytes = pc.mean(pc.binary_length(phrases())).as_py() * (MEAN_DOCUMENT_PHRASES - 0.5)
    rows = int(text_bytes / row_bytes)
    return write_files(data, "corpus", rows, documents), rows, int(rows * row_bytes)


def node_names(nodes: Words) -> pa.Array:
    """24 bytes: a prefix, and 16 letters that do not compress."""
    bits, nibbles = scramble(nodes), np.uint64(0x0F0F0F0F0F0F0F0F)
    words = np.empty((len(nodes), 3), np.uint64)
    words[:, 0] = int.from_bytes(b"crawl-7/", "little")
    words[:, 1] = (bits & nibbles) + np.uint64(0x6161616161616161)
    words[:, 2] = (bits >> np.uint64(4) & nibbles) + np.uint64(0x6161616161616161)
    offsets = pa.py_buffer(np.arange(len(nodes) + 1, dtype=np.int32) * 24)
    return pa.StringArray.from_buffers(len(nodes), offsets, pa.py_buffer(words))


def rings(data: Data, nodes: int, edges: int) -> Path:
    """Rings of GROUP_SIZE nodes, whose edges are scattered over the whole table."""
    prime, last = np.uint64(2_654_435_761), np.uint64(GROUP_SIZE - 1)

    def make(rows: Words) -> pa.Table:
        sources = rows * prime % np.uint64(nodes)
        targets = sources & ~last | (sources + np.uint64(1)) & last
        return pa.table({"id_x": node_names(sources), "id_y": node_names(targets)})

    return write_files(data, "rings", edges, make)


def shape(data: Data, name: str, edges: int) -> Path:
    def make(rows: Words) -> pa.Table:
        count = np.uint64(edges)
        ends = {
            "random": lambda: (scramble(rows) % count, scramble(~rows) % count),
            "path": lambda: (rows, rows + np.uint64(1)),
            "star": lambda: (rows + np.uint64(1), np.zeros_like(rows)),
            "repeated": lambda: (np.zeros_like(rows), np.ones_like(rows)),
            "loops": lambda: (rows, rows),
        }[name]()
        return pa.table(list(ends), ["id_x", "id_y"])

    return write_files(data, name, edges, make)
