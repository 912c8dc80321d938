"""Growing buffers and word-at-a-time helpers, inlined into every native module."""

from cpython.buffer cimport PyBUF_WRITE
from cpython.memoryview cimport PyMemoryView_FromMemory
from cpython.unicode cimport PyUnicode_AsEncodedString, PyUnicode_DecodeUTF8
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport free, realloc
from libc.string cimport memcmp, memcpy

ctypedef uint8_t u8
ctypedef uint32_t u32
ctypedef uint64_t u64
ctypedef int64_t i64

cdef extern from *:
    """
    #include <stdint.h>
    #include <string.h>
    #include <sys/mman.h>
    #if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
    #error "pymr needs a little-endian machine"
    #endif
    #define PYMR_ONES 0x0101010101010101ULL
    static inline uint64_t pymr_mix(uint64_t a, uint64_t b) {
        __uint128_t product = (__uint128_t) a * b;
        return (uint64_t) product ^ (uint64_t) (product >> 64);
    }
    typedef struct { uint64_t low, high, low_padding, high_padding; } pymr_short_text;
    static inline pymr_short_text pymr_pad(__uint128_t bytes, size_t size) {
        __uint128_t padding = ~(__uint128_t) 0 << 8 * size;
        bytes &= ~padding;
        return (pymr_short_text) {bytes, bytes >> 64, padding, padding >> 64};
    }
    static inline pymr_short_text pymr_load_short(const uint8_t *start, size_t size) {
        __uint128_t bytes;
        memcpy(&bytes, start, 16);
        return pymr_pad(bytes, size);
    }
    static inline pymr_short_text pymr_short_str(PyObject *text, size_t size) {
        /* The 16 bytes that end with the terminator lie within the object. */
        __uint128_t bytes;
        memcpy(&bytes, (const char *) ((PyASCIIObject *) text + 1) + size - 15, 16);
        return pymr_pad(bytes >> 8 * (15 - size), size);
    }
    #if PY_VERSION_HEX >= 0x030C0000
    #define pymr_is_small(n) PyUnstable_Long_IsCompact((PyLongObject *) (n))
    #define pymr_small_value(n) PyUnstable_Long_CompactValue((PyLongObject *) (n))
    #else
    #define pymr_is_small(n) ((size_t) (Py_SIZE(n) + 1) < 3)
    #define pymr_small_value(n) (Py_SIZE(n) * (Py_ssize_t) ((PyLongObject *) (n))->ob_digit[0])
    #endif
    static inline void pymr_ask_for_huge_pages(void *start, size_t size) {
    #ifdef MADV_HUGEPAGE
        uintptr_t page = (uintptr_t) start & ~(uintptr_t) 4095;
        madvise((void *) page, size + ((uintptr_t) start - page), MADV_HUGEPAGE);
    #endif
    }
    """
    # Under 16 bytes in two words, with zeros after them, and masks of those zeros.
    ctypedef struct ShortText "pymr_short_text":
        u64 low, high, low_padding, high_padding

    ShortText short_text "pymr_load_short" (const u8* padded, size_t size) nogil
    ShortText short_str "pymr_short_str" (object plain_ascii, size_t size)
    bint is_small_int "pymr_is_small" (object)
    Py_ssize_t small_int_value "pymr_small_value" (object)
    const u64 ONES "PYMR_ONES"
    u64 mix "pymr_mix" (u64, u64) nogil
    void ask_for_huge_pages "pymr_ask_for_huge_pages" (void*, size_t) nogil
    const u8* memmem(const void*, size_t, const void*, size_t) nogil
    u64 swap "__builtin_bswap64" (u64) nogil
    int leading_zeros "__builtin_clzll" (u64) nogil
    int count_ones "__builtin_popcountll" (u64) nogil
    int trailing_zeros "__builtin_ctzll" (u64) nogil
    bint add_overflows "__builtin_add_overflow" (i64, i64, i64*) nogil
    void prefetch "__builtin_prefetch" (const void*) nogil
    bint is_plain_ascii "PyUnicode_IS_COMPACT_ASCII" (object)
    void* characters "PyUnicode_DATA" (object)
    Py_ssize_t character_count "PyUnicode_GET_LENGTH" (object)
    object new_str "PyUnicode_New" (Py_ssize_t, Py_UCS4)

cdef enum:
    # Every buffer has this many spare bytes, so that whole words can be read and written
    # at its end.
    SLACK = 64

cdef struct Buffer:
    u8* data
    size_t size
    size_t capacity

cdef struct Slice:
    const u8* data
    size_t size


cdef inline int reserve(Buffer* buffer, size_t capacity) except -1:
    cdef u8* data = <u8*> realloc(buffer.data, capacity + SLACK)
    if data == NULL:
        raise MemoryError()
    if capacity >= 8 << 20:
        ask_for_huge_pages(data, capacity + SLACK)
    buffer.data = data
    buffer.capacity = capacity
    return 0


cdef inline u8* room(Buffer* buffer, size_t size) except NULL:
    """Where `size` more bytes can be written."""
    if buffer.size + size >= buffer.capacity:
        reserve(buffer, max(buffer.size + size + 256, 2 * buffer.capacity))
    return buffer.data + buffer.size


cdef inline void release(Buffer* buffer) noexcept nogil:
    free(buffer.data)
    buffer.data = NULL
    buffer.size = buffer.capacity = 0


cdef inline int empty(Buffer* buffer) except -1:
    """Forget the contents, and give back the memory that one huge record took."""
    buffer.size = 0
    if buffer.capacity > 2 << 20:
        reserve(buffer, 1 << 20)
    return 0


cdef inline void copy_padded(u8* target, const u8* source, size_t size) noexcept nogil:
    """Copy between two buffers, using their slack to make short copies one move."""
    if size <= 32:
        memcpy(target, source, 32)
    else:
        memcpy(target, source, size)


cdef inline int append(Buffer* buffer, const void* data, size_t size) except -1:
    memcpy(room(buffer, size), data, size)
    buffer.size += size
    return 0


cdef inline int append_padded(Buffer* buffer, Slice source) except -1:
    copy_padded(room(buffer, source.size), source.data, source.size)
    buffer.size += source.size
    return 0


cdef inline int append_byte(Buffer* buffer, u8 byte) except -1:
    room(buffer, 1)[0] = byte
    buffer.size += 1
    return 0


cdef inline Slice span(const u8* data, size_t size) noexcept nogil:
    cdef Slice result
    result.data = data
    result.size = size
    return result


cdef inline Slice contents(const Buffer* buffer) noexcept nogil:
    return span(buffer.data, buffer.size)


cdef inline Slice bytes_of(bytes data):
    return span(<const u8*> <const char*> data, len(data))


cdef inline bytes to_bytes(Slice source):
    return (<const char*> source.data)[:source.size]


cdef inline object view(const u8* data, size_t size):
    return PyMemoryView_FromMemory(<char*> data, size, PyBUF_WRITE)


cdef inline u64 load(const u8* source) noexcept nogil:
    cdef u64 word
    memcpy(&word, source, 8)
    return word


cdef inline void store(u8* target, u64 word) noexcept nogil:
    memcpy(target, &word, 8)


cdef inline u64 low_bytes(size_t count) noexcept nogil:
    """A mask for the first `count` bytes of a word, for a count below 8."""
    return ((<u64> 1) << (8 * count)) - 1


cdef inline u64 load_few(const u8* source, size_t count) noexcept nogil:
    """Fewer than 8 bytes, padded with zeros, touching nothing past them."""
    cdef u32 first, last
    if count >= 4:
        memcpy(&first, source, 4)
        memcpy(&last, source + count - 4, 4)
        return first | (<u64> last) << (8 * (count - 4))
    if count == 0:
        return 0
    return (
        source[0]
        | (<u64> source[count >> 1]) << (8 * (count >> 1))
        | (<u64> source[count - 1]) << (8 * (count - 1))
    )


cdef inline u64 leading_word(const u8* padded, size_t size) noexcept nogil:
    """The first 8 bytes, padded with zeros, as a number that orders as they do."""
    return swap(load(padded) & (low_bytes(size) if size < 8 else ~(<u64> 0)))


cdef inline u64 bytes_below(u64 word, u8 bound) noexcept nogil:
    """Nonzero if a byte is below `bound`; the lowest set bit lies in the first such byte."""
    return (word - ONES * bound) & ~word & (ONES * 0x80)


cdef inline bint is_ascii(Slice text) noexcept nogil:
    cdef u64 seen = 0
    cdef size_t word
    for word in range(text.size // 8):
        seen |= load(text.data + 8 * word)
    seen |= load_few(text.data + (text.size & ~(<size_t> 7)), text.size & 7)
    return not seen & (ONES * 0x80)


cdef inline int compare(Slice a, Slice b) noexcept nogil:
    cdef int order = memcmp(a.data, b.data, min(a.size, b.size))
    return order if order else (a.size > b.size) - (a.size < b.size)


cdef inline bint equal_padded(Slice a, Slice b) noexcept nogil:
    if a.size != b.size or leading_word(a.data, a.size) != leading_word(b.data, b.size):
        return False
    if a.size <= 16:
        return a.size <= 8 or load(a.data + a.size - 8) == load(b.data + a.size - 8)
    return memcmp(a.data + 8, b.data + 8, a.size - 8) == 0


cdef inline bint is_ascii_str(object value) noexcept:
    return type(value) is str and is_plain_ascii(value)


cdef inline Slice ascii_of(object text) noexcept:
    return span(<const u8*> characters(text), character_count(text))


cdef inline object utf8(object text, Slice* result, const char* errors):
    """Point `result` at a str's UTF-8, which lives as long as the object returned."""
    if is_plain_ascii(text):
        result[0] = ascii_of(text)
        return text
    # PyUnicode_AsUTF8 would leave a copy in the user's string for as long as that lives.
    encoded = PyUnicode_AsEncodedString(text, NULL, <char*> errors)
    result[0] = bytes_of(encoded)
    return encoded


cdef inline object to_str(Slice text, const char* errors):
    if text.size < 2 or not is_ascii(text):
        return PyUnicode_DecodeUTF8(<const char*> text.data, text.size, <char*> errors)
    result = new_str(text.size, 127)
    memcpy(characters(result), text.data, text.size)
    return result


cdef inline u8* put_varint(u8* target, u64 number) noexcept nogil:
    while number >= 0x80:
        target[0] = <u8> number | 0x80
        target += 1
        number >>= 7
    target[0] = <u8> number
    return target + 1


cdef inline const u8* get_varint(const u8* source, u64* number) noexcept nogil:
    """Reads at most 5 bytes, whatever they hold."""
    cdef int shift = 7
    number[0] = source[0] & 0x7F
    while source[0] & 0x80 and shift < 35:
        source += 1
        number[0] |= (<u64> (source[0] & 0x7F)) << shift
        shift += 7
    return source + 1


cdef inline const u8* take(Slice* source, size_t size) except NULL:
    """Consume `size` bytes that a decoder expects to be there."""
    if size > source.size:
        raise ValueError("the data ends too early")
    source.data += size
    source.size -= size
    return source.data - size


cdef inline u64 take_number(Slice* source, size_t size) except? 0xFFFF:
    """Consume a big-endian number of 1 to 8 bytes."""
    cdef const u8* data = take(source, size)
    return swap(load(data) if size == 8 else load_few(data, size)) >> (64 - 8 * size)


cdef inline int append_number(Buffer* buffer, u8 tag, u64 number, size_t size) except -1:
    """A tag, then a big-endian number of 1 to 8 bytes."""
    cdef u8* target = room(buffer, 9)
    target[0] = tag
    store(target + 1, swap(number << (64 - 8 * size)))
    buffer.size += 1 + size
    return 0
