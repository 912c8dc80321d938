"""Turns lines into pairs and pairs into lines, a block at a time."""

cimport cython
from libc.string cimport memchr, memmove

from pymr._bytes cimport (
    Buffer, Slice, append, append_byte, append_padded, bytes_of, contents, empty, i64, release,
    room, span, to_bytes, u8, view
)
from pymr._keys cimport BYTES, TUPLE
from pymr._mappers cimport LineMapper
from pymr._stream cimport Entry, Pulse, Reader, Sink, single_pair
from pymr._values cimport BINARY, Codec, Header, read_header, write_text
from pymr.streaming._fields cimport KeyFields, find, read_text

from pymr.limits import record_too_large

cdef enum:
    LF = 10
    CR = 13
    BLOCK = 256 << 10


cdef class PairSink(Sink):
    """Takes keys and values that are plain bytes, in buffers."""

    cdef bint takes_keys

    cdef int put_pair(self, Slice key, Slice value) except -1:
        raise NotImplementedError

    cdef inline int put_line(self, Slice line, Slice separator, int key_fields) except -1:
        """A line with too few separators is all key."""
        cdef size_t cut = find(line, 0, separator)
        cdef int _
        for _ in range(1, key_fields):
            if cut == line.size:
                break
            cut = find(line, cut + separator.size, separator)
        cdef size_t rest = min(line.size, cut + separator.size)
        return self.put_pair(span(line.data, cut), span(line.data + rest, line.size - rest))


@cython.final
cdef class LineWriter(PairSink):
    """Hands blocks of lines to `write`. A line is a key, the separator and a value."""

    cdef object write
    cdef bytes separator
    cdef Buffer out

    def __init__(self, Codec codec, write, bytes separator not None, bint takes_keys=True):
        super().__init__(codec)
        self.write, self.separator, self.takes_keys = write, separator, takes_keys

    def __dealloc__(self):
        release(&self.out)

    cdef inline int end_line(self) except -1:
        self.records += 1
        append_byte(&self.out, LF)
        if self.out.size >= BLOCK:
            self.finish()
        return 0

    cdef int put_pair(self, Slice key, Slice value) except -1:
        cdef Slice separator = bytes_of(self.separator)
        if self.takes_keys:
            append_padded(&self.out, key)
            if separator.size == 1:
                append_byte(&self.out, separator.data[0])
            else:
                append(&self.out, separator.data, separator.size)
        append_padded(&self.out, value)
        return self.end_line()

    cdef int put_entry(self, const Entry* entry) except -1:
        cdef Slice key, value = entry.values
        cdef Header header
        if entry.key.data[0] != BYTES and entry.key.data[0] != TUPLE:
            return Sink.put_entry(self, entry)
        read_text(entry.key, &self.staged, &key)
        read_header(&value, &header)
        return self.put_pair(key, value)

    cdef int put(self, object key, object value) except -1:
        """The key is bytes or a line's offset."""
        cdef bytes line = (key if type(key) is bytes else b"%d" % key) + self.separator + value
        append(&self.out, <const char*> line, len(line))
        return self.end_line()

    def finish(self):
        if self.out.size:
            self.write(view(self.out.data, self.out.size))
        empty(&self.out)


@cython.final
cdef class Encoder(PairSink):
    """Passes pairs on to the shuffle, with their keys in the order of `fields` if it is given."""

    cdef Sink output
    cdef KeyFields fields
    cdef Buffer value

    def __init__(self, Sink output not None, KeyFields fields):
        super().__init__(output.codec)
        self.output, self.fields, self.takes_keys = output, fields, True

    def __dealloc__(self):
        release(&self.value)

    cdef int put_pair(self, Slice key, Slice value) except -1:
        empty(&self.value)
        write_text(&self.value, BINARY, value)
        if self.fields is None:
            return self.output.put_text(BYTES, key, contents(&self.value))
        empty(&self.staged)
        self.fields.write_key(&self.staged, key)
        cdef Entry entry = single_pair(contents(&self.staged), contents(&self.value))
        return self.output.put_entry(&entry)

    cdef int put(self, object key, object value) except -1:
        return self.output.put(key, value)


@cython.final
cdef class LineCutter:
    """Cuts what a command prints into pairs. LF, CRLF and CR each end a line."""

    cdef PairSink output
    cdef bytes separator
    cdef int key_fields
    cdef size_t limit
    cdef Buffer unfinished
    cdef bint after_cr
    cdef public bint discards

    def __init__(
        self, PairSink output not None, bytes separator not None, int key_fields, size_t limit
    ):
        self.output, self.separator = output, separator
        self.key_fields, self.limit = key_fields, limit

    def __dealloc__(self):
        release(&self.unfinished)

    def read_from(self, stream):
        """Take one block. Returns what `readinto` did: None means that nothing was waiting."""
        cdef Buffer* text = &self.unfinished
        count = stream.readinto(view(room(text, BLOCK), BLOCK))
        if count and not self.discards:
            text.size += <size_t> count
            self.cut(text.size - <size_t> count)
            if text.size > self.limit:
                raise record_too_large(self.limit)
        return count

    cdef inline size_t next_of(self, int byte, size_t start) noexcept:
        cdef Buffer* text = &self.unfinished
        cdef const u8* found = <const u8*> memchr(text.data + start, byte, text.size - start)
        return text.size if found == NULL else found - text.data

    cdef int cut(self, size_t searched) except -1:
        cdef u8* data = self.unfinished.data
        cdef Slice separator = bytes_of(self.separator)
        cdef size_t size = self.unfinished.size, start = 0, end
        cdef size_t lf = self.next_of(LF, searched), cr = self.next_of(CR, searched)
        while (end := min(lf, cr)) < size:
            if not (self.after_cr and end == start and end == lf):
                self.output.put_line(span(data + start, end - start), separator, self.key_fields)
            start, self.after_cr = end + 1, end == cr
            if self.after_cr:
                cr = self.next_of(CR, start)
            else:
                lf = self.next_of(LF, start)
        if start:
            memmove(data, data + start, size - start)
            self.unfinished.size -= start
        return 0

    def finish(self):
        """The last line needs no end."""
        if self.unfinished.size:
            append_byte(&self.unfinished, LF)
            self.cut(0)


@cython.final
cdef class InputLines(LineMapper):
    cdef Pulse pulse
    cdef bytes separator

    cdef int map_line(self, u8 tag, Slice line, Sink sink) except -1:
        if self.separator is not None:
            return (<PairSink> sink).put_line(line, bytes_of(self.separator), 1)
        if (<PairSink> sink).takes_keys:
            return sink.put(self.pulse.vitals.position, to_bytes(line))
        return (<PairSink> sink).put_pair(span(line.data, 0), line)


@cython.final
cdef class InputPairs(Reader):
    """A split's lines, cut at `separator`, or with none, keyed by their offsets."""

    cdef Reader lines
    cdef InputLines mapper

    def __init__(self, Reader lines not None, Pulse pulse not None, bytes separator):
        self.lines, self.mapper = lines, InputLines()
        self.mapper.pulse, self.mapper.separator = pulse, separator

    cdef i64 pump(self, object mapper, Sink sink) except -2:
        return self.lines.pump(self.mapper, <PairSink?> sink)
