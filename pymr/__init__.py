"""Hadoop's MapReduce as a Python library."""

import importlib
from typing import TYPE_CHECKING, Any

from pymr import formats, mappers
from pymr._groups import Values
from pymr._keys import stable_hash as hash
from pymr._loop import Context
from pymr._reducers import Top as top
from pymr._reducers import count, max, mean, min, sum
from pymr._values import desc
from pymr.errors import ClusterError, DataError, Error, JobFailed, StorageError, UsageError
from pymr.job.classes import Mapper, Reducer
from pymr.job.spec import Chain, Job, by_range

if TYPE_CHECKING:
    from pymr.engine.calls import run, run_sync
    from pymr.engine.engine import Engine
    from pymr.engine.result import Progress, Result
    from pymr.engine.running import Running, Stream
    from pymr.engine.spooling import Items, Pairs
    from pymr.hadoop.yarn import Yarn

__all__ = [
    "Chain",
    "ClusterError",
    "Context",
    "DataError",
    "Engine",
    "Error",
    "Items",
    "Job",
    "JobFailed",
    "Mapper",
    "Pairs",
    "Progress",
    "Reducer",
    "Result",
    "Running",
    "StorageError",
    "Stream",
    "UsageError",
    "Values",
    "Yarn",
    "by_range",
    "count",
    "desc",
    "formats",
    "hash",
    "mappers",
    "max",
    "mean",
    "min",
    "run",
    "run_sync",
    "sum",
    "top",
]

# Loaded on first use, so that workers start without asyncio.
_LAZY = {
    "Engine": "engine.engine",
    "Items": "engine.spooling",
    "Pairs": "engine.spooling",
    "Progress": "engine.result",
    "Result": "engine.result",
    "Running": "engine.running",
    "Stream": "engine.running",
    "Yarn": "hadoop.yarn",
    "run": "engine.calls",
    "run_sync": "engine.calls",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _LAZY:
            raise AttributeError(f"module 'pymr' has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(f"pymr.{_LAZY[name]}"), name)
        return globals()[name]
