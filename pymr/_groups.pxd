from pymr._bytes cimport Buffer, Slice, u64
from pymr._stream cimport Entry, Pulse
from pymr._values cimport Codec


cdef class Groups:
    cdef Codec codec
    cdef Pulse pulse
    # The current key and the count of its values. `group.values` is the last of them; a large
    # group has `chunks` before it.
    cdef Entry group
    cdef list chunks
    cdef u64 generation
    cdef object decoded_key
    cdef bint in_group

    cdef bint advance(self) except -1
    cdef bytes load_chunk(self, Py_ssize_t number)
    cdef object key(self)
    cdef Values values(self)
    cdef void leave(self) noexcept


cdef class Values:
    cdef Groups groups
    cdef u64 generation

    cdef int check(self) except -1


cdef class ValueIterator:
    cdef Values values
    cdef Slice unread
    cdef bytes chunk
    cdef Py_ssize_t next_chunk

    cdef bint has_more(self) except -1
