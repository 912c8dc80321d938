"""Native mappers. On UTF-8 text and on bytes they run with no Python object per record."""

cimport cython

from pymr._bytes cimport (
    append, append_byte, bytes_below, bytes_of, contents, empty, load, memmem, release, span,
    trailing_zeros, u64, utf8
)
from pymr._keys cimport BYTES, STR
from pymr._values cimport NIL, STRING, Codec, write_text

# Space, tab, LF, form feed and CR, as bits.
cdef u64 SEPARATORS = (<u64> 1) << 32 | 1 << 9 | 1 << 10 | 1 << 12 | 1 << 13


@cython.final
cdef class PairList(Sink):
    cdef list pairs

    cdef int put(self, object key, object value) except -1:
        self.pairs.append((key, value))
        return 0


cdef class LineMapper:
    def __dealloc__(self):
        release(&self.value)

    cdef int map_line(self, u8 tag, Slice line, Sink sink) except -1:
        """Map a STR's UTF-8 or BYTES, in a buffer."""
        raise NotImplementedError

    def __call__(self, key, line):
        cdef Slice text
        cdef Buffer padded = Buffer(NULL, 0, 0)
        if isinstance(line, str):
            _owner = utf8(line, &text, "surrogatepass")
        elif isinstance(line, bytes):
            text = bytes_of(bytes(line))
        else:
            raise TypeError(f"{self!r} maps lines of text or bytes, not a {type(line).__name__}")
        cdef PairList sink = PairList(CODEC)
        sink.pairs = []
        try:
            append(&padded, text.data, text.size)
            self.map_line(STR if isinstance(line, str) else BYTES, contents(&padded), sink)
        finally:
            release(&padded)
        return sink.pairs


cdef Codec CODEC = Codec()


@cython.final
cdef class Words(LineMapper):
    """Emits (word, 1) for each word, cutting at space, tab, CR, LF and form feed as Hadoop does."""

    def __init__(self):
        append_byte(&self.value, 1)

    cdef int map_line(self, u8 tag, Slice line, Sink sink) except -1:
        cdef size_t start = 0, end = 0
        cdef u64 controls
        cdef Slice one = contents(&self.value)
        while start < line.size:
            controls = bytes_below(load(line.data + end), 33)
            end += trailing_zeros(controls) >> 3 if controls else 8
            if end >= line.size:
                end = line.size
            elif not controls:
                continue
            elif not SEPARATORS >> line.data[end] & 1:
                end += 1
                continue
            if end > start:
                sink.put_text(tag, span(line.data + start, end - start), one)
            start = end = end + 1
        return 0

    def __repr__(self):
        return "pymr.mappers.words"

    def __reduce__(self):
        return Words, ()


@cython.final
cdef class WholeLines(LineMapper):
    """Emits (line, None), which sorts the lines."""

    def __init__(self):
        append_byte(&self.value, NIL)

    cdef int map_line(self, u8 tag, Slice line, Sink sink) except -1:
        return sink.put_text(tag, line, contents(&self.value))

    def __repr__(self):
        return "pymr.mappers.lines"

    def __reduce__(self):
        return WholeLines, ()


@cython.final
cdef class CutLines(LineMapper):
    """Emits the text before a line's first separator and the text after it."""

    cdef bytes separator

    def __init__(self, str separator not None):
        self.separator = separator.encode()

    cdef int map_line(self, u8 tag, Slice line, Sink sink) except -1:
        cdef Slice separator = bytes_of(self.separator), rest = span(line.data, 0)
        cdef const u8* cut = memmem(line.data, line.size, separator.data, separator.size)
        if cut != NULL:
            rest = span(cut + separator.size, line.data + line.size - cut - separator.size)
            line.size = cut - line.data
        empty(&self.value)
        write_text(&self.value, STRING, rest)
        return sink.put_text(tag, line, contents(&self.value))
