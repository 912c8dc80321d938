from pymr._bytes cimport (
    Buffer, Slice, ascii_of, bytes_below, is_ascii_str, load, load_few, low_bytes, room, store, u8,
    u32, u64
)
from pymr._values cimport Codec

# The first byte of an encoded key. Their order is the order of the types.
cdef enum:
    TUPLE_END = 0x00
    NONE = 0x02
    MINUS_INFINITY = 0x03
    HUGE_NEGATIVE = 0x04
    # Less the byte count for a negative integer; plus the byte count, less one, for the others.
    ZERO = 0x0D
    HUGE_POSITIVE = 0x15
    INFINITY = 0x16
    NOT_A_NUMBER = 0x17
    STR = 0x20
    BYTES = 0x21
    DATE = 0x30
    DATETIME = 0x31
    AWARE_DATETIME = 0x32
    TIME = 0x33
    AWARE_TIME = 0x34
    TIMEDELTA = 0x35
    TUPLE = 0x40
    DESCENDING = 0x50

cdef bint write_key(Buffer* out, object key, int depth) except -1
cdef int write_escaped(Buffer* out, u8 tag, Slice text) except -1
cdef object read_key(Slice key, Slice original, Codec codec)
cdef u32 hash_key(Slice key) noexcept nogil


cdef inline int write_string_key(Buffer* out, u8 tag, Slice text) except -1:
    """The tag, the bytes and a zero. Text that holds a 0 or a 1 needs escapes."""
    cdef u8* target = room(out, text.size + 2) + 1
    cdef size_t done = 0
    cdef u64 word, needs_escape = 0
    target[-1] = tag
    while done + 8 <= text.size:
        word = load(text.data + done)
        needs_escape |= bytes_below(word, 2)
        store(target + done, word)
        done += 8
    word = load_few(text.data + done, text.size - done)
    store(target + done, word)
    if needs_escape | bytes_below(word | ~low_bytes(text.size - done), 2):
        return write_escaped(out, tag, text)
    out.size += text.size + 2
    return 0


cdef inline Py_ssize_t write_key_and_original(Buffer* out, object key, Codec codec) except -1:
    """Returns the size of the key's part."""
    cdef size_t start = out.size
    if is_ascii_str(key):
        write_string_key(out, STR, ascii_of(key))
        return out.size - start
    cdef bint lossy = write_key(out, key, 0)
    cdef size_t size = out.size - start
    if lossy:
        codec.write(out, key)
    return size
