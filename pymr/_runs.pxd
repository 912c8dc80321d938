from pymr._bytes cimport Buffer, Slice, u8, u64
from pymr._stream cimport Entry


cdef class RunWriter:
    cdef object stream
    cdef size_t block_size
    cdef Buffer pending
    cdef size_t block_start
    cdef list keys, sizes, checksums, segment_ends
    cdef readonly u64 records
    cdef readonly u64 size

    cdef int add(self, const Entry* entry) except -1
    cdef int seal_block(self) except -1
    cdef int flush(self) except -1


cdef class Cursor:
    cdef readonly object segment
    cdef bytes low, high
    cdef Py_ssize_t block, end_block, first_edge_block
    cdef u64 offset
    cdef bint near_low, near_high
    cdef Buffer chunk
    cdef const u8* next
    cdef const u8* end
    cdef Entry entry
    cdef readonly u64 bytes_read

    cdef bint advance(self) except -1
    cdef bint load(self) except -1
