"""Writing and reading the sorted entries of a run. `pymr.segments` has the file's layout."""

cimport cython

from pymr._bytes cimport append, bytes_of, compare, empty, release, room, span, to_bytes, view
from pymr._stream cimport group_key, read_entry, write_entry

from bisect import bisect_left

from pymr.segments import (
    BLOCK_SIZE, INDEX_KEY_SIZE, DamagedRun, checksum, pack_directory, pack_index, read_into
)

cdef size_t KEY_LIMIT = INDEX_KEY_SIZE
cdef size_t CHUNK = BLOCK_SIZE
cdef size_t WRITE_SIZE = 512 << 10


@cython.final
cdef class RunWriter:
    """Writes entries, which must come in order of part and then of key."""

    def __init__(self, stream, size_t block_size):
        self.stream = stream
        self.block_size = block_size
        self.keys, self.sizes, self.checksums, self.segment_ends = [], [], [], []

    def __dealloc__(self):
        release(&self.pending)

    cdef int add(self, const Entry* entry) except -1:
        if self.pending.size == self.block_start:
            self.keys.append(to_bytes(span(entry.key.data, min(group_key(entry).size, KEY_LIMIT))))
        write_entry(&self.pending, entry)
        self.records += entry.count
        if self.pending.size - self.block_start >= self.block_size:
            self.seal_block()
        return 0

    cdef int seal_block(self) except -1:
        cdef size_t size = self.pending.size - self.block_start
        if size:
            self.sizes.append(size)
            self.checksums.append(checksum(view(self.pending.data + self.block_start, size)))
            self.block_start = self.pending.size
        return self.flush() if self.pending.size >= WRITE_SIZE else 0

    cdef int flush(self) except -1:
        if self.pending.size:
            self.stream.write(view(self.pending.data, self.pending.size))
        self.size += self.pending.size
        self.block_start = 0
        return empty(&self.pending)

    def end_part(self):
        """Close the current part's segment. Every part has one, even if it is empty."""
        self.seal_block()
        index = pack_index(len(self.segment_ends), self.keys, self.sizes, self.checksums)
        append(&self.pending, <const char*> index, len(index))
        self.block_start = self.pending.size
        self.segment_ends.append(self.size + self.pending.size)
        self.keys, self.sizes, self.checksums = [], [], []

    def finish(self):
        directory = pack_directory(self.segment_ends)
        append(&self.pending, <const char*> directory, len(directory))
        self.flush()


@cython.final
cdef class Cursor:
    """Reads the entries of a segment whose keys are at least `low` and, unless it is None,
    below `high`. It holds no descriptor, so the open-file limit does not bound a merge.
    """

    def __init__(self, segment, bytes low not None, bytes high):
        self.segment = segment
        self.low, self.high = low, high
        self.end_block = len(segment.sizes)
        self.first_edge_block = self.end_block
        if high is not None:
            self.first_edge_block = bisect_left(segment.keys, high[:KEY_LIMIT]) - 1
        self.near_low = len(low) > 0
        self.offset = segment.start

    def __dealloc__(self):
        release(&self.chunk)

    cdef bint load(self) except -1:
        """Read and verify the next few blocks."""
        cdef size_t size = 0, start = 0
        cdef Py_ssize_t block, first = self.block
        sizes, checksums = self.segment.sizes, self.segment.checksums
        while self.block < self.end_block and (not size or size + sizes[self.block] <= CHUNK):
            size += sizes[self.block]
            self.block += 1
        if not size:
            release(&self.chunk)
            self.next = self.end = NULL
            return False
        empty(&self.chunk)
        self.next = room(&self.chunk, size)
        self.end = self.next + size
        read_into(self.segment.path, self.offset, view(self.next, size))
        for block in range(first, self.block):
            if checksum(view(self.next + start, sizes[block])) != checksums[block]:
                raise DamagedRun(self.segment.path, "a block's checksum is wrong")
            start += sizes[block]
        self.offset += size
        self.bytes_read += size
        self.near_high = self.high is not None and self.block > self.first_edge_block
        return True

    cdef bint advance(self) except -1:
        while self.next != self.end or self.load():
            self.next = read_entry(self.next, &self.entry)
            if self.next > self.end or self.entry.sort_key_size >= self.entry.key.size:
                raise DamagedRun(self.segment.path, "an entry overruns its block")
            if self.near_low:
                if compare(self.entry.key, bytes_of(self.low)) < 0:
                    continue
                self.near_low = False
            if not self.near_high or compare(self.entry.key, bytes_of(self.high)) < 0:
                return True
            self.next = self.end
            self.block = self.end_block
        return False
