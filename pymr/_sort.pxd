from pymr._bytes cimport Buffer, Slice, u8, u32, u64
from pymr._runs cimport RunWriter
from pymr._stream cimport Entry, Pulse, Sink

# What is sorted in place of an entry.
cdef struct Slot:
    u64 word
    u32 offset
    unsigned short part
    u8 key_ends
    u8 repeats_key


cdef class KeyHash:
    cdef int hash(self, Slice key) except -1


cdef class Sorter(Sink):
    cdef Pulse pulse
    cdef object new_run, partitioner, sort_key
    cdef size_t memory, record_limit, parts, samples
    cdef Buffer arena, gathered
    cdef size_t count
    # What all the gathered keys start with, which the sort need not look at.
    cdef u8 shared[256]
    cdef size_t shared_size
    cdef readonly u64 spilled_records
    cdef readonly u64 spilled_bytes

    cdef int add_entry(self, const Entry* entry) except -1
    cdef int spill(self) except -1
    cdef int part_of(self, const Entry* entry) except -1
    cdef int write_slots(self, RunWriter run, const Slot* slots, size_t count) except -1


cdef class Merger:
    cdef list cursors
    cdef Py_ssize_t count
    cdef Buffer memory
    cdef u64* words
    cdef const Entry** entries
    cdef Py_ssize_t* losers
    cdef Py_ssize_t winner
    # The least entry, or NULL at the end. It is valid until `advance`.
    cdef const Entry* entry

    cdef int advance(self) except -1
    cdef int refill(self, Py_ssize_t source) except -1
    cdef bint breaks_tie(self, Py_ssize_t a, Py_ssize_t b) noexcept
    cdef Py_ssize_t play(self, Py_ssize_t node) noexcept
