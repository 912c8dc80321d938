"""The properties and arguments that make Hadoop Streaming run a plan."""

from collections.abc import Mapping

from pymr.engine.settings import RunSettings
from pymr.hadoop import wire
from pymr.hadoop.plan import Plan
from pymr.hadoop.shipping import SCRIPT, Shipment
from pymr.limits import MIB
from pymr.storage import hadoop_conf
from pymr.storage.hdfs import default_root

_CONTAINER_MB = 1536
#: The JVM in a container only passes large records along, and leaves the rest to Python.
_JVM_MB = 512
_JVM_FLAGS = "-Xmx320m -XX:+UseSerialGC -XX:TieredStopAtLevel=1"
_MEMORY = ("mapreduce.map.memory.mb", "mapreduce.reduce.memory.mb")
_FAILOVER = "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider"

#: These override the site files, which are tuned for Java's tasks, but not `conf=`.
_TUNING = {
    "mapreduce.map.java.opts": _JVM_FLAGS,
    "mapreduce.reduce.java.opts": _JVM_FLAGS,
    "mapreduce.task.io.sort.mb": "64",
    # Hadoop cannot see how far a task is, so it cannot tell which one lags.
    "mapreduce.map.speculative": "false",
    "mapreduce.reduce.speculative": "false",
    # Reports appear as each task ends.
    "mapreduce.fileoutputcommitter.algorithm.version": "2",
}
#: Nothing works without these.
_WIRING = {
    "mapreduce.framework.name": "yarn",
    "mapreduce.input.lineinputformat.linespermap": "1",
    "mapreduce.partition.binarypartitioner.left.offset": "0",
    "mapreduce.partition.binarypartitioner.right.offset": str(wire.PREFIX_SIZE - 1),
    "mapreduce.fileoutputcommitter.marksuccessfuljobs": "true",
    "mapreduce.map.failures.maxpercent": "0",
    "mapreduce.reduce.failures.maxpercent": "0",
    "stream.map.input": "text",
    "stream.map.input.ignoreKey": "true",
    "stream.map.output": "rawbytes",
    "stream.reduce.input": "rawbytes",
    "stream.non.zero.exit.is.failure": "true",
}


def cluster_properties(settings: RunSettings) -> dict[str, str]:
    """The properties that all the Hadoop jobs of a run share."""
    timeout = settings.task_timeout
    ours = {
        **_TUNING,
        "mapreduce.map.maxattempts": str(settings.attempts),
        "mapreduce.reduce.maxattempts": str(settings.attempts),
        "mapreduce.task.timeout": str(round(1000 * timeout) if timeout else 0),
    }
    properties = hadoop_conf.load({**ours, **settings.conf, **_WIRING})
    properties["fs.defaultFS"] = default_root(properties)
    for service in hadoop_conf.names(properties, "dfs.nameservices"):
        if f"dfs.ha.namenodes.{service}" in properties:
            properties.setdefault(f"dfs.client.failover.proxy.provider.{service}", _FAILOVER)
    for name in _MEMORY:
        if name not in settings.conf:
            properties[name] = str(max(_CONTAINER_MB, hadoop_conf.number(properties, name, 0)))
    return properties


def least_maps(properties: Mapping[str, str]) -> int:
    return max(1, hadoop_conf.number(properties, "mapreduce.job.maps", 1))


def task_memory(properties: Mapping[str, str]) -> int:
    """Half of what the JVM leaves of a container. The other half is for the user's own data."""
    container = min(hadoop_conf.number(properties, name, 0) for name in _MEMORY)
    return max(32, (container - _JVM_MB) // 2) * MIB


def as_text(name: str) -> str:
    """Hadoop has no escape for `${`, so an invisible character keeps it from being expanded."""
    return name.replace("${", "$\u2060{")


def streaming_arguments(
    plan: Plan, shipment: Shipment, plan_url: str, manifest: str, output: str
) -> list[str]:
    options = {
        "-files": ",".join([*shipment.files, plan_url]),
        "-archives": ",".join(shipment.archives),
        "-input": manifest,
        "-inputformat": "org.apache.hadoop.mapred.lib.NLineInputFormat",
        "-output": output,
        "-mapper": f"sh {SCRIPT} map {plan.failures_folder}",
        "-numReduceTasks": str(len(plan.reduces)),
    }
    if plan.reduces:
        options["-reducer"] = f"sh {SCRIPT} reduce {plan.failures_folder}"
        options["-partitioner"] = "org.apache.hadoop.mapred.lib.BinaryPartitioner"
    return [*(word for option in options.items() if option[1] for word in option), "-lazyOutput"]
