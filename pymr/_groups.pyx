"""Keys with their values, as a reducer or a combiner sees them."""

cimport cython
from cpython.bytes cimport PyBytes_FromStringAndSize

from pymr._bytes cimport (
    SLACK, append_padded, bytes_of, contents, empty, equal_padded, i64, release, span, to_bytes,
    view
)
from pymr._keys cimport read_key
from pymr._sort cimport Merger
from pymr._stream cimport NOTE_SIZE, SHUFFLE, group_key
from pymr._values cimport FIXMAP, UINT8, UINT64, Header, read_header

import os
from types import GenericAlias

from pymr.errors import Error
from pymr.segments import DamagedRun, checksum, read_into

cdef size_t CHUNK_SIZE = 256 << 10
HEAVY_KEYS = 10


cdef class Groups:
    """A sequence of keys, each with its values. One is current at a time."""

    cdef bint advance(self) except -1:
        raise NotImplementedError

    cdef bytes load_chunk(self, Py_ssize_t number):
        raise NotImplementedError

    cdef object key(self):
        self.decoded_key = read_key(self.group.key, self.group.original, self.codec)
        return self.decoded_key

    cdef Values values(self):
        cdef Values values = Values.__new__(Values)
        values.groups = self
        values.generation = self.generation
        return values

    cdef void leave(self) noexcept:
        """End the current group, and with it every `Values` made for it."""
        self.generation += 1
        self.in_group = False

    def current(self):
        """A list that holds the current key, or nothing between groups."""
        return [self.key()] if self.in_group else []

    def close(self):
        self.leave()


@cython.final
@cython.freelist(4)
@cython.no_gc
cdef class Values:
    """A key's values. They have a length, and can be iterated any number of times."""

    def __init__(self):
        raise TypeError("pymr makes Values; to test a reducer, pass it a list")

    @classmethod
    def __class_getitem__(cls, item):
        return GenericAlias(cls, item)

    cdef int check(self) except -1:
        if self.groups is None or self.generation != self.groups.generation:
            raise Error("values were used after their call had ended: keep list(values) instead")
        return 0

    def __len__(self):
        self.check()
        return self.groups.group.count

    def __iter__(self):
        self.check()
        cdef ValueIterator iterator = ValueIterator.__new__(ValueIterator)
        iterator.values = self
        return iterator

    def __repr__(self):
        return "<pymr.Values>"

    def __reduce__(self):
        raise TypeError("emit list(values) instead")


@cython.final
@cython.freelist(4)
@cython.no_gc
cdef class ValueIterator:
    cdef bint has_more(self) except -1:
        self.values.check()
        cdef Groups groups = self.values.groups
        groups.pulse.vitals.ticks += 1
        if self.unread.size:
            return True
        cdef Py_ssize_t chunks = 0 if groups.chunks is None else len(groups.chunks)
        if self.next_chunk < chunks:
            groups.pulse.wants_stop()
            self.chunk = groups.load_chunk(self.next_chunk)
            self.unread = bytes_of(self.chunk)
            self.unread.size -= SLACK
        elif self.next_chunk == chunks:
            self.unread = groups.group.values
        else:
            return False
        self.next_chunk += 1
        return self.unread.size > 0

    def __iter__(self):
        return self

    def __next__(self):
        if self.unread.size and self.values.generation == self.values.groups.generation:
            self.values.groups.pulse.vitals.ticks += 1
        elif not self.has_more():
            raise StopIteration
        cdef Header header
        if self.unread.data[0] < FIXMAP or UINT8 <= self.unread.data[0] < UINT64:
            read_header(&self.unread, &header)  # A count, most often.
            return <i64> header.number
        return self.values.groups.codec.read_nested(&self.unread, 0)


@cython.final
cdef class MergedGroups(Groups):
    """The groups of a merge. Values past `memory` wait in a file that `new_spill()` opens."""

    cdef Merger merger
    cdef object new_spill, spill
    cdef size_t memory, held
    cdef Buffer head, tail
    cdef bint stoppable
    cdef readonly u64 groups, records
    cdef list heavy
    cdef u64 heavy_floor
    #: The first key that was not reduced, if the scheduler asked for a stop.
    cdef readonly bytes stopped_at

    def __init__(
        self, Merger merger not None, Codec codec not None, Pulse pulse not None, new_spill,
        size_t memory, bint stoppable
    ):
        self.merger, self.codec, self.pulse = merger, codec, pulse
        self.new_spill, self.memory, self.stoppable = new_spill, memory, stoppable
        self.heavy = []

    def __dealloc__(self):
        release(&self.head)
        release(&self.tail)

    cdef bint advance(self) except -1:
        cdef const Entry* entry = self.merger.entry
        self.leave()
        if self.chunks is not None:
            self.drop_chunks()
        if entry == NULL:
            return False
        self.pulse.vitals.activity = SHUFFLE
        if self.pulse.vitals.share_ways and self.pulse.wants_stop():
            if self.stoppable and self.groups:
                self.stopped_at = to_bytes(group_key(entry))
                return False
        empty(&self.head)
        empty(&self.tail)
        append_padded(&self.head, group_key(entry))
        self.group.key.size = self.head.size
        self.group.original.size = entry.original.size
        if entry.original.size:
            append_padded(&self.head, entry.original)
        self.group.key.data = self.head.data
        self.group.original.data = self.head.data + self.group.key.size
        self.group.count = 0
        while True:
            if self.tail.size >= CHUNK_SIZE:
                self.seal_chunk()
            append_padded(&self.tail, entry.values)
            self.group.count += entry.count
            self.pulse.vitals.done += entry.key.size + entry.values.size + 2
            self.merger.advance()
            entry = self.merger.entry
            if entry == NULL or not equal_padded(group_key(entry), self.group.key):
                break
        self.group.values = contents(&self.tail)
        self.pulse.vitals.ticks += 1
        self.groups += 1
        self.records += self.group.count
        if self.group.count > self.heavy_floor:
            self.note_heavy()
        self.in_group = True
        return True

    cdef int note_heavy(self) except -1:
        self.heavy.append((self.group.count, to_bytes(self.group.key)[:NOTE_SIZE]))
        if len(self.heavy) == 2 * HEAVY_KEYS:
            self.heavy = self.heaviest()
            self.heavy_floor = self.heavy[-1][0]
        return 0

    def heaviest(self):
        """The keys with the most values, as (count, the start of the encoded key)."""
        return sorted(self.heavy, reverse=True)[:HEAVY_KEYS]

    cdef int seal_chunk(self) except -1:
        cdef size_t size = self.tail.size
        if self.chunks is None:
            self.chunks = []
        self.pulse.tick(SHUFFLE)
        self.held += size
        if self.held <= self.memory:
            self.chunks.append(to_bytes(span(self.tail.data, size + SLACK)))
        else:
            if self.spill is None:
                self.spill = self.new_spill()
            data = view(self.tail.data, size)
            self.chunks.append((self.spill.tell(), size, checksum(data)))
            self.spill.write(data)
        return empty(&self.tail)

    cdef bytes load_chunk(self, Py_ssize_t number):
        if type(self.chunks[number]) is bytes:
            return self.chunks[number]
        offset, size, expected = self.chunks[number]
        cdef bytes chunk = PyBytes_FromStringAndSize(NULL, size + SLACK)
        data = view(bytes_of(chunk).data, size)
        read_into(self.spill.name, offset, data)
        if checksum(data) != expected:
            raise DamagedRun(self.spill.name, "a block's checksum is wrong")
        return chunk

    cdef int drop_chunks(self) except -1:
        self.chunks, self.held = None, 0
        if self.spill is not None:
            self.spill.close()
            os.unlink(self.spill.name)
            self.spill = None
        return 0

    def close(self):
        self.leave()
        self.drop_chunks()
        self.merger = Merger([])
