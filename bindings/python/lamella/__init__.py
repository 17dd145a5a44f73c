"""Read and write Parquet on CPUs and GPUs, as Arrow data."""

import importlib
from typing import TYPE_CHECKING

from . import _lamella
from ._arrays import Array
from ._contexts import MemoryUsage, device_count, memory_usage, trim
from ._data import Batch, Column, Table
from ._errors import DataWarning, DeviceError, InvalidDataError, LamellaError, UnsupportedError
from ._graphs import Block, IdMap, Relabelled, blocks, sample, to_block
from ._groupby import groupby
from ._read import ReadStats, Scan, read, scan
from ._stages import Summary, components, dedup
from ._write import WriteStats, write

if TYPE_CHECKING:
    from . import dask as dask
else:

    def __getattr__(name: str) -> object:
        """`lamella.dask` needs Dask, so it is imported when it is first used."""
        if name == "dask":
            return importlib.import_module(".dask", __name__)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


__version__ = _lamella.version()

__all__ = [
    "Array",
    "Batch",
    "Block",
    "Column",
    "DataWarning",
    "DeviceError",
    "IdMap",
    "InvalidDataError",
    "LamellaError",
    "MemoryUsage",
    "ReadStats",
    "Relabelled",
    "Scan",
    "Summary",
    "Table",
    "UnsupportedError",
    "WriteStats",
    "blocks",
    "components",
    "dedup",
    "device_count",
    "groupby",
    "memory_usage",
    "read",
    "sample",
    "scan",
    "to_block",
    "trim",
    "write",
]
