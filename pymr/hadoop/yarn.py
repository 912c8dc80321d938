"""The `cluster=` setting."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from pymr.engine.settings import as_properties
from pymr.errors import UsageError
from pymr.storage.hadoop_conf import CONF_DIR

if TYPE_CHECKING:
    from pymr.engine.run import Run
    from pymr.formats.source import Split


@dataclass(frozen=True, kw_only=True)
class Yarn:
    """A Hadoop cluster to run a job on."""

    #: The folder of Hadoop's site files. The default is $HADOOP_CONF_DIR.
    conf_dir: str | os.PathLike[str] | None = None
    #: Hadoop properties, which override the files. They may hold credentials.
    conf: Mapping[str, object] = field(default_factory=dict, repr=False)
    queue: str | None = None
    #: A file from `pymr pack` for the nodes to run. By default one is made, and cached.
    pack: str | os.PathLike[str] | None = None
    #: A Python on the nodes that has pymr, to run in place of a pack.
    python: str | None = None

    def __post_init__(self) -> None:
        if self.pack is not None and self.python is not None:
            raise UsageError("give Yarn either pack= or python=, not both")
        if not isinstance(self.conf, Mapping):
            raise UsageError("conf is a mapping of Hadoop properties, as in {'dfs.replication': 2}")

    @property
    def properties(self) -> dict[str, str]:
        """These settings as Hadoop properties."""
        properties = as_properties(self.conf)
        if self.conf_dir is not None:
            properties[CONF_DIR] = os.path.abspath(self.conf_dir)
        if self.queue is not None:
            properties["mapreduce.job.queuename"] = self.queue
        return properties

    async def run(self, run: "Run", splits: Sequence["Split"]) -> None:
        """For the engine: run a job's stages on this cluster."""
        from pymr.hadoop.runner import Runner

        pack = None if self.pack is None else os.fspath(self.pack)
        await Runner(run, pack, self.python).execute(splits)
