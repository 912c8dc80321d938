"""What records flow between: readers, sinks, and the pulse that shows them flowing."""

cimport cython
from cpython.buffer cimport PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from libc.string cimport memcpy, memset

from pymr._bytes cimport contents, empty, release, span, to_bytes
from pymr._keys cimport read_key, write_string_key
from pymr._values cimport plain

PULSE_SIZE = sizeof(Vitals)


class Aborted(BaseException):
    """Ends a task that runs in the caller, where no process can be killed."""


@cython.final
cdef class Pulse:
    """A running task's signs of life, in memory that its scheduler shares."""

    def __cinit__(self, memory=None):
        cdef Py_buffer exported
        self.memory = memoryview(bytearray(sizeof(Vitals)) if memory is None else memory)
        PyObject_GetBuffer(self.memory, &exported, PyBUF_WRITABLE)
        self.vitals = <Vitals*> exported.buf
        PyBuffer_Release(&exported)

    def reset(self):
        memset(self.vitals, 0, sizeof(Vitals))

    def begin(self, i64 total):
        """Start work whose progress will count up to `total`."""
        self.vitals.total = total
        self.vitals.done = 0
        self.tick(INPUT_OUTPUT)

    def shorten(self, i64 total):
        self.vitals.total = total

    def tick(self, int activity):
        self.vitals.ticks += 1
        self.vitals.activity = activity

    def advance(self, i64 amount):
        self.vitals.ticks += 1
        self.vitals.done += amount

    def ask_to_share(self, int ways):
        """Ask the task to cut what it has left into `ways` shares. With 1, it is to keep none."""
        self.vitals.share_ways = ways

    def take_request(self):
        """The ways that were asked for, or 0. The task can then be asked again."""
        ways = self.vitals.share_ways
        if ways:
            self.vitals.share_ways = 0
        return ways

    def abort(self):
        self.vitals.abort = self.vitals.share_ways = 1

    cdef bint wants_stop(self) except -1:
        if self.vitals.abort:
            raise Aborted
        return self.vitals.share_ways != 0

    @property
    def ticks(self):
        return self.vitals.ticks

    @property
    def fraction(self):
        return min(1.0, <double> self.vitals.done / max(1, self.vitals.total))

    @property
    def activity(self):
        return self.vitals.activity

    @property
    def place(self):
        """The number of the split being read, and the position in it or -1."""
        return self.vitals.split, self.vitals.position

    @property
    def key(self):
        """The start of the encoded key being reduced."""
        cdef size_t size = self.vitals.key_size
        return to_bytes(span(self.vitals.key, min(size, <size_t> NOTE_SIZE)))

    @property
    def status(self):
        cdef size_t size = min(self.vitals.status_size, <size_t> NOTE_SIZE)
        return to_bytes(span(self.vitals.status, size)).decode(errors="replace")

    @status.setter
    def status(self, str text not None):
        encoded = text.encode(errors="replace")[:NOTE_SIZE]
        memcpy(self.vitals.status, <const char*> encoded, len(encoded))
        self.vitals.status_size = len(encoded)
        self.vitals.ticks += 1


cdef class Span:
    """The positions of an input that one split owns. It can be cut short while it is read."""

    def __init__(self, Pulse pulse not None, i64 number, i64 start, i64 end, i64 done):
        self.pulse = pulse
        self.start = start
        self.end = end
        self.reports_progress = True
        self.progress_base = done - start
        pulse.vitals.split = number
        pulse.vitals.position = -1
        pulse.vitals.done = done

    @property
    def position(self):
        """Where the current record starts, or -1 before the first."""
        return self.pulse.vitals.position

    def point_at(self, i64 position):
        """Name the place of an error that is about to be raised."""
        self.pulse.vitals.position = position

    def owns(self, i64 position):
        """Whether to read the record that starts at `position`. Stop at the first False."""
        if position < self.start:
            raise ValueError(f"pass over the records before source.start, as the one at {position}")
        return self.claim(position)

    cdef bint claim(self, i64 position) except -1:
        if position >= self.end:
            return False
        cdef Vitals* vitals = self.pulse.vitals
        if vitals.share_ways and self.pulse.wants_stop():
            # Records that share a position, as a row group's may, must stay together.
            if self.share_from is not None and self.begun and position > vitals.position:
                self.end = self.share_from(position)
                if position >= self.end:
                    return False
        self.begun = True
        vitals.position = position
        if self.reports_progress:
            vitals.done = self.progress_base + position
        return True


cdef class Reader:
    """An iterator of pairs that the record loop can drive without making tuples."""

    cdef bint advance(self) except -1:
        raise NotImplementedError

    cdef i64 pump(self, object mapper, Sink sink) except -2:
        """Map every record with no Python object made. Returns their number, or -1 if it can't."""
        return -1

    def __iter__(self):
        return self

    def __next__(self):
        if not self.advance():
            raise StopIteration
        return self.key, self.value


cdef class Sink:
    """Takes a task's pairs. A subclass defines `put`."""

    def __cinit__(self, *_arguments, **_keywords):
        self.activity = INPUT_OUTPUT

    def __init__(self, Codec codec not None):
        self.codec = codec

    def __dealloc__(self):
        release(&self.staged)

    cdef int put(self, object key, object value) except -1:
        raise NotImplementedError

    cdef int check(self, object key, object value) except -1:
        """Raise if the pair's types are not for this sink. Nothing is taken."""
        return 0

    cdef int put_entry(self, const Entry* entry) except -1:
        """Take one pair that is already encoded."""
        cdef Slice value = entry.values
        key = read_key(group_key(entry), entry.original, self.codec)
        return self.put(key, self.codec.read(&value))

    cdef int put_text(self, u8 tag, Slice key, Slice value) except -1:
        """Take a key that is a STR's UTF-8 or BYTES, and an encoded value. Both lie in buffers."""
        empty(&self.staged)
        write_string_key(&self.staged, tag, key)
        cdef Entry entry = single_pair(contents(&self.staged), value)
        return self.put_entry(&entry)

    def add(self, key, value):
        self.put(key, value)

    def end_split(self, bint is_whole_file):
        """Called after the pairs of each split."""

    def finish(self):
        """Write out whatever is still held."""


@cython.final
cdef class EncodingSink(Sink):
    """Writes the bytes that `encode(key, value)` gives for each pair."""

    cdef object encode, stream
    cdef bytearray pending

    def __init__(self, Codec codec, encode, stream):
        super().__init__(codec)
        self.encode, self.stream, self.pending = encode, stream, bytearray()

    cdef int put(self, object key, object value) except -1:
        self.pending += self.encode(plain(key, 0), plain(value, 0))
        self.records += 1
        if len(self.pending) > 256 << 10:
            self.finish()
        return 0

    def finish(self):
        self.stream.write(self.pending)
        self.pending = bytearray()
