"""`convert`, `dedup`, `components` and `groupby` on a `dask.distributed` cluster.

Each takes a client, or None to start a cluster on this machine, and writes a folder that, read in
name order, equals the result on one machine. Every worker must see the inputs, the output's parent
folder and `scratch` under the same paths.
"""

from ._components import components
from ._convert import convert
from ._dedup import dedup
from ._groupby import groupby
from ._job import Summary

__all__ = ["Summary", "components", "convert", "dedup", "groupby"]
