"""What to compute: a job, or a chain of them."""

import enum
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, Final

from pymr._reducers import BuiltIn, Folding
from pymr.errors import UsageError
from pymr.formats import InputFormat, OutputFormat, Text
from pymr.job.calling import Function, check_arguments, check_plain, check_step
from pymr.job.filters import Filter
from pymr.limits import MAX_PARTS


class Partitioning(enum.Enum):
    BY_RANGE = "by_range"

    def __repr__(self) -> str:
        return "pymr.by_range"


#: A partitioner that gives one order across all the parts.
by_range: Final = Partitioning.BY_RANGE
_DEFAULT_FORMAT = Text()


@dataclass(frozen=True, kw_only=True)
class Job:
    """A MapReduce job. Paths and resources belong to a run; docs/writing-jobs.md has each field."""

    mapper: Function | Filter | Mapping[str, Function | None] | None = None
    combiner: Function | Filter | None = None
    reducer: Function | Filter | None = None
    reducers: int | None = None
    partitioner: Callable[[Any, int], int] | Partitioning | None = None
    sort_values: bool | Callable[[Any], Any] = False
    input_format: InputFormat | Mapping[str, InputFormat] = _DEFAULT_FORMAT
    output_format: OutputFormat = _DEFAULT_FORMAT
    name: str = ""

    def __post_init__(self) -> None:
        for field in ("mapper", "input_format"):
            if isinstance(given := getattr(self, field), Mapping):
                if not given or not all(isinstance(name, str) for name in given):
                    raise UsageError(f"a dict as {field} needs the inputs' names as its keys")
                object.__setattr__(self, field, MappingProxyType(dict(given)))
        self._check_steps()
        self._check_shuffle()
        self._check_formats()
        if not self.name:
            object.__setattr__(self, "name", self._derived_name())

    def _check_steps(self) -> None:
        for name in self.input_names or [None]:
            check_step("mapper", self.mapper_for(name))
        check_step("combiner", self.combiner)
        check_step("reducer", self.reducer)
        if _counts_values(self.combiner):
            raise UsageError(
                f"{self.combiner!r} cannot be a combiner, as its answers do not combine again. "
                f"Write reducer={self.combiner!r} alone: it combines by itself"
            )
        if isinstance(self.combiner, BuiltIn) and self.reducer is None:
            raise UsageError(
                f"a combiner alone answers once for each batch. Write: reducer={self.combiner!r}"
            )
        if isinstance(self.combiner, BuiltIn) and _counts_values(self.reducer):
            raise UsageError(
                f"{self.reducer!r} would count batches, not values: leave out the combiner"
            )

    def _check_shuffle(self) -> None:
        if self.reducers is not None and (
            type(self.reducers) is not int or not 0 <= self.reducers <= MAX_PARTS
        ):
            raise UsageError(f"reducers={self.reducers!r} must be from 0 to {MAX_PARTS:,}")
        for field in ("reducer", "combiner", "partitioner", "sort_values"):
            if self.is_map_only and getattr(self, field):
                raise UsageError(f"reducers=0 means map only: leave out {field}=, or reducers=0")
        if self.sort_values and self.combiner:
            raise UsageError("sort_values orders the values that a combiner would replace: use one")
        if self.sort_values not in (True, False, None):
            check_plain("sort_values", self.sort_values)
        if self.partitioner is not None and self.partitioner is not by_range:
            check_arguments("partitioner", self.partitioner, "key", "n")

    def _check_formats(self) -> None:
        for name in self.input_names or [None]:
            _check_format("input_format", self.format_for(name), InputFormat)
            if self.format_for(name) is not _DEFAULT_FORMAT:
                self.check_file_keys(name)
        _check_format("output_format", self.output_format, OutputFormat)

    def check_file_keys(self, input_name: str | None) -> None:
        """Refuse to shuffle a file's records by where they stand."""
        by_position = self.format_for(input_name).keyed_by_position
        if by_position and self.mapper_for(input_name) is None and not self.is_map_only:
            raise UsageError(
                "with no mapper, this job would shuffle records by their place in the file. Give "
                "it a mapper that yields (key, value), or input_format=pymr.formats.KeyValueText()"
            )

    def _derived_name(self) -> str:
        steps = (self.mapper, self.reducer)
        names = [getattr(step, "__name__", None) or getattr(step, "name", "") for step in steps]
        return "-".join(name for name in names if name.isidentifier()) or "job"

    @property
    def input_names(self) -> tuple[str, ...]:
        """The names that the job's inputs must have, if it names them."""
        lists = [each for each in (self.mapper, self.input_format) if isinstance(each, Mapping)]
        if len(lists) == 2 and not lists[1].keys() <= lists[0].keys():
            raise UsageError(f"input_format names {list(lists[1])}, but mapper {list(lists[0])}")
        return tuple(lists[0]) if lists else ()

    def mapper_for(self, input_name: str | None) -> Function | Filter | None:
        return self.mapper[input_name or ""] if isinstance(self.mapper, Mapping) else self.mapper

    def format_for(self, input_name: str | None) -> InputFormat:
        if isinstance(self.input_format, Mapping):
            return self.input_format.get(input_name or "", _DEFAULT_FORMAT)
        return self.input_format

    @property
    def is_map_only(self) -> bool:
        return self.reducers == 0

    @property
    def parts(self) -> int:
        return self.reducers or 1

    @property
    def can_cut_parts(self) -> bool:
        """A `Reducer` class must see all the keys of its part."""
        return not (isinstance(self.reducer, type | Filter) or self.output_format.needs_one_piece)

    @property
    def combines_by_itself(self) -> bool:
        return isinstance(self.reducer, BuiltIn) and not (self.combiner or self.sort_values)

    @property
    def stages(self) -> tuple["Job", ...]:
        return (self,)

    def then(self, following: "Job | Chain") -> "Chain":
        """A chain in which `following` gets this job's pairs, with their types."""
        return Chain(self.stages).then(following)


@dataclass(frozen=True)
class Chain:
    """Jobs that run one after another. `first.then(second)` makes one."""

    stages: tuple[Job, ...]

    @property
    def name(self) -> str:
        return " > ".join(stage.name for stage in self.stages)

    def then(self, following: "Job | Chain") -> "Chain":
        if not isinstance(following, Job | Chain):
            raise UsageError(f"then() takes a pymr.Job, not {following!r:.60}")
        before, after = self.stages[-1], following.stages[0]
        if before.output_format is not _DEFAULT_FORMAT or after.input_format is not _DEFAULT_FORMAT:
            raise UsageError(
                "pairs pass between chained jobs as they are: give input_format to the first job "
                "only, and output_format to the last"
            )
        if after.input_names:
            raise UsageError("only a chain's first job can have named inputs")
        return Chain(self.stages + following.stages)


def _counts_values(step: object) -> bool:
    return isinstance(step, BuiltIn) and step.folding in (Folding.BY_COUNT, Folding.BY_MEAN)


def _check_format(field: str, given: object, base: type) -> None:
    if isinstance(given, type) and issubclass(given, base):
        raise UsageError(f"call the format: {field}={given.__name__}()")
    if isinstance(given, InputFormat) and not isinstance(given, base):
        raise UsageError(
            f"{type(given).__name__} only reads. Write with Text, JsonLines, Parquet or Records"
        )
    if not isinstance(given, base):
        raise UsageError(f"{field}={given!r:.60} is not a pymr.formats.{base.__name__}")
