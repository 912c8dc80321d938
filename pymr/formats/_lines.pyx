"""Cuts a stream into lines, or into CSV rows, and keeps those that a split owns."""

cimport cython
from libc.string cimport memchr, memmove

from pymr._bytes cimport (
    Buffer, Slice, bytes_of, i64, is_ascii, release, reserve, span, to_bytes, to_str, u8, u32, view
)
from pymr._keys cimport BYTES, STR
from pymr._mappers cimport LineMapper
from pymr._stream cimport Reader, Sink, Span

import codecs

from pymr._mappers import CutLines
from pymr.errors import DataError
from pymr.limits import record_too_large

cdef enum:
    LF = 10
    CR = 13
    SPACE = 32
    QUOTE = 34
    CHUNK = 256 << 10

#: What a parser returns for a line that holds no record.
BLANK = object()
cdef object blank = BLANK


class MisplacedQuote(DataError):
    """It may have joined good rows to a bad one, so each of their lines is a bad record."""


cdef class Measure:
    """Gives the stored size of text that has been transcoded to UTF-8."""

    cdef i64 end_of(self, Slice text, i64 start) except -1:
        return start + self.size_of(to_bytes(text))


@cython.final
cdef class UnitMeasure(Measure):
    """For UTF-16 or UTF-32, whose decoder has taken `bom_size` bytes from the file's start."""

    cdef i64 unit, bom_size

    def __init__(self, i64 unit, i64 bom_size):
        self.unit, self.bom_size = unit, bom_size

    cdef i64 end_of(self, Slice text, i64 start) except -1:
        cdef u32 characters = 0, pairs = 0
        cdef size_t index
        for index in range(text.size):
            characters += text.data[index] & 0xC0 != 0x80
            pairs += text.data[index] >= 0xF0
        return (start or self.bom_size) + self.unit * (characters + (self.unit == 2) * pairs)


@cython.final
cdef class Lines(Reader):
    """Yields (byte offset, line). With no `encoding` the lines are bytes.

    `raw` ends lines at LF alone, and keeps a BOM. `separator` cuts a line into the key and the
    value. `quick_parse` takes a str or its UTF-8, and `parse` then gets only the lines that it
    refuses. `measure` is for a transcoded stream.
    """

    cdef object stream, quick_parse
    cdef Measure measure
    cdef bytes bom
    cdef Span source
    cdef object decode
    cdef str separator
    cdef bint raw, is_utf8, at_end, all_ascii, checks_ascii
    cdef size_t limit, start, line_start
    cdef Py_ssize_t next_lf, next_cr
    cdef Buffer buffer
    cdef Slice line
    cdef i64 line_position
    #: Where the next line starts.
    cdef readonly i64 position
    #: Turns a line into the value.
    cdef public object parse
    #: For CSV: a quote after one of these bytes opens a field, in which lines do not end.
    cdef public bytes delimiters
    #: Whether spaces may stand before such a quote.
    cdef public bint spaced

    def __init__(
        self, stream, Span source not None, *, encoding=None, bint raw=False, separator=None,
        parse=None, quick_parse=None, Measure measure=None
    ):
        self.stream, self.source, self.raw = stream, source, raw
        self.separator, self.measure = separator, measure
        self.parse, self.quick_parse = parse, quick_parse
        self.decode = None if encoding is None else codecs.getdecoder(encoding)
        self.is_utf8 = encoding == "utf-8"
        self.bom = b"" if raw else "\ufeff".encode(encoding or "utf-8", "ignore") or codecs.BOM_UTF8
        self.limit = source.record_limit
        self.next_lf = self.next_cr = -1
        reserve(&self.buffer, min(<i64> CHUNK - 4096, source.end - source.start) + 4096)

    def __dealloc__(self):
        release(&self.buffer)

    def jump(self, i64 position):
        """Go on from `position`, where a line starts."""
        self.stream.seek(position)
        self.position = position
        self.start = self.buffer.size = 0
        self.next_lf = self.next_cr = -1
        self.at_end = False

    def jump_past(self, i64 position):
        """Go on after the line that holds `position`. It is another split's, however long."""
        self.jump(position)
        while self.position < self.source.end:
            self.fill()
            if self.at_end or self.line_end(0) < self.buffer.size:
                self.cut()
                return
            self.pass_to(self.buffer.size)

    cdef inline i64 end_of(self, Slice text, i64 start) except -1:
        return start + <i64> text.size if self.measure is None else self.measure.end_of(text, start)

    cdef inline int pass_to(self, size_t end) except -1:
        cdef Slice passed = span(self.buffer.data + self.start, end - self.start)
        self.position = self.end_of(passed, self.position)
        self.start = end
        return 0

    cdef int fill(self) except -1:
        cdef Buffer* buffer = &self.buffer
        cdef size_t count
        buffer.size -= self.start
        memmove(buffer.data, buffer.data + self.start, buffer.size)
        self.start = 0
        if buffer.size > self.limit + 1:
            self.source.pulse.vitals.position = self.position
            error = record_too_large(self.limit)
            raise DataError(f"{error}. Is a quote left open?") if self.delimiters else error
        if 2 * buffer.size > buffer.capacity or self.position and buffer.capacity < CHUNK:
            reserve(buffer, min(2 * buffer.capacity, self.limit + CHUNK))
        elif buffer.capacity > 4 * CHUNK and buffer.size < CHUNK:
            reserve(buffer, 2 * CHUNK)
        while buffer.size < buffer.capacity and not self.at_end:
            count = self.stream.readinto(
                view(buffer.data + buffer.size, buffer.capacity - buffer.size)
            )
            buffer.size += count
            self.at_end = count == 0
        self.next_lf = self.next_cr = -1
        self.all_ascii = self.checks_ascii and is_ascii(span(buffer.data, buffer.size))
        self.source.pulse.vitals.ticks += 1
        return 0

    cdef inline size_t find(self, int byte, size_t start, size_t end) noexcept:
        cdef const u8* found = <const u8*> memchr(self.buffer.data + start, byte, end - start)
        return end if found == NULL else found - self.buffer.data

    cdef inline size_t line_end(self, size_t start) noexcept:
        if self.next_lf < <Py_ssize_t> start:
            self.next_lf = self.find(LF, start, self.buffer.size)
        if self.next_cr < <Py_ssize_t> start:
            self.next_cr = self.buffer.size if self.raw else self.find(CR, start, self.buffer.size)
        return min(self.next_lf, self.next_cr)

    cdef size_t row_end(self, size_t start) noexcept:
        """As in the csv module, a quote counts only at the start of a field."""
        cdef const u8* data = self.buffer.data
        cdef Slice delimiters = bytes_of(self.delimiters)
        cdef size_t size = self.buffer.size, end = self.line_end(start), at = start, field
        while (at := self.find(QUOTE, at, end) + 1) <= end:
            field = at - 1
            while self.spaced and field > start and data[field - 1] == SPACE:
                field -= 1
            if field == start or memchr(delimiters.data, data[field - 1], delimiters.size) != NULL:
                while (at := self.find(QUOTE, at, size) + 1) < size and data[at] == QUOTE:
                    at += 1
                at = min(at, size)
                if at > end:
                    end = self.line_end(at)
        return end

    cdef inline bint cut(self) except -1:
        """Move to the next line, owned or not."""
        cdef const u8* data
        cdef size_t first, end, size
        while True:
            data, size, first = self.buffer.data, self.buffer.size, self.start
            if self.position == 0:
                head = to_bytes(span(data, min(size, <size_t> 4)))
                first = len(self.bom) if head.startswith(self.bom) else 0
            end = self.line_end(first) if self.delimiters is None else self.row_end(first)
            # A CR in the last byte may be half of a CRLF.
            if end + 1 < size or self.at_end:
                break
            self.fill()
        if first == size:
            return False
        self.line = span(data + first, end - first)
        if end < size:
            end += 1 + (data[end] == CR and end + 1 < size and data[end + 1] == LF)
        self.line_position, self.line_start = self.position, self.start
        self.pass_to(end)
        return True

    cdef inline bint cut_owned(self) except -1:
        while self.position < self.source.end and self.cut():
            if self.line_position >= self.source.start:
                return self.source.claim(self.line_position)
        return False

    cdef inline object decoded(self):
        if self.is_utf8:
            return to_str(self.line, NULL)
        if self.decode is None:
            return to_bytes(self.line)
        return self.decode(to_bytes(self.line))[0]

    cdef inline object parsed(self):
        if self.quick_parse is not None:
            try:
                return self.quick_parse(to_bytes(self.line) if self.is_utf8 else self.decoded())
            except ValueError:
                pass
        return self.decoded() if self.parse is None else self.parse(self.decoded())

    def take(self):
        """The next line, owned or not, or None at the end."""
        if not self.cut():
            return None
        self.source.pulse.vitals.position = self.line_position
        return self.decoded()

    def put_back(self):
        """Undo the last `take`."""
        self.start, self.position = self.line_start, self.line_position
        self.next_lf = self.next_cr = -1

    def skip(self, i64 count):
        while count and self.cut():
            count -= 1

    def skip_to(self, i64 position):
        """Pass over the lines that start before `position`, and return their number."""
        cdef i64 count = 0
        while self.position < position and self.cut():
            count += 1
        return count

    cdef bint advance(self) except -1:
        while self.cut_owned():
            try:
                self.value = self.parsed()
            except MisplacedQuote as error:
                position = self.line_position
                for line in to_bytes(self.line).splitlines(True):
                    self.source.bad_record(position, error)
                    position = self.end_of(bytes_of(line), position)
                continue
            except (DataError, ValueError, RecursionError) as error:
                self.source.bad_record(self.line_position, error)
                continue
            if self.separator is not None:
                self.key, _, self.value = (<str> self.value).partition(self.separator)
                return True
            if self.value is not blank:
                self.key = self.line_position
                return True
        return False

    cdef i64 pump(self, object mapper, Sink sink) except -2:
        if self.separator is not None:
            mapper = CutLines(self.separator) if mapper is None else None
        if not isinstance(mapper, LineMapper) or self.parse is not None:
            return -1
        if not self.is_utf8 and self.decode is not None:
            return -1
        cdef i64 count = 0
        cdef u8 tag = STR if self.is_utf8 else BYTES
        self.checks_ascii = self.is_utf8
        while self.cut_owned():
            if self.is_utf8 and not self.all_ascii and not is_ascii(self.line):
                try:
                    self.decoded()
                except ValueError as error:
                    self.source.bad_record(self.line_position, error)
                    continue
            (<LineMapper> mapper).map_line(tag, self.line, sink)
            count += 1
        return count


@cython.final
cdef class RowParser:
    """Turns a CSV row into a dict. `split_quoted` and `mend` handle the rows that need thought.

    With no `delimiter`, every row goes to `split_quoted`. A row whose last cell is `last_heading`
    may be the header again.
    """

    cdef dict template
    cdef list names
    cdef str delimiter, last_heading
    cdef object split_quoted, mend

    def __init__(self, list names not None, str delimiter, split_quoted, mend, str last_heading):
        self.names, self.delimiter, self.last_heading = names, delimiter, last_heading
        self.template = dict.fromkeys(names)
        self.split_quoted, self.mend = split_quoted, mend

    def __call__(self, str row not None):
        cdef bint is_plain = self.delimiter is not None and '"' not in row
        cdef list cells = row.split(self.delimiter) if is_plain else self.split_quoted(row)
        cdef Py_ssize_t index
        if (
            len(cells) != len(self.names) or not cells[0] or (<str> cells[0]).isspace()
            or <str> cells[-1] == self.last_heading
        ):
            cells = self.mend(cells)
            if cells is None:
                return blank
        cdef dict record = self.template.copy()
        for index in range(len(self.names)):
            record[self.names[index]] = cells[index]
        return record
