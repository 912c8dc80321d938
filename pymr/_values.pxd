from cpython.long cimport PyLong_AsLongLongAndOverflow

from pymr._bytes cimport (
    Buffer, Slice, append_byte, append_number, ascii_of, i64, is_ascii_str, is_small_int,
    small_int_value, take, take_number, u8, u64
)

# MessagePack's type bytes.
cdef enum:
    FIXMAP = 0x80
    FIXARRAY = 0x90
    FIXSTR = 0xA0
    NIL = 0xC0
    FALSE = 0xC2
    TRUE = 0xC3
    BIN8 = 0xC4
    EXT8 = 0xC7
    EXT32 = 0xC9
    FLOAT64 = 0xCB
    UINT8 = 0xCC
    UINT64 = 0xCF
    INT8 = 0xD0
    INT64 = 0xD3
    FIXEXT1 = 0xD4
    STR8 = 0xD9
    ARRAY16 = 0xDC
    MAP16 = 0xDE
    NEGATIVE_FIXINT = 0xE0

# What a type byte announces.
cdef enum Kind:
    NOTHING
    BOOLEAN
    INTEGER
    LARGE_UNSIGNED
    REAL
    STRING
    BINARY
    ARRAY
    MAP
    EXTENSION

cdef struct Header:
    Kind kind
    # A scalar's bits, or the length of anything else.
    u64 number


cdef class Desc:
    cdef readonly object value


cdef class Codec:
    cdef readonly object dumps
    cdef bint keeps_desc, dropped_desc
    cdef dict layouts
    cdef dict makers

    cdef int write(self, Buffer* out, object value) except -1
    cdef int write_unordered(self, Buffer* out, object value) except -1
    cdef int write_nested(self, Buffer* out, object value, int depth) except -1
    cdef int write_other(self, Buffer* out, object value, int depth) except -1
    cdef int write_pickle(self, Buffer* out, object value) except -1
    cdef object read(self, Slice* source)
    cdef object read_nested(self, Slice* source, int depth)
    cdef object read_extension(self, int code, Slice body, int depth)


cdef int write_real(Buffer* out, double number) except -1
cdef int write_text(Buffer* out, Kind kind, Slice text) except -1
cdef int skip_value(Slice* source) except -1
cdef object python_number(object value)
cdef int check_depth(int depth) except -1
cdef object plain(object value, int depth)


cdef inline bint fits_word(object integer, i64* result) except -1:
    cdef int overflow
    if is_small_int(integer):
        result[0] = small_int_value(integer)
        return True
    result[0] = PyLong_AsLongLongAndOverflow(integer, &overflow)
    return not overflow


cdef inline int width_code(i64 number) noexcept nogil:
    """0 to 3, for an integer that needs 1, 2, 4 or 8 bytes after its type byte."""
    if number >= 0:
        return (number > 0xFF) + (number > 0xFFFF) + (number >> 32 != 0)
    return (number < -0x80) + (number < -0x8000) + (number >> 31 != -1)


cdef inline size_t integer_size(i64 number) noexcept nogil:
    return 1 if -32 <= number < 128 else 1 + (1 << width_code(number))


cdef inline int write_integer(Buffer* out, i64 number) except -1:
    if -32 <= number < 128:
        return append_byte(out, <u8> number)
    cdef int code = width_code(number)
    return append_number(out, (UINT8 if number >= 0 else INT8) + code, number, 1 << code)


cdef inline int write_emitted(Buffer* out, object value, Codec codec) except -1:
    """`codec.write_unordered`, with no call for the commonest values."""
    if type(value) is int and is_small_int(value):
        return write_integer(out, small_int_value(value))
    if is_ascii_str(value):
        return write_text(out, STRING, ascii_of(value))
    return codec.write_unordered(out, value)


cdef inline int read_header(Slice* source, Header* header) except -1:
    cdef u8 tag = take(source, 1)[0]
    cdef int spare_bits
    if tag < FIXMAP or tag >= NEGATIVE_FIXINT:
        header[0] = Header(INTEGER, <u64> <i64> <signed char> tag)
    elif tag < FIXSTR:
        header[0] = Header(MAP if tag < FIXARRAY else ARRAY, tag & 15)
    elif tag < NIL:
        header[0] = Header(STRING, tag & 31)
    elif UINT8 <= tag <= UINT64:
        header.number = take_number(source, 1 << (tag - UINT8))
        header.kind = LARGE_UNSIGNED if header.number >> 63 else INTEGER
    elif STR8 <= tag < ARRAY16:
        header[0] = Header(STRING, take_number(source, 1 << (tag - STR8)))
    elif tag == FLOAT64:
        header[0] = Header(REAL, take_number(source, 8))
    elif tag == NIL:
        header[0] = Header(NOTHING, 0)
    elif tag == FALSE or tag == TRUE:
        header[0] = Header(BOOLEAN, tag == TRUE)
    elif INT8 <= tag <= INT64:
        spare_bits = 64 - (8 << (tag - INT8))
        header.number = take_number(source, 1 << (tag - INT8)) << spare_bits
        header[0] = Header(INTEGER, <u64> ((<i64> header.number) >> spare_bits))
    elif BIN8 <= tag < EXT8:
        header[0] = Header(BINARY, take_number(source, 1 << (tag - BIN8)))
    elif EXT8 <= tag <= EXT32:
        header[0] = Header(EXTENSION, 1 + take_number(source, 1 << (tag - EXT8)))
    elif FIXEXT1 <= tag < STR8:
        header[0] = Header(EXTENSION, 1 + (1 << (tag - FIXEXT1)))
    elif tag >= ARRAY16:
        header[0] = Header(ARRAY if tag < MAP16 else MAP, take_number(source, 2 << (tag & 1)))
    else:
        raise ValueError(f"unknown type byte {tag:#x}")
    return 0
