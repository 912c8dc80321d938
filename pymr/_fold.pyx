"""Map-side combining: numbers fold as they arrive, and anything else is grouped for a call."""

cimport cython
from libc.string cimport memcpy

from pymr._bytes cimport (
    Buffer, Slice, add_overflows, append_byte, append_padded, character_count, contents,
    copy_padded, empty, equal_padded, get_varint, i64, is_ascii_str, prefetch, put_varint,
    release, reserve, room, short_str, short_text, span, u8, u32, u64
)
from pymr._groups cimport Groups
from pymr._keys cimport STR, write_key, write_string_key
from pymr._reducers cimport BY_COUNT, BY_MEAN, ExactSum, add_exactly, check_addable
from pymr._sort cimport Sorter
from pymr._stream cimport Entry, Sink
from pymr._table cimport LONGEST_INLINE_TEXT, Row, Table, Waiting, enqueue, stage_short_text
from pymr._values cimport (
    FIXARRAY, FLOAT64, fits_word, integer_size, python_number, write_emitted, write_integer,
    write_real
)

from pymr.errors import DataError

# The state of a row whose amount is a float.
cdef enum:
    A_REAL = 1


cdef inline int stage(Table table, object key) except -1:
    table.queued.size = table.queued_size
    cdef size_t size
    if is_ascii_str(key):
        size = character_count(key)
        if size <= LONGEST_INLINE_TEXT and stage_short_text(table, STR, short_str(key, size), size):
            return 0
    return table.stage_key(key)


cdef inline bint is_exact_as_real(i64 number) noexcept nogil:
    return number >> 53 == 0 or number >> 53 == -1


@cython.final
cdef class FoldTable(Table):
    """Folds for `sum`, `count` and `mean`.

    A row that cannot take a number exactly passes its total on and starts again, and other
    values pass on as they are. The reducer adds up whatever reaches it, so nothing is rounded.
    """

    cdef int folding
    cdef Buffer terms
    # The low half of each row's exact sum, kept apart so that integers need not carry it.
    cdef Buffer lows

    def __init__(self, Sorter sorter, size_t memory, int folding):
        super().__init__(sorter, memory)
        self.folding = folding

    def __dealloc__(self):
        release(&self.terms)
        release(&self.lows)

    cdef int put(self, object key, object value) except -1:
        # A pair whose value takes no bytes has an integer; one whose value is a bare FLOAT64
        # tag has a float's bits.
        cdef i64 number = 1
        cdef double real
        cdef u64 bytes_before = self.bytes
        stage(self, key)
        if self.folding == BY_COUNT:
            self.bytes += 1
        elif isinstance(value, int) and fits_word(value, &number):
            self.bytes += integer_size(number)
        elif isinstance(value, float):
            real = value
            memcpy(&number, &real, 8)
            append_byte(&self.queued, FLOAT64)
            self.bytes += 8
        elif (exact := python_number(value)) is not value:
            self.bytes = bytes_before
            return self.put(key, exact)
        else:
            check_addable(value)
            self.codec.write_unordered(&self.queued, value)
        return enqueue(self, number)

    cdef int check(self, object key, object value) except -1:
        if self.folding != BY_COUNT:
            check_addable(value)
        return Table.check(self, key, value)

    cdef int put_text(self, u8 tag, Slice key, Slice value) except -1:
        if self.folding != BY_COUNT and value.data[0] >= 0x80:
            return Sink.put_text(self, tag, key, value)
        if key.size > LONGEST_INLINE_TEXT or not stage_short_text(
            self, tag, short_text(key.data, key.size), key.size
        ):
            write_string_key(&self.queued, tag, key)
            self.stage_encoded(self.queued.size - self.queued_size)
        self.bytes += 1
        return enqueue(self, 1 if self.folding == BY_COUNT else value.data[0])

    cdef int absorb(self) except -1:
        cdef Row* rows = self.rows
        cdef Row* row
        cdef Waiting* pair
        cdef size_t index
        cdef i64 total
        if self.lows.capacity:
            for index in range(self.waiting_count):
                prefetch(<double*> self.lows.data + self.waiting[index].row)
        for index in range(self.waiting_count):
            pair = &self.waiting[index]
            row = &rows[pair.row]
            if (
                pair.value_size
                or row.original_and_state & A_REAL
                or row.count == <u32> -1
                or add_overflows(row.amount.integer, pair.number, &total)
            ):
                self.absorb_other(row, pair)
            else:
                row.amount.integer = total
                row.count += 1
        return 0

    cdef bint add_real(self, Row* row, double number) except -1:
        """Returns False, and changes nothing, if the row cannot hold the sum exactly."""
        cdef ExactSum total
        cdef size_t index = row - self.rows
        if row.original_and_state & A_REAL:
            total = ExactSum(row.amount.real, (<double*> self.lows.data)[index])
        elif is_exact_as_real(row.amount.integer):
            total = ExactSum(<double> row.amount.integer, 0)
            room(&self.lows, 8 * self.row_count)
        else:
            return False
        if row.count == <u32> -1 or not add_exactly(&total, number):
            return False
        row.amount.real, (<double*> self.lows.data)[index] = total.high, total.low
        row.original_and_state |= A_REAL
        row.count += 1
        return True

    cdef int absorb_other(self, Row* row, const Waiting* pair) except -1:
        cdef const u8* value = self.queued.data + pair.offset + pair.key_size + pair.original_size
        cdef bint is_real = pair.value_size == 1 and value[0] == FLOAT64
        cdef double real
        memcpy(&real, &pair.number, 8)
        if not pair.value_size:
            if row.original_and_state & A_REAL and is_exact_as_real(pair.number):
                if self.add_real(row, <double> pair.number):
                    return 0
            self.pass_total(row)
            row.amount.integer, row.count = pair.number, 1
            return 0
        if is_real:
            if self.add_real(row, real):
                return 0
            self.pass_total(row)
            if self.add_real(row, real):
                return 0
        self.begin_terms(1, 1)
        if is_real:
            write_real(&self.terms, real)
        else:
            append_padded(&self.terms, span(value, pair.value_size))
        return self.pass_terms(row, 1)

    cdef int begin_terms(self, u32 count, int terms) except -1:
        empty(&self.terms)
        if self.folding == BY_MEAN:
            append_byte(&self.terms, FIXARRAY + 1 + terms)
            write_integer(&self.terms, count)
        return 0

    cdef int pass_terms(self, const Row* row, int terms) except -1:
        cdef Entry entry
        self.describe(row, &entry)
        entry.values = contents(&self.terms)
        entry.count = 1 if self.folding == BY_MEAN else terms
        return self.sorter.put_entry(&entry)

    cdef int pass_total(self, Row* row) except -1:
        if not row.count:
            return 0
        cdef bint is_real = row.original_and_state & A_REAL
        cdef double low = (<double*> self.lows.data)[row - self.rows] if is_real else 0
        cdef int terms = 2 if low != 0 else 1
        self.begin_terms(row.count, terms)
        if is_real:
            write_real(&self.terms, row.amount.real)
        else:
            write_integer(&self.terms, row.amount.integer)
        if terms == 2:
            write_real(&self.terms, low)
        row.amount.integer = 0
        row.original_and_state &= ~A_REAL
        row.count = 0
        return self.pass_terms(row, terms)

    cdef size_t used(self) noexcept:
        return Table.used(self) + self.lows.capacity

    cdef int drain(self) except -1:
        cdef size_t index
        for index in range(self.row_count):
            self.pass_total(self.rows + index)
        release(&self.lows)
        return self.clear()


@cython.final
cdef class GroupTable(Table):
    """Groups a batch by key, and calls `combine(groups, sink)` to pass it to the sorter."""

    cdef object combine
    # Each pair's row, then its value's size and bytes, in input order.
    cdef Buffer log
    cdef size_t value_bytes
    cdef bint holds_whole_files, between_files

    def __init__(self, Sorter sorter, size_t memory, combine):
        super().__init__(sorter, memory)
        self.combine = combine
        self.holds_whole_files = True
        reserve(&self.log, memory)

    def __dealloc__(self):
        release(&self.log)

    cdef int put(self, object key, object value) except -1:
        stage(self, key)
        write_emitted(&self.queued, value, self.codec)
        return enqueue(self, 0)

    cdef int absorb(self) except -1:
        cdef u8* target = room(&self.log, self.queued_size + 9 * self.waiting_count)
        cdef Row* row
        cdef Waiting* pair
        cdef size_t index
        for index in range(self.waiting_count):
            pair = &self.waiting[index]
            row = self.rows + pair.row
            row.count += 1
            row.amount.integer += pair.value_size
            self.value_bytes += pair.value_size
            memcpy(target, &pair.row, 4)
            target = put_varint(target + 4, pair.value_size)
            copy_padded(
                target,
                self.queued.data + pair.offset + pair.key_size + pair.original_size,
                pair.value_size,
            )
            target += pair.value_size
        self.log.size = target - self.log.data
        return 0

    cdef size_t used(self) noexcept:
        return Table.used(self) + self.log.size + self.value_bytes + 4 * self.row_count

    cdef int drain(self) except -1:
        cdef TableGroups groups
        if self.row_count:
            groups = TableGroups(self)
            whole = self.holds_whole_files and self.between_files
            try:
                self.combine(groups, CombinerOutput(self.sorter, groups, whole))
            finally:
                groups.close()
        self.holds_whole_files = self.between_files
        self.log.size = self.value_bytes = 0
        reserve(&self.log, 0)
        reserve(&self.log, self.memory)
        return self.clear()

    def end_split(self, bint is_whole_file):
        """Drains between files when it can, so that a batch holds each file whole."""
        self.between_files = True
        self.holds_whole_files &= is_whole_file
        self.process()
        if not self.holds_whole_files or 2 * self.used() > self.memory:
            self.drain()
        self.between_files = False

    def finish(self):
        self.between_files = True
        super().finish()


@cython.final
cdef class TableGroups(Groups):
    """A batch's groups, in the order in which their keys were first emitted."""

    cdef GroupTable table
    cdef Buffer sorted_values, ends
    cdef u32 next_row

    def __init__(self, GroupTable table not None):
        self.table, self.codec, self.pulse = table, table.codec, table.sorter.pulse
        cdef u32* ends = <u32*> room(&self.ends, 4 * table.row_count)
        cdef u8* values = room(&self.sorted_values, table.value_bytes)
        cdef const u8* source = table.log.data
        cdef u32 row, start = 0
        cdef u64 size
        for row in range(table.row_count):
            ends[row] = start
            start += table.rows[row].amount.integer
        while source < table.log.data + table.log.size:
            memcpy(&row, source, 4)
            source = get_varint(source + 4, &size)
            if size == 1:
                values[ends[row]] = source[0]
            else:
                memcpy(values + ends[row], source, size)
            ends[row] += size
            source += size

    def __dealloc__(self):
        release(&self.sorted_values)
        release(&self.ends)

    cdef bint advance(self) except -1:
        self.leave()
        if self.next_row == self.table.row_count:
            return False
        cdef Row* row = self.table.rows + self.next_row
        cdef u32 end = (<u32*> self.ends.data)[self.next_row]
        self.table.describe(row, &self.group)
        self.group.count = row.count
        self.group.values.size = row.amount.integer
        self.group.values.data = self.sorted_values.data + end - row.amount.integer
        self.next_row += 1
        self.pulse.vitals.ticks += 1
        self.in_group = True
        return True

    def close(self):
        self.leave()
        release(&self.sorted_values)


class KeyChanged(DataError):
    """A combiner changed a key in a batch that held only part of a file."""


@cython.final
cdef class CombinerOutput(Sink):
    cdef Sorter sorter
    cdef Groups groups
    cdef bint may_change_keys

    def __init__(self, Sorter sorter, Groups groups, bint may_change_keys):
        super().__init__(sorter.codec)
        self.activity = sorter.activity
        self.sorter, self.groups, self.may_change_keys = sorter, groups, may_change_keys

    cdef bint is_current(self, object key) except -1:
        if not self.groups.in_group:
            return False
        if key is self.groups.decoded_key:
            return True
        write_key(&self.staged, key, 0)
        # The combiner sees a key without its `desc` marks, so equality is the second test.
        return (
            equal_padded(contents(&self.staged), self.groups.group.key)
            or key == self.groups.decoded_key
        )

    cdef int put(self, object key, object value) except -1:
        cdef Entry entry = self.groups.group
        empty(&self.staged)
        if self.is_current(key):
            self.staged.size = 0
            self.codec.write(&self.staged, value)
            entry.values = contents(&self.staged)
            entry.count = 1
            return self.sorter.put_entry(&entry)
        if not self.may_change_keys:
            raise KeyChanged(
                f"the combiner changed the key to {key!r:.80}, but its batch held only part of a "
                "file, so the answer would depend on the batching. Make the combiner the reducer "
                "of a first job, and chain the rest with first.then(second)"
            )
        return self.sorter.put(key, value)
