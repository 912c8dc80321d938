from pymr._bytes cimport Buffer, ShortText, Slice, bytes_below, i64, u8, u32, u64
from pymr._sort cimport Sorter
from pymr._stream cimport Entry, Sink

cdef enum:
    BATCH = 128
    LONGEST_INLINE_KEY = 15
    # What is left of that beside a string's tag and terminator.
    LONGEST_INLINE_TEXT = 13

cdef union Amount:
    i64 integer
    double real

# A distinct key, in half a cache line. Rows stand in the order in which keys were first seen.
cdef struct Row:
    # A short key itself, with its size in the last byte; or a long one's hash and place.
    u64 first_word
    u64 second_word
    Amount amount
    u32 count
    # The place of the key's original, shifted left by two, and what `amount` holds.
    u32 original_and_state

# A pair that waits for its row. What its words do not hold is in the table's `queued` buffer.
cdef struct Waiting:
    u64 first_word
    u64 second_word
    i64 number
    u32 hash
    u32 row
    u32 key_size
    u32 original_size
    u32 offset
    u32 value_size


cdef class Table(Sink):
    cdef Sorter sorter
    cdef size_t memory
    cdef u64 seed
    cdef Buffer slots, row_memory, long_keys, queued
    cdef Row* rows
    cdef u32 row_count, mask
    cdef Waiting waiting[BATCH]
    cdef size_t waiting_count, queued_size

    cdef int stage_key(self, object key) except -1
    cdef int stage_encoded(self, size_t key_size) except -1
    cdef int find_rows(self) except -1
    cdef u32 find_row(self, const Waiting* pair) except? 0
    cdef int add_row(self, const Waiting* pair) except -1
    cdef int resize(self, size_t slots) except -1
    cdef int process(self) except -1
    cdef void describe(self, const Row* row, Entry* entry) noexcept
    cdef size_t used(self) noexcept
    cdef int absorb(self) except -1
    cdef int drain(self) except -1
    cdef int clear(self) except -1


cdef inline void stage_words(Table table, u64 first, u64 second) noexcept:
    cdef Waiting* pair = &table.waiting[table.waiting_count]
    pair.first_word, pair.second_word = first, second


cdef inline bint stage_short_text(Table table, u8 tag, ShortText text, size_t size) noexcept:
    """Encode a short string key in registers. Returns False if it needs escapes."""
    if bytes_below(text.low | text.low_padding, 2) | bytes_below(text.high | text.high_padding, 2):
        return False
    cdef u64 second = text.high << 8 | text.low >> 56 | (<u64> size + 2) << 56
    stage_words(table, text.low << 8 | tag, second)
    table.waiting[table.waiting_count].key_size = 0
    table.waiting[table.waiting_count].original_size = 0
    table.bytes += size + 2
    return True


cdef inline int enqueue(Table table, i64 number) except -1:
    """Queue the staged key with a number, and with any value written to `queued` since."""
    cdef Waiting* pair = &table.waiting[table.waiting_count]
    pair.offset = table.queued_size
    pair.value_size = table.queued.size - table.queued_size - pair.key_size - pair.original_size
    pair.number = number
    table.queued_size = table.queued.size
    table.waiting_count += 1
    return table.process() if table.waiting_count == BATCH or table.queued_size > 65536 else 0
