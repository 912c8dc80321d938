from pymr._bytes cimport Buffer, Slice

# One -k option. Fields and characters count from 1; a `last` of 0 means the end.
cdef struct Selection:
    size_t first
    size_t first_char
    size_t last
    size_t last_char
    bint numeric
    bint reverse


cdef class KeyFields:
    cdef bytes separator
    cdef tuple options
    cdef Buffer selections, order

    cdef Slice field(self, Slice key, size_t number) noexcept
    cdef Slice select(self, Slice key, const Selection* selection) noexcept
    cdef int write_key(self, Buffer* out, Slice key) except -1


cdef size_t find(Slice text, size_t start, Slice separator) noexcept nogil
cdef int read_text(Slice key, Buffer* spare, Slice* text) except -1
