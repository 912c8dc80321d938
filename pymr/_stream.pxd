from pymr._bytes cimport Buffer, Slice, copy_padded, get_varint, i64, put_varint, room, u8, u64
from pymr._values cimport Codec

cpdef enum Activity:
    IDLE
    USER_CODE
    SHUFFLE
    INPUT_OUTPUT

cdef enum:
    NOTE_SIZE = 232

# What a worker and its scheduler both see, with no messages between them.
cdef struct Vitals:
    u64 ticks
    i64 done
    i64 total
    i64 split
    i64 position
    int share_ways
    int abort
    int activity
    size_t key_size
    u8 key[NOTE_SIZE]
    size_t status_size
    u8 status[NOTE_SIZE]

# One key with some of its values. Every slice points into a buffer with slack.
cdef struct Entry:
    # The encoded key, followed by the encoded sort key if values are sorted.
    Slice key
    size_t sort_key_size
    Slice original
    Slice values
    u64 count


cdef class Pulse:
    cdef Vitals* vitals
    cdef object memory

    cdef bint wants_stop(self) except -1


cdef class Span:
    cdef Pulse pulse
    cdef public i64 start
    cdef public i64 end
    #: Called with a record's position when the task is asked to share. It gives the new `end`.
    cdef public object share_from
    cdef public bint reports_progress
    cdef bint begun
    cdef i64 progress_base

    cdef bint claim(self, i64 position) except -1


cdef class Reader:
    cdef object key
    cdef object value

    cdef bint advance(self) except -1
    cdef i64 pump(self, object mapper, Sink sink) except -2


cdef class Sink:
    cdef readonly Codec codec
    cdef readonly u64 records
    cdef readonly u64 bytes
    cdef int activity
    cdef Buffer staged

    cdef int put(self, object key, object value) except -1
    cdef int check(self, object key, object value) except -1
    cdef int put_entry(self, const Entry* entry) except -1
    cdef int put_text(self, u8 tag, Slice key, Slice value) except -1


cdef inline Entry single_pair(Slice key, Slice value) noexcept nogil:
    cdef Entry entry
    entry.key, entry.values, entry.count = key, value, 1
    entry.sort_key_size = entry.original.size = 0
    entry.original.data = NULL
    return entry


cdef inline Slice group_key(const Entry* entry) noexcept nogil:
    cdef Slice key = entry.key
    key.size -= entry.sort_key_size
    return key


cdef inline size_t entry_size(const Entry* entry) noexcept nogil:
    """An upper bound on an entry's stored size."""
    return entry.key.size + entry.original.size + entry.values.size + 25


cdef inline int write_entry(Buffer* out, const Entry* entry) except -1:
    cdef bint full = entry.count != 1 or entry.sort_key_size or entry.original.size
    cdef u8* target = put_varint(room(out, entry_size(entry)), entry.key.size << 1 | full)
    target = put_varint(target, entry.values.size)
    if full:
        target = put_varint(put_varint(target, entry.count), entry.sort_key_size)
        target = put_varint(target, entry.original.size)
    copy_padded(target, entry.key.data, entry.key.size)
    target += entry.key.size
    if entry.original.size:
        copy_padded(target, entry.original.data, entry.original.size)
        target += entry.original.size
    copy_padded(target, entry.values.data, entry.values.size)
    out.size = target + entry.values.size - out.data
    return 0


cdef inline const u8* read_entry(const u8* source, Entry* entry) noexcept nogil:
    """Returns where the entry ends. Only its header, of at most 25 bytes, is touched."""
    cdef u64 flagged, number
    source = get_varint(get_varint(source, &flagged), &number)
    entry.key.size = flagged >> 1
    entry.values.size = number
    entry.count = 1
    entry.sort_key_size = entry.original.size = 0
    if flagged & 1:
        source = get_varint(get_varint(source, &entry.count), &number)
        entry.sort_key_size = number
        source = get_varint(source, &number)
        entry.original.size = number
    entry.key.data = source
    entry.original.data = source + entry.key.size
    entry.values.data = entry.original.data + entry.original.size
    return entry.values.data + entry.values.size
