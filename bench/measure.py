"""Timing contenders, checking that they agree, and the form of a result."""

import shutil
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import pyarrow as pa

HEADER = (
    "| Row | Case | Lamella, ms | GB/s | Best peer, ms | Lead | Notes |\n"
    "| --- | --- | --- | --- | --- | --- | --- |"
)

# A peer that is this far behind after its first run is not run again.
HOPELESS = 3
SLOW_SECONDS = 2

T = TypeVar("T")


@dataclass(frozen=True)
class Timing:
    median: float
    least: float
    most: float

    def __str__(self) -> str:
        digits = 0 if self.median >= 0.1 else 1 if self.median >= 0.01 else 2
        spread = (self.most - self.least) / 2
        return f"{self.median * 1e3:.{digits}f} ± {spread * 1e3:.{digits}f}"


@dataclass
class Result:
    row: str
    case: str
    arrow_bytes: int
    lamella: Timing
    peers: dict[str, Timing]
    notes: list[str] = field(default_factory=list)

    def line(self) -> str:
        peer = lead = ""
        if self.peers:
            name = min(self.peers, key=lambda name: self.peers[name].median)
            peer = f"{name} {self.peers[name]}"
            lead = f"{self.peers[name].median / self.lamella.median:.2f}×"
        rate = f"{self.arrow_bytes / self.lamella.median / 1e9:.1f}" if self.arrow_bytes else ""
        cells = [self.row, self.case, str(self.lamella), rate, peer, lead, "; ".join(self.notes)]
        return f"| {' | '.join(cells)} |"


def timed(
    work: Callable[[], T],
    check: Callable[[T], object],
    repeats: int,
    best: float = float("inf"),
    output: Path | None = None,
) -> Timing:
    """The first run is checked, and is the warm-up. Freeing a result or output is not timed."""
    seconds = []
    for run in range(repeats + 1):
        if output and output.is_dir():
            shutil.rmtree(output)
        elif output:
            output.unlink(missing_ok=True)
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
        if run == 0:
            check(result)
        del result
        if run == 0 and seconds[0] > max(HOPELESS * best, SLOW_SECONDS):
            return Timing(seconds[0], seconds[0], seconds[0])
    return Timing(statistics.median(seconds[1:]), min(seconds[1:]), max(seconds[1:]))


def check_equal(actual: pa.Table, expected: pa.Table) -> None:
    """Columns are matched by position, and cast, since peers choose their own Arrow types."""
    if actual.shape != expected.shape:
        raise AssertionError(f"the shape is {actual.shape}, not {expected.shape}")
    step = 1 << 22

    def compare(place: tuple[int, int]) -> None:
        column, first = place
        wanted = expected.column(column).slice(first, step)
        found = actual.column(column).slice(first, step)
        if pa.types.is_dictionary(wanted.type):
            found = found.cast(pa.dictionary(pa.int64(), wanted.type.value_type))
            wanted = wanted.cast(wanted.type.value_type)
        if not found.cast(wanted.type).equals(wanted):
            raise AssertionError(f"column {expected.column_names[column]} differs")

    rows = range(0, expected.num_rows, step)
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        list(pool.map(compare, [(i, first) for i in range(expected.num_columns) for first in rows]))
