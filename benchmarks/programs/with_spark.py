"""The tasks on PySpark's RDDs."""

import os
import sys
from collections import Counter
from collections.abc import Iterator
from itertools import chain, repeat
from operator import add

from pyspark import RDD, Broadcast, SparkConf, SparkContext

from benchmarks.programs import functions as f

PARTS = 2


def wordcount(spark: SparkContext, path: str) -> RDD[str]:
    pairs = spark.textFile(path).flatMap(lambda line: f.words(0, line))
    return pairs.reduceByKey(add, PARTS).map(f.as_line)


def sessions(spark: SparkContext, path: str) -> RDD[str]:
    clicks = spark.textFile(path).flatMap(lambda line: f.click(0, line))
    return clicks.groupByKey(PARTS).flatMap(lambda group: f.sessions(*group)).map(f.as_line)


def sort(spark: SparkContext, path: str) -> RDD[str]:
    pairs = spark.textFile(path).map(lambda line: line.split("\t", 1))
    return pairs.sortByKey(numPartitions=PARTS).map("\t".join)


def index(spark: SparkContext, folder: str) -> RDD[str]:
    def places(file: tuple[str, str]) -> Iterator[tuple[str, str]]:
        name = os.path.basename(file[0])
        return ((word, f"{name}:{count}") for word, count in Counter(file[1].split()).items())

    groups = spark.wholeTextFiles(folder, PARTS).flatMap(places).groupByKey(PARTS)
    return groups.map(lambda group: f"{group[0]}\t{';'.join(sorted(group[1]))}")


def join(spark: SparkContext, folder: str) -> RDD[str]:
    """A broadcast join, which is several times as fast as `RDD.join`."""
    with open(f"{folder}/users") as file:
        users = spark.broadcast({line[: line.index("\t")]: line[:-1] for line in file})
    orders = spark.textFile(f"{folder}/orders").map(lambda line: line.split("\t", 1))
    return orders.map(lambda order: f"{users.value[order[0]]}\t{order[1]}")


def pagerank(spark: SparkContext, path: str) -> RDD[str]:
    """The links stay where they are, and each round's ranks are broadcast."""
    links = spark.textFile(path).map(str.split).cache()
    totals = None
    for _ in range(f.PAGERANK_ROUNDS):
        known = spark.broadcast(totals and totals.collectAsMap())

        def shares(row: list[str], known: Broadcast = known) -> Iterator[tuple[str, int]]:
            page, *targets = row
            rank = f.damped(known.value[page]) if known.value else f.FIRST_RANK
            return chain([(page, 0)], zip(targets, repeat(rank // len(targets))))

        totals = links.flatMap(shares).reduceByKey(add, PARTS)
    return totals.mapValues(f.damped).map(f.as_line)


if __name__ == "__main__":
    task, source, output = sys.argv[1:]
    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.python.worker.memory": "2g",  # Enough never to spill.
        "spark.hadoop.fs.local.block.size": str(128 << 20),
    }
    with SparkContext(f"local[{PARTS}]", task, conf=SparkConf().setAll(settings.items())) as spark:
        globals()[task](spark, source).saveAsTextFile(output)
