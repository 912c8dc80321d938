from pymr._bytes cimport Buffer, Slice, i64, u8, u32, u64
from pymr._reducers cimport ExactSum
from pymr._sort cimport Sorter
from pymr._stream cimport Entry, Sink

cdef enum:
    BATCH = 128

cdef union Amount:
    i64 integer
    ExactSum real

# A distinct key. Rows stand in the order in which their keys were first seen.
cdef struct Row:
    # A short key itself, with its size in the last byte; or a long one's hash and place.
    u64 first_word
    u64 second_word
    Amount amount
    u32 count
    # The place of the key's original, shifted left by two, and what `amount` holds.
    u32 original_and_state

# A pair that waits for its row.
cdef struct Waiting:
    u64 first_word
    u64 second_word
    u32 hash
    u32 row
    u32 offset
    u32 key_size
    u32 original_size
    u32 value_size
    i64 number


cdef class Table(Sink):
    cdef Sorter sorter
    cdef size_t memory
    cdef u64 seed
    cdef Buffer slots, rows, long_keys, queued
    cdef u32 row_count, mask
    cdef Waiting waiting[BATCH]
    cdef size_t waiting_count, queued_size

    cdef int enqueue(self, size_t key_size, size_t original_size, i64 number) except -1
    cdef int find_rows(self) except -1
    cdef int add_row(self, const Waiting* pair) except -1
    cdef int resize(self, size_t slots) except -1
    cdef int process(self) except -1
    cdef void describe(self, const Row* row, Entry* entry) noexcept
    cdef size_t used(self) noexcept
    cdef int absorb(self) except -1
    cdef int drain(self) except -1
    cdef int clear(self) except -1
