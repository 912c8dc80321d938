from pymr._bytes cimport Buffer, Slice, u8
from pymr._stream cimport Sink


cdef class LineMapper:
    cdef Buffer value

    cdef int map_line(self, u8 tag, Slice line, Sink sink) except -1
