"""Long text beside its codec's library alone, which bounds every engine."""

import ctypes
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import lamella
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from measure import Result, check_equal, timed
from tables import Data

PAGE_BYTES = 512 << 10
ROOM_BYTES = 2 * PAGE_BYTES
ZSTD_LEVEL = 1

# Takes the source's address and size and the target's address, and gives the target's size.
Codec = Callable[[int, int, int], int]


def snappy(name: str) -> Codec:
    function = getattr(ctypes.CDLL("libsnappy.so.1"), name)
    function.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p, ctypes.c_void_p]

    def run(source: int, size: int, target: int) -> int:
        room = ctypes.c_size_t(ROOM_BYTES)
        function(source, size, target, ctypes.byref(room))
        return room.value

    return run


def zstd(name: str, room: int, *level: int) -> Codec:
    function = getattr(ctypes.CDLL("libzstd.so.1"), name)
    function.argtypes = [ctypes.c_void_p, ctypes.c_size_t] * 2
    function.restype = ctypes.c_size_t
    return lambda source, size, target: int(function(target, room, source, size, *level))


def codec_cases(data: Data, codec: str, compress: Codec, decompress: Codec) -> Iterator[Result]:
    """The library gets the column's bytes in pages, from memory to memory that is reused."""
    table, path = data.table("text"), data.file("text", "lamella", codec)
    plain = np.concatenate([np.frombuffer(part.buffers()[2], "u1") for part in table[0].chunks])
    pages = -(-len(plain) // PAGE_BYTES)
    packed, restored = np.empty(pages * ROOM_BYTES, "u1"), np.empty(pages * PAGE_BYTES, "u1")
    starts = [array.ctypes.data for array in (plain, packed, restored)]
    sizes = [0] * pages

    def pack(page: int) -> None:
        size = min(PAGE_BYTES, len(plain) - page * PAGE_BYTES)
        sizes[page] = compress(starts[0] + page * PAGE_BYTES, size, starts[1] + page * ROOM_BYTES)

    def unpack(page: int) -> None:
        decompress(starts[1] + page * ROOM_BYTES, sizes[page], starts[2] + page * PAGE_BYTES)

    def on_threads(work: Callable[[int], None]) -> None:
        def share(first: int) -> None:
            for page in range(first, pages, data.threads):
                work(page)

        with ThreadPoolExecutor(data.threads) as pool:
            list(pool.map(share, range(data.threads)))

    def check_restored(_: None) -> None:
        if not np.array_equal(plain, restored[: len(plain)]):
            raise AssertionError(f"lib{codec} changed the text")

    def check_written(stats: lamella.WriteStats) -> None:
        check_equal(pq.read_table(pa.py_buffer(packed[: stats.bytes])), table)

    packing = timed(partial(on_threads, pack), lambda _: None, data.repeats)
    unpacking = timed(partial(on_threads, unpack), check_restored, data.repeats)
    read = partial(lamella.read, path, device="cpu", threads=data.threads)
    write = partial(
        lamella.write, table, packed.data, compression=codec, device="cpu", threads=data.threads
    )
    for work, ours, alone in (
        (
            "read",
            timed(read, lambda got: check_equal(pa.table(got), table), data.repeats),
            unpacking,
        ),
        ("write", timed(write, check_written, data.repeats), packing),
    ):
        case = f"{work} text, {codec}, {data.threads} threads"
        yield Result("CT", case, table.nbytes, ours, {f"lib{codec}": alone})


def text_row(data: Data) -> Iterator[Result]:
    yield from codec_cases(data, "snappy", snappy("snappy_compress"), snappy("snappy_uncompress"))
    compress = zstd("ZSTD_compress", ROOM_BYTES, ZSTD_LEVEL)
    yield from codec_cases(data, "zstd", compress, zstd("ZSTD_decompress", PAGE_BYTES))


ROWS = {"CT": text_row}
