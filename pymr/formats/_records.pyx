"""The blocks of a Records file. docs/records.md specifies them."""

cimport cython
from libc.string cimport memcpy

from pymr._bytes cimport (
    Buffer, Slice, append_padded, empty, i64, release, room, span, to_bytes, u32, view
)
from pymr._keys cimport read_key
from pymr._stream cimport Entry, Reader, Sink, Span
from pymr._values cimport Codec, skip_value

from pymr.errors import DataError
from pymr.limits import MAX_RECORD, record_too_large
from pymr.segments import checksum

MAGIC = b"\x89PYMR\r\n"
VERSION = 1
HEADER = MAGIC + bytes([VERSION])
FOOTER = b"\0\0\0\0END\n"

cdef enum:
    FRAME = 8
    BLOCK_SIZE = 64 << 10


@cython.final
cdef class RecordSink(Sink):
    """Writes blocks with `encoder`. With `small_start` the first blocks are tiny, so that even a
    few records lie evenly over the file's length and can be shared among workers.
    """

    cdef object stream
    cdef Codec encoder
    cdef Buffer block
    cdef size_t limit
    cdef bint small_start

    def __init__(self, Codec codec, stream, Codec encoder, size_t limit, bint small_start=False):
        super().__init__(codec)
        self.stream, self.encoder, self.limit = stream, encoder, limit
        self.small_start = small_start
        self.begin_block()

    def __dealloc__(self):
        release(&self.block)

    cdef int begin_block(self) except -1:
        empty(&self.block)
        room(&self.block, FRAME)
        self.block.size = FRAME
        return 0

    cdef int end_pair(self, size_t start) except -1:
        if self.block.size - start > self.limit + 256:
            raise record_too_large(self.limit)
        self.records += 1
        if self.block.size >= BLOCK_SIZE or self.small_start and self.block.size > self.bytes // 16:
            self.finish()
        return 0

    cdef int put(self, object key, object value) except -1:
        cdef size_t start = self.block.size
        self.encoder.write(&self.block, key)
        self.encoder.write(&self.block, value)
        return self.end_pair(start)

    cdef int put_entry(self, const Entry* entry) except -1:
        if self.encoder.dumps is None:  # The value may hold a pickle, which must be refused.
            return Sink.put_entry(self, entry)
        cdef size_t start = self.block.size
        self.encoder.write(&self.block, read_key(entry.key, entry.original, self.codec))
        append_padded(&self.block, entry.values)
        return self.end_pair(start)

    def extend(self, pairs):
        """Returns whether there were any."""
        before = self.records
        for pair in pairs:
            if not isinstance(pair, (tuple, list)) or len(pair) != 2:
                raise DataError(f"{pair!r:.80} is not a pair: for plain values, use pymr.Items")
            self.put(pair[0], pair[1])
        return self.records > before

    def finish(self):
        cdef u32 frame[2]
        if self.block.size > FRAME:
            frame[0] = self.block.size - FRAME
            frame[1] = checksum(view(self.block.data + FRAME, frame[0]))
            memcpy(self.block.data, frame, FRAME)
            self.stream.write(view(self.block.data, self.block.size))
            self.bytes += self.block.size
        self.begin_block()


@cython.final
cdef class RecordReader(Reader):
    """Yields the pairs that start within a split, from the block at `position`."""

    cdef object stream
    cdef Span source
    cdef Codec codec
    cdef Buffer block
    cdef Slice unread
    cdef bint inside
    #: Where the next block starts.
    cdef readonly i64 position

    def __init__(self, stream, Span source not None, Codec codec not None, i64 position=0):
        self.stream, self.source, self.codec = stream, source, codec
        self.position = position
        self.inside = position > 0
        if position:
            stream.seek(position)

    def __dealloc__(self):
        release(&self.block)

    cdef size_t read(self, size_t size) except? 0:
        """Read up to `size` bytes. The buffer grows only as they arrive."""
        cdef size_t count = 1, wanted
        empty(&self.block)
        while count and self.block.size < size:
            wanted = min(size - self.block.size, max(self.block.size, <size_t> 4 * BLOCK_SIZE))
            count = self.stream.readinto(view(room(&self.block, wanted), wanted))
            self.block.size += count
        self.position += self.block.size
        return self.block.size

    cdef bint read_frame(self, u32* frame) except -1:
        """Read the next block's size and checksum. Files may have been joined end to end."""
        while True:
            if not self.read(FRAME) and self.position and not self.inside:
                return False
            data = to_bytes(span(self.block.data, self.block.size))
            if not self.inside:
                if not data.startswith(MAGIC) or len(data) < FRAME:
                    raise DataError("this is not a Records file: it lacks the magic number")
                if data != HEADER:
                    raise DataError(
                        f"this Records file has version {data[7]}, and this pymr reads "
                        f"version {VERSION}: upgrade pymr"
                    )
                self.inside = True
            elif data == FOOTER:
                self.inside = False
            elif len(data) < FRAME:
                raise DataError("the Records file is cut short")
            else:
                memcpy(frame, self.block.data, FRAME)
                if not 0 < frame[0] <= MAX_RECORD + 2 * BLOCK_SIZE:
                    raise DataError("the Records file is damaged: a block's size is wrong")
                return True

    def skip_block(self):
        """Pass over a block unread. Returns False at the end."""
        cdef u32 frame[2]
        if not self.read_frame(frame):
            return False
        self.position += frame[0]
        self.stream.seek(self.position)
        return True

    cdef bint load(self) except -1:
        cdef u32 frame[2]
        while self.read_frame(frame):
            if self.position + frame[0] <= self.source.start:
                self.position += frame[0]
                self.stream.seek(self.position)
                continue
            self.source.pulse.vitals.position = self.position - FRAME
            if frame[0] > self.source.record_limit + 2 * BLOCK_SIZE:
                raise record_too_large(self.source.record_limit)
            if self.read(frame[0]) < frame[0]:
                raise DataError("the Records file is cut short")
            if checksum(view(self.block.data, frame[0])) != frame[1]:
                raise DataError("the Records file is damaged: a block's checksum is wrong")
            self.unread = span(self.block.data, frame[0])
            return True
        return False

    cdef bint advance(self) except -1:
        cdef i64 position
        while self.unread.size or self.load():
            position = self.position - self.unread.size
            try:
                if position < self.source.start:
                    skip_value(&self.unread)
                    skip_value(&self.unread)
                    continue
                if not self.source.claim(position):
                    return False
                self.key = self.codec.read(&self.unread)
                self.value = self.codec.read(&self.unread)
                return True
            except Exception as error:
                if self.codec.dumps is not None:
                    raise
                raise DataError(f"a record cannot be read: {error}") from None
        return False

    def take_batch(self):
        """The pairs of about a full block, or none at the end."""
        cdef i64 end = self.position + BLOCK_SIZE
        pairs = []
        while (self.unread.size or self.position < end) and self.advance():
            pairs.append((self.key, self.value))
        return pairs
