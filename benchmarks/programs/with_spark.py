"""The tasks on PySpark's RDDs."""

import os
import sys
from collections import Counter
from collections.abc import Iterator
from operator import add

from pyspark import RDD, SparkConf, SparkContext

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
    users, orders = (
        spark.textFile(f"{folder}/{name}").map(lambda line: line.split("\t", 1))
        for name in ("users", "orders")
    )
    return users.join(orders, PARTS).map(lambda row: f"{row[0]}\t{row[1][0]}\t{row[1][1]}")


def pagerank(spark: SparkContext, path: str) -> RDD[str]:
    rounds = spark.textFile(path).map(lambda line: (0, line))
    for mapper, reducer in f.PAGERANK:
        groups = rounds.flatMap(lambda pair, mapper=mapper: mapper(*pair)).groupByKey(PARTS)
        rounds = groups.flatMap(lambda group, reducer=reducer: reducer(*group))
    return rounds.map(f.as_line)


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
