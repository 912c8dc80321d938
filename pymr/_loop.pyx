"""The record loop: call the user's function, and take what it emits. No other Python runs."""

cimport cython
from cpython.object cimport PyObject
from cpython.pystate cimport PyThreadState, PyThreadState_Get
from cpython.ref cimport Py_DECREF
from cpython.tuple cimport PyTuple_GET_ITEM, PyTuple_GET_SIZE

from pymr._bytes cimport (
    Buffer, Slice, add_overflows, contents, copy_padded, empty, i64, release
)
from pymr._groups cimport Groups, ValueIterator
from pymr._reducers cimport BuiltIn
from pymr._stream cimport (
    INPUT_OUTPUT, NOTE_SIZE, SHUFFLE, USER_CODE, Entry, Pulse, Reader, Sink, Vitals
)
from pymr._values cimport Codec, fits_word, skip_value, write_integer

import operator
import time

from pymr.errors import DataError, Error
from pymr.limits import MAX_COUNTERS, too_many_counters

cdef extern from "Python.h":
    PyObject* next_item "PyIter_Next" (object) except? NULL
    PyObject* cell_value "PyCell_GET" (object)
    bint is_function "PyFunction_Check" (object)
    bint is_generator "PyGen_CheckExact" (object)


@cython.final
cdef class Tally:
    cdef i64 small
    cdef object large
    cdef bint used


cdef class Context:
    """What a mapper, a combiner or a reducer can do and know, beside its arguments."""

    cdef Sink sink
    cdef Pulse pulse
    cdef object cache
    cdef dict tallies, tables
    cdef Py_ssize_t tally_count
    cdef list held_counts
    cdef PyThreadState* writer
    cdef object fault

    cdef readonly object params
    cdef object earlier_counters
    # What differs between the splits, tasks and jobs of a run, and the names of it that were read.
    cdef dict facts
    cdef set facts_read

    def __init__(
        self, Sink sink not None, Pulse pulse not None, *, params, counters, cache, **facts
    ):
        self.sink, self.pulse, self.cache = sink, pulse, cache
        self.params, self.earlier_counters, self.facts = params, counters, facts
        self.tallies, self.tables = {}, {}

    @property
    def counters(self):
        fact(self, "stage")
        return self.earlier_counters

    @property
    def task_id(self):
        return fact(self, "task_id")

    @property
    def partition(self):
        return fact(self, "partition")

    @property
    def input_path(self):
        return fact(self, "input_path")

    @property
    def input_name(self):
        return fact(self, "input_name")

    @property
    def input_root(self):
        return fact(self, "input_root")

    @property
    def split_start(self):
        return fact(self, "split_start")

    def write(self, key, value):
        """Emit a pair."""
        try:
            emit(self, key, value, PyThreadState_Get())
        except Exception as error:
            # Pairs may have been lost, so the task fails even if the caller swallows this.
            self.fault = error
            raise

    def count(self, name, n=1, group="User"):
        """Add `n` to a counter."""
        cdef Tally tally
        cdef i64 amount, total
        if type(n) is not int:
            n = operator.index(n)
        names = self.tallies.get(group)
        tally = None if names is None else <Tally> (<dict> names).get(name)
        if tally is None:
            tally = new_tally(self, group, name)
        self.pulse.vitals.ticks += 1
        if self.held_counts is not None:
            self.held_counts.append((name, n, group))
        elif fits_word(n, &amount) and not add_overflows(tally.small, amount, &total):
            tally.small = total
            tally.used = True
        else:
            tally.large += n
            tally.used = True

    def status(self, text):
        """Say what the task is doing. It is also a sign of life, which puts off the timeout."""
        self.pulse.status = str(text)

    def cached(self, load, *arguments):
        """The result of `load(*arguments)`, which is called once in each worker for each run."""
        if arguments or not is_function(load) or self.facts_read is not None:
            return self.cache(self, load, arguments)
        # The quick way, for a function that is met again. A lambda made for each record is not.
        found = self.tables.get(load)
        cells = load.__closure__ or ()
        if found is None or not still_hold(cells, (<tuple> found)[1]):
            if len(self.tables) > 64:
                self.tables.clear()
            table = self.cache(self, load, arguments)
            found = self.tables[load] = table, [variable_in(cell) for cell in cells]
        return (<tuple> found)[0]


cpdef object variable_in(object cell):
    """Its value, or the type of cells while it has none."""
    cdef PyObject* value = cell_value(cell)
    return type(cell) if value == NULL else <object> value


cdef bint still_hold(tuple cells, list values) except -1:
    cdef Py_ssize_t index
    for index in range(len(cells)):
        if variable_in(cells[index]) is not values[index]:
            return False
    return True


cpdef object fact(Context context, str name):
    if context.facts_read is not None:
        context.facts_read.add(name)
    return context.facts.get(name)


def watch_facts(Context context, load, tuple arguments):
    """The result of `load(*arguments)`, and the names of the facts that it read."""
    outer, read = context.facts_read, set()
    context.facts_read = read
    try:
        return load(*arguments), tuple(sorted(read))
    finally:
        context.facts_read = outer
        if outer is not None:
            outer.update(read)


cdef Tally new_tally(Context context, object group, object name):
    if not isinstance(name, str) or not isinstance(group, str):
        raise TypeError(f"a counter's name and group must be str, not {name!r:.60}, {group!r:.60}")
    if context.tally_count >= MAX_COUNTERS:
        raise too_many_counters()
    cdef Tally tally = Tally.__new__(Tally)
    tally.large = 0
    context.tally_count += 1
    context.tallies.setdefault(str.__str__(group), {})[str.__str__(name)] = tally
    return tally


def counts_of(Context context):
    """The user's counters, as (group, name, total)."""
    return [
        (group, name, (<Tally> tally).large + (<Tally> tally).small)
        for group, names in context.tallies.items()
        for name, tally in names.items()
        if (<Tally> tally).used
    ]


def enter_split(Context context, input_path, input_name, split_start):
    context.facts.update(input_path=input_path, input_name=input_name, split_start=split_start)
    context.tables.clear()


def redirect(Context context, Sink sink):
    """Send what is emitted from now on to `sink`, or with None, refuse it."""
    context.sink = sink


cdef int wait_for_turn(Context context) except -1:
    if context.writer == PyThreadState_Get():
        raise Error("a pair was emitted while another was being encoded")
    while context.writer != NULL:
        time.sleep(0.0001)
    return 0


cdef inline int emit(Context context, key, value, PyThreadState* thread) except -1:
    # The user's threads may all write, and a spill lets go of the GIL.
    if context.writer != NULL:
        wait_for_turn(context)
    if context.sink is None:
        raise Error("context.write was called after its task had ended")
    cdef Vitals* vitals = context.pulse.vitals
    context.writer = thread
    vitals.ticks += 1
    vitals.activity = context.sink.activity
    try:
        context.sink.put(key, value)
    finally:
        context.writer = NULL
    vitals.activity = USER_CODE
    return 0


cdef inline int emit_pair(Context context, object pair, PyThreadState* thread) except -1:
    if type(pair) is tuple and PyTuple_GET_SIZE(pair) == 2:
        return emit(
            context, <object> PyTuple_GET_ITEM(pair, 0), <object> PyTuple_GET_ITEM(pair, 1), thread
        )
    if isinstance(pair, (tuple, list)) and len(pair) == 2:
        return emit(context, pair[0], pair[1], thread)
    raise DataError(f"{pair!r:.80} was emitted, which is not a pair. Write: yield key, value")


# It has no sink, so it refuses every pair.
cdef Context ended = Context.__new__(Context)


@cython.final
cdef class Emitter:
    """What `pymr.tasks.yields` uses in place of each form of `yield`, until it is closed."""

    cdef Context context
    # Only the record loop calls the functions that hold this.
    cdef PyThreadState* thread

    def __init__(self, Context context not None):
        self.context, self.thread = context, PyThreadState_Get()

    def close(self):
        """Code holds this, and the garbage collector finds no cycle that passes through code."""
        self.context = ended

    def __setitem__(self, value, key):
        emit(self.context, key, value, self.thread)

    def write_pair(self, pair, /):
        emit_pair(self.context, pair, self.thread)

    def write_all(self, pairs, /):
        for pair in pairs:
            emit_pair(self.context, pair, self.thread)


cdef int check_result(object result) except -1:
    if isinstance(result, tuple) and result:
        raise DataError(
            f"the function returned {result!r:.80}. Write: yield key, value "
            "(or return a list of pairs)"
        )
    if isinstance(result, dict):
        raise DataError("the function returned a dict. Write: yield from result.items()")
    if isinstance(result, (str, bytes)) or not hasattr(result, "__iter__"):
        raise DataError(f"the function returned {result!r:.80}. Write: yield key, value")
    return 0


cdef int drain(Context context, object result) except -1:
    """Emit the pairs that a call returned."""
    cdef PyObject* item = NULL
    cdef PyThreadState* thread
    if result is not None:
        if not is_generator(result):
            if type(result) is not list:
                check_result(result)
            result = iter(result)
        thread = PyThreadState_Get()
        try:
            while (item := next_item(result)) != NULL:
                try:
                    emit_pair(context, <object> item, thread)
                finally:
                    Py_DECREF(<object> item)
        except Exception as error:
            # A paused generator is on no stack, so its frame is not in the traceback.
            if getattr(result, "gi_frame", None) and not hasattr(error, "emitter"):
                error.emitter = result
            raise
    if context.fault is not None:
        fault, context.fault = context.fault, None
        raise fault
    return 0


cdef inline int call(Context context, function, bint pass_context, key, value) except -1:
    context.pulse.vitals.ticks += 1
    context.pulse.vitals.activity = USER_CODE
    if function is None:
        return emit(context, key, value, PyThreadState_Get())
    return drain(context, function(key, value, context) if pass_context else function(key, value))


def call_hook(Context context, hook):
    """Run a `setup` or a `cleanup`, which may emit."""
    context.pulse.tick(USER_CODE)
    drain(context, hook(context))


@cython.final
cdef class IteratorReader(Reader):
    cdef object pairs

    def __init__(self, pairs):
        self.pairs = iter(pairs)

    cdef bint advance(self) except -1:
        for self.key, self.value in self.pairs:
            return True
        return False


cdef Reader as_reader(object records):
    return records if isinstance(records, Reader) else IteratorReader(records)


def map_records(Context context, records, function, bint pass_context):
    """Map every record, and return their number. A `function` of None is the identity."""
    cdef Reader reader = as_reader(records)
    cdef Vitals* vitals = context.pulse.vitals
    vitals.activity = SHUFFLE
    cdef i64 count = reader.pump(function, context.sink)
    if count >= 0:
        return count
    count = 0
    while reader.advance():
        if vitals.abort:
            context.pulse.wants_stop()
        call(context, function, pass_context, reader.key, reader.value)
        vitals.activity = INPUT_OUTPUT
        count += 1
    return count


@cython.final
cdef class HeldPairs(Sink):
    """Keeps copies of one record's pairs until the record is known to be good."""

    cdef Sink target

    cdef int put(self, object key, object value) except -1:
        self.target.check(key, value)
        self.codec.write(&self.staged, key)
        return self.codec.write(&self.staged, value)


def map_records_skipping(Context context, records, function, bint pass_context, Codec codec, skip):
    """As `map_records`, but a record that raises emits and counts nothing, and goes to `skip`."""
    cdef Reader reader = as_reader(records)
    cdef Sink sink = context.sink
    cdef HeldPairs held = HeldPairs(codec)
    cdef Slice unread
    cdef i64 count = 0
    held.target = sink
    while reader.advance():
        context.pulse.wants_stop()
        empty(&held.staged)
        context.sink = held
        context.held_counts = counts = []
        try:
            call(context, function, pass_context, reader.key, reader.value)
        except Exception as error:
            context.fault = None
            skip(error)
            continue
        finally:
            context.sink, context.held_counts = sink, None
        unread = contents(&held.staged)
        while unread.size:
            key = codec.read(&unread)
            emit(context, key, codec.read(&unread), PyThreadState_Get())
        for arguments in counts:
            context.count(*arguments)
        count += 1
    return count


def reduce_groups(Context context, Groups groups, function, bint pass_context, check_key=None):
    """Reduce every group. A `function` of None is the identity; `check_key` sees each key."""
    cdef Vitals* vitals = context.pulse.vitals
    while groups.advance():
        if check_key is not None:
            check_key(groups.key())
        if function is None:
            copy_group(groups, context.sink)
            continue
        # Should the worker die, its scheduler can name the key.
        vitals.key_size = min(groups.group.key.size, <size_t> NOTE_SIZE)
        copy_padded(vitals.key, groups.group.key.data, vitals.key_size)
        call(context, function, pass_context, groups.key(), groups.values())
    vitals.key_size = 0


cdef int copy_group(Groups groups, Sink sink) except -1:
    cdef Entry pair = groups.group
    cdef ValueIterator values
    groups.pulse.vitals.activity = sink.activity
    if pair.count == 1:
        return sink.put_entry(&pair)
    pair.count = 1
    values = iter(groups.values())
    while values.has_more():
        pair.values.data = values.unread.data
        skip_value(&values.unread)
        pair.values.size = values.unread.data - pair.values.data
        sink.put_entry(&pair)
    return 0


def finish_groups(Context context, Groups groups, BuiltIn built_in, bint combined, check_key=None):
    """Reduce every group with a built-in, without decoding its key."""
    cdef Buffer answer = Buffer(NULL, 0, 0)
    cdef Entry pair
    cdef i64 number
    try:
        while groups.advance():
            if check_key is not None:
                check_key(groups.key())
            pair = groups.group
            empty(&answer)
            if groups.chunks is None and built_in.finish_integers(pair.values, combined, &number):
                write_integer(&answer, number)
            else:
                groups.codec.write(&answer, built_in.finish(groups.values(), combined))
            pair.values, pair.count = contents(&answer), 1
            context.pulse.vitals.activity = context.sink.activity
            context.sink.put_entry(&pair)
    finally:
        release(&answer)
