"""The cases of the wide table."""

import functools
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import pymr
from benchmarks.formats import SINKS, SLOW_CODECS, SOURCES
from benchmarks.wide import functions as f

Stage = dict[str, Any]


@dataclass(frozen=True)
class Case:
    stages: list[Stage]
    source: str = "text"
    sink: str = ""
    size: float = 1
    #: Plain functions that do the same work, where the floor cannot run the stages themselves.
    floor: list[Stage] | None = None
    as_items: bool = False
    tight_memory: bool = False

    def job(self) -> pymr.Job:
        stages = [dict(stage) for stage in self.stages]
        if not self.as_items:
            stages[0]["input_format"] = SOURCES[self.source].format()
        if self.sink:
            stages[-1]["output_format"] = SINKS[self.sink][0]()
        return functools.reduce(pymr.Job.then, [pymr.Job(**stage) for stage in stages])


def job(mapper: Any, reducer: Any = None, **rest: Any) -> list[Stage]:
    return [{"mapper": mapper, "reducer": reducer, **rest}]


_WORD_OF = {
    "key_value": f.word_of_rest,
    "records": f.word_of_rest,
    "bytes": f.word_of_bytes,
    "csv": f.word_of_row,
    "json": f.word_of_row,
    "parquet": f.word_of_row,
    "whole_files": f.size_of_file,
}

CASES = {
    "int_keys": Case(job(f.int_key, pymr.sum)),
    "float_keys": Case(job(f.float_key, pymr.sum)),
    "tuple_keys": Case(job(f.tuple_key, pymr.sum)),
    "non_ascii_keys": Case(job(f.non_ascii_key, pymr.sum)),
    "shared_prefix_keys": Case(job(f.url_key, f.add)),
    "descending_keys": Case(job(f.descending_key)),
    "tuple_values": Case(job(f.tuple_value, f.length)),
    "named_tuple_values": Case(job(f.named_tuple_value, f.length)),
    "dict_values": Case(job(f.dict_value, f.length)),
    "dataclass_values": Case(job(f.dataclass_value, f.length), size=0.25),
    "large_values": Case(job(f.large_value, f.length), size=0.01),
    "yield_pairs": Case(job(f.amount, f.add)),
    "return_list": Case(job(f.amount_in_list, f.add)),
    "context_write": Case(job(f.amount_written, f.add_written)),
    "context_count": Case(job(f.amount_counted, f.add)),
    "classes": Case(job(f.Amounts, f.Totals), floor=job(f.amount_written, f.add_written)),
    **{
        f"builtin_{name}": Case(job(f.amount, getattr(pymr, name)))
        for name in ("sum", "min", "max", "count", "mean")
    },
    "builtin_top": Case(job(f.amount, pymr.top(3))),
    "builtin_top_by_key": Case(job(f.tuple_value, pymr.top(3, key=itemgetter(0)))),
    "sort_values": Case(job(f.tuple_value, f.length, sort_values=True)),
    "sort_values_by_key": Case(job(f.tuple_value, f.length, sort_values=itemgetter(1))),
    "chain": Case(job(f.amount) + job(f.swap, f.length) + job(f.swap, pymr.count)),
    "map_only": Case(job(f.user_and_url, reducers=0)),
    "reducers_200": Case(job(f.amount, f.add, reducers=200)),
    "by_range": Case(job(f.amount, f.add, reducers=8, partitioner=pymr.by_range)),
    "own_partitioner": Case(job(f.word_key, f.add, reducers=4, partitioner=f.by_length)),
    "skew": Case(job(f.skewed_key, f.add)),
    "combiner": Case(job(f.word_key, f.add, combiner=f.add)),
    "distinct_keys_combiner": Case(job(f.distinct_key, f.add, combiner=f.add)),
    "distinct_keys_sum": Case(job(f.distinct_key, pymr.sum)),
    "items": Case(job(f.word_key, pymr.sum), as_items=True),
    "tenth_of_memory": Case(job(f.whole_line, f.length), size=2, tight_memory=True),
    **{
        f"read_{source}": Case(job(_WORD_OF.get(source, f.word_key), pymr.sum), source)
        for source in SOURCES
    },
    **{
        f"write_{sink}": Case(
            job(f.user_and_url), sink=sink, size=0.1 if sink in SLOW_CODECS else 1
        )
        for sink in SINKS
    },
}
