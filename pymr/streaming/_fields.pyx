"""Ordering and partitioning by a key's fields.

A key enters the shuffle as bytes. With a comparator it is the tuple (order, bytes), where `order`
is made from the chosen fields so that it sorts as the comparator would.
"""

cimport cython
from libc.string cimport memchr, memcmp

from pymr._bytes cimport (
    append, append_byte, append_number, bytes_of, contents, empty, is_ascii, release, span, to_str,
    u8, u32
)
from pymr._keys cimport BYTES, TUPLE, TUPLE_END, hash_key, write_string_key
from pymr._sort cimport KeyHash

# The first byte of a field's order. All of them are below BYTES, and need no escape.
cdef enum:
    ABSENT = 2
    NEGATIVE = 3
    NOT_NEGATIVE = 4
    DIGITS_END = 5
    LONG_NUMBER = 0xF0


cdef size_t find(Slice text, size_t start, Slice separator) noexcept nogil:
    """Where the next separator starts, or the text's size."""
    cdef const u8* found
    while start + separator.size <= text.size:
        found = <const u8*> memchr(text.data + start, separator.data[0], text.size - start)
        if found == NULL or found + separator.size > text.data + text.size:
            break
        start = found - text.data
        if separator.size == 1 or memcmp(found, separator.data, separator.size) == 0:
            return start
        start += 1
    return text.size


cdef inline Slice encoded_bytes(Slice key) noexcept nogil:
    """An encoded key without its order."""
    if key.data[0] != TUPLE:
        return key
    cdef const u8* start = <const u8*> memchr(key.data, 0, key.size) + 1
    return span(start, key.data + key.size - 1 - start)


cdef int read_text(Slice key, Buffer* spare, Slice* text) except -1:
    """Point `text` at the bytes that an encoded key stands for."""
    key = encoded_bytes(key)
    text[0] = span(key.data + 1, key.size - 2)
    if memchr(text.data, 1, text.size) == NULL:
        return 0
    cdef size_t index = 0
    cdef bint escaped
    empty(spare)
    while index < text.size:
        escaped = text.data[index] == 1
        append_byte(spare, text.data[index + escaped] - escaped)
        index += 1 + escaped
    text[0] = contents(spare)
    return 0


cdef inline size_t skip_digits(Slice text, size_t at) noexcept nogil:
    while at < text.size and c"0" <= text.data[at] <= c"9":
        at += 1
    return at


cdef inline void invert(Buffer* out, size_t start) noexcept nogil:
    cdef size_t index
    for index in range(start, out.size):
        out.data[index] = ~out.data[index]


cdef int write_number(Buffer* out, Slice text) except -1:
    """The order of the decimal number that starts `text`, which is zero if there is none."""
    cdef bint minus = text.size and text.data[0] == c"-"
    cdef size_t start = minus, point = skip_digits(text, minus), fraction = point, end = point
    if point < text.size and text.data[point] == c".":
        fraction += 1
        end = skip_digits(text, fraction)
    while start < point and text.data[start] == c"0":
        start += 1
    while end > fraction and text.data[end - 1] == c"0":
        end -= 1
    minus = minus and (point > start or end > fraction)
    append_byte(out, NEGATIVE if minus else NOT_NEGATIVE)
    cdef size_t magnitude = out.size
    if point - start + 2 < LONG_NUMBER:
        append_byte(out, point - start + 2)
    else:
        append_number(out, LONG_NUMBER, point - start, 4)
    append(out, text.data + start, point - start)
    append(out, text.data + fraction, end - fraction)
    append_byte(out, DIGITS_END)
    if minus:
        invert(out, magnitude)
    return 0


@cython.final
cdef class KeyFields:
    """The stretches of a key that -k options choose. Each option has a `Selection`'s members."""

    def __init__(self, bytes separator not None, options):
        cdef Selection each
        self.separator, self.options = separator, tuple(map(tuple, options))
        for option in self.options:
            each.first, each.first_char, each.last, each.last_char = option[:4]
            each.numeric, each.reverse = option[4:]
            append(&self.selections, &each, sizeof(Selection))

    def __dealloc__(self):
        release(&self.selections)
        release(&self.order)

    def __reduce__(self):
        return KeyFields, (self.separator, self.options)

    cdef Slice field(self, Slice key, size_t number) noexcept:
        """It starts at NULL if there is none, and can reach past the key's end.

        Hadoop counts all but the first byte of each separator twice, and its parts depend on that.
        """
        cdef Slice separator = bytes_of(self.separator)
        cdef size_t start = 0, _
        for _ in range(number - 1):
            start = find(key, start, separator) + 1
            if start > key.size:
                return span(NULL, 0)
        cdef size_t drift = (number - 1) * (separator.size - 1)
        return span(key.data + start + drift, find(key, start, separator) - start)

    cdef Slice select(self, Slice key, const Selection* selection) noexcept:
        """It starts at NULL if the key ends before it."""
        cdef Slice field = self.field(key, selection.first)
        cdef const u8* end = key.data + key.size
        if field.data == NULL or field.data + selection.first_char > end:
            return span(NULL, 0)
        cdef const u8* start = field.data + selection.first_char - 1
        if selection.last:
            if selection.last != selection.first:
                field = self.field(key, selection.last)
            if field.data != NULL:
                end = min(end, field.data + (selection.last_char or field.size))
        return span(start, max(0, end - start))

    cdef int write_key(self, Buffer* out, Slice key) except -1:
        cdef const Selection* selections = <const Selection*> self.selections.data
        cdef size_t index, start
        cdef Slice text
        empty(&self.order)
        for index in range(self.selections.size // sizeof(Selection)):
            start, text = self.order.size, self.select(key, &selections[index])
            if text.data == NULL:
                append_byte(&self.order, ABSENT)
            elif selections[index].numeric:
                write_number(&self.order, text)
            else:
                write_string_key(&self.order, BYTES, text)
            if selections[index].reverse:
                invert(&self.order, start)
        append_byte(out, TUPLE)
        write_string_key(out, BYTES, contents(&self.order))
        write_string_key(out, BYTES, key)
        return append_byte(out, TUPLE_END)


@cython.final
cdef class TextHash(KeyHash):
    """Hadoop's default partitioner, for keys that carry an order."""

    cdef int hash(self, Slice key) except -1:
        return hash_key(encoded_bytes(key))

    def __reduce__(self):
        return TextHash, ()


@cython.final
cdef class FieldHash(KeyHash):
    """KeyFieldBasedPartitioner. It sees a key as a Java string, so bad UTF-8 counts as U+FFFD."""

    cdef KeyFields fields
    cdef Buffer spare

    def __init__(self, KeyFields fields not None):
        self.fields = fields

    def __dealloc__(self):
        release(&self.spare)

    def __reduce__(self):
        return FieldHash, (self.fields,)

    cdef int hash(self, Slice key) except -1:
        cdef const Selection* selections = <const Selection*> self.fields.selections.data
        cdef size_t count = self.fields.selections.size // sizeof(Selection), number, index
        cdef u32 state = 0
        cdef Slice text
        read_text(key, &self.spare, &key)
        if not count:
            units = to_str(key, "replace").encode("utf-16-be")
            text = bytes_of(units)
            for index in range(0, text.size, 2):
                state = 31 * state + (text.data[index] << 8 | text.data[index + 1])
        elif not is_ascii(key):
            valid = to_str(key, "replace").encode()
            key = bytes_of(valid)
        for number in range(count):
            text = self.fields.select(key, &selections[number])
            for index in range(text.size):
                state = 31 * state + <u32> <signed char> text.data[index]
        return state & 0x7FFFFFFF
