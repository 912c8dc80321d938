"""Writes pairs as Hadoop's text: the key, a tab, the value and a line feed."""

cimport cython
from libc.string cimport memchr

from pymr._bytes cimport (
    Buffer, Slice, append, append_byte, bytes_of, empty, i64, release, span, to_str, u8,
    u64, utf8, view
)
from pymr._keys cimport BYTES, STR
from pymr._stream cimport Entry, Sink
from pymr._values cimport (
    BINARY, INTEGER, NOTHING, STRING, Codec, Desc, Header, check_depth, fits_word, read_header
)

from collections.abc import Iterator, MappingView

from pymr._groups import Values
from pymr.errors import DataError

cdef enum:
    TAB = 9
    LF = 10
    CR = 13
    # The first byte of a surrogate's UTF-8, and of some good characters.
    MAYBE_SURROGATE = 0xED
    WRITE_SIZE = 256 << 10


cdef inline bint holds(Slice text, int byte) noexcept nogil:
    return memchr(text.data, byte, text.size) != NULL


@cython.final
cdef class TextSink(Sink):
    """`to_json` renders containers as UTF-8. `transcode` encodes a str, if not as UTF-8."""

    cdef object stream, to_json, transcode
    cdef bint raw
    cdef Buffer out

    def __init__(self, Codec codec, stream, to_json, transcode, bint raw):
        super().__init__(codec)
        self.stream, self.to_json, self.transcode, self.raw = stream, to_json, transcode, raw

    def __dealloc__(self):
        release(&self.out)

    cdef inline int add_text(self, Slice text) except -1:
        if self.transcode is None:
            return append(&self.out, text.data, text.size)
        encoded = self.transcode(to_str(text, "surrogateescape"))
        return append(&self.out, <const char*> encoded, len(encoded))

    cdef inline int add_mark(self, u8 mark) except -1:
        if self.transcode is None:
            return append_byte(&self.out, mark)
        return self.add_text(span(&mark, 1))

    cdef inline int add_checked(self, Slice text, bint is_bytes, bint in_tuple) except -1:
        if not self.raw and (holds(text, LF) or holds(text, CR) or in_tuple and holds(text, TAB)):
            raise DataError(
                f"{to_str(text, 'replace')!r:.80} holds a "
                f"{'line break' if holds(text, LF) or holds(text, CR) else 'tab'}, which would "
                "forge a record in text output. Use output_format=pymr.formats.JsonLines(), "
                "or Text(raw=True) to write it as it is"
            )
        return append(&self.out, text.data, text.size) if is_bytes else self.add_text(text)

    cdef int add_integer(self, i64 number) except -1:
        cdef u8 digits[24]
        cdef size_t start = 24
        cdef u64 rest = -(<u64> number) if number < 0 else <u64> number
        while rest or start == 24:
            start -= 1
            digits[start] = 48 + rest % 10
            rest //= 10
        if number < 0:
            start -= 1
            digits[start] = 45
        return self.add_text(span(digits + start, 24 - start))

    cdef int add_str(self, object text, bint in_tuple) except -1:
        cdef Slice encoded
        # Bytes that a file's name smuggled in go out as they came.
        _owner = utf8(text, &encoded, "surrogateescape")
        return self.add_checked(encoded, False, in_tuple)

    cdef int add_object(self, object item, int depth) except -1:
        cdef i64 number
        cdef bint first = True
        if type(item) is str:
            return self.add_str(item, depth)
        if type(item) is int and fits_word(item, &number):
            return self.add_integer(number)
        if type(item) is float:
            item = self.to_json(item) if 1e-4 <= abs(<double> item) < 1e16 else repr(item).encode()
            return self.add_text(bytes_of(item))
        if item is None:
            return 0
        if isinstance(item, tuple):
            check_depth(depth)
            for field in item:
                if not first:
                    self.add_mark(TAB)
                self.add_object(field, depth + 1)
                first = False
            return 0
        if isinstance(item, (bytes, bytearray)):
            item = bytes(item)
            return self.add_checked(bytes_of(item), True, depth)
        # The text of a NumPy array leaves out its middle.
        if isinstance(item, (list, dict, set, frozenset)) or getattr(item, "ndim", 0):
            item = self.to_json(item)
            return self.add_text(bytes_of(item))
        if type(item) is Desc:
            return self.add_object((<Desc> item).value, depth)
        if isinstance(item, (Values, Iterator, MappingView)):
            raise DataError(f"cannot write a {type(item).__name__} as text: emit list(...) of it")
        if type(item).__str__ is object.__str__ and type(item).__repr__ is object.__repr__:
            raise DataError(
                f"a {type(item).__name__} has no text but its address: give it a __str__"
            )
        return self.add_str(str(item), depth)

    cdef int end_line(self) except -1:
        self.add_mark(LF)
        if self.out.size >= WRITE_SIZE:
            self.finish()
        return 0

    cdef int put(self, object key, object value) except -1:
        self.records += 1
        if key is None and value is None:
            return 0
        self.add_object(key, 0)
        if key is not None and value is not None:
            self.add_mark(TAB)
        self.add_object(value, 0)
        return self.end_line()

    cdef int put_entry(self, const Entry* entry) except -1:
        """Strings and integers go out without becoming Python objects."""
        cdef u8 tag = entry.key.data[0]
        cdef Slice key = span(entry.key.data + 1, entry.key.size - 2), value = entry.values
        cdef Header header
        if tag != STR and tag != BYTES or entry.original.size:
            return Sink.put_entry(self, entry)
        if holds(key, 1) or tag == STR and holds(key, MAYBE_SURROGATE):
            return Sink.put_entry(self, entry)
        self.records += 1
        self.add_checked(key, tag == BYTES, False)
        read_header(&value, &header)
        if header.kind != NOTHING:
            self.add_mark(TAB)
        if header.kind == INTEGER:
            self.add_integer(<i64> header.number)
        elif header.kind == BINARY or header.kind == STRING and not holds(value, MAYBE_SURROGATE):
            self.add_checked(value, header.kind == BINARY, False)
        elif header.kind != NOTHING:
            value = entry.values
            self.add_object(self.codec.read(&value), 0)
        return self.end_line()

    def finish(self):
        if self.out.size:
            self.stream.write(view(self.out.data, self.out.size))
        empty(&self.out)
